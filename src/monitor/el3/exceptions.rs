//! What the vectors call at EL3.

use super::level::{CORE, El3};
use crate::aarch64::frame::TrapFrame;
use crate::fault;
use crate::secure::doorbell;
use aarch64_cpu::registers::{ELR_EL3, ESR_EL3, SPSR_EL3};
use pmuboot_registers::aarch64::SCR_EL3;
use pmuboot_service::convention::{SMC64, UNKNOWN};
use pmuboot_service::latch::{self, Outcome};
use pmuboot_service::platform::Platform;
use pmuboot_service::syndrome::{ESR, Syndrome};
use pmuboot_service::{request, smccc};
use tock_registers::interfaces::{ReadWriteable, Readable, Writeable};

/// SPSR.M[3:2] in AArch64: the exception level.
const SPSR_EL: u64 = 0b1100;
/// The syndrome that stands for an FIQ. No exception has it: one of class 0 has IL set.
pub const FIQ: u32 = 0;

/// What the vectors do after a trap.
#[repr(u32)]
pub enum Then {
    /// Return to the OS.
    Return = 0,
    /// Serve it as an SMC first. From the vectors, so that the call has the stack that the trap's frame took.
    Call = 1,
}

/// `smc #0` from AArch64.
pub extern "C" fn smc(x: &mut [usize; 4]) {
    smccc::call(CORE, x);
}

/// Everything else from the OS.
pub extern "C" fn trap(syndrome: u32, registers: &mut TrapFrame) -> Then {
    let syndrome = Syndrome::new(syndrome);
    let x0 = &mut registers.frame.call[0];
    if doorbell::EXISTS && syndrome.get() == FIQ {
        fiq();
    } else if syndrome.matches_all(ESR::EC::Smc32) && *x0 as u32 & SMC64 == 0 {
        // From a 32-bit guest of the OS.
        return Then::Call;
    } else if syndrome.matches_all(ESR::EC::Smc32) || syndrome.matches_all(ESR::EC::Smc64) {
        *x0 = UNKNOWN;
    } else {
        pmu_access(syndrome, registers);
    }
    Then::Return
}

#[cfg_attr(spin_table, inline(never))] // Small pieces fill the gaps of the Pis' page best.
fn fiq() {
    let core = CORE.number();
    // Only the OS can clear an FIQ of its own. It stays pending, and from now on goes there directly.
    if doorbell::give_way(core) {
        SCR_EL3.modify(SCR_EL3::FIQ::CLEAR);
    }
    doorbell::acknowledge::<El3>(core);
    request::serve(CORE);
}

fn pmu_access(syndrome: Syndrome, registers: &mut TrapFrame) {
    match latch::handle(CORE, syndrome, SPSR_EL3.get() & SPSR_EL != 0) {
        None => unexpected(),
        Some(Outcome::Retry) => return,
        Some(Outcome::Answer(value)) => *registers.register(syndrome.read(ESR::RT)) = value as usize,
        Some(Outcome::Drop) => {}
    }
    ELR_EL3.set(ELR_EL3.get().wrapping_add(4));
}

/// Reports the exception being handled and parks the core.
pub extern "C" fn unexpected() -> ! {
    fault::report(ESR_EL3.get() as usize, ELR_EL3.get() as usize)
}
