//! SMCs at EL2, where all but pmuboot's own belong to the firmware below.
//!
//! That firmware starts cores at EL2, so each entry address is swapped for the monitor's and kept for later.

use crate::convention::{OWNER, SMC64, UNKNOWN, arguments};
use crate::memory::power;
use crate::platform::FirmwareBelow;
use crate::{calls, keeping, pmu, psci};
use core::ops::RangeInclusive;
use pmuboot_abi::smc::id;
use smccc::psci::{
    PSCI_CPU_DEFAULT_SUSPEND_32, PSCI_CPU_OFF, PSCI_CPU_ON_32, PSCI_CPU_SUSPEND_32, PSCI_SYSTEM_SUSPEND_32,
    PSCI_VERSION,
};

/// The owners of the IDs that [`call`] must see: pmuboot's and PSCI's. It would forward any other.
pub const WATCHED_OWNERS: RangeInclusive<u32> = owner(id::INFO)..=owner(PSCI_VERSION);

/// With SMCCC 1.3 firmware, Linux sets this in any ID while it has no SVE state to preserve.
const SVE_HINT: u32 = 1 << 16;
// The firmware would start SDEI's handlers at EL2. It refuses callers below that, but sees only the monitor.
const SDEI_FIRST: u32 = 0x8400_0020;
const SDEI_LAST: u32 = 0x8400_003f;

const fn owner(function: u32) -> u32 {
    function >> OWNER.0 & ((1 << OWNER.1) - 1)
}

/// What is left to do for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Then {
    /// Return its results to the OS.
    Return = 0,
    /// Make it again, with all of the OS's registers.
    Forward = 1,
}

/// Serves a call in x0-x3, unless it is the firmware's as it stands.
#[inline(always)]
pub fn call<P: FirmwareBelow>(platform: P, x: &mut [usize; 4]) -> Then {
    let function = x[0] as u32 & !SVE_HINT;
    match function & !SMC64 {
        _ if calls::owns(function) => {
            x[0] = function as usize;
            calls::call(platform, x);
        }
        _ if !platform.has_firmware() => x[0] = UNKNOWN,
        SDEI_FIRST..=SDEI_LAST => x[0] = UNKNOWN,
        PSCI_CPU_OFF if function != PSCI_CPU_OFF => return Then::Forward,
        function @ (PSCI_CPU_SUSPEND_32
        | PSCI_CPU_OFF
        | PSCI_CPU_ON_32
        | PSCI_CPU_DEFAULT_SUSPEND_32
        | PSCI_SYSTEM_SUSPEND_32) => x[0] = change_power(platform, function, x) as usize,
        _ => return Then::Forward,
    }
    Then::Return
}

/// Prepares the PMU of a core that is about to enter the OS: for the first time, after CPU_OFF or from a suspend.
#[inline(always)]
pub fn arrive<P: FirmwareBelow>(platform: P) {
    if platform.me().started.get() != 0 {
        keeping::restore(platform);
    }
    if platform.me().power.get() != power::ON {
        pmu::start(platform);
    }
}

#[inline(never)]
fn change_power<P: FirmwareBelow>(platform: P, function: u32, x: &[usize; 4]) -> i32 {
    let [first, second, third] = arguments(x);
    let (me, warm_entry) = (platform.number(), platform.warm_entry());
    // The OS's entry address may fit in 32 bits where the monitor's does not.
    let id = (x[0] as u32 | if u32::try_from(warm_entry).is_err() { SMC64 } else { 0 }) as usize;
    match function {
        PSCI_CPU_ON_32 => psci::cpu_on(platform, first, second, third, |number| {
            platform.smc([id, first, warm_entry, number]) as i32
        }),
        PSCI_CPU_OFF => {
            platform.me().power.set(power::OFF);
            let refusal = power_down(platform, [x[0], 0, 0, 0]);
            // The policy may have changed while the core seemed off.
            pmu::start(platform);
            refusal
        }
        PSCI_CPU_SUSPEND_32 => suspend(platform, [id, first, warm_entry, me], second, third),
        _ => suspend(platform, [id, warm_entry, me, 0], first, second),
    }
}

fn suspend<P: FirmwareBelow>(platform: P, call: [usize; 4], entry: usize, context: usize) -> i32 {
    let start = platform.start(platform.number());
    start.entry.set(entry);
    start.context.set(context);
    power_down(platform, call)
}

/// Returns only if the core has lost nothing.
fn power_down<P: FirmwareBelow>(platform: P, call: [usize; 4]) -> i32 {
    keeping::save(platform);
    platform.power_down(call) as i32
}
