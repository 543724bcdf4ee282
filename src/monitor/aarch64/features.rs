//! Optional parts of the architecture that a higher exception level must open for the OS.

use pmuboot_registers::aarch64::*;
use tock_registers::RegisterLongName;
use tock_registers::fields::FieldValue;
use tock_registers::interfaces::Readable;

/// `fields` if `present`, else nothing.
#[inline(always)]
pub fn when<R: RegisterLongName>(present: bool, fields: FieldValue<u64, R>) -> u64 {
    if present { fields.value } else { 0 }
}

macro_rules! features {
    ($($name:ident = $register:ident::$field:ident >= $least:literal;)*) => {$(
        #[inline(always)]
        #[allow(dead_code)] // EL3 and EL2 each ask about a part.
        pub fn $name() -> bool {
            $register.read($register::$field) >= $least
        }
    )*};
}

features! {
    aarch32_el1 = ID_AA64PFR0_EL1::EL1 >= 2;
    el2 = ID_AA64PFR0_EL1::EL2 >= 1;
    el3 = ID_AA64PFR0_EL1::EL3 >= 1;
    gicv3 = ID_AA64PFR0_EL1::GIC >= 1;
    sve = ID_AA64PFR0_EL1::SVE >= 1;
    amu = ID_AA64PFR0_EL1::AMU >= 1;
    csv2_2 = ID_AA64PFR0_EL1::CSV2 >= 2;
    mte2 = ID_AA64PFR1_EL1::MTE >= 2;
    sme = ID_AA64PFR1_EL1::SME >= 1;
    sme2 = ID_AA64PFR1_EL1::SME >= 2;
    sme_fa64 = ID_AA64SMFR0_EL1::FA64 >= 1;
    gcs = ID_AA64PFR1_EL1::GCS >= 1;
    fpmr = ID_AA64PFR2_EL1::FPMR >= 1;
    pmuv3p5 = ID_AA64DFR0_EL1::PMUVer >= 6;
    pmuv3p9 = ID_AA64DFR0_EL1::PMUVer >= 9;
    spe = ID_AA64DFR0_EL1::PMSVer >= 1;
    spev1p2 = ID_AA64DFR0_EL1::PMSVer >= 3;
    trbe = ID_AA64DFR0_EL1::TraceBuffer >= 1;
    pauth_qarma5 = ID_AA64ISAR1_EL1::APA >= 1;
    pauth_impdef = ID_AA64ISAR1_EL1::API >= 1;
    pauth_qarma3 = ID_AA64ISAR2_EL1::APA3 >= 1;
    mops = ID_AA64ISAR2_EL1::MOPS >= 1;
    fgt = ID_AA64MMFR0_EL1::FGT >= 1;
    fgt2 = ID_AA64MMFR0_EL1::FGT >= 2;
    ecv_poff = ID_AA64MMFR0_EL1::ECV >= 2;
    lor = ID_AA64MMFR1_EL1::LO >= 1;
    hcx = ID_AA64MMFR1_EL1::HCX >= 1;
    tcr2 = ID_AA64MMFR3_EL1::TCRX >= 1;
    sctlr2 = ID_AA64MMFR3_EL1::SCTLRX >= 1;
    s1pie = ID_AA64MMFR3_EL1::S1PIE >= 1;
    s1poe = ID_AA64MMFR3_EL1::S1POE >= 1;
}

#[inline(always)]
pub fn pauth() -> bool {
    pauth_qarma5() || pauth_impdef() || pauth_qarma3()
}

/// The SMCR_ELx value that allows every vector length and all of SME that the core has.
#[inline(always)]
pub fn smcr() -> u64 {
    SMCR_EL3::LEN::SET.value | when(sme_fa64(), SMCR_EL3::FA64::SET) | when(sme2(), SMCR_EL3::EZT0::SET)
}
