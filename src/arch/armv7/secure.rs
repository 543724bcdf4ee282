//! The monitor in Monitor mode, and the registers that only the Secure world can write.

pub use super::entry::run_loader;
pub use super::normal_world::{boot_os, enter_os};

use super::cpu;
use super::registers::*;
use crate::MONITOR;
use crate::arch::machine::ThisCore;
use crate::drivers::cortex_armv7;
use crate::monitor::machine::Machine;
use pmuboot_abi::pmu::PMEVTYPER;
use pmuboot_abi::smc::feature;
use pmuboot_boards::monitor::Doorbell;
use tock_registers::interfaces::{ReadWriteable, Readable, Writeable};

/// What must come first after reset. It uses none of the monitor's memory.
#[inline(always)]
pub fn early() {
    set_actlr();
    // The instruction cache works with the MMU off, and needs no care from the OS.
    cpu::invalidate_instruction_cache();
    SCTLR.set(SCTLR_RES1 | (SCTLR::I::SET + SCTLR::Z::SET).value);
    // On a Cortex-A8, NS_SMP's bit opens the preload engine.
    NSACR.write(NSACR::CP10::SET + NSACR::CP11::SET + NSACR::NS_SMP.val((MONITOR.cores > 1).into()));
    // With FW clear, the OS's CPSR.F does not mask the doorbell.
    let fiq = if matches!(MONITOR.doorbell, Doorbell::None) { SCR::FW::SET } else { SCR::FIQ::SET };
    SCR.write(SCR::NS::SET + SCR::AW::SET + SCR::HCE.val(cpu::has_hyp().into()) + fiq);
    cpu::isb();
}

/// Sets the bits that the OS needs and cannot set itself, in the copy that SCR.NS selects.
pub(super) fn set_actlr() {
    ACTLR.set(ACTLR.get() | cortex_armv7::actlr(MIDR.get()));
    cpu::isb();
}

/// What depends on the image's options. No ARMv7 board asks to start the OS below Hyp mode.
#[inline(always)]
pub fn with_options(timer_hz: u32, _at_el1: bool) {
    SDER.write(SDER::SUNIDEN.val(ThisCore.state().system.has(feature::SECURE_COUNTING).into()));
    if cpu::HAS_TIMER {
        CNTFRQ.set(timer_hz);
    }
    cpu::isb();
}

/// This core's number. Cores beyond the first cluster never leave the reset code.
#[inline(always)]
pub fn number() -> usize {
    cpu::affinity()
}

/// The filter that counts the whole OS, which may run in Hyp mode. PMUv1 has no filters.
#[inline(always)]
pub fn filter() -> Option<u32> {
    (cpu::pmu_version() > 1).then(|| PMEVTYPER::NSH.val(cpu::has_hyp().into()).value)
}

/// ARMv7 cannot trap the PMU to Monitor mode, and need not: its kernel leaves PMUSERENR alone.
#[inline(always)]
pub fn pmu_trapped() -> bool {
    false
}

/// See [`pmu_trapped`].
#[inline(always)]
pub fn trap_pmu(_trapped: bool) {}

/// Sleeps until an interrupt is pending.
pub fn wait_for_interrupt() {
    // An IRQ that is routed to the OS need not end a WFI in Monitor mode.
    SCR.modify(SCR::IRQ::SET);
    cpu::isb();
    cpu::dsb();
    cpu::wfi();
    SCR.modify(SCR::IRQ::CLEAR);
    cpu::isb();
}
