//! How user mode learns what a `--share` monitor has lent to perf.
//!
//! It asks by reading PMCR or PMUSERENR into r0 while r0 and r1 hold [`QUESTION`]. If the read traps to such a
//! monitor, r0 becomes [`ANSWERED`] and r1 to r3 the fields of [`Loans`]. Anywhere else it is a plain read.
//!
//! A read of PMCR always traps, but needs `full` access. One of PMUSERENR traps while perf is live, so at the
//! `read` level it tells of the present, and a [mark](MARKS) in PMSELR tells of the past.

use core::ops::RangeInclusive;

/// r0 and r1 (in AArch64, w0 and w1) of a read that asks.
pub const QUESTION: [u32; 2] = [0x4652_d050, 0x6345_ca8b];
/// r0 of an answer. Neither register can have this value.
pub const ANSWERED: u32 = u32::MAX;

/// At the `read` level, the monitor replaces these values of PMSELR when a loan disturbs a counter.
pub const MARKS: RangeInclusive<u32> = 24..=29;
/// What a mark becomes when an event counter is lent.
pub const EVENTS_DISTURBED: u32 = 30;
/// What a mark, or [`EVENTS_DISTURBED`], becomes when the cycle counter is disturbed.
pub const CYCLES_DISTURBED: u32 = 31;

/// One core's answer. A stamp is odd during a disturbance, and rises by one as each begins and ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loans {
    /// r1: the counters that user mode lacks now, as in PMCNTENSET: perf's, and any that stands in for its
    /// cycle counter.
    pub lent: u32,
    /// r2: the stamp of the event counters, which pause for user mode while they are lent.
    pub events: u32,
    /// r3: the stamp of the cycle counter. A loan disturbs it only while perf lets the task read perf's count.
    pub cycles: u32,
}

impl Loans {
    /// Whether every event counter ran for user mode from `earlier` until this answer.
    pub const fn events_ran_since(&self, earlier: &Self) -> bool {
        self.events == earlier.events && self.events & 1 == 0
    }

    /// The same for the cycle counter.
    pub const fn cycles_ran_since(&self, earlier: &Self) -> bool {
        self.cycles == earlier.cycles && self.cycles & 1 == 0
    }
}
