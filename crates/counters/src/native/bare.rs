//! What bare metal can tell: ID registers in a privileged mode, and nothing in user mode.

use super::cpu;
use crate::error::Error;
use crate::events::Model;
use crate::hardware::{Place, Register};
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
use tock_registers::interfaces::Readable;

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pmuboot_registers::registers! {
    /// The debug features, among them the PMU's version. Read-only.
    struct DFR0: usize, () = "id_aa64dfr0_el1", "0, {}, c0, c1, 2";
    /// Which core this is. Read-only.
    struct MPIDR: u32, () = "mpidr_el1", "0, {}, c0, c0, 5";
}

/// How many cores keep their changes apart. Dividing by this prime spreads MPIDR's affinity fields.
pub const CORES: usize = if cfg!(has_smc) { 31 } else { 1 };

#[derive(Debug, Default)]
pub struct Context {
    pub privileged: bool,
}

impl Context {
    #[inline(always)]
    pub fn privileged(&self) -> bool {
        self.privileged
    }

    pub fn midr(&self) -> Option<u32> {
        self.privileged.then(cpu::midr)
    }

    pub fn model(&self) -> Option<Model> {
        self.midr().and_then(Model::from_midr)
    }

    pub fn faults(&self, _: Register) -> Result<bool, Error> {
        // Under an OS other than Linux, nothing here could tell a closed PMU, or a move to another core.
        Ok(if self.privileged { !has_pmu(self.model()) } else { cfg!(any(unix, windows)) })
    }

    pub fn place(&self) -> Place {
        let multicore = !matches!(self.model(), Some(Model::Arm1176 | Model::CortexA8));
        Place { core: (self.privileged && multicore).then(affinity), ..Place::default() }
    }
}

pub fn times() -> [u64; 2] {
    [0; 2]
}

/// The generic timer may be absent, stopped or trapped, so the caller supplies any clock.
pub fn nanoseconds() -> Option<u64> {
    None
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
fn has_pmu(model: Option<Model>) -> bool {
    match DFR0.get() >> if cfg!(target_arch = "aarch64") { 8 } else { 24 } & 0xF {
        // Cores from before this field was defined report zero.
        0 => matches!(
            model,
            Some(Model::Arm1176 | Model::CortexA8 | Model::CortexA9 | Model::CortexR4 | Model::Armv7)
        ),
        version => version != 0xF,
    }
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
fn affinity() -> u32 {
    MPIDR.get() & 0xFF_FFFF
}

#[cfg(not(any(target_arch = "aarch64", target_arch = "arm")))]
fn has_pmu(_: Option<Model>) -> bool {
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
        use pmuboot_registers::aarch64::MDCR_EL3;
        use tock_registers::interfaces::ReadWriteable;

        pmuboot_registers::registers! {
            u64;
            CURRENT_EL = "CurrentEL" [EL 2 2];
            MDCR_EL2 = "mdcr_el2" [HPMN 0 5, TPMCR 5 1, TPM 6 1];
        }

        match CURRENT_EL.read(CURRENT_EL::EL) {
            3 => MDCR_EL3.modify(MDCR_EL3::TPM::CLEAR + MDCR_EL3::SPME::SET),
            2 => {
                let counters = MDCR_EL2::HPMN.val(PMCR.read(pmuboot_abi::pmu::PMCR::N).into());
                MDCR_EL2.modify(counters + MDCR_EL2::TPMCR::CLEAR + MDCR_EL2::TPM::CLEAR);
            }
            _ => {}
        }
    }
}
