//! The ID registers as the EL2 monitor shows them to the OS.
//!
//! A new feature traps to EL2, or misbehaves, until EL2 sets it up. So the OS sees only the fields listed here,
//! each up to the value that is known to work; every other field and register reads as zero. Among those are
//! MPAM, GCS, NMI, THE, TME, LS64, BRBE and D128.

/// A field that holds a size, flags or a signed number, and is shown as it is.
const ANY: u64 = 0xf;
/// PMUVer or PerfMon of a PMU that is not the architecture's.
const IMPLEMENTATION_DEFINED: u64 = 0xf;

/// The highest value shown of each 4-bit field, in the field's place.
macro_rules! limits {
    ($($register:ident = [$($field:ident $offset:literal <= $most:expr),* $(,)?];)*) => {$(
        const $register: u64 = 0 $(| $most << $offset)*;
    )*};
}

limits! {
    PFR0 = [
        EL0 0 <= 2, EL1 4 <= 2, EL2 8 <= 2, EL3 12 <= 2, FP 16 <= ANY, AdvSIMD 20 <= ANY, GIC 24 <= 3,
        RAS 28 <= 2, SVE 32 <= 1, SEL2 36 <= 1, AMU 44 <= 2, DIT 48 <= 1, RME 52 <= 1, CSV2 56 <= 3, CSV3 60 <= 1,
    ];
    PFR1 = [
        BT 0 <= 1, SSBS 4 <= 2, MTE 8 <= 3, RAS_frac 12 <= 1, SME 24 <= 2, RNDR_trap 28 <= 1,
        CSV2_frac 32 <= 1, MTE_frac 40 <= ANY,
    ];
    ZFR0 = [
        SVEver 0 <= 2, AES 4 <= 2, BitPerm 16 <= 1, BF16 20 <= 2, B16B16 24 <= 1, SHA3 32 <= 1, SM4 40 <= 1,
        I8MM 44 <= 1, F32MM 52 <= 1, F64MM 56 <= 1,
    ];
    DFR0 = [
        DebugVer 0 <= 10, TraceVer 4 <= 1, PMUVer 8 <= 8, BRPs 12 <= ANY, WRPs 20 <= ANY, CTX_CMPs 28 <= ANY,
        PMSVer 32 <= 4, DoubleLock 36 <= ANY, TraceFilt 40 <= 1, TraceBuffer 44 <= 1, MTPMU 48 <= ANY,
        HPMN0 60 <= 1,
    ];
    ISAR0 = [
        AES 4 <= 2, SHA1 8 <= 1, SHA2 12 <= 2, CRC32 16 <= 1, Atomic 20 <= 3, RDM 28 <= 1, SHA3 32 <= 1,
        SM3 36 <= 1, SM4 40 <= 1, DP 44 <= 1, FHM 48 <= 1, TS 52 <= 2, TLB 56 <= 2, RNDR 60 <= 1,
    ];
    ISAR1 = [
        DPB 0 <= 2, APA 4 <= 5, API 8 <= 5, JSCVT 12 <= 1, FCMA 16 <= 1, LRCPC 20 <= 3, GPA 24 <= 1, GPI 28 <= 1,
        FRINTTS 32 <= 1, SB 36 <= 1, SPECRES 40 <= 1, BF16 44 <= 2, DGH 48 <= 1, I8MM 52 <= 1, XS 56 <= 1,
    ];
    ISAR2 = [
        WFxT 0 <= 2, RPRES 4 <= 1, GPA3 8 <= 1, APA3 12 <= 5, BC 20 <= 1, PAC_frac 24 <= 1,
        CLRBHB 28 <= 1, PRFMSLC 40 <= 1, RPRFM 48 <= 1, CSSC 52 <= 1, LUT 56 <= 1,
    ];
    MMFR0 = [
        PARange 0 <= 6, ASIDBits 4 <= 2, BigEnd 8 <= 1, SNSMem 12 <= 1, BigEndEL0 16 <= 1, TGran16 20 <= 2,
        TGran64 24 <= ANY, TGran4 28 <= ANY, TGran16_2 32 <= 3, TGran64_2 36 <= 2, TGran4_2 40 <= 3,
        ExS 44 <= 1, FGT 56 <= 1, ECV 60 <= 2,
    ];
    MMFR1 = [
        HAFDBS 0 <= 2, VMIDBits 4 <= 2, VH 8 <= 1, HPDS 12 <= 2, LO 16 <= 1, PAN 20 <= 3, SpecSEI 24 <= 1,
        XNX 28 <= 1, TWED 32 <= 1, ETS 36 <= 3, HCX 40 <= 1, AFP 44 <= 1, nTLBPA 48 <= 1, TIDCP1 52 <= 1,
        CMOW 56 <= 1, ECBHB 60 <= 1,
    ];
    MMFR2 = [
        CnP 0 <= 1, UAO 4 <= 1, LSM 8 <= 1, IESB 12 <= 1, VARange 16 <= 1, CCIDX 20 <= 1, NV 24 <= 2, ST 28 <= 1,
        AT 32 <= 1, IDS 36 <= 1, FWB 40 <= 1, TTL 48 <= 1, BBM 52 <= 2, EVT 56 <= 2, E0PD 60 <= 1,
    ];
    MMFR3 = [Spec_FPACC 60 <= 1];
    SMFR0 = [SMEver 56 <= 2];
    ISAR3 = [FAMINMAX 4 <= 1];

    // What needs HCRX_EL2 as well. MMFR1's is FEAT_HAFT, which TCR2_EL1 enables.
    PFR2_HCRX = [FPMR 32 <= 1];
    ISAR2_HCRX = [MOPS 16 <= 1];
    MMFR1_HCRX = [HAFDBS 0 <= 3];
    MMFR3_HCRX = [TCRX 0 <= 1, SCTLRX 4 <= 1, S1PIE 8 <= 1, S1POE 16 <= 1];
}

/// The rest of ID_AA64SMFR0_EL1 is made of flags. These are SME's and SME2's.
const SMFR0_FLAGS: u64 = 0x90f1_fcff_0000_0000;
/// These, and those of ID_AA64FPFR0_EL1, are for 8-bit floating point, which needs FPMR.
const SMFR0_FP8: u64 = 0x0000_0300_7000_0000;
const FPFR0_FP8: u64 = 0xf000_0003;
const PMU_VER: u64 = 0xf << 8;
/// In ID_DFR0_EL1.
const PERF_MON: u64 = 0xf << 24;

/// What depends on the image and on the firmware below.
#[derive(Clone, Copy)]
pub struct Showing {
    /// The PMU's version.
    pub pmu: bool,
    /// The features that HCRX_EL2 enables.
    pub hcrx: bool,
}

/// What the OS reads from the register at (CRm, op2) that holds `value`.
pub fn shown(register: (u32, u32), value: u64, showing: Showing) -> u64 {
    let with_hcrx = if showing.hcrx { u64::MAX } else { 0 };
    let limits = match register {
        (1, 2) if !showing.pmu => return value & !PERF_MON,
        // AArch32's, which gains no features that need set-up.
        (1..=3, _) => return value,
        (4, 0) => PFR0,
        (4, 1) => PFR1,
        (4, 2) => PFR2_HCRX & with_hcrx,
        (4, 4) => ZFR0,
        (4, 5) => return limited(value, SMFR0) | value & (SMFR0_FLAGS | SMFR0_FP8 & with_hcrx),
        (4, 7) => return value & FPFR0_FP8 & with_hcrx,
        (5, 0) if !showing.pmu || value & PMU_VER == IMPLEMENTATION_DEFINED << 8 => DFR0 & !PMU_VER,
        (5, 0) => DFR0,
        (6, 0) => ISAR0,
        (6, 1) => ISAR1,
        (6, 2) => ISAR2 | ISAR2_HCRX & with_hcrx,
        (6, 3) => ISAR3,
        (7, 0) => MMFR0,
        (7, 1) => MMFR1 | MMFR1_HCRX & with_hcrx,
        (7, 2) => MMFR2,
        (7, 3) => MMFR3 | MMFR3_HCRX & with_hcrx,
        _ => return 0,
    };
    limited(value, limits)
}

fn limited(value: u64, limits: u64) -> u64 {
    let (mut shown, mut field) = (0, 0xf);
    while field != 0 {
        shown |= (value & field).min(limits & field);
        field <<= 4;
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::Showing;

    fn shown(register: (u32, u32), value: u64, hide_pmu: bool) -> u64 {
        super::shown(register, value, Showing { pmu: !hide_pmu, hcrx: true })
    }

    #[test]
    fn todays_cores_are_shown_as_they_are() {
        let cortex_a53 = [((4, 0), 0x0100_2222), ((5, 0), 0x1030_5106), ((6, 0), 0x1_1120), ((7, 0), 0x1122)];
        let neoverse_n1 = [
            ((4, 0), 0x1100_0000_1011_1112),
            ((4, 1), 0x20),
            ((5, 0), 0x1_1030_5408),
            ((6, 0), 0x1000_1021_1120),
            ((6, 1), 0x10_0001),
            ((7, 0), 0x10_1125),
            ((7, 1), 0x1021_2122),
            ((7, 2), 0x1011),
            ((3, 1), 0x1321_1111),
        ];
        for (register, value) in cortex_a53.into_iter().chain(neoverse_n1) {
            assert_eq!(shown(register, value, false), value, "{register:?}");
        }
    }

    #[test]
    fn what_the_monitor_does_not_set_up_is_hidden() {
        let field = |register, offset: u32| shown(register, 1 << offset, false);
        let (mpam, mpam_frac, nmi, gcs) =
            (field((4, 0), 40), field((4, 1), 16), field((4, 1), 36), field((4, 1), 44));
        let (brbe, ls64) = (field((5, 0), 52), field((6, 1), 60));
        assert_eq!([mpam, mpam_frac, nmi, gcs, brbe, ls64], [0; 6]);
        for future in [(4, 3), (5, 1), (5, 2), (7, 4), (7, 7)] {
            assert_eq!(shown(future, u64::MAX, false), 0);
        }
    }

    #[test]
    fn what_needs_hcrx_is_shown_only_with_it() {
        let (fpmr, f8f32, f8cvt) =
            (((4, 2), 1 << 32, 0), ((4, 5), 3 << 40 | 1 << 32, 1 << 32), ((4, 7), 1 << 31, 0));
        let (mops, haft, tcr2_to_poe) = (((6, 2), 0x1_0002, 2), ((7, 1), 3, 2), ((7, 3), 0x1_0111, 0));
        for (register, value, without) in [fpmr, f8f32, f8cvt, mops, haft, tcr2_to_poe] {
            let seen = [true, false].map(|hcrx| super::shown(register, value, Showing { pmu: true, hcrx }));
            assert_eq!(seen, [value, without], "{register:?}");
        }
    }

    #[test]
    fn a_later_sme_never_hides_sme2() {
        assert_eq!([0, 1, 2, 3, 4].map(|version| shown((4, 5), version << 56, false) >> 56), [0, 1, 2, 2, 2]);
    }

    #[test]
    fn a_newer_version_is_shown_as_the_newest_that_is_known() {
        assert_eq!(shown((7, 0), 2 << 56, false), 1 << 56);
        assert_eq!(shown((5, 0), 0x90b, false), 0x80a);
        // Signed fields say "absent" with 0xf.
        assert_eq!(shown((7, 0), 0xff00_0000, false), 0xff00_0000);
    }

    #[test]
    fn the_pmu_is_hidden_in_both_states_and_a_foreign_one_always() {
        assert_eq!([shown((5, 0), 0x5106, true), shown((1, 2), 0x0301_0066, true)], [0x5006, 0x1_0066]);
        assert_eq!(shown((5, 0), 0x5f06, false), 0x5006);
    }
}
