//! A core's way from the monitor into the OS at EL1, as from reset.

use super::identity::NO_FIRMWARE_BIT;
use super::level::CORE;
use super::{extensions, per_core};
use crate::aarch64::el2_setup::{self, SPSR_DAIF};
use crate::aarch64::{exits, features};
use aarch64_cpu::registers::{CNTHP_CTL_EL2, HCR_EL2, SCTLR_EL2, SPSR_EL2, TPIDR_EL2};
use pmuboot_service::cell::Byte;
use pmuboot_service::forward;
use pmuboot_service::memory::power;
use pmuboot_service::platform::Platform;
use tock_registers::interfaces::{ReadWriteable, Writeable};

/// Whether there is firmware below that takes an SMC.
pub static FIRMWARE_BELOW: Byte = Byte::new();

/// Starts the OS on this core, with `context` in x0.
pub fn enter_os(entry: usize, context: usize) -> ! {
    SCTLR_EL2.modify(SCTLR_EL2::I::SET);
    TPIDR_EL2.set(CORE.number() as u64 | u64::from(FIRMWARE_BELOW.get() == 0) << NO_FIRMWARE_BIT);
    el2_setup::reset_el2((HCR_EL2::TSC::SET + HCR_EL2::TID3::SET).value, features::gicv3());
    CNTHP_CTL_EL2.set(0);
    extensions::reset();
    el2_setup::reset_el1();
    // A core that is on already comes from a suspend.
    if CORE.me().power.get() == power::ON {
        per_core::own().timers.restore();
    }
    #[cfg(feature = "share")]
    super::sharing::wake(true);
    forward::arrive(CORE);
    SPSR_EL2.set(SPSR_DAIF | SPSR_EL2::M::EL1h.value);
    // SAFETY: no caller returns or leaves a reference to the stack in a static, and SPSR_EL2 names EL1.
    unsafe { exits::return_to_os(context, entry) }
}
