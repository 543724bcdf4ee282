//! PSCI 1.0. A core that is off or powered down only sleeps in the monitor: its power is never removed,
//! so its PMU keeps all that it held.

use crate::convention::{SMC64, arguments};
use crate::memory::power;
use crate::platform::{Platform, PowerControl};
use crate::{lock, pmu, request};
use smccc::arch::SMCCC_VERSION;
use smccc::psci::error::{
    ALREADY_ON, INTERNAL_FAILURE, INVALID_ADDRESS, INVALID_PARAMETERS, NOT_SUPPORTED, ON_PENDING,
};
use smccc::psci::*;

/// What PSCI_VERSION returns.
pub const VERSION_1_0: usize = 0x1_0000;
/// The bits of an ID that number a PSCI function.
pub const FUNCTION_NUMBER: u32 = 0x1f;

// CPU_SUSPEND's parameter, in the original format.
const STATE_ID: u32 = 0xffff;
const STATE_TYPE_POWER_DOWN: u32 = 1 << 16;
/// Levels 0 (core) and 1 (cluster); the cluster simply stays on.
const POWER_LEVELS: u32 = 1 << 24;

const AFFINITY_ON: i32 = 0;
const AFFINITY_OFF: i32 = 1;
const AFFINITY_ON_PENDING: i32 = 2;
const NO_TRUSTED_OS_TO_MIGRATE: i32 = 2;

/// Serves a call in x0-x3.
#[inline(never)]
pub fn call<P: PowerControl>(platform: P, x: &mut [usize; 4]) {
    let [x1, x2, x3] = arguments(x);
    let function = x[0] as u32;
    x[0] = match function & !SMC64 {
        _ if !implemented(function) => NOT_SUPPORTED,
        PSCI_CPU_SUSPEND_32 => {
            let outcome = cpu_suspend(platform, x1 as u32, x2, x3);
            pmu::resume(platform);
            outcome
        }
        PSCI_CPU_OFF => park(platform),
        PSCI_CPU_ON_32 => cpu_on(platform, x1, x2, x3, |number| {
            let powered = platform.power_on(number);
            platform.ring(number);
            if powered { 0 } else { INTERNAL_FAILURE }
        }),
        PSCI_AFFINITY_INFO_32 => affinity_info(platform, x1, x2 as u32),
        PSCI_MIGRATE_INFO_TYPE => {
            // Linux asks once, on its boot core, just after closing that core's PMU. For a kernel that kexec
            // started, this is the only sign that the core has entered an OS again.
            pmu::restart(platform);
            NO_TRUSTED_OS_TO_MIGRATE
        }
        PSCI_SYSTEM_OFF => platform.system_off(),
        PSCI_SYSTEM_RESET => platform.system_reset(),
        PSCI_FEATURES if implemented(x1 as u32) || x1 as u32 == SMCCC_VERSION => 0,
        _ => NOT_SUPPORTED,
    } as usize;
}

fn implemented(function: u32) -> bool {
    match function {
        PSCI_CPU_SUSPEND_64 | PSCI_CPU_ON_64 | PSCI_AFFINITY_INFO_64 => usize::BITS == 64,
        PSCI_VERSION..=PSCI_AFFINITY_INFO_32 | PSCI_MIGRATE_INFO_TYPE | PSCI_SYSTEM_OFF..=PSCI_FEATURES => {
            true
        }
        _ => false,
    }
}

/// Checks a CPU_ON, notes where the core is to go, and calls `wake` with its number. Of racing calls one wins.
#[inline(always)]
pub fn cpu_on<P: Platform>(
    platform: P,
    affinity: usize,
    entry: usize,
    context: usize,
    wake: impl FnOnce(usize) -> i32,
) -> i32 {
    let Some(number) = platform.number_of(affinity) else { return INVALID_PARAMETERS };
    if !platform.is_entry(entry) {
        return INVALID_ADDRESS;
    }
    let core = platform.record(number);
    let claim = || match core.power.get() {
        power::ON => ALREADY_ON,
        power::PENDING => ON_PENDING,
        _ => {
            platform.start(number).entry.set(entry);
            platform.start(number).context.set(context);
            platform.barrier();
            core.power.set(power::PENDING);
            platform.barrier();
            let outcome = wake(number);
            if outcome != 0 {
                core.power.set(power::OFF);
            }
            outcome
        }
    };
    let outcome = if lock::acquire(platform) { claim() } else { INTERNAL_FAILURE };
    lock::release(platform);
    outcome
}

fn affinity_info<P: Platform>(platform: P, affinity: usize, lowest_level: u32) -> i32 {
    match platform.number_of(affinity).map(|number| platform.record(number).power.get()) {
        _ if lowest_level != 0 => INVALID_PARAMETERS,
        Some(power::ON) => AFFINITY_ON,
        Some(power::PENDING) => AFFINITY_ON_PENDING,
        Some(_) => AFFINITY_OFF,
        None => INVALID_PARAMETERS,
    }
}

fn cpu_suspend<P: PowerControl>(platform: P, power_state: u32, entry: usize, context: usize) -> i32 {
    if power_state & !(STATE_ID | STATE_TYPE_POWER_DOWN | POWER_LEVELS) != 0 {
        return INVALID_PARAMETERS;
    }
    let power_down = power_state & STATE_TYPE_POWER_DOWN != 0;
    if power_down && !platform.is_entry(entry) {
        return INVALID_ADDRESS;
    }
    // Another core's request is no reason to wake the OS.
    while platform.wait_for_interrupt() {
        request::serve(platform);
    }
    if power_down {
        pmu::resume(platform);
        platform.enter_os(entry, context);
    }
    0
}

fn park<P: PowerControl>(platform: P) -> ! {
    platform.mute_os_interrupts();
    platform.me().power.set(power::OFF);
    wait_for_cpu_on(platform)
}

/// Sleeps until CPU_ON names this core, then enters the OS.
pub fn wait_for_cpu_on<P: PowerControl>(platform: P) -> ! {
    loop {
        platform.barrier();
        // A request may have been posted just before the core went off.
        request::serve(platform);
        if platform.me().power.get() == power::PENDING {
            pmu::start(platform);
            let start = platform.start(platform.number());
            platform.enter_os(start.entry.get(), start.context.get());
        }
        platform.wait_for_interrupt();
    }
}
