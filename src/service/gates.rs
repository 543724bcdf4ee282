//! Registers by which EL2 opens a feature, and which the firmware below may have left closed to EL2 itself.
//!
//! Firmware that is older than its core traps a write to one, and hangs. So the monitor writes one only when the
//! firmware has said that it may, or at the kernel's first use of the feature, when that kernel would have
//! written it too had it run at EL2. That also honours `arm64.nosve` and `arm64.nosme`.

use crate::syndrome::{ESR, Syndrome, register, trapped_register};
use smccc::arch::{SMCCC_ARCH_FEATURES, SMCCC_VERSION};
use smccc::psci::{PSCI_FEATURES, PSCI_VERSION};

const SMCCC_ARCH_FEATURE_AVAILABILITY: u32 = 0xc000_0003;
/// How that call names SCR_EL3.
const SCR_EL3: u32 = 0x1e_1100;
const PMSDSFR_EL1: u32 = register(0, 9, 10, 4);

/// What a trap shows the kernel to be using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The Scalable Vector Extension.
    Sve,
    /// The Scalable Matrix Extension.
    Sme,
    /// The PMU of a DynamIQ Shared Unit.
    ClusterPmu,
    /// The Statistical Profiling Extension's filter on data sources.
    DataSourceFilter,
}

impl Gate {
    /// The gate at which an instruction trapped, if any.
    #[inline(always)]
    pub fn of(syndrome: Syndrome) -> Option<Self> {
        use ESR::EC::Value as Class;
        let [op0, op1, crn, crm] = [ESR::OP0, ESR::OP1, ESR::CRN, ESR::CRM].map(|field| syndrome.read(field));
        match (syndrome.read_as_enum(ESR::EC)?, op0, op1, crn, crm) {
            (Class::Sve, ..) => Some(Self::Sve),
            (Class::Sme, ..) => Some(Self::Sme),
            (Class::SystemRegister, 3, 0, 15, 5 | 6) => Some(Self::ClusterPmu),
            (Class::SystemRegister, 3, ..) if trapped_register(syndrome) == PMSDSFR_EL1 => {
                Some(Self::DataSourceFilter)
            }
            _ => None,
        }
    }
}

/// The bits of SCR_EL3 whose features the firmware says that it has opened; 0 if it does not say.
///
/// `smc` makes a call with these in x0 and x1, and gives those. Each call shows that the next is safe.
#[inline(always)]
pub fn opened_by_firmware(mut smc: impl FnMut(u32, u32) -> [usize; 2]) -> u64 {
    let mut ask = |function, argument| smc(function, argument)[0] as i32;
    let answers = ask(PSCI_VERSION, 0) >= 0x1_0000
        && ask(PSCI_FEATURES, SMCCC_VERSION) >= 0
        && ask(SMCCC_VERSION, 0) >= 0x1_0001
        && ask(SMCCC_ARCH_FEATURES, SMCCC_ARCH_FEATURE_AVAILABILITY) >= 0;
    match answers.then(|| smc(SMCCC_ARCH_FEATURE_AVAILABILITY, SCR_EL3)) {
        Some([0, opened]) => opened as u64,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_gate_is_known_by_its_syndrome() {
        let access = |crn, crm, op2| 0x6200_0001 | register(0, crn, crm, op2);
        for (syndrome, gate) in [
            (0x6600_0000, Some(Gate::Sve)),
            (0x7600_0000, Some(Gate::Sme)),
            // CLUSTERPMCR_EL1, and a write from x5 to CLUSTERPMXEVCNTR_EL1.
            (0x6230_3c0b, Some(Gate::ClusterPmu)),
            (0x6234_3cac, Some(Gate::ClusterPmu)),
            (access(9, 10, 4), Some(Gate::DataSourceFilter)),
            (access(15, 1, 4), None),
            (access(15, 7, 0), None),
            (access(9, 14, 1), None),
            (0x6230_3c0b | 1 << 14, None),
            (0x6210_3c0b, None),
            (0x5e00_0000, None),
        ] {
            assert_eq!(Gate::of(Syndrome::new(syndrome)), gate, "{syndrome:#x}");
        }
    }

    #[test]
    fn no_call_is_made_that_the_firmware_has_not_offered() {
        let calls = [
            (0x8400_0000, 0),
            (0x8400_000a, 0x8000_0000),
            (0x8000_0000, 0),
            (0x8000_0001, 0xc000_0003),
            (0xc000_0003, 0x1e_1100),
        ];
        let (yes, no) = ([0x1_0001, 0, 0x1_0005, 0, 0], [2, -1, 0x1_0000, -1, -3_isize]);
        for refused in 0..=5 {
            let mut made = vec![];
            let opened = opened_by_firmware(|function, argument| {
                let at = made.len();
                made.push((function, argument));
                [if at == refused { no[at] } else { yes[at] } as usize, 1 << 38]
            });
            assert_eq!((&made[..], opened), (&calls[..5.min(refused + 1)], u64::from(refused == 5) << 38));
        }
    }
}
