//! The loader's way in and out on ARMv7.

use core::arch::{asm, global_asm};
use pmuboot_boards::Region;
use pmuboot_hal::cpu;

// r0-r3 are the arguments of `plan::Loader`.
global_asm!(
    r#"
    .section .entry, "ax"
    .global _start
    .type _start, %function
_start:
    ldr     sp, =__stack_end
    b       loader_main
    .ltorg
    "#,
);

/// Where the image is.
pub fn image() -> usize {
    let address;
    // SAFETY: these instructions touch no memory, and the result is a number, so it may be 0.
    unsafe {
        asm!("movw {0}, :lower16:__image", "movt {0}, :upper16:__image", out(reg) address, options(nomem, nostack, pure))
    };
    address
}

/// No board starts this loader with data in a cache.
pub fn clean_and_invalidate(_: Region) {
    unreachable!("only the loader at EL2 follows a stage that uses the caches")
}

/// Starts the OS with no monitor, in the mode that the image was started in.
///
/// # Safety
/// `entry` must be the first instruction of a program that takes over the machine.
pub unsafe fn jump(entry: usize, tree: usize) -> ! {
    const MODE: u32 = 0x1f;
    const MONITOR: u32 = 0x16;
    const SUPERVISOR: u32 = 0x13;
    cpu::invalidate_instruction_cache();
    // SAFETY: no Rust code runs again, so the change of mode and stack breaks nothing. The caller vouches for
    // `entry`, and the instruction cache holds nothing stale of it.
    unsafe {
        asm!(
            "mrs r12, cpsr",
            "and r12, r12, #{MODE}",
            "cmp r12, #{MONITOR}",
            "bxne r3",
            "cps #{SUPERVISOR}",
            "bx r3",
            MODE = const MODE, MONITOR = const MONITOR, SUPERVISOR = const SUPERVISOR,
            in("r3") entry, in("r0") 0, in("r1") usize::MAX, in("r2") tree, options(noreturn),
        )
    }
}

/// Why there is no monitor, when the image was started in the wrong state.
pub const WRONG_LEVEL: &str = "not started in Secure state (QEMU's virt needs secure=on)";
