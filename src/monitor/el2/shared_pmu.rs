//! The real PMU, as the lender needs it.

use crate::memory::SYSTEM;
use aarch64_cpu::registers::MDCR_EL2;
use pmuboot_abi::smc::feature;
use pmuboot_hal::cpu;
use pmuboot_registers::pmu;
use pmuboot_service::lending::{Hardware, Register};
use tock_registers::interfaces::{Readable, Writeable};

const MDCR_TPMCR: u64 = 1 << 5;
const MDCR_TPM: u64 = 1 << 6;

/// The calling core's.
#[derive(Clone, Copy)]
pub struct Pmu;

impl Hardware for Pmu {
    #[inline(always)]
    fn get(self, register: Register) -> u64 {
        match register {
            Register::PMCR => pmu::PMCR.get().into(),
            Register::PMCNTENSET => pmu::PMCNTENSET.get().into(),
            Register::PMOVSCLR => pmu::PMOVSCLR.get().into(),
            Register::PMSELR => pmu::PMSELR.get().into(),
            Register::PMCEID0 => pmu::PMCEID0_WIDE.get() as u64,
            Register::PMCEID1 => pmu::PMCEID1_WIDE.get() as u64,
            Register::PMCCNTR => pmu::PMCCNTR.get() as u64,
            Register::PMXEVTYPER => pmu::PMXEVTYPER_WIDE.get() as u64,
            Register::PMXEVCNTR => pmu::PMXEVCNTR.get() as u64,
            Register::PMMIR => pmu::PMMIR.get() as u64,
            _ => unreachable!(),
        }
    }

    #[inline(always)]
    fn set(self, register: Register, value: u64) {
        match register {
            Register::PMCR => pmu::PMCR.set(value as u32),
            Register::PMCNTENSET => pmu::PMCNTENSET.set(value as u32),
            Register::PMCNTENCLR => pmu::PMCNTENCLR.set(value as u32),
            Register::PMOVSCLR => pmu::PMOVSCLR.set(value as u32),
            Register::PMOVSSET => pmu::PMOVSSET.set(value as u32),
            Register::PMSWINC => pmu::PMSWINC.set(value as u32),
            Register::PMSELR => pmu::PMSELR.set(value as u32),
            Register::PMCCNTR => pmu::PMCCNTR.set(value as usize),
            Register::PMXEVTYPER => pmu::PMXEVTYPER_WIDE.set(value as usize),
            Register::PMXEVCNTR => pmu::PMXEVCNTR.set(value as usize),
            Register::PMUSERENR => pmu::PMUSERENR.set(value as u32),
            Register::PMINTENSET => pmu::PMINTENSET.set(value as u32),
            Register::PMINTENCLR => pmu::PMINTENCLR.set(value as u32),
            _ => unreachable!(),
        }
        if matches!(register, Register::PMSELR) {
            cpu::isb();
        }
    }

    #[inline(always)]
    fn synchronize(self) {
        cpu::isb();
    }

    #[inline(always)]
    fn trap_all(self, all: bool) {
        MDCR_EL2.set(if all { MDCR_EL2.get() | MDCR_TPMCR | MDCR_TPM } else { MDCR_EL2.get() & !MDCR_TPM });
    }

    #[inline(always)]
    fn locked(self) -> bool {
        SYSTEM.has(feature::LOCKED)
    }
}
