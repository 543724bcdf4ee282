//! The routines of entry.s that never return.

unsafe extern "C" {
    /// Clears the monitor's memory and runs the loader, which goes on at `resume`.
    ///
    /// # Safety
    /// Once, on the boot core, before any core uses that memory.
    pub fn run_loader(argument: usize) -> !;
    /// Leaves for `entry` in the state `spsr`, with r0-r2 as given, r3-r12 zero and the stack empty.
    ///
    /// # Safety
    /// Nothing may refer to the stack afterwards, and `spsr` with SCR.NS must name a Non-secure state: the OS
    /// chooses `entry`.
    pub fn return_to_os(registers: &[usize; 3], entry: usize, spsr: u32) -> !;
}
