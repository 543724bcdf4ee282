//! EL2 and EL1 as a kernel expects to find them. Their registers reset to unknown values.

use super::features::{self, when};
use aarch64_cpu::registers::{
    CNTHCTL_EL2, CNTVOFF_EL2, HCR_EL2, MDCR_EL2, MIDR_EL1, MPIDR_EL1, SCTLR_EL1, VMPIDR_EL2, VTTBR_EL2,
};
use pmuboot_hal::cpu;
use pmuboot_registers::aarch64::*;
use tock_registers::interfaces::{Readable, Writeable};

/// SCTLR_EL2 and SCTLR_EL3 with the MMU and caches off, little-endian.
pub const SCTLR_RES1: u64 = 0x30c5_0830;
/// The same for SCTLR_EL1.
const SCTLR_EL1_RES1: u64 = 0x30d0_0800;
/// In an SPSR: debug exceptions, SError, IRQ and FIQ are masked.
pub const SPSR_DAIF: u64 = 0xf << 6;
/// ICC_SRE_EL3 or ICC_SRE_EL2: this level and those below use the system registers, with no bypass.
pub const ICC_SRE_ON: u64 = ICC_SRE_EL3::SRE::SET.value
    | ICC_SRE_EL3::DFB::SET.value
    | ICC_SRE_EL3::DIB::SET.value
    | ICC_SRE_EL3::Enable::SET.value;

/// Turns EL1's MMU and caches off.
#[inline(always)]
pub fn reset_el1() {
    SCTLR_EL1.set(SCTLR_EL1_RES1);
}

/// Makes EL2 trap nothing but the HCR_EL2 bits in `traps`, and hand EL1 every counter and feature.
///
/// It leaves SCTLR_EL2 to the caller, and EL2's timer alone: an OS that runs at EL2 may be counting on it to end a suspend.
#[inline(always)]
pub fn reset_el2(traps: u64, gicv3: bool) {
    HCR_EL2.set(
        HCR_EL2::RW::SET.value
            | traps
            | when(features::pauth(), HCR_EL2::API::SET + HCR_EL2::APK::SET)
            | when(features::mte2(), HCR_EL2::ATA::SET)
            | when(features::csv2_2(), HCR_EL2::EnSCXT::SET),
    );
    cpu::isb();
    CPTR_EL2.set(
        (CPTR_EL2::RES1_7_0::SET + CPTR_EL2::RES1_9::SET + CPTR_EL2::RES1_13::SET).value
            | when(!features::sve(), CPTR_EL2::TZ::SET)
            | when(!features::sme(), CPTR_EL2::TSM::SET),
    );
    MDCR_EL2.set(
        MDCR_EL2::HPMN.val(cpu::event_counters().unwrap_or(0).into()).value
            | when(features::spe(), MDCR_EL2::E2PB::SET)
            | when(features::trbe(), MDCR_EL2::E2TB::SET),
    );
    CNTHCTL_EL2.write(CNTHCTL_EL2::EL1PCEN::SET + CNTHCTL_EL2::EL1PCTEN::SET);
    CNTVOFF_EL2.set(0);
    HSTR_EL2.set(0);
    // Its VMID tags EL1's TLB entries even with no second stage.
    VTTBR_EL2.set(0);
    VPIDR_EL2.set(MIDR_EL1.get());
    VMPIDR_EL2.set(MPIDR_EL1.get());
    cpu::isb();

    if gicv3 {
        ICC_SRE_EL2.set(ICC_SRE_ON);
        cpu::isb();
        // Firmware that runs a GICv3 in its GICv2 mode keeps this clear.
        if ICC_SRE_EL2.get() & ICC_SRE_EL3::SRE::SET.value != 0 {
            ICH_HCR_EL2.set(0);
        }
    }
}
