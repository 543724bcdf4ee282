//! The cores on which a kernel cannot be moved from EL2 to EL1.

use tock_registers::{LocalRegisterCopy, register_bitfields};

register_bitfields![u64,
    ID_AA64PFR2_EL1 [GCIE OFFSET(12) NUMBITS(4) []],
    ID_AA64MMFR4_EL1 [E2H0 OFFSET(24) NUMBITS(4) []],
];

/// Why there is no monitor on a core that has only the host mode of EL2.
pub const E2H_IS_SET: &str = "this core cannot clear HCR_EL2.E2H";

/// Refuses a core with these ID registers if the monitor cannot run on it, or would hide what the kernel needs.
pub fn check(id_aa64pfr2: u64, id_aa64mmfr4: u64) -> Result<(), &'static str> {
    if LocalRegisterCopy::new(id_aa64mmfr4).read(ID_AA64MMFR4_EL1::E2H0) != 0 {
        Err(E2H_IS_SET)
    } else if LocalRegisterCopy::new(id_aa64pfr2).read(ID_AA64PFR2_EL1::GCIE) != 0 {
        Err("this core has a GICv5, which the monitor cannot hand to EL1")
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_e2h_and_a_gicv5_are_refused_and_no_other_feature_is() {
        assert_eq!(check(!0xf000, !0x0f00_0000), Ok(()));
        for e2h0 in [0xe, 0xf] {
            assert_eq!(check(0, e2h0 << 24), Err(E2H_IS_SET));
        }
        assert!(check(0x1000, 0).unwrap_err().contains("GICv5"));
    }
}
