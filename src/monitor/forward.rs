//! SMCs at EL2, where all but pmuboot's own belong to the firmware below.
//!
//! That firmware starts cores at EL2, so each entry address is swapped for the monitor's and kept for later.

use super::machine::FirmwareBelow;
use super::smccc::{SMC64, arguments};
use super::state::power;
use super::{pmu, psci, service};
use smccc::psci::{
    PSCI_CPU_DEFAULT_SUSPEND_32, PSCI_CPU_OFF, PSCI_CPU_ON_32, PSCI_CPU_SUSPEND_32, PSCI_SYSTEM_SUSPEND_32,
};

/// With SMCCC 1.3 firmware, Linux sets this in any ID while it has no SVE state to preserve.
const SVE_HINT: u32 = 1 << 16;

/// Serves or forwards a call in x0-x17.
pub fn call<M: FirmwareBelow>(machine: M, x: &mut [usize; 18]) {
    let function = x[0] as u32 & !SVE_HINT;
    let [x0, x1, x2, x3, ..] = *x;
    let [first, second, third] = arguments(&[x0, x1, x2, x3]);
    let me = machine.number();

    match function & !SMC64 {
        _ if service::owns(function) => {
            let mut own = [function as usize, x1, x2, x3];
            service::call(machine, &mut own);
            [x[0], x[1], x[2], x[3]] = own;
        }
        PSCI_CPU_ON_32 => {
            let wake = |number| redirect(machine, x0, [first, machine.warm_entry(), number]);
            x[0] = psci::cpu_on(machine, first, second, third, wake) as usize;
        }
        PSCI_CPU_SUSPEND_32 => x[0] = suspend(machine, x0, [first, machine.warm_entry(), me], second, third),
        PSCI_CPU_DEFAULT_SUSPEND_32 | PSCI_SYSTEM_SUSPEND_32 => {
            x[0] = suspend(machine, x0, [machine.warm_entry(), me, 0], first, second);
        }
        PSCI_CPU_OFF if function == PSCI_CPU_OFF => {
            machine.me().power.set(power::OFF);
            machine.smc(x);
            // Refused. The policy may have changed while the core seemed off.
            pmu::start(machine);
        }
        _ => machine.smc(x),
    }
}

fn suspend<M: FirmwareBelow>(
    machine: M,
    x0: usize,
    arguments: [usize; 3],
    entry: usize,
    context: usize,
) -> usize {
    let start = machine.state().start(machine.number());
    start.entry.set(entry);
    start.context.set(context);
    let outcome = redirect(machine, x0, arguments);
    pmu::resume(machine);
    outcome as usize
}

/// Makes a PSCI call with these arguments, in registers of its own so that the OS never sees them.
fn redirect<M: FirmwareBelow>(machine: M, x0: usize, [x1, x2, x3]: [usize; 3]) -> i32 {
    let wide = if u32::try_from(machine.warm_entry()).is_err() { SMC64 } else { 0 };
    let mut x = [0; 18];
    [x[0], x[1], x[2], x[3]] = [(x0 as u32 | wide) as usize, x1, x2, x3];
    machine.smc(&mut x);
    x[0] as i32
}
