//! Register access on AArch64 and AArch32.

use crate::hardware::Register;
#[cfg(target_arch = "arm")]
use crate::registers::arm11::{CCNT, PMN0, PMN1, PMNC, VALIDATION};
use crate::registers::*;
use core::arch::asm;
use pmuboot_abi::loans::{ANSWERED, Loans, QUESTION};
use tock_registers::interfaces::{Readable, Writeable};

pub use crate::registers::isb;

pub const IS_ARM: bool = true;

pmuboot_registers::registers! {
    /// The core's maker and model. Read-only.
    struct MIDR: u32, () = "midr_el1", "0, {}, c0, c0, 0";
}

#[inline(always)]
pub fn read(register: Register) -> u64 {
    match register {
        Register::Pmcr => PMCR.get().into(),
        Register::Pmcntenset => PMCNTENSET.get().into(),
        Register::Pmovsclr => PMOVSCLR.get().into(),
        Register::Pmselr => PMSELR.get().into(),
        Register::Pmccntr => PMCCNTR.get() as u64,
        Register::Pmxevtyper => PMXEVTYPER.get().into(),
        Register::Pmxevcntr => PMXEVCNTR.get() as u64,
        Register::Pmuserenr => PMUSERENR.get().into(),
        #[cfg(target_arch = "aarch64")]
        Register::Pmevcntr(index) => pmevcntr(index) as u64,
        #[cfg(target_arch = "arm")]
        Register::Pmnc => PMNC.get().into(),
        #[cfg(target_arch = "arm")]
        Register::Ccnt => CCNT.get().into(),
        #[cfg(target_arch = "arm")]
        Register::Pmn(index) => if index == 0 { PMN0.get() } else { PMN1.get() }.into(),
        #[cfg(target_arch = "arm")]
        Register::Validation => VALIDATION.get().into(),
        _ => 0,
    }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
fn pmevcntr(index: usize) -> usize {
    macro_rules! by_index {
        ($($n:literal)*) => {
            match index {
                $($n => {
                    pmuboot_registers::registers! {
                        struct PMEVCNTR: usize, () = concat!("pmevcntr", $n, "_el0"), "";
                    }
                    PMEVCNTR.get()
                })*
                _ => 0,
            }
        };
    }
    const { assert!(crate::counter::MAX_EVENTS == 8) };
    by_index!(0 1 2 3 4 5 6 7)
}

#[inline(always)]
pub fn write(register: Register, value: u32) {
    match register {
        Register::Pmcr => PMCR.set(value),
        Register::Pmcntenset => PMCNTENSET.set(value),
        Register::Pmovsclr => PMOVSCLR.set(value),
        Register::Pmselr => PMSELR.set(value),
        Register::Pmxevtyper => PMXEVTYPER.set(value),
        Register::Pmxevcntr => PMXEVCNTR.set(value as usize),
        Register::Pmuserenr => PMUSERENR.set(value),
        Register::Pmintenclr => PMINTENCLR.set(value),
        #[cfg(target_arch = "arm")]
        Register::Pmnc => PMNC.set(value),
        #[cfg(target_arch = "arm")]
        Register::Pmn(0) => PMN0.set(value),
        #[cfg(target_arch = "arm")]
        Register::Pmn(_) => PMN1.set(value),
        #[cfg(target_arch = "arm")]
        Register::Validation => VALIDATION.set(value),
        _ => {}
    }
}

pub fn spin(turns: usize) {
    // SAFETY: the loop changes its own counter and the flags.
    unsafe { asm!("2: subs {0}, {0}, #1", "bhi 2b", inout(reg) turns => _, options(nomem, nostack)) }
}

/// Needs privilege: Linux hides this field from user mode.
pub fn has_aarch32() -> bool {
    #[cfg(target_arch = "aarch64")]
    {
        use pmuboot_registers::aarch64::ID_AA64PFR0_EL1;
        const BOTH_STATES: u64 = 2;
        ID_AA64PFR0_EL1.read(ID_AA64PFR0_EL1::EL0) == BOTH_STATES
    }
    #[cfg(target_arch = "arm")]
    true
}

pub fn common_events() -> [u64; 2] {
    [PMCEID0_WIDE.get() as u64, PMCEID1_WIDE.get() as u64]
}

pub fn loans(register: Register) -> Option<Loans> {
    let [mut answer, mut lent] = QUESTION.map(|word| word as usize);
    let (events, cycles): (usize, usize);
    macro_rules! ask {
        ($aarch64:literal, $aarch32:literal) => {
            // SAFETY: the read changes nothing but the four registers of an answer.
            unsafe {
                #[cfg(target_arch = "aarch64")]
                asm!(
                    concat!("mrs x0, ", $aarch64),
                    inout("x0") answer, inout("x1") lent, out("x2") events, out("x3") cycles,
                    options(nomem, nostack, preserves_flags),
                );
                #[cfg(target_arch = "arm")]
                asm!(
                    concat!("mrc p15, 0, r0, ", $aarch32),
                    inout("r0") answer, inout("r1") lent, out("r2") events, out("r3") cycles,
                    options(nomem, nostack, preserves_flags),
                );
            }
        };
    }
    if register == Register::Pmcr {
        ask!("pmcr_el0", "c9, c12, 0");
    } else {
        ask!("pmuserenr_el0", "c9, c14, 0");
    }
    (answer as u32 == ANSWERED).then_some(Loans {
        lent: lent as u32,
        events: events as u32,
        cycles: cycles as u32,
    })
}

pub fn midr() -> u32 {
    MIDR.get()
}
