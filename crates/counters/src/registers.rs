//! The architected PMU's registers, under the same names in AArch64 and AArch32.
//!
//! An access that the core lacks or forbids raises an Undefined Instruction exception; none touches memory.

use core::arch::asm;
use pmuboot_abi::pmu;
use tock_registers::interfaces::{Readable, Writeable};

macro_rules! registers {
    ($($(#[$doc:meta])* $name:ident: $word:ty, $fields:ty = $aarch64:literal, $aarch32:literal;)*) => {$(
        $(#[$doc])*
        #[allow(clippy::upper_case_acronyms)]
        pub struct $name;

        impl Readable for $name {
            type T = $word;
            type R = $fields;

            #[inline(always)]
            fn get(&self) -> $word {
                let value: usize;
                // SAFETY: reading a PMU register changes nothing.
                unsafe {
                    #[cfg(target_arch = "aarch64")]
                    asm!(concat!("mrs {}, ", $aarch64), out(reg) value, options(nomem, nostack, preserves_flags));
                    #[cfg(target_arch = "arm")]
                    asm!(concat!("mrc p15, 0, {}, ", $aarch32), out(reg) value, options(nomem, nostack, preserves_flags));
                }
                value as $word
            }
        }

        impl Writeable for $name {
            type T = $word;
            type R = $fields;

            #[inline(always)]
            fn set(&self, value: $word) {
                // SAFETY: PMU registers govern counting alone; Rust's memory does not depend on them.
                unsafe {
                    #[cfg(target_arch = "aarch64")]
                    asm!(concat!("msr ", $aarch64, ", {}"), in(reg) value as usize, options(nomem, nostack, preserves_flags));
                    #[cfg(target_arch = "arm")]
                    asm!(concat!("mcr p15, 0, {}, ", $aarch32), in(reg) value as usize, options(nomem, nostack, preserves_flags));
                }
            }
        }
    )*};
}

registers! {
    /// Control.
    PMCR: u32, pmu::PMCR::Register = "pmcr_el0", "c9, c12, 0";
    /// Write ones to start counters; reads which ones run.
    PMCNTENSET: u32, () = "pmcntenset_el0", "c9, c12, 1";
    /// Write ones to stop counters.
    PMCNTENCLR: u32, () = "pmcntenclr_el0", "c9, c12, 2";
    /// Overflow flags; write ones to clear them. AArch32 calls it PMOVSR.
    PMOVSCLR: u32, () = "pmovsclr_el0", "c9, c12, 3";
    /// Selects the counter behind [`PMXEVTYPER`] and [`PMXEVCNTR`]; needs an ISB before they are used.
    PMSELR: u32, () = "pmselr_el0", "c9, c12, 5";
    /// Which of the common events 0 to 31 the core has (ARMv8). Read-only.
    PMCEID0: u32, () = "pmceid0_el0", "c9, c12, 6";
    /// Cycles: 64 bits in AArch64, the low 32 in AArch32.
    PMCCNTR: usize, () = "pmccntr_el0", "c9, c13, 0";
    /// Event and filter of the selected counter; with 31 selected, the cycle counter's filter (PMUv2 on).
    PMXEVTYPER: u32, pmu::PMEVTYPER::Register = "pmxevtyper_el0", "c9, c13, 1";
    /// The selected event counter: 32 bits, or 64 in AArch64 from PMUv3p5 on.
    PMXEVCNTR: usize, () = "pmxevcntr_el0", "c9, c13, 2";
    /// What user mode may do. User mode can always read it.
    PMUSERENR: u32, pmu::PMUSERENR::Register = "pmuserenr_el0", "c9, c14, 0";
    /// Write ones to disable overflow interrupts. Privileged.
    PMINTENCLR: u32, () = "pmintenclr_el1", "c9, c14, 2";
}

/// ARM11's PMU, in CP15 c15. It has none of the architected registers.
#[cfg(target_arch = "arm")]
pub mod arm11 {
    use super::{Readable, Writeable, asm};
    pub use crate::bank::fields;

    registers! {
        /// Control, event numbers and overflow flags.
        PMNC: u32, fields::PMNC::Register = "", "c15, c12, 0";
        /// Cycles.
        CCNT: u32, () = "", "c15, c12, 1";
        /// Event counter 0.
        PMN0: u32, () = "", "c15, c12, 2";
        /// Event counter 1.
        PMN1: u32, () = "", "c15, c12, 3";
        /// Access Validation Control: bit 0, V, opens the PMU to user mode. Only Secure privileged code may write it.
        VALIDATION: u32, () = "", "c15, c9, 0";
    }
}

/// An instruction synchronization barrier. ARMv6 has it as a CP15 operation, which later cores keep.
#[inline(always)]
pub fn isb() {
    // SAFETY: a barrier changes no state.
    unsafe {
        #[cfg(not(armv6))]
        asm!("isb", options(nostack, preserves_flags));
        #[cfg(armv6)]
        asm!("mcr p15, 0, {}, c7, c5, 4", in(reg) 0, options(nostack, preserves_flags));
    }
}

/// The raw cycle read: a barrier and one instruction. 64 bits in AArch64, else 32.
///
/// Nothing is checked, extended or scaled, and without access it faults. A build for ARMv6 reads ARM11's
/// counter; [`Pmu::cycles`](crate::Pmu::cycles) chooses at run time.
#[inline(always)]
pub fn cycles() -> usize {
    isb();
    #[cfg(not(armv6))]
    return PMCCNTR.get();
    #[cfg(armv6)]
    return arm11::CCNT.get() as usize;
}
