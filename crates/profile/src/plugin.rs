//! The interface to QEMU: the calls that are the same in every version of it from 7.2 to 10.
//!
//! Its two arguments are `plan=FD` and `counts=FD`. It needs no more of the host than `malloc`, `read` and `write`.

use alloc::vec::Vec;
use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::{ptr, slice};

use crate::kernel::{self, Exception};
use crate::{PAGE_BYTES, Plan, Tracker};

type Id = u64;
type Block = *mut c_void;
type Instruction = *mut c_void;

const NO_REGISTERS: c_int = 0;
const READS_AND_WRITES: c_int = 3;

unsafe extern "C" {
    fn qemu_plugin_register_vcpu_tb_trans_cb(id: Id, call: extern "C" fn(Id, Block));
    fn qemu_plugin_register_atexit_cb(id: Id, call: extern "C" fn(Id, usize), data: usize);
    fn qemu_plugin_register_vcpu_tb_exec_cb(
        block: Block,
        call: extern "C" fn(c_uint, usize),
        flags: c_int,
        data: usize,
    );
    fn qemu_plugin_register_vcpu_mem_cb(
        instruction: Instruction,
        call: extern "C" fn(c_uint, u32, u64, usize),
        flags: c_int,
        accesses: c_int,
        data: usize,
    );
    fn qemu_plugin_tb_n_insns(block: Block) -> usize;
    fn qemu_plugin_tb_get_insn(block: Block, index: usize) -> Instruction;
    fn qemu_plugin_insn_vaddr(instruction: Instruction) -> u64;
    fn qemu_plugin_insn_haddr(instruction: Instruction) -> *const u8;
    fn qemu_plugin_insn_size(instruction: Instruction) -> usize;

    fn read(file: c_int, buffer: *mut u8, length: usize) -> isize;
    fn write(file: c_int, buffer: *const u8, length: usize) -> isize;
    fn malloc(bytes: usize) -> *mut u8;
    fn free(pointer: *mut u8);
    safe fn abort() -> !;
}

/// No one number suits every QEMU, so the host writes the right one into its copy of this library.
#[unsafe(no_mangle)]
static qemu_plugin_version: c_int = 1;

struct Global(UnsafeCell<Option<Tracker>>);
// SAFETY: QEMU calls the plugin before the machine's one core starts, on that core's thread, and once it has stopped.
unsafe impl Sync for Global {}
static TRACKER: Global = Global(UnsafeCell::new(None));

#[inline(always)]
fn with<T>(work: impl FnOnce(&mut Option<Tracker>) -> T) -> T {
    // SAFETY: as above no two calls from QEMU overlap, and none calls this within `work`.
    work(unsafe { &mut *TRACKER.0.get() })
}

/// # Safety
/// `arguments` must point to `count` C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(
    id: Id,
    _info: *const c_void,
    count: c_int,
    arguments: *const *const c_char,
) -> c_int {
    let file = |prefix: &str| {
        // SAFETY: the caller vouches for the strings.
        let mut words = (0..count as usize).map(|index| unsafe { CStr::from_ptr(*arguments.add(index)) });
        words.find_map(|word| word.to_str().ok()?.strip_prefix(prefix)?.parse::<c_int>().ok())
    };
    let (Some(plan), Some(counts)) = (file("plan=").and_then(read_plan), file("counts=")) else { return 1 };
    with(|tracker| *tracker = Some(Tracker::new(plan)));
    // SAFETY: the callbacks have the types that QEMU declares.
    unsafe {
        qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
        qemu_plugin_register_atexit_cb(id, exiting, counts as usize);
    }
    0
}

fn read_plan(file: c_int) -> Option<Plan> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 1 << 14]);
    loop {
        // SAFETY: the pointer and the length describe `buffer`.
        match usize::try_from(unsafe { read(file, buffer.as_mut_ptr(), buffer.len()) }).ok()? {
            0 => return Plan::parse(&bytes),
            length => bytes.extend_from_slice(&buffer[..length]),
        }
    }
}

extern "C" fn translated(_: Id, block: Block) {
    // SAFETY: QEMU keeps the block and its instructions for this call. A host address that is not null is in the
    // machine's memory, which is mapped in whole pages at the same alignment, and which nothing changes meanwhile.
    with(|tracker| unsafe {
        let tracker = tracker.as_mut()?;
        let instructions =
            (0..qemu_plugin_tb_n_insns(block)).map(|index| qemu_plugin_tb_get_insn(block, index));
        let first = instructions.clone().next()?;
        let (address, host) = (qemu_plugin_insn_vaddr(first), qemu_plugin_insn_haddr(first));
        let in_page = address as usize % PAGE_BYTES;
        let page = (!host.is_null()).then(|| slice::from_raw_parts(host.sub(in_page), PAGE_BYTES))?;
        let is_64_bit = tracker.is_64_bit();

        if !kernel::owns(address, is_64_bit) {
            let id = tracker.add(address, page, instructions.map(|it| qemu_plugin_insn_size(it) as u16))?;
            qemu_plugin_register_vcpu_tb_exec_cb(block, running, NO_REGISTERS, id);
            return Some(());
        }
        if let Some(exception) = kernel::vector(address, is_64_bit) {
            let is_interrupt = exception == Exception::Interrupt;
            qemu_plugin_register_vcpu_tb_exec_cb(block, entering, NO_REGISTERS, is_interrupt.into());
        }
        for (word, instruction) in page[in_page..].as_chunks().0.iter().zip(instructions) {
            if kernel::restores_user(u32::from_le_bytes(*word), is_64_bit) {
                qemu_plugin_register_vcpu_mem_cb(instruction, leaving, NO_REGISTERS, READS_AND_WRITES, 0);
            }
        }
        Some(())
    });
}

extern "C" fn running(_: c_uint, id: usize) {
    with(|tracker| tracker.as_mut().map(|tracker| tracker.run(id)));
}

extern "C" fn entering(_: c_uint, is_interrupt: usize) {
    let exception = if is_interrupt != 0 { Exception::Interrupt } else { Exception::Synchronous };
    with(|tracker| tracker.as_mut().map(|tracker| tracker.enter_kernel(exception)));
}

extern "C" fn leaving(_: c_uint, _: u32, address: u64, _: usize) {
    with(|tracker| tracker.as_mut().map(|tracker| tracker.leave_kernel(kernel::thread(address))));
}

extern "C" fn exiting(_: Id, file: usize) {
    let Some(bytes) = with(Option::take).map(|tracker| tracker.finish().to_bytes()) else { return };
    let mut rest = &bytes[..];
    // SAFETY: the pointer and the length describe `rest`. After a failure the host finds the counts truncated.
    while let Ok(written @ 1..) = usize::try_from(unsafe { write(file as c_int, rest.as_ptr(), rest.len()) })
    {
        rest = &rest[written..];
    }
}

struct Malloc;

// SAFETY: `malloc` aligns to 8 bytes at least, and a larger alignment is refused.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any size may be asked for.
        if layout.align() <= 8 { unsafe { malloc(layout.size()) } } else { ptr::null_mut() }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, _: Layout) {
        // SAFETY: the caller vouches that `alloc` gave it.
        unsafe { free(pointer) }
    }
}

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    abort()
}
