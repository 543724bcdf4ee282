//! The monitor's memory at boot.

use crate::platform::Platform;
use pmuboot_abi::smc::feature;
use pmuboot_hal::plan::Plan;

/// Sets up zeroed storage. The boot core calls this before any other core looks at it.
#[inline(always)]
pub fn initialise<P: Platform>(platform: P, plan: &Plan) {
    let options = &plan.options;
    let counters = platform.event_counters();
    let flag = |set: bool, flag: u32| if set { flag } else { 0 };
    let features = flag(counters.is_some(), feature::PMU)
        | flag(P::REACHES_CORES, feature::CROSS_CORE)
        | flag(P::PMUV3, feature::PMUV3)
        | flag(options.latch, feature::LATCH)
        | flag(options.lock, feature::LOCKED)
        | flag(P::SECURE && options.secure_counting, feature::SECURE_COUNTING)
        | flag(!P::SECURE, feature::EL2)
        | flag(P::LENDS, feature::SHARE);
    let counters = counters.unwrap_or(0).min(P::MAX_COUNTERS);
    platform.system().features.set(features as u8);
    platform.system().cores.set(plan.cores.min(P::MAX_CORES) as u16);
    platform.system().event_counters.set(counters as u8);
    platform.system().divider.set(options.divider.into());

    let filter = platform.filter().unwrap_or(0);
    for number in 0..platform.core_count() {
        platform.record(number).access.set(options.access as u8);
        platform.record(number).event_counters.set(counters as u8);
        for (index, slot) in platform.events(number).iter().enumerate() {
            slot.set(filter | u32::from(options.events.as_slice().get(index).copied().unwrap_or(0)));
        }
    }
    for (span, region) in platform.ram().iter().zip(&plan.ram) {
        span.set(region.base, region.end());
    }
    platform.barrier();
}
