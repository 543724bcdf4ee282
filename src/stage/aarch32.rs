//! What is the same instruction on the ARM1176 and the Cortex-A8.

use core::arch::asm;
use pmuboot_registers::armv7::SDER;
use tock_registers::interfaces::ReadWriteable;

/// Runs a loop of two instructions.
#[inline(always)]
pub fn spin(rounds: u32) {
    // SAFETY: the loop changes only its own operand and the flags, which `asm!` takes as lost, and it ends.
    unsafe { asm!("1: subs {0}, {0}, #1", "bhi 1b", inout(reg) rounds => _, options(nomem, nostack)) }
}

/// Writes SDER.SUNIDEN and keeps the rest. Undefined outside Secure state.
#[inline(always)]
pub fn set_suniden(on: bool) {
    SDER.modify(SDER::SUNIDEN.val(on.into()));
}
