//! From reset to the OS, for the Secure monitors that have no spin table.

use super::machine::ThisCore;
use super::{cpu, doorbell, level};
use crate::MONITOR;
use crate::monitor::machine::PowerControl;
use crate::monitor::state::{self, Byte, Word};
use crate::monitor::{pmu, psci};
use crate::plan::{Entry, Plan};

// What the other cores copy from the boot core.
static TIMER_HZ: Word = Word::new();
static AT_EL1: Byte = Byte::new();

/// Each core comes here from reset.
pub extern "C" fn start(argument: usize, number: usize) -> ! {
    level::early();
    doorbell::init_core(number);
    if number == 0 || MONITOR.cores == 1 {
        // SAFETY: this is the boot core, and the others wait below.
        unsafe { level::run_loader(argument) }
    }
    // RAM may hold anything, the last boot's state included, until the first CPU_ON rings.
    while !ThisCore.wait_for_interrupt() {}
    with_options();
    psci::wait_for_cpu_on(ThisCore)
}

/// The boot core comes back here from the loader.
pub extern "C" fn resume(plan: &Plan) -> ! {
    let Entry::At(entry) = plan.entry else { ThisCore.system_off() };
    TIMER_HZ.set(if MONITOR.timer_hz == 0 { cpu::timer().1 } else { MONITOR.timer_hz });
    AT_EL1.set(plan.at_el1.into());
    state::initialise(ThisCore, plan);
    doorbell::init();
    with_options();
    pmu::start(ThisCore);
    level::boot_os(entry, plan.tree)
}

fn with_options() {
    level::with_options(TIMER_HZ.get(), AT_EL1.get() != 0);
}
