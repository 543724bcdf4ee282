//! A core's EL3 registers, which reset to unknown values.

use crate::aarch64::el2_setup::{self, SCTLR_RES1, SPSR_DAIF};
use crate::aarch64::exits;
use crate::aarch64::features::{self, when};
use crate::board::MONITOR;
use crate::memory;
use crate::secure::doorbell;
use aarch64_cpu::registers::{CNTHP_CTL_EL2, MIDR_EL1, SCTLR_EL2, SCTLR_EL3, SPSR_EL3};
use pmuboot_abi::smc::feature;
use pmuboot_hal::{cortex_a53, cpu};
use pmuboot_registers::aarch64::*;
use tock_registers::interfaces::{ReadWriteable, Readable, Writeable};

/// MDCR_EL3.SPD32: no self-hosted debug in 32-bit Secure state.
const SPD32_DISABLED: u64 = 0b10;

/// What must come first after reset. It uses none of the monitor's memory.
#[inline(always)]
pub fn early() {
    let record = core::ptr::from_ref(&memory::RECORDS[cpu::affinity() % MONITOR.cores]);
    // SAFETY: `El3::me` expects just this address.
    unsafe { TPIDR_EL3.set_unchecked(record.expose_provenance() as u64) };
    if let Some(errata) = cortex_a53::errata(MIDR_EL1.get() as u32) {
        if errata.clean_evict_deadlock {
            L2ACTLR_EL1.modify(L2ACTLR_EL1::EnableUniqueClean::CLEAR + L2ACTLR_EL1::DisableCleanPush::SET);
        }
        CPUACTLR_EL1.set(
            CPUACTLR_EL1.get()
                | when(errata.non_temporal_hint, CPUACTLR_EL1::DTAH::SET)
                | when(errata.clean_overtaken, CPUACTLR_EL1::ENDCCASCI::SET),
        );
        CPUECTLR_EL1.modify(CPUECTLR_EL1::SMPEN::SET);
        cpu::isb();
    }
    // The instruction cache works with the MMU off, and needs no care from the OS.
    cpu::invalidate_instruction_cache();
    SCTLR_EL3.set(SCTLR_RES1 | (SCTLR_EL3::I::SET + SCTLR_EL3::SA::SET).value);

    SCR_EL3.set(
        (SCR_EL3::NS::SET + SCR_EL3::RES1::SET + SCR_EL3::RW::SET).value
            | when(doorbell::EXISTS, SCR_EL3::FIQ::SET)
            | when(features::el2(), SCR_EL3::HCE::SET)
            | when(features::pauth(), SCR_EL3::API::SET + SCR_EL3::APK::SET)
            | when(features::csv2_2(), SCR_EL3::EnSCXT::SET)
            | when(features::mte2(), SCR_EL3::ATA::SET)
            | when(features::fgt(), SCR_EL3::FGTEn::SET)
            | when(features::fgt2(), SCR_EL3::FGTEn2::SET)
            | when(features::gcs(), SCR_EL3::GCSEn::SET)
            | when(features::fpmr(), SCR_EL3::EnFPM::SET)
            | when(features::ecv_poff(), SCR_EL3::ECVEn::SET)
            | when(features::hcx(), SCR_EL3::HXEn::SET)
            | when(features::sme(), SCR_EL3::EnTP2::SET)
            | when(features::tcr2(), SCR_EL3::TCR2En::SET)
            | when(features::sctlr2(), SCR_EL3::SCTLR2En::SET)
            | when(features::s1pie() || features::s1poe(), SCR_EL3::PIEn::SET),
    );
    CPTR_EL3.set(when(features::sve(), CPTR_EL3::EZ::SET) | when(features::sme(), CPTR_EL3::ESM::SET));
    cpu::isb();
    // Only here: an OS that runs at EL2 may be counting on this timer to end a suspend.
    if features::el2() {
        CNTHP_CTL_EL2.set(0);
    }
    if features::sve() {
        ZCR_EL3.write(ZCR_EL3::LEN::SET);
    }
    if features::sme() {
        SMCR_EL3.set(features::smcr());
    }
}

/// What depends on the image's options.
#[inline(always)]
pub fn with_options(timer_hz: u32, at_el1: bool) {
    let secure_counting = memory::SYSTEM.has(feature::SECURE_COUNTING);
    MDCR_EL3.set(
        (MDCR_EL3::SDD::SET + MDCR_EL3::SPD32.val(SPD32_DISABLED)).value
            | when(secure_counting, MDCR_EL3::SPME::SET)
            | when(!secure_counting && features::pmuv3p5(), MDCR_EL3::SCCD::SET)
            | when(features::pmuv3p9(), MDCR_EL3::EnPM2::SET)
            | when(features::spe(), MDCR_EL3::NSPB::SET)
            | when(features::trbe(), MDCR_EL3::NSTB::SET),
    );
    if features::aarch32_el1() {
        SDER32_EL3.set(when(secure_counting, SDER32_EL3::SUNIDEN::SET));
    }
    CNTFRQ_EL0.set(timer_hz.into());
    if at_el1 {
        SCR_EL3.modify(SCR_EL3::HCE::CLEAR);
    }
    cpu::isb();
}

/// Starts the OS on this core, at EL2 if it may use EL2, with its MMU off and interrupts masked.
#[cfg_attr(spin_table, inline(always))] // Into code that runs once, and out of the Pis' page.
pub fn enter_os(entry: usize, context: usize) -> ! {
    if features::el2() {
        SCTLR_EL2.set(SCTLR_RES1);
        el2_setup::reset_el2(0, doorbell::is_gicv3());
    }
    el2_setup::reset_el1();
    let mode = if SCR_EL3.is_set(SCR_EL3::HCE) { SPSR_EL3::M::EL2h } else { SPSR_EL3::M::EL1h };
    SPSR_EL3.set(SPSR_DAIF | mode.value);
    cpu::invalidate_instruction_cache();
    // SAFETY: no caller returns or leaves a reference to the stack in a static. SPSR_EL3 names a lower level,
    // and `early` set SCR_EL3.NS, so `entry` runs Non-secure.
    unsafe { exits::return_to_os(context, entry) }
}
