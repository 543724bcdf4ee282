//! From reset to the OS, for the Secure monitors that have no spin table.

use super::doorbell;
use super::level::Secure;
use crate::board::{BUS, MONITOR};
use crate::platform::ThisCore;
use pmuboot_hal::plan::{Entry, Plan};
use pmuboot_hal::{chip, cpu};
use pmuboot_service::cell::{Byte, Word};
use pmuboot_service::platform::PowerControl;
use pmuboot_service::{boot, pmu, psci};

// What the other cores copy from the boot core.
static TIMER_HZ: Word = Word::new();
static AT_EL1: Byte = Byte::new();

/// Each core comes here from reset.
pub extern "C" fn start<L: Secure>(argument: usize, number: usize) -> ! {
    L::early();
    chip::init(BUS, MONITOR.chip, number);
    doorbell::init_core::<L>(number);
    if number == 0 || MONITOR.cores == 1 {
        // SAFETY: this is the boot core, and the others wait below.
        unsafe { L::run_loader(argument) }
    }
    // RAM may hold anything, the last boot's state included, until the first CPU_ON rings.
    while !ThisCore(L::IT).wait_for_interrupt() {}
    with_options::<L>();
    psci::wait_for_cpu_on(ThisCore(L::IT))
}

/// The boot core comes back here from the loader.
pub extern "C" fn resume<L: Secure>(plan: &Plan) -> ! {
    let Entry::At(entry) = plan.entry else { ThisCore(L::IT).system_off() };
    TIMER_HZ.set(match MONITOR.timer_hz {
        0 => chip::timer_hz(BUS, MONITOR.chip).unwrap_or_else(cpu::timer_hz),
        fixed => fixed,
    });
    AT_EL1.set(plan.at_el1.into());
    boot::initialise(ThisCore(L::IT), plan);
    doorbell::init();
    with_options::<L>();
    pmu::start(ThisCore(L::IT));
    L::boot_os(entry, plan.tree)
}

fn with_options<L: Secure>() {
    L::with_options(TIMER_HZ.get(), AT_EL1.get() != 0);
}
