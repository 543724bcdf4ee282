//! The first-use latch.
//!
//! arm64 Linux takes user access away at every core start and resume, and its PMU driver stops the counters.
//! So a core enters the OS with the PMU trapped: the kernel's writes are dropped until someone uses a counter.

use crate::platform::{Platform, PmuRegister};
use crate::pmu;
use crate::syndrome::{ESR, Syndrome, register, trapped_register};

const PMCR_EL0: u32 = register(3, 9, 12, 0);
const PMCEID0_EL0: u32 = register(3, 9, 12, 6);
/// PMCEID0, PMCEID1 and PMMIR are the PMU's registers with CRn 9 and op2 6 or 7.
const DESCRIPTIONS_MASK: u32 = register(0, 15, 0, 6);

/// How the trapped instruction goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is skipped.
    Drop,
    /// It is skipped, and its register gets this value.
    Answer(u32),
    /// It runs again, now without the trap.
    Retry,
}

/// Handles a trap from a lower exception level; `None` if it is not the latch's.
#[inline(always)]
pub fn handle<P: Platform>(platform: P, syndrome: Syndrome, from_kernel: bool) -> Option<Outcome> {
    let aarch64 = syndrome.matches_all(ESR::EC::SystemRegister);
    let aarch32 = syndrome.matches_all(ESR::EC::Mcr32) || syndrome.matches_all(ESR::EC::Mcrr32);
    platform.me().count_entry();
    if !platform.pmu_trapped() || !(aarch32 || aarch64 && is_pmu_register(syndrome)) {
        return None;
    }
    if aarch64 && from_kernel {
        if !syndrome.is_set(ESR::READ) {
            return Some(Outcome::Drop);
        }
        if trapped_register(syndrome) == PMCR_EL0 {
            return Some(Outcome::Answer(platform.read(PmuRegister::PMCR) as u32));
        }
        // With no common events, perf declines to take the PMU.
        if syndrome.get() & DESCRIPTIONS_MASK == PMCEID0_EL0 & DESCRIPTIONS_MASK {
            return Some(Outcome::Answer(0));
        }
    }
    platform.trap_pmu(false);
    pmu::write_access(platform);
    Some(Outcome::Retry)
}

/// The other registers in these two blocks are never trapped to the monitor.
#[inline(always)]
fn is_pmu_register(syndrome: Syndrome) -> bool {
    matches!(syndrome.read(ESR::CRN), 9 | 14)
}
