//! The ways into and out of the monitor.

use super::registers::{ID_PFR1, MPIDR, SCTLR_RES1, psr};
use crate::MONITOR;
use crate::arch::machine::ThisCore;
use crate::arch::{boot, doorbell, fault};
use crate::monitor::machine::Machine;
use crate::monitor::{request, smccc};
use core::arch::global_asm;
use pmuboot_abi::smc::UID;

// The entry code masks a core's number.
const _: () = assert!(MONITOR.cores.is_power_of_two());

global_asm!(
    include_str!("entry.s"),
    CORES = const MONITOR.cores,
    STACK_BYTES = const MONITOR.stack_bytes,
    IN_SRAM = const (MONITOR.base() != MONITOR.image.base) as u8,
    IMAGE = const MONITOR.image.base,
    AFFINITY = const MPIDR::Affinity::SET.value,
    SECURITY = const ID_PFR1::Security::SET.value,
    SCTLR = const SCTLR_RES1,
    MODE = const psr::MODE,
    HYP = const psr::HYP,
    MONITOR = const psr::MONITOR,
    SUPERVISOR = const psr::SUPERVISOR,
    UID_0 = const UID[0],
    UID_1 = const UID[1],
    UID_2 = const UID[2],
    UID_3 = const UID[3],
    start = sym boot::start,
    resume = sym boot::resume,
    smc = sym smc,
    fiq = sym fiq,
    unexpected = sym unexpected,
);

unsafe extern "C" {
    /// Clears the monitor's memory and runs the loader, which goes on at [`boot::resume`].
    ///
    /// # Safety
    /// Once, on the boot core, before any core uses that memory.
    pub fn run_loader(argument: usize) -> !;
    /// Leaves for `entry` in the state `spsr`, with r0-r2 as given, r3-r12 zero and the stack empty.
    pub fn return_to_os(registers: &[usize; 3], entry: usize, spsr: u32) -> !;
}

extern "C" fn smc(r: &mut [usize; 4]) {
    smccc::call(ThisCore, r);
}

extern "C" fn fiq() {
    doorbell::acknowledge(ThisCore.number());
    request::serve(ThisCore);
}

/// ARMv7 has no syndrome: this one is the vector's offset in the top byte, over an abort's IFSR or DFSR.
extern "C" fn unexpected(syndrome: usize, address: usize) -> ! {
    fault::report(syndrome, address)
}
