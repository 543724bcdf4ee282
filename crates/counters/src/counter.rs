//! Event counters, by index.

use pmuboot_abi::pmu::MAX_EVENT_COUNTERS;

/// The most events in one sample.
pub const MAX_EVENTS: usize = 8;

/// An event counter, by index. The library has no public type for masks, so none can be passed for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(u8);

impl Counter {
    /// The most event counters that a PMU can have.
    pub const LIMIT: usize = MAX_EVENT_COUNTERS;

    /// Counter 0, 1, 2 and so on.
    pub const fn at_index(index: usize) -> Option<Self> {
        if index < Self::LIMIT { Some(Self(index as u8)) } else { None }
    }

    /// Its index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}
