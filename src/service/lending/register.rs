//! The PMU's registers, by their place in the encoding that AArch64 and AArch32 have in common.

use crate::platform::PmuRegister;
use crate::syndrome::{ESR, Syndrome};
use pmuboot_abi::pmu::CYCLE_COUNTER;

/// A PMU register: `CRm * 8 + op2`, where CRn is 9 with CRm counted from 12.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub(super) u32);

/// One of a counter's two registers.
pub(super) enum Part {
    Count,
    Type,
}

#[allow(missing_docs)]
impl Register {
    pub const PMCR: Self = Self::at(12, 0);
    pub const PMCNTENSET: Self = Self::at(12, 1);
    pub const PMCNTENCLR: Self = Self::at(12, 2);
    pub const PMOVSCLR: Self = Self::at(12, 3);
    pub const PMSWINC: Self = Self::at(12, 4);
    pub const PMSELR: Self = Self::at(12, 5);
    pub const PMCEID0: Self = Self::at(12, 6);
    pub const PMCEID1: Self = Self::at(12, 7);
    pub const PMCCNTR: Self = Self::at(13, 0);
    pub const PMXEVTYPER: Self = Self::at(13, 1);
    pub const PMXEVCNTR: Self = Self::at(13, 2);
    pub const PMUSERENR: Self = Self::at(14, 0);
    pub const PMINTENSET: Self = Self::at(14, 1);
    pub const PMINTENCLR: Self = Self::at(14, 2);
    pub const PMOVSSET: Self = Self::at(14, 3);
    /// AArch32's name for the upper half of PMCEID0.
    pub const PMCEID2: Self = Self::at(14, 4);
    /// The same for PMCEID1.
    pub const PMCEID3: Self = Self::at(14, 5);
    pub const PMMIR: Self = Self::at(14, 6);

    /// PMEVCNTR0's number. The other counters follow.
    pub(super) const COUNTS: u32 = 8 * 8;
    /// PMEVTYPER0's number. The other types follow, and PMCCFILTR is the last.
    pub(super) const TYPES: u32 = 12 * 8;

    #[inline(always)]
    const fn at(crm: u32, op2: u32) -> Self {
        Self(crm % 4 * 8 + op2)
    }

    /// The register of a trapped MRS, MSR, MRC or MCR, if it is the PMU's.
    ///
    /// The other registers in these two blocks never trap to the monitor, or belong to features that it hides.
    #[inline(always)]
    pub fn of(syndrome: Syndrome) -> Option<Self> {
        let (crm, op2) = (syndrome.read(ESR::CRM), syndrome.read(ESR::OP2));
        match syndrome.read(ESR::CRN) {
            9 if crm >= 12 => Some(Self::at(crm, op2)),
            14 => Some(Self(crm * 8 + op2)),
            _ => None,
        }
    }

    /// The counter that it reaches, if any, while PMSELR holds `selected`.
    #[inline(always)]
    pub(super) fn counter(self, selected: u32) -> Option<(Part, u32)> {
        // In this order a sample and a raw read take the fewest instructions.
        if self == Self::PMCCNTR {
            return Some((Part::Count, CYCLE_COUNTER));
        } else if self.0 & (Self::TYPES | Self::PMCCNTR.0) == 0 {
            return None;
        }
        let number = match self {
            Self::PMXEVCNTR => Self::COUNTS | selected,
            Self::PMXEVTYPER => Self::TYPES | selected,
            Self(..Self::COUNTS) => return None,
            Self(number) => number,
        };
        Some((if number < Self::TYPES { Part::Count } else { Part::Type }, number % 32))
    }
}

impl From<PmuRegister> for Register {
    #[inline(always)]
    fn from(register: PmuRegister) -> Self {
        match register {
            PmuRegister::PMCR => Self::PMCR,
            PmuRegister::PMCNTENSET => Self::PMCNTENSET,
            PmuRegister::PMCNTENCLR => Self::PMCNTENCLR,
            PmuRegister::PMOVSCLR => Self::PMOVSCLR,
            PmuRegister::PMOVSSET => Self::PMOVSSET,
            PmuRegister::PMSELR => Self::PMSELR,
            PmuRegister::PMCCNTR => Self::PMCCNTR,
            PmuRegister::PMXEVTYPER => Self::PMXEVTYPER,
            PmuRegister::PMXEVCNTR => Self::PMXEVCNTR,
            PmuRegister::PMUSERENR => Self::PMUSERENR,
            PmuRegister::PMINTENCLR => Self::PMINTENCLR,
        }
    }
}

/// A core's one real PMU, from EL2. On hardware this has no size; the host's tests have a model.
pub trait Hardware: Copy {
    /// Reads a register that has a name in [`Register`], but for AArch32's two.
    fn get(self, register: Register) -> u64;
    /// Writes one. A write to PMSELR takes effect at once.
    fn set(self, register: Register, value: u64);
    /// Has earlier writes take effect on counting, as the return to the OS would.
    fn synchronize(self);
    /// Whether all of the OS's accesses trap, or only those to PMCR.
    fn trap_all(self, all: bool);
    /// Whether the policy is locked.
    fn locked(self) -> bool;
}
