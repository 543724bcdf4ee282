//! Monitor mode behind the monitor's traits.

use super::{exits, normal_world, setup};
use crate::level::Level;
use crate::platform::ThisCore;
use crate::secure::doorbell;
use crate::secure::level::{Gicv3, Secure};
use pmuboot_abi::clean;
use pmuboot_hal::cpu;
use pmuboot_registers::armv7::SCR;
use tock_registers::interfaces::ReadWriteable;

/// Monitor mode. It cannot trap the PMU, and need not: a 32-bit kernel leaves PMUSERENR alone.
#[derive(Clone, Copy)]
pub struct Armv7;

pub const CORE: ThisCore<Armv7> = ThisCore(Armv7);

impl Level for Armv7 {
    const SECURE: bool = true;

    /// Cores beyond the first cluster never leave the reset code.
    #[inline(always)]
    fn number() -> usize {
        cpu::affinity()
    }

    #[inline(always)]
    fn ring(core: usize) {
        doorbell::ring::<Self>(core);
    }

    /// PMUv1 has none.
    #[inline(always)]
    fn filter() -> Option<u32> {
        (cpu::pmu_version() > 1).then(|| clean::filter(setup::has_hyp()))
    }
}

impl Secure for Armv7 {
    const IT: Self = Self;

    #[inline(always)]
    fn early() {
        setup::early();
    }

    #[inline(always)]
    unsafe fn run_loader(argument: usize) -> ! {
        // SAFETY: the caller's promise.
        unsafe { exits::run_loader(argument) }
    }

    /// No ARMv7 board asks to start the OS below Hyp mode.
    #[inline(always)]
    fn with_options(timer_hz: u32, _at_el1: bool) {
        setup::with_options(timer_hz);
    }

    fn enter_os(entry: usize, context: usize) -> ! {
        normal_world::enter_os(entry, context)
    }

    fn boot_os(entry: usize, tree: usize) -> ! {
        normal_world::boot_os(entry, tree)
    }

    fn wait_for_interrupt() {
        // An IRQ that is routed to the OS need not end a WFI in Monitor mode.
        SCR.modify(SCR::IRQ::SET);
        cpu::isb();
        cpu::dsb();
        cpu::wfi();
        SCR.modify(SCR::IRQ::CLEAR);
        cpu::isb();
    }
}

/// No ARMv7 core has these registers, and the loader refuses a machine with a GICv3.
impl Gicv3 for Armv7 {
    fn init_interface() {}

    fn send_sgi(_core: usize) {}

    fn acknowledge() -> bool {
        false
    }

    fn mute_os() {}
}
