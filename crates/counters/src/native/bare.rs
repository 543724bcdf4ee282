//! What bare metal can tell: ID registers in a privileged mode, and nothing in user mode.

use super::cpu;
use crate::machine::{Place, Register};
use crate::{Error, Family};

#[derive(Debug, Default)]
pub struct Context {
    pub privileged: bool,
}

impl Context {
    #[inline(always)]
    pub fn privileged(&self) -> bool {
        self.privileged
    }

    pub fn family(&self) -> Option<Family> {
        self.privileged.then(cpu::midr).and_then(Family::from_midr)
    }

    pub fn faults(&self, _: Register) -> Result<bool, Error> {
        Ok(self.privileged && !has_pmu(self.family()))
    }

    pub fn place(&self) -> Place {
        let multicore = !matches!(self.family(), Some(Family::Arm1176 | Family::CortexA8));
        Place { core: (self.privileged && multicore).then(affinity), moves: 0 }
    }
}

/// The generic timer may be absent, stopped or trapped, so the caller supplies any clock.
pub fn nanoseconds() -> Option<u64> {
    None
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
fn has_pmu(family: Option<Family>) -> bool {
    let features = cpu::system_register!("id_aa64dfr0_el1", "c0, c1, 2");
    match features >> if cfg!(target_arch = "aarch64") { 8 } else { 24 } & 0xF {
        // Cores from before this field was defined report zero.
        0 => matches!(family, Some(Family::Arm1176 | Family::CortexA8 | Family::CortexR4 | Family::Armv7)),
        version => version != 0xF,
    }
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
fn affinity() -> u32 {
    cpu::system_register!("mpidr_el1", "c0, c0, 5") as u32 & 0xFF_FFFF
}

#[cfg(not(any(target_arch = "aarch64", target_arch = "arm")))]
fn has_pmu(_: Option<Family>) -> bool {
    false
}

#[cfg(not(any(target_arch = "aarch64", target_arch = "arm")))]
fn affinity() -> u32 {
    0
}

/// At EL3, lets Secure state count; at EL2, hands every counter to EL1. Neither traps the PMU afterwards.
pub fn allow_counting() {
    #[cfg(target_arch = "aarch64")]
    {
        use crate::registers::PMCR;
        use core::arch::asm;
        use tock_registers::interfaces::Readable;

        const HPMN: usize = 0x1F;
        const TPMCR: usize = 1 << 5;
        const TPM: usize = 1 << 6;
        const SPME: usize = 1 << 17;

        match cpu::system_register!("CurrentEL", "") >> 2 {
            3 => {
                let mdcr = cpu::system_register!("mdcr_el3", "") & !TPM | SPME;
                // SAFETY: only bits that govern the PMU change.
                unsafe { asm!("msr mdcr_el3, {}", in(reg) mdcr, options(nomem, nostack, preserves_flags)) }
            }
            2 => {
                let counters = PMCR.read(pmuboot_abi::pmu::PMCR::N) as usize;
                let mdcr = cpu::system_register!("mdcr_el2", "") & !(HPMN | TPMCR | TPM) | counters;
                // SAFETY: only bits that govern the PMU change.
                unsafe { asm!("msr mdcr_el2, {}", in(reg) mdcr, options(nomem, nostack, preserves_flags)) }
            }
            _ => {}
        }
    }
}
