//! What is the same instruction on the ARM1176 and the Cortex-A8.

use core::arch::asm;
use tock_registers::{LocalRegisterCopy, register_bitfields};

register_bitfields![u32, SDER [SUNIDEN OFFSET(1) NUMBITS(1) []]];

/// Runs a loop of two instructions.
#[inline(always)]
pub fn spin(rounds: u32) {
    // SAFETY: the loop touches one register and the flags.
    unsafe { asm!("1: subs {0}, {0}, #1", "bhi 1b", inout(reg) rounds => _, options(nomem, nostack)) }
}

/// Writes SDER.SUNIDEN and keeps the rest. Undefined outside Secure state.
#[inline(always)]
pub fn set_suniden(on: bool) {
    let value: u32;
    // SAFETY: reading SDER changes nothing.
    unsafe { asm!("mrc p15, 0, {}, c1, c1, 1", out(reg) value, options(nomem, nostack, preserves_flags)) }
    let mut sder = LocalRegisterCopy::new(value);
    sder.modify(SDER::SUNIDEN.val(on.into()));
    // SAFETY: SDER governs debug in Secure User mode alone.
    unsafe { asm!("mcr p15, 0, {}, c1, c1, 1", in(reg) sder.get(), options(nomem, nostack, preserves_flags)) }
}
