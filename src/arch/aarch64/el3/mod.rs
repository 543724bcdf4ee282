//! The monitor at EL3.

mod exceptions;
mod setup;

#[cfg(spin_table)]
mod spin_table;

pub(super) use exceptions::{smc, trap};
pub use setup::enter_os;
#[cfg(spin_table)]
pub(super) use spin_table::{resume, start};
#[cfg(not(spin_table))]
pub use {
    super::reset::run_loader,
    crate::arch::boot::{resume, start},
    setup::{early, enter_os as boot_os, with_options},
};

use super::registers::{MDCR_EL3, SCR_EL3};
use super::{cpu, features};
use crate::monitor::state::Core;
use core::arch::asm;
use pmuboot_abi::pmu::PMEVTYPER;
use tock_registers::interfaces::{ReadWriteable, Readable};

/// This core's number. Cores beyond the first cluster never leave the reset code.
#[inline(always)]
pub fn number() -> usize {
    cpu::affinity()
}

/// This core's record.
#[inline(always)]
pub fn record() -> &'static Core {
    let record: *const Core;
    // SAFETY: `setup::early` points this register at the record, a static, and nothing else writes it.
    unsafe {
        asm!("mrs {}, tpidr_el3", out(reg) record, options(nomem, nostack, preserves_flags));
        &*record
    }
}

/// The filter that counts the whole OS, whose kernel may run at EL2.
#[inline(always)]
pub fn filter() -> Option<u32> {
    Some(PMEVTYPER::NSH.val(features::el2().into()).value)
}

/// Whether the latch is armed.
#[inline(always)]
pub fn pmu_trapped() -> bool {
    MDCR_EL3.is_set(MDCR_EL3::TPM)
}

/// Arms or releases the latch. The return to the OS puts it in force.
#[inline(always)]
pub fn trap_pmu(trapped: bool) {
    MDCR_EL3.modify(MDCR_EL3::TPM.val(trapped.into()));
}

/// Sleeps until an interrupt is pending.
pub fn wait_for_interrupt() {
    // An IRQ that is routed to a lower level need not end a WFI at this one.
    SCR_EL3.modify(SCR_EL3::IRQ::SET);
    cpu::isb();
    cpu::dsb();
    aarch64_cpu::asm::wfi();
    SCR_EL3.modify(SCR_EL3::IRQ::CLEAR);
    cpu::isb();
}
