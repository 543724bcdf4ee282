//! Bit fields of the architected PMU registers (PMUv1 to PMUv3), whose values cross the SMC ABI.

// The macro documents fields but not the items that it derives from them.
#![allow(missing_docs)]

use tock_registers::register_bitfields;

/// The index that stands for the cycle counter, in PMCNTENSET, PMSELR and READ_COUNTER.
pub const CYCLE_COUNTER: u32 = 31;
/// The most event counters that the architecture allows.
pub const MAX_EVENT_COUNTERS: usize = 31;
/// The event that counts what the cycle counter does.
pub const CPU_CYCLES: u32 = 0x11;

register_bitfields![u32,
    pub PMCR [
        /// Enable all counters.
        E OFFSET(0) NUMBITS(1) [],
        /// Zero the event counters.
        P OFFSET(1) NUMBITS(1) [],
        /// Zero the cycle counter.
        C OFFSET(2) NUMBITS(1) [],
        /// Count one cycle in 64. The architecture ignores it while `LC` is set.
        D OFFSET(3) NUMBITS(1) [],
        /// Export events to a trace unit.
        X OFFSET(4) NUMBITS(1) [],
        /// Stop the cycle counter wherever events are prohibited.
        DP OFFSET(5) NUMBITS(1) [],
        /// The cycle counter overflows at 64 bits (ARMv8).
        LC OFFSET(6) NUMBITS(1) [],
        /// Event counters overflow at 64 bits (PMUv3p5).
        LP OFFSET(7) NUMBITS(1) [],
        /// Event counters stop while an overflow flag is set (PMUv3p7).
        FZO OFFSET(9) NUMBITS(1) [],
        /// The number of event counters.
        N OFFSET(11) NUMBITS(5) [],
    ],
    pub PMUSERENR [
        /// User mode may read and write.
        EN OFFSET(0) NUMBITS(1) [],
        /// User mode may write PMSWINC (ARMv8).
        SW OFFSET(1) NUMBITS(1) [],
        /// User mode may read the cycle counter (ARMv8).
        CR OFFSET(2) NUMBITS(1) [],
        /// User mode may read event counters and use PMSELR (ARMv8).
        ER OFFSET(3) NUMBITS(1) [],
    ],
    pub PMEVTYPER [
        /// The event number. PMCCFILTR has the other fields and lacks this one.
        EVENT OFFSET(0) NUMBITS(16) [],
        /// EL3 counts if this equals `P`.
        M OFFSET(26) NUMBITS(1) [],
        /// Count EL2.
        NSH OFFSET(27) NUMBITS(1) [],
        /// Non-secure EL0 counts if this equals `U`.
        NSU OFFSET(28) NUMBITS(1) [],
        /// Non-secure EL1 counts if this equals `P`.
        NSK OFFSET(29) NUMBITS(1) [],
        /// Do not count EL0.
        U OFFSET(30) NUMBITS(1) [],
        /// Do not count EL1.
        P OFFSET(31) NUMBITS(1) [],
    ],
];
