//! The system registers that `aarch64-cpu` lacks, or lacks fields of.

use crate::registers;

registers! {
    u64;
    ID_AA64PFR0_EL1 = "id_aa64pfr0_el1" [EL0 0 4, EL1 4 4, EL2 8 4, EL3 12 4, GIC 24 4, SVE 32 4, AMU 44 4, CSV2 56 4];
    ID_AA64PFR1_EL1 = "id_aa64pfr1_el1" [MTE 8 4, SME 24 4, GCS 44 4];
    ID_AA64PFR2_EL1 = "S3_0_C0_C4_2" [FPMR 32 4];
    ID_AA64DFR0_EL1 = "id_aa64dfr0_el1" [PMUVer 8 4, PMSVer 32 4, TraceBuffer 44 4];
    ID_DFR0_EL1 = "id_dfr0_el1" [PerfMon 24 4];
    ID_AA64ISAR1_EL1 = "id_aa64isar1_el1" [APA 4 4, API 8 4];
    ID_AA64ISAR2_EL1 = "S3_0_C0_C6_2" [APA3 12 4, MOPS 16 4];
    ID_AA64MMFR0_EL1 = "id_aa64mmfr0_el1" [FGT 56 4, ECV 60 4];
    ID_AA64MMFR1_EL1 = "id_aa64mmfr1_el1" [LO 16 4, HCX 40 4];
    ID_AA64MMFR3_EL1 = "S3_0_C0_C7_3" [TCRX 0 4, SCTLRX 4 4, S1PIE 8 4, S1POE 16 4];
    ID_AA64SMFR0_EL1 = "S3_0_C0_C4_5" [FA64 63 1];

    SCR_EL3 = "scr_el3" [
        NS 0 1, IRQ 1 1, FIQ 2 1, RES1 4 2, HCE 8 1, RW 10 1, APK 16 1, API 17 1, EnSCXT 25 1, ATA 26 1,
        FGTEn 27 1, ECVEn 28 1, HXEn 38 1, GCSEn 39 1, EnTP2 41 1, TCR2En 43 1, SCTLR2En 44 1, PIEn 45 1,
        EnFPM 50 1, FGTEn2 59 1,
    ];
    MDCR_EL3 = "mdcr_el3" [TPM 6 1, EnPM2 7 1, NSPB 12 2, SPD32 14 2, SDD 16 1, SPME 17 1, SCCD 23 1, NSTB 24 2];
    SDER32_EL3 = "sder32_el3" [SUNIDEN 1 1];
    CPTR_EL3 = "cptr_el3" [EZ 8 1, ESM 12 1];
    ACTLR_EL3 = "actlr_el3" [CPUACTLR 0 1, CPUECTLR 1 1, L2CTLR 4 1, L2ECTLR 5 1, L2ACTLR 6 1];
    ZCR_EL3 = "S3_6_C1_C2_0" [LEN 0 4];
    SMCR_EL3 = "S3_6_C1_C2_6" [LEN 0 4, EZT0 30 1, FA64 31 1];
    CNTFRQ_EL0 = "cntfrq_el0";

    CPTR_EL2 = "cptr_el2" [RES1_7_0 0 8, TZ 8 1, RES1_9 9 1, TSM 12 1, RES1_13 13 1];
    // Cores with a DynamIQ Shared Unit have this field.
    ACTLR_EL2 = "actlr_el2" [CLUSTERPMUEN 12 1];
    LORC_EL1 = "S3_0_C10_C4_3";
    HSTR_EL2 = "hstr_el2";
    VPIDR_EL2 = "vpidr_el2";
    ZCR_EL2 = "S3_4_C1_C2_0" [LEN 0 4];
    SMCR_EL2 = "S3_4_C1_C2_6";
    HCRX_EL2 = "S3_4_C1_C2_2" [MSCEn 11 1, TCR2En 14 1, SCTLR2En 15 1, EnFPM 23 1];
    HFGRTR_EL2 = "S3_4_C1_C1_4" [nSMPRI_EL1 54 1, nTPIDR2_EL0 55 1, nPIR 57 2, nPOR 59 2];
    HFGWTR_EL2 = "S3_4_C1_C1_5";
    HFGITR_EL2 = "S3_4_C1_C1_6";
    HDFGRTR_EL2 = "S3_4_C3_C1_4" [PMUSERENR_EL0 57 1, nPMSNEVFR_EL1 62 1];
    HDFGWTR_EL2 = "S3_4_C3_C1_5";
    HAFGRTR_EL2 = "S3_4_C3_C1_6";
    HDFGRTR2_EL2 = "S3_4_C3_C1_0" [nPMSDSFR_EL1 19 1];
    HDFGWTR2_EL2 = "S3_4_C3_C1_1";
    HFGRTR2_EL2 = "S3_4_C3_C1_2";
    HFGWTR2_EL2 = "S3_4_C3_C1_3";
    HFGITR2_EL2 = "S3_4_C3_C1_7";
    PMBIDR_EL1 = "S3_0_C9_C10_7" [P 4 1];
    PMSCR_EL2 = "S3_4_C9_C9_0" [PA 4 1, PCT 6 2];

    ICC_SRE_EL3 = "icc_sre_el3" [SRE 0 1, DFB 1 1, DIB 2 1, Enable 3 1];
    ICC_SRE_EL2 = "icc_sre_el2";
    ICC_CTLR_EL3 = "icc_ctlr_el3";
    ICC_PMR_EL1 = "icc_pmr_el1";
    ICC_IGRPEN0_EL1 = "icc_igrpen0_el1" [Enable 0 1];
    ICC_IGRPEN1_EL3 = "icc_igrpen1_el3";
    ICC_IAR0_EL1 = "icc_iar0_el1";
    ICC_EOIR0_EL1 = "icc_eoir0_el1";
    ICC_SGI0R_EL1 = "icc_sgi0r_el1" [TargetList 0 16, INTID 24 4];
    ICH_HCR_EL2 = "ich_hcr_el2";

    // The Cortex-A53's own.
    CPUACTLR_EL1 = "S3_1_C15_C2_0" [DTAH 24 1, ENDCCASCI 44 1];
    L2ACTLR_EL1 = "S3_1_C15_C0_0" [DisableCleanPush 3 1, EnableUniqueClean 14 1];
    // The Cortex-A53's and A72's, with the A72's names.
    CPUECTLR_EL1 = "S3_1_C15_C2_1" [SMPEN 6 1];
    L2CTLR_EL1 = "S3_1_C11_C0_2" [DataRamLatency 0 3, DataRamSetup 5 1];
}

registers! {
    u64;
    // The EL3 monitor follows it as a pointer.
    unsafe TPIDR_EL3 = "tpidr_el3";
}
