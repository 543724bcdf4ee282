//! Opening what `id_registers` shows the OS, as a kernel that starts at EL2 does for itself.
//!
//! [`gates`] says why some of it waits.

use crate::aarch64::features::{self, when};
use core::arch::asm;
use pmuboot_hal::cpu;
use pmuboot_registers::aarch64::*;
use pmuboot_service::cell::Wide;
use pmuboot_service::gates::{self, Gate};
use tock_registers::interfaces::{ReadWriteable, Readable, Writeable};

/// The bits of SCR_EL3 that are known to be set.
static OPENED: Wide = Wide::new();

/// Makes a call of the monitor's own to the firmware below, and gives its x0 and x1.
#[inline(always)]
pub fn smc([mut x0, mut x1, x2, x3]: [usize; 4]) -> [usize; 2] {
    // SAFETY: SMCCC has the firmware preserve what a C function would. It is given none of the monitor's data.
    unsafe {
        asm!("smc #0", inout("x0") x0, inout("x1") x1, in("x2") x2, in("x3") x3, clobber_abi("C"), options(nostack));
    }
    [x0, x1]
}

/// Learns what EL3 has opened. The boot core calls it once.
pub fn ask_firmware(firmware_below: bool) {
    if !features::el3() {
        OPENED.set(usize::MAX);
    } else if firmware_below && features::hcx() {
        let opened =
            gates::opened_by_firmware(|function, argument| smc([function as usize, argument as usize, 0, 0]));
        OPENED.set(opened as usize);
    }
}

/// Whether the monitor writes HCRX_EL2.
#[inline(always)]
pub fn has_hcrx() -> bool {
    features::hcx() && SCR_EL3::HXEn.is_set(OPENED.get() as u64)
}

/// Opens, on a core that starts, all that need not wait.
pub fn reset() {
    CPTR_EL2.modify(CPTR_EL2::TZ::SET + CPTR_EL2::TSM::SET);
    if features::lor() {
        LORC_EL1.set(0);
    }
    if has_hcrx() {
        HCRX_EL2.set(
            when(features::mops(), HCRX_EL2::MSCEn::SET)
                | when(features::tcr2(), HCRX_EL2::TCR2En::SET)
                | when(features::sctlr2(), HCRX_EL2::SCTLR2En::SET)
                | when(features::fpmr(), HCRX_EL2::EnFPM::SET),
        );
    }
    if features::spe() && !PMBIDR_EL1.is_set(PMBIDR_EL1::P) {
        PMSCR_EL2.write(PMSCR_EL2::PA::SET + PMSCR_EL2::PCT.val(1));
    }
    if features::fgt() {
        // Fields that start with "n" trap while they are zero.
        let untrapped = when(features::sme(), HFGRTR_EL2::nSMPRI_EL1::SET + HFGRTR_EL2::nTPIDR2_EL0::SET)
            | when(features::s1pie(), HFGRTR_EL2::nPIR::SET)
            | when(features::s1poe(), HFGRTR_EL2::nPOR::SET);
        HFGRTR_EL2.set(untrapped);
        HFGWTR_EL2.set(untrapped);
        HFGITR_EL2.set(0);
        let untrapped = when(features::spev1p2(), HDFGRTR_EL2::nPMSNEVFR_EL1::SET);
        HDFGRTR_EL2.set(untrapped);
        // Linux writes PMUSERENR with no stop before it, when kernel.perf_user_access is set to 0.
        HDFGWTR_EL2.set(untrapped | when(cfg!(feature = "share"), HDFGRTR_EL2::PMUSERENR_EL0::SET));
        if features::amu() {
            HAFGRTR_EL2.set(0);
        }
    }
    if features::fgt2() && SCR_EL3::FGTEn2.is_set(OPENED.get() as u64) {
        reset_fgt2(0);
    }
}

/// All else that these govern is hidden.
fn reset_fgt2(untrapped: u64) {
    HFGRTR2_EL2.set(0);
    HFGWTR2_EL2.set(0);
    HFGITR2_EL2.set(0);
    HDFGRTR2_EL2.set(untrapped);
    HDFGWTR2_EL2.set(untrapped);
}

/// Opens a gate on this core until it loses power; false if it was open or will not open, so that to run the
/// instruction again would only trap again.
pub fn open(gate: Gate) -> bool {
    match gate {
        Gate::Sve => {
            CPTR_EL2.modify(CPTR_EL2::TZ::CLEAR);
            cpu::isb();
            ZCR_EL2.write(ZCR_EL2::LEN::SET);
            true
        }
        Gate::Sme if CPTR_EL2.is_set(CPTR_EL2::TSM) => {
            CPTR_EL2.modify(CPTR_EL2::TSM::CLEAR);
            cpu::isb();
            SMCR_EL2.set(features::smcr());
            true
        }
        Gate::ClusterPmu if !ACTLR_EL2.is_set(ACTLR_EL2::CLUSTERPMUEN) => {
            ACTLR_EL2.modify(ACTLR_EL2::CLUSTERPMUEN::SET);
            ACTLR_EL2.is_set(ACTLR_EL2::CLUSTERPMUEN)
        }
        Gate::DataSourceFilter if features::fgt2() => {
            reset_fgt2(HDFGRTR2_EL2::nPMSDSFR_EL1::SET.value);
            HDFGRTR2_EL2.is_set(HDFGRTR2_EL2::nPMSDSFR_EL1)
        }
        Gate::Sme | Gate::ClusterPmu | Gate::DataSourceFilter => false,
    }
}
