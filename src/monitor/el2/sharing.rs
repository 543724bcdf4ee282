//! `--share`: the traps and calls that feed the service's [`Lender`].

use super::per_core;
use super::shared_pmu::Pmu;
use aarch64_cpu::registers::SPSR_EL2;
use pmuboot_hal::cpu;
use pmuboot_service::lending::{Lender, Register};
use pmuboot_service::syndrome::{Registers, Syndrome};
use tock_registers::interfaces::{Readable, Writeable};

/// Runs one of the methods of this core's lender.
#[inline(always)]
fn with_lender<T>(method: impl FnOnce(&mut Lender<Pmu>) -> T) -> T {
    // SAFETY: no other core uses it, the monitor takes no interrupts, and nothing that it calls comes back here.
    method(unsafe { &mut *per_core::own().lender.get() })
}

/// Before a call that may take this core's power.
#[inline(always)]
pub fn sleep() {
    with_lender(Lender::sleep);
}

/// After one, or with `from_reset` as the core starts.
#[inline(never)]
pub fn wake(from_reset: bool) {
    if cpu::event_counters().is_some() {
        with_lender(|lender| lender.wake(from_reset));
    }
}

/// Reads a register of the user's view, or writes `value` to it.
#[inline(never)]
pub fn serve(register: Register, reads: bool, value: u64) -> u64 {
    with_lender(|lender| lender.serve(register, reads, value))
}

/// Counts a trap, and carries it out if it is a plain access to the PMU.
#[inline(always)]
pub fn execute_plain(syndrome: Syndrome, x: &mut Registers) -> bool {
    per_core::own().record.count_entry();
    with_lender(|lender| lender.execute_plain(syndrome, SPSR_EL2.get(), x))
}

/// Carries out any access to the PMU; false if it must fault.
#[inline(always)]
pub fn execute(syndrome: Syndrome, x: &mut Registers) -> bool {
    let after = with_lender(|lender| lender.execute(syndrome, SPSR_EL2.get(), x));
    after.map(|status| SPSR_EL2.set(status)).is_some()
}
