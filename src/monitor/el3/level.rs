//! EL3 behind the monitor's traits.

use super::{gicv3, setup};
use crate::aarch64::{exits, features};
use crate::level::Level;
use crate::platform::ThisCore;
use crate::secure::doorbell;
use crate::secure::level::{Gicv3, Secure};
use pmuboot_abi::clean;
use pmuboot_hal::cpu;
use pmuboot_registers::aarch64::{MDCR_EL3, SCR_EL3, TPIDR_EL3};
use pmuboot_service::memory::Record;
use tock_registers::interfaces::{ReadWriteable, Readable};

#[derive(Clone, Copy)]
pub struct El3;

pub const CORE: ThisCore<El3> = ThisCore(El3);

impl Level for El3 {
    const SECURE: bool = true;
    const TRAPS_PMU: bool = true;

    /// Cores beyond the first cluster never leave the reset code.
    #[inline(always)]
    fn number() -> usize {
        cpu::affinity()
    }

    /// From a register, which takes one instruction of the Pis' page in place of five.
    #[inline(always)]
    fn me() -> &'static Record {
        // SAFETY: `setup::early` points this register at the record, a static, and nothing else writes it.
        unsafe { &*core::ptr::with_exposed_provenance(TPIDR_EL3.get() as usize) }
    }

    #[inline(always)]
    fn ring(core: usize) {
        doorbell::ring::<Self>(core);
    }

    /// The kernel may run at EL2.
    #[inline(always)]
    fn filter() -> Option<u32> {
        Some(clean::filter(features::el2()))
    }

    #[inline(always)]
    fn pmu_trapped() -> bool {
        MDCR_EL3.is_set(MDCR_EL3::TPM)
    }

    #[inline(always)]
    fn trap_pmu(trapped: bool) {
        MDCR_EL3.modify(MDCR_EL3::TPM.val(trapped.into()));
    }
}

impl Secure for El3 {
    const IT: Self = Self;

    #[inline(always)]
    fn early() {
        setup::early();
    }

    #[inline(always)]
    unsafe fn run_loader(argument: usize) -> ! {
        // SAFETY: the caller's promise.
        unsafe { exits::run_loader(argument, None) }
    }

    #[inline(always)]
    fn with_options(timer_hz: u32, at_el1: bool) {
        setup::with_options(timer_hz, at_el1);
    }

    #[inline(always)]
    fn enter_os(entry: usize, context: usize) -> ! {
        setup::enter_os(entry, context)
    }

    fn wait_for_interrupt() {
        // An IRQ that is routed to a lower level need not end a WFI at this one.
        SCR_EL3.modify(SCR_EL3::IRQ::SET);
        cpu::isb();
        cpu::dsb();
        aarch64_cpu::asm::wfi();
        SCR_EL3.modify(SCR_EL3::IRQ::CLEAR);
        cpu::isb();
    }
}

impl Gicv3 for El3 {
    fn init_interface() {
        gicv3::init_core();
    }

    fn send_sgi(core: usize) {
        gicv3::ring(core);
    }

    fn acknowledge() -> bool {
        gicv3::acknowledge()
    }

    fn mute_os() {
        gicv3::mute_os();
    }
}
