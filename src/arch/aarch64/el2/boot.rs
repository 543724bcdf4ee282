//! From the boot loader, or from the firmware below, to the OS at EL1.

use crate::arch::aarch64::el2_setup::{self, SPSR_DAIF};
use crate::arch::aarch64::{cpu, features, reset};
use crate::arch::machine::ThisCore;
use crate::monitor::machine::Machine;
use crate::monitor::{pmu, state};
use crate::plan::{Entry, Plan};
use aarch64_cpu::registers::{HCR_EL2, SCTLR_EL2, SPSR_EL2, TPIDR_EL2};
use pmuboot_abi::smc::feature;
use tock_registers::interfaces::{ReadWriteable, Writeable};

/// What `warm_entry` passes in place of a device tree's address.
const WARM: usize = usize::MAX;

/// Each core comes here whenever it starts.
pub extern "C" fn start(tree: usize) -> ! {
    if tree == WARM {
        let start = ThisCore.state().start(ThisCore.number());
        enter_os(start.entry.get(), start.context.get())
    }
    // Fetching the loader uncached would hold up the boot for seconds.
    cpu::invalidate_instruction_cache();
    SCTLR_EL2.modify(SCTLR_EL2::I::SET);
    // SAFETY: only the boot core runs until the OS asks for another.
    unsafe { reset::run_loader(tree) }
}

/// The boot core comes back here, if the loader could make room for the monitor.
pub extern "C" fn resume(plan: &Plan) -> ! {
    state::initialise(ThisCore, plan);
    let (Entry::At(entry), Some(number)) = (plan.entry, ThisCore.state().number_of(cpu::affinity())) else {
        cpu::halt()
    };
    TPIDR_EL2.set(number as u64);
    enter_os(entry, plan.tree)
}

fn enter_os(entry: usize, context: usize) -> ! {
    let hide_pmu = ThisCore.state().system.has(feature::LATCH);
    el2_setup::reset_el2(
        HCR_EL2::TSC::SET.value | features::when(hide_pmu, HCR_EL2::TID3::SET),
        features::gicv3(),
    );
    el2_setup::reset_el1();
    SCTLR_EL2.modify(SCTLR_EL2::I::SET);
    pmu::start(ThisCore);
    SPSR_EL2.set(SPSR_DAIF | SPSR_EL2::M::EL1h.value);
    // SAFETY: nothing on the stack is needed again.
    unsafe { reset::return_to_os(context, entry) }
}
