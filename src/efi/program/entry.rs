//! The program's assembly code: the ways in from the firmware, and to the monitor and back.

use super::crossing::{self, Crossing};
use super::{hook, install};
use aarch64_cpu::registers::{CPACR_EL1, SCTLR_EL2};
use core::arch::global_asm;
use core::mem::offset_of;
use core::sync::atomic::AtomicUsize;

/// Where the latest entry saved its caller's registers.
static CALLERS: AtomicUsize = AtomicUsize::new(0);

global_asm!(
    include_str!("entry.s"),
    include_str!("crossing.s"),
    CALLERS = sym CALLERS,
    start = sym install::start,
    linux_starts = sym hook::on_linux_starting,
    exit_boot_services = sym hook::on_exit_boot_services,
    get_memory_map = sym hook::on_get_memory_map,
    CALLER = const offset_of!(Crossing, caller),
    FIRMWARE = const offset_of!(Crossing, firmware),
    MONITOR = const offset_of!(Crossing, monitor),
    EL1 = const offset_of!(Crossing, el1),
    LOADER = const offset_of!(Crossing, loader),
    RESUME = const offset_of!(Crossing, resume),
    PLAN = const offset_of!(Crossing, plan),
    STACK_END = const offset_of!(Crossing, stack) + crossing::STACK_BYTES,
    SCTLR_M = const SCTLR_EL2::M::SET.value,
    SCTLR_C = const SCTLR_EL2::C::SET.value,
    CPACR_FPEN = const CPACR_EL1::FPEN::TrapNothing.value,
);

/// Returns success to the firmware, and the boot goes on without the monitor.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        fn abandon() -> !;
    }
    // SAFETY: every entry that can panic sets `CALLERS` and none runs within another, so its frame is still on
    // the stack. The frames that are dropped own nothing, and each step commits to the next one last.
    unsafe { abandon() }
}
