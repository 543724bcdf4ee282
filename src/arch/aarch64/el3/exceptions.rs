//! What the vectors call at EL3.

use crate::arch::aarch64::vectors::{self, Then, TrapFrame};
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
pub extern "C" fn trap(syndrome: u32, registers: &mut TrapFrame) -> Then {
    let syndrome = Syndrome::new(syndrome);
    let x0 = &mut registers.frame.call[0];
    if syndrome.get() == vectors::FIQ {
        doorbell::acknowledge(ThisCore.number());
        request::serve(ThisCore);
    } else if syndrome.matches_all(ESR::EC::Smc32) && *x0 as u32 & smccc::SMC64 == 0 {
        // From a 32-bit guest of the OS.
        return Then::Call;
    } else if syndrome.matches_all(ESR::EC::Smc32) || syndrome.matches_all(ESR::EC::Smc64) {
        *x0 = smccc::UNKNOWN;
    } else {
        pmu_access(syndrome, registers);
    }
    Then::Return
}

fn pmu_access(syndrome: Syndrome, registers: &mut TrapFrame) {
    match latch::handle(ThisCore, syndrome, SPSR_EL3.get() & SPSR_EL != 0) {
        None => vectors::unexpected(),
        Some(Outcome::Retry) => return,
        Some(Outcome::Answer(value)) => *registers.register(syndrome.read(ESR::RT)) = value as usize,
        Some(Outcome::Drop) => {}
    }
    ELR_EL3.set(ELR_EL3.get().wrapping_add(4));
}
