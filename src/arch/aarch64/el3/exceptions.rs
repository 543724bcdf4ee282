//! What the vectors call at EL3.

use crate::arch::aarch64::vectors::{self, TrapFrame};
use crate::arch::doorbell;
use crate::arch::machine::ThisCore;
use crate::monitor::latch::{self, Outcome};
use crate::monitor::machine::Machine;
use crate::monitor::syndrome::{ESR, Syndrome};
use crate::monitor::{request, smccc};
use aarch64_cpu::registers::{ELR_EL3, SPSR_EL3};
use tock_registers::interfaces::{Readable, Writeable};

/// SPSR.M[3:2] in AArch64: the exception level.
const SPSR_EL: u64 = 0b1100;

/// `smc #0` from AArch64.
pub extern "C" fn smc(x: &mut [usize; 4]) {
    smccc::call(ThisCore, x);
}

/// Everything else from the OS.
pub extern "C" fn trap(syndrome: u32, registers: &mut TrapFrame) {
    if syndrome == vectors::FIQ {
        doorbell::acknowledge(ThisCore.number());
        return request::serve(ThisCore);
    }
    let syndrome = Syndrome::new(syndrome);
    let [x @ .., _, _, _, _, _, _, _, _, _, _, _, _, _, _] = &mut registers.frame.call;
    // From a 32-bit guest of the OS.
    if syndrome.matches_all(ESR::EC::Smc32) && x[0] as u32 & smccc::SMC64 == 0 {
        return smc(x);
    }
    if syndrome.matches_all(ESR::EC::Smc32) || syndrome.matches_all(ESR::EC::Smc64) {
        x[0] = smccc::UNKNOWN;
        return;
    }
    match latch::handle(ThisCore, syndrome, SPSR_EL3.get() & SPSR_EL != 0) {
        None => vectors::unexpected(),
        Some(Outcome::Retry) => return,
        Some(Outcome::Answer(value)) => *registers.register(syndrome.read(ESR::RT)) = value as usize,
        Some(Outcome::Drop) => {}
    }
    ELR_EL3.set(ELR_EL3.get().wrapping_add(4));
}
