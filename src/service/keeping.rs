//! User mode's PMU across a loss of power, which the firmware below does not keep.

use crate::platform::{FirmwareBelow, PmuRegister::*};
use crate::pmu::ALL;
use pmuboot_abi::pmu::CYCLE_COUNTER;

/// Copies the PMU to memory, and leaves it as it is: the core may keep its power after all.
pub fn save<P: FirmwareBelow>(platform: P) {
    let (Some(kept), Some(counters)) = (platform.kept(), platform.event_counters()) else { return };
    kept.selected.set(platform.read(PMSELR) as u32);
    kept.control.set(platform.read(PMCR) as u32);
    kept.enabled.set(platform.read(PMCNTENSET) as u32);
    kept.access.set(platform.read(PMUSERENR) as u32);
    for index in indices(counters) {
        let [kind, count] = &kept.counters[index as usize % 32];
        platform.write(PMSELR, index.into());
        kind.set(platform.read(PMXEVTYPER) as usize);
        count
            .set(if index == CYCLE_COUNTER { platform.read(PMCCNTR) } else { platform.read(PMXEVCNTR) }
                as usize);
    }
    kept.flags.set(platform.read(PMOVSCLR) as u32);
    platform.write(PMSELR, kept.selected.get().into());
}

/// Puts back what [`save`] found, into a PMU that may hold anything. Interrupts are the kernel's to enable.
pub fn restore<P: FirmwareBelow>(platform: P) {
    let (Some(kept), Some(counters)) = (platform.kept(), platform.event_counters()) else { return };
    platform.write(PMINTENCLR, ALL);
    platform.write(PMCNTENCLR, ALL);
    platform.write(PMCR, kept.control.get().into());
    for index in indices(counters) {
        let [kind, count] = &kept.counters[index as usize % 32];
        platform.write(PMSELR, index.into());
        platform.write(PMXEVTYPER, kind.get() as u64);
        let count = count.get() as u64;
        if index == CYCLE_COUNTER { platform.write(PMCCNTR, count) } else { platform.write(PMXEVCNTR, count) }
    }
    platform.write(PMOVSCLR, ALL);
    platform.write(PMOVSSET, kept.flags.get().into());
    platform.write(PMSELR, kept.selected.get().into());
    platform.write(PMUSERENR, kept.access.get().into());
    platform.write(PMCNTENSET, kept.enabled.get().into());
}

#[inline(always)]
fn indices(counters: u32) -> impl Iterator<Item = u32> {
    (0..counters + 1).map(move |index| if index == counters { CYCLE_COUNTER } else { index })
}
