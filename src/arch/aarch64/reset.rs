//! The ways into and out of the monitor that start from an empty stack.

use super::cpu;
use crate::MONITOR;
use crate::arch::level;
use crate::plan::{Loader, Plan};
use core::arch::global_asm;

/// The monitor's exception level.
pub const EL: u8 = if cfg!(level = "el3") { 3 } else { 2 };

// The entry code masks a core's number.
const _: () = assert!(MONITOR.cores.is_power_of_two());

global_asm!(
    include_str!("reset.s"),
    EL = const EL,
    AFFINITY_0_TO_2 = const cpu::AFFINITY as u32,
    CORES = const MONITOR.cores,
    STACK_BYTES = const MONITOR.stack_bytes,
    SCTLR = const super::el2_setup::SCTLR_RES1,
    start = sym level::start,
    resume = sym level::resume,
);

unsafe extern "C" {
    fn __loader(argument: usize, resume: Option<crate::plan::Resume>, resident_bytes: usize) -> !;
    fn resume_after_loader(plan: &Plan) -> !;
    fn clear_bss() -> usize;
    /// Leaves for the state in SPSR_ELx with `context` in x0, every other register zero and the stack empty.
    pub fn return_to_os(context: usize, entry: usize) -> !;
}

/// Clears the monitor's memory and runs the loader, which goes on at [`level::resume`].
///
/// # Safety
/// Once, on the boot core, before any core uses that memory.
#[inline(always)]
pub unsafe fn run_loader(argument: usize) -> ! {
    let loader: Loader = __loader;
    // SAFETY: nothing has a reference to the memory yet, and tools/build puts the loader at this address.
    unsafe {
        let resident_bytes = clear_bss();
        loader(argument, Some(resume_after_loader), resident_bytes)
    }
}
