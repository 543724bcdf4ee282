//! The Non-secure world as a kernel expects to find it. Most of its registers reset to unknown values.

use super::{exits, setup};
use core::arch::asm;
use pmuboot_hal::cpu;
use pmuboot_registers::armv7::*;
use tock_registers::interfaces::{Readable, Writeable};

/// In r1 at boot: the device tree names the machine.
const NO_MACHINE_NUMBER: usize = usize::MAX;

/// Starts the OS on the boot core, by Linux's boot protocol.
pub fn boot_os(entry: usize, tree: usize) -> ! {
    start(entry, &[0, NO_MACHINE_NUMBER, tree])
}

/// Starts the OS on this core for PSCI.
pub fn enter_os(entry: usize, context: usize) -> ! {
    start(entry, &[context, 0, 0])
}

/// In Hyp mode if there is one, with the MMU off and interrupts masked. An odd address is Thumb code.
fn start(entry: usize, registers: &[usize; 3]) -> ! {
    // A Cortex-A8 banks L2EN, and elsewhere an OS may have cleared SMP before CPU_OFF.
    setup::set_actlr();
    // SAFETY: SCR.NS is set, so these are the OS's copies and not the monitor's.
    unsafe {
        SCTLR.set_unchecked(SCTLR_RES1);
        VBAR.set_unchecked(0);
    }
    let mut spsr = psr::MASKED | if entry % 2 == 1 { psr::THUMB } else { 0 };
    if setup::has_hyp() {
        reset_hyp();
        spsr |= psr::HYP;
    } else {
        spsr |= psr::SUPERVISOR;
    }
    cpu::invalidate_instruction_cache();
    // SAFETY: no caller returns or leaves a reference to the stack in a static. `spsr` names a mode other than
    // Monitor, and `setup::early` set SCR.NS, so `entry` runs Non-secure.
    unsafe { exits::return_to_os(registers, entry & !1, spsr) }
}

/// Makes Hyp mode trap nothing, and hand the kernel every counter.
fn reset_hyp() {
    HSCTLR.set(HSCTLR_RES1);
    HCR.set(0);
    HCPTR.write(HCPTR::RES1_9_0::SET + HCPTR::RES1_13_12::SET);
    HSTR.set(0);
    HDCR.write(HDCR::HPMN.val(cpu::event_counters().unwrap_or(0)));
    VPIDR.set(MIDR.get());
    VMPIDR.set(MPIDR.get());
    CNTHCTL.write(CNTHCTL::PL1PCEN::SET + CNTHCTL::PL1PCTEN::SET);
    // SAFETY: zeroes CNTVOFF, and VTTBR, whose VMID tags the kernel's TLB entries even with no second stage.
    unsafe {
        asm!("mcrr p15, 4, {0}, {0}, c14", "mcrr p15, 6, {0}, {0}, c2", in(reg) 0, options(nomem, nostack, preserves_flags))
    };
}
