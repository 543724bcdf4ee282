//! What was counted between a start and a stop.

use crate::counter::MAX_EVENTS;

/// How much of a sample's time other tasks may have had, in thousandths. The kernel's own threads take a little
/// of any long sample, as interrupts do.
pub(crate) const TOLERATED_ABSENCE: u16 = 10;

/// Cycles and events between a start and a stop, extended past 32 bits and scaled for the divider.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// Cycles. With the divider on, a multiple of 64.
    pub cycles: u64,
    /// The core whose work it counts, if the caller can know it: Linux's number, or MPIDR's low 24 bits.
    pub core: Option<u32>,
    pub(crate) events: [u64; MAX_EVENTS],
    pub(crate) len: u8,
    pub(crate) switches: Option<u32>,
    /// The part of its time for which the thread was switched out, in thousandths.
    pub(crate) absence: u16,
}

impl Sample {
    #[cfg(linux)]
    pub(crate) const EMPTY: Self =
        Self { cycles: 0, core: None, events: [0; _], len: 0, switches: None, absence: 0 };

    /// The counts of the chosen events, in their order.
    pub fn events(&self) -> &[u64] {
        &self.events[..usize::from(self.len).min(MAX_EVENTS)]
    }

    /// [`events`](Self::events), and zeros after them.
    #[inline(always)]
    pub fn padded_events(&self) -> [u64; MAX_EVENTS] {
        self.events
    }

    /// How often the thread was switched out while the core counted on. `None` on bare metal and through perf.
    pub fn switches(&self) -> Option<u64> {
        self.switches.map(u64::from)
    }

    /// Whether the counts include any of other tasks' work, or idle time.
    pub fn disturbed(&self) -> bool {
        self.switches.is_some_and(|switches| switches != 0)
    }
}
