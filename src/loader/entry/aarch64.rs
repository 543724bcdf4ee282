//! The loader's way in and out on AArch64.

use core::arch::{asm, global_asm};
use pmuboot_boards::Region;
use pmuboot_hal::{cache, cpu};

/// The stack of [`launch`](crate::launch) lies just below the loader, in bytes that the file has as padding.
#[cfg(level = "el2")]
pub const LAUNCH_STACK_BYTES: u64 = 32 << 10;

global_asm!(
    r#"
    .macro address register, symbol
        adrp    \register, \symbol
        add     \register, \register, :lo12:\symbol
    .endm

    .section .entry, "ax"
    .global _start
_start:
    b       from_monitor

    // An image that poses as a kernel starts here. x0 is the tree, and x1 the kernel unless the image carries it.
.if {LAUNCHES}
    msr     daifset, #0xf
    adr     x9, _start
    adr     x5, launch_main
    b       relocate
.endif

    // x0-x3 are the arguments of `plan::Loader`.
from_monitor:
    address x9, __stack_end
    adr     x5, loader_main

    // Where the image may lie anywhere it is linked at 0, and pointers in data need its address added.
relocate:
    mov     sp, x9
    address x4, __image
    address x9, __relocations_start
    address x10, __relocations_end
1:  cmp     x9, x10
    b.hs    2f
    ldr     x12, [x9, #16]      // r_addend
    ldr     x11, [x9], #24      // r_offset
    add     x12, x12, x4
    str     x12, [x4, x11]
    b       1b
2:  br      x5
    "#,
    LAUNCHES = const cfg!(level = "el2") as u8,
);

/// The offsets in the image of the pointers that the entry code has set, from the lowest on.
#[cfg(level = "el2")]
pub fn pointers() -> impl Iterator<Item = u64> {
    unsafe extern "C" {
        static __relocations_start: [u64; 3];
        static __relocations_end: [u64; 3];
    }
    let (start, end) = (&raw const __relocations_start, &raw const __relocations_end);
    // SAFETY: the linker script puts these symbols around an aligned table of such entries, which nothing writes.
    let table = unsafe { core::slice::from_raw_parts(start, (end as usize - start as usize) / 24) };
    table.iter().map(|[r_offset, ..]| *r_offset)
}

/// Where the image is.
pub fn image() -> usize {
    let address;
    // SAFETY: these instructions touch no memory, and the result is a number, so it may be 0.
    unsafe {
        asm!("adrp {0}, __image", "add {0}, {0}, :lo12:__image", out(reg) address, options(nomem, nostack, pure))
    };
    address
}

/// Writes a region's lines of every data cache back to memory, and drops them.
///
/// The loader runs with the MMU off, between a boot loader and an OS that both use the caches.
pub fn clean_and_invalidate(region: Region) {
    cache::clean_and_invalidate(region.base..region.end());
}

/// Starts a program at this exception level, as a boot loader starts a kernel.
///
/// # Safety
/// `entry` must be the first instruction of a program that takes over the machine, and no data cache may hold a
/// newer copy of its code than memory does.
pub unsafe fn jump(entry: usize, tree: usize) -> ! {
    cpu::invalidate_instruction_cache();
    // SAFETY: no Rust code runs again. The caller vouches for `entry`, the instruction cache holds nothing stale
    // of it, and the loader has left the MMU off and interrupts masked, as Linux's boot protocol asks.
    unsafe {
        asm!("br x4", in("x4") entry, in("x0") tree, in("x1") 0, in("x2") 0, in("x3") 0, options(noreturn))
    }
}

/// Why there is no monitor, when the image was started at the wrong exception level.
pub const WRONG_LEVEL: &str = if cfg!(level = "el2") {
    "not started at EL2"
} else {
    "started below EL3 (QEMU needs -M virt,secure=on)"
};
