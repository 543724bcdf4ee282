//! The registers that only the Secure world can write.

use crate::board::{BOARD, MONITOR};
use crate::memory;
use crate::secure::doorbell;
use pmuboot_abi::smc::feature;
use pmuboot_boards::Core;
use pmuboot_hal::{cortex_armv7, cpu};
use pmuboot_registers::armv7::*;
use tock_registers::interfaces::{Readable, Writeable};

/// Whether the core has Hyp mode. A Cortex-A8's monitor holds no code for it.
#[inline(always)]
pub fn has_hyp() -> bool {
    !matches!(BOARD.core, Core::CortexA8) && cpu::has_hyp()
}

/// What must come first after reset.
#[inline(always)]
pub fn early() {
    set_actlr();
    // The instruction cache works with the MMU off, and needs no care from the OS.
    cpu::invalidate_instruction_cache();
    // SAFETY: the MMU stays off and the byte order as it is.
    unsafe { SCTLR.set_unchecked(SCTLR_RES1 | (SCTLR::I::SET + SCTLR::Z::SET).value) };
    // On a Cortex-A8, NS_SMP's bit opens the preload engine.
    NSACR.write(NSACR::CP10::SET + NSACR::CP11::SET + NSACR::NS_SMP.val((MONITOR.cores > 1).into()));
    // With FW clear, the OS's CPSR.F does not mask the doorbell.
    let fiq = if doorbell::EXISTS { SCR::FIQ::SET } else { SCR::FW::SET };
    SCR.write(SCR::NS::SET + SCR::AW::SET + SCR::HCE.val(has_hyp().into()) + fiq);
    cpu::isb();
    // Only here: an OS that runs in Hyp mode may be counting on this timer to end a suspend.
    if has_hyp() {
        CNTHP_CTL.set(0);
    }
}

/// Sets the bits that the OS needs and cannot set itself, in the copy that SCR.NS selects.
pub fn set_actlr() {
    ACTLR.set(ACTLR.get() | cortex_armv7::actlr(MIDR.get()));
    cpu::isb();
}

/// What depends on the image's options.
#[inline(always)]
pub fn with_options(timer_hz: u32) {
    SDER.write(SDER::SUNIDEN.val(memory::SYSTEM.has(feature::SECURE_COUNTING).into()));
    if cpu::has_timer() {
        CNTFRQ.set(timer_hz);
    }
    cpu::isb();
}
