//! AArch64 exception syndromes.

// The macro documents fields but not the items that it derives from them.
#![allow(missing_docs)]

use tock_registers::{LocalRegisterCopy, register_bitfields};

register_bitfields![u32,
    pub ESR [
        EC OFFSET(26) NUMBITS(6) [
            Unknown = 0x00,
            Mcr32 = 0x03,
            Mcrr32 = 0x04,
            Smc32 = 0x13,
            Hvc64 = 0x16,
            Smc64 = 0x17,
            SystemRegister = 0x18,
            Sve = 0x19,
            Sme = 0x1d,
        ],
        /// The instruction is 32 bits long.
        IL OFFSET(25) NUMBITS(1) [],
        // The ISS of a trapped MSR or MRS.
        OP0 OFFSET(20) NUMBITS(2) [],
        OP2 OFFSET(17) NUMBITS(3) [],
        OP1 OFFSET(14) NUMBITS(3) [],
        CRN OFFSET(10) NUMBITS(4) [],
        RT OFFSET(5) NUMBITS(5) [],
        CRM OFFSET(1) NUMBITS(4) [],
        READ OFFSET(0) NUMBITS(1) [],
        // That of an MCR or MRC has these too, and that of an MCRR or MRRC has RT2 for CRN.
        CV OFFSET(24) NUMBITS(1) [],
        COND OFFSET(20) NUMBITS(4) [],
        RT2 OFFSET(10) NUMBITS(5) [],
    ],
];

/// An ESR_ELx value.
pub type Syndrome = LocalRegisterCopy<u32, ESR::Register>;

/// What RT chooses from: x0 to x30, and a word that starts as zero and is thrown away.
pub type Registers = [u64; 32];

/// The syndrome of `smc #0` from AArch64, the only form that SMCCC defines.
pub const SMC: u32 = ESR::EC::Smc64.value | ESR::IL::SET.value;

/// A system register with op0 = 3, as a syndrome names it.
pub const fn register(op1: u32, crn: u32, crm: u32, op2: u32) -> u32 {
    ESR::OP0.val(3).value
        | ESR::OP1.val(op1).value
        | ESR::CRN.val(crn).value
        | ESR::CRM.val(crm).value
        | ESR::OP2.val(op2).value
}

/// The register that a trapped MSR or MRS names, to compare with [`register`].
#[inline(always)]
pub fn trapped_register(syndrome: Syndrome) -> u32 {
    syndrome.get() & register(7, 15, 15, 7)
}
