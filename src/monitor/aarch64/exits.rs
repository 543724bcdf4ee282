//! The ways out of the monitor that never return. Their code is in macros.s.

use pmuboot_hal::plan::{Gather, Loader, Plan, Resume};

unsafe extern "C" {
    fn __loader(argument: usize, resume: Option<Resume>, resident_bytes: usize, gather: Option<Gather>) -> !;
    fn resume_after_loader(plan: &Plan) -> !;
    fn clear_bss() -> usize;
    /// Leaves for the state in SPSR_ELx with `context` in x0, every other register zero and the stack empty.
    ///
    /// # Safety
    /// Nothing may refer to the stack afterwards, and SPSR_ELx must name a Non-secure level below the monitor's:
    /// the OS chooses `entry`.
    pub fn return_to_os(context: usize, entry: usize) -> !;
}

/// Clears the monitor's memory and runs the loader, which goes on at the level's `resume`.
///
/// # Safety
/// Once, on the boot core, before any core uses that memory.
#[inline(always)]
pub unsafe fn run_loader(argument: usize, gather: Option<Gather>) -> ! {
    let loader: Loader = __loader;
    // SAFETY: nothing has a reference to the memory yet, and tools/build puts the loader at this address.
    unsafe {
        let resident_bytes = clear_bss();
        loader(argument, Some(resume_after_loader), resident_bytes, gather)
    }
}
