//! The calling core's PMU.

use crate::memory::power;
use crate::platform::{Platform, PmuRegister::*};
use pmuboot_abi::pmu::{self, CYCLE_COUNTER};
use pmuboot_abi::smc::feature;
use pmuboot_abi::{Access, clean};

/// Every counter, in a register that has a bit for each.
pub(crate) const ALL: u64 = u32::MAX as u64;

/// Prepares a core that enters the OS as from reset: it is on, and its PMU follows the policy.
///
/// Its counts start from zero only the first time, so that no reader sees one step back.
#[inline(always)]
pub fn start<P: Platform>(platform: P) {
    let me = platform.me();
    if P::CORES_DIFFER {
        me.event_counters.set(platform.event_counters().unwrap_or(0).min(P::MAX_COUNTERS) as u8);
        platform.barrier();
    }
    // A SET call stores its policy and then looks whether the core is on, so one of the two sees the other.
    me.power.set(power::ON);
    platform.barrier();
    // A core that starts only once does so in code that does not stay, which keeps this out of the Pis' page.
    if P::STOPS_CORES {
        program(platform, me.started.get() == 0);
        me.started.set(1);
    } else {
        program_inline(platform, true);
    }
}

/// Prepares a running core for a kernel that kexec has started on it.
pub fn restart<P: Platform>(platform: P) {
    if is_latched(platform) {
        program(platform, false);
    }
}

/// Keeps Linux from resetting the PMU, as it does after any suspend that might have been a power-down.
pub fn resume<P: Platform>(platform: P) {
    if is_latched(platform) && platform.event_counters().is_some() {
        platform.write(PMINTENCLR, ALL);
        arm_latch(platform);
    }
}

#[inline(always)]
fn is_latched<P: Platform>(platform: P) -> bool {
    P::TRAPS_PMU && platform.system().has(feature::LATCH)
}

#[inline(always)]
fn arm_latch<P: Platform>(platform: P) {
    // With EN alone every access from EL0 reaches the trap, whatever the policy.
    platform.write(PMUSERENR, pmu::PMUSERENR::EN::SET.value.into());
    platform.trap_pmu(true);
}

fn program<P: Platform>(platform: P, zero: bool) {
    program_inline(platform, zero);
}

#[inline(always)]
fn program_inline<P: Platform>(platform: P, zero: bool) {
    let Some(counters) = platform.event_counters() else { return };
    let counters = counters.min(platform.counters_of(platform.number()));

    platform.write(PMINTENCLR, ALL);
    for index in 0..counters {
        if let Some(event) = platform.events(platform.number()).get(index as usize) {
            set_event(platform, index, event.get());
        }
    }
    if let Some(filter) = platform.filter() {
        set_event(platform, CYCLE_COUNTER, filter);
    }
    // The counter library leaves a mark here to learn that the PMU was programmed under it.
    platform.write(PMSELR, 0);

    let mut control =
        clean::control(platform.system().divider.get() != 0 && platform.has_divider(), P::PMUV3);
    if zero {
        platform.write(PMCNTENCLR, ALL);
        platform.write(PMOVSCLR, ALL);
        control |= clean::ZERO;
    }
    platform.write(PMCR, control.into());
    platform.write(PMCNTENSET, clean::enables(counters).into());

    if is_latched(platform) { arm_latch(platform) } else { apply_access(platform) }
}

/// Puts the policy's access level in force, unless the latch is armed and will do so itself.
#[inline(always)]
pub fn apply_access<P: Platform>(platform: P) {
    if !platform.pmu_trapped() {
        write_access(platform);
    }
}

/// Puts it in force on a core whose latch is not armed.
#[inline(always)]
pub fn write_access<P: Platform>(platform: P) {
    // Four bits for each level, which is smaller than a table.
    const LEVELS: u32 =
        Access::Off.pmuserenr() | Access::Read.pmuserenr() << 4 | Access::Full.pmuserenr() << 8;
    let implemented = if P::PMUV3 { 0xf } else { pmu::PMUSERENR::EN::SET.value };
    let level = LEVELS.wrapping_shr(4 * u32::from(platform.me().access.get()));
    platform.write(PMUSERENR, (level & implemented).into());
}

/// The number of the level that user mode would meet now.
#[inline(always)]
pub fn access_in_force<P: Platform>(platform: P) -> u32 {
    if platform.pmu_trapped() {
        platform.me().access.get().into()
    } else {
        Access::from_pmuserenr(platform.read(PMUSERENR) as u32) as u32
    }
}

/// Sets a counter's event and filter.
#[inline(always)]
pub fn set_event<P: Platform>(platform: P, index: u32, value: u32) {
    with_selected(platform, index, || platform.write(PMXEVTYPER, value.into()));
}

/// Reads a counter.
#[inline(always)]
pub fn read_counter<P: Platform>(platform: P, index: u32) -> u64 {
    if index == CYCLE_COUNTER {
        platform.read(PMCCNTR)
    } else {
        with_selected(platform, index, || platform.read(PMXEVCNTR))
    }
}

/// The OS may have been interrupted between selecting a counter and using it, so its choice is put back.
#[inline(always)]
fn with_selected<P: Platform, T>(platform: P, index: u32, access: impl FnOnce() -> T) -> T {
    let selected = platform.read(PMSELR);
    platform.write(PMSELR, index.into());
    let result = access();
    platform.write(PMSELR, selected);
    result
}
