//! What shows that the counters were taken away during a sample: by a reset, or by a loan to perf.
//!
//! Under firmware that does not keep them over a power-down, the counters restart from zero and may soon pass
//! their old values, but PMSELR stays zero. So a sample leaves a canary there. [`pmuboot_abi::loans`] says how a
//! loan shows.

use crate::core_counters::CoreCounters;
use crate::events::Model;
use crate::hardware::{Hardware, Register};
use pmuboot_abi::Access;
use pmuboot_abi::loans::{CYCLES_DISTURBED, EVENTS_DISTURBED, Loans, MARKS};
use pmuboot_abi::pmu::CYCLE_COUNTER;

/// How things stood at the start of a sample.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Witness {
    canary: Option<u8>,
    /// Whether the canary is one that a sharing monitor replaces, as it does at the `read` level.
    marked: bool,
    loans: Option<Loans>,
}

impl Witness {
    /// Whether EL2 should count. A sharing monitor runs there at every access, and is no part of the caller's work.
    pub fn counts_el2(&self) -> bool {
        self.loans.is_none()
    }
}

/// What has happened since.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Testimony {
    Nothing,
    /// A counter that the sample reads was lent.
    Lent,
    /// PMSELR changed: a power-down, or other code that selects a counter.
    CanaryGone,
    /// A later sample found the mark gone, and the cause went with it.
    MarkReplaced,
}

impl<H: Hardware> CoreCounters<H> {
    /// Begins to watch the cycle counter and the first `events` event counters. `None` if one is lent now.
    pub(crate) fn witness(&self, access: Access, events: usize) -> Option<Witness> {
        let marked = access == Access::Read;
        // The mark comes first, so that no loan can begin unseen between the two.
        let canary = if marked { Some(self.place_mark(events)) } else { self.place_canary() };
        let canary = canary.map(|pmselr| pmselr as u8);
        let loans = self.loans();
        loans.is_none_or(|now| ran(&now, &now, events)).then_some(Witness { canary, marked, loans })
    }

    pub(crate) fn testimony(&self, witness: &Witness, events: usize) -> Testimony {
        let undisturbed = match (witness.loans, self.loans()) {
            (then, Some(now)) => ran(&then.unwrap_or(now), &now, events),
            // Under `Full` access the monitor always answers, so its silence means that the level has changed.
            (Some(_), None) => witness.marked,
            (None, None) => true,
        };
        if !undisturbed {
            return Testimony::Lent;
        }
        let Some(canary) = witness.canary else { return Testimony::Nothing };
        match (self.bank.read(Register::Pmselr), witness.marked) {
            (present, _) if present == u32::from(canary) => Testimony::Nothing,
            (EVENTS_DISTURBED, true) if events == 0 => Testimony::Nothing,
            (EVENTS_DISTURBED | CYCLES_DISTURBED, true) => Testimony::Lent,
            (present, true) if MARKS.contains(&present) => Testimony::MarkReplaced,
            _ => Testimony::CanaryGone,
        }
    }

    /// Leaves PMSELR non-zero and returns its value. One that is there already may be another sample's.
    fn place_canary(&self) -> Option<u32> {
        if matches!(self.model(), Model::CortexR4 | Model::Arm1176) {
            return None;
        }
        let present = self.bank.read(Register::Pmselr);
        if present != 0 {
            return Some(present);
        }
        match self.counters(Access::Full) as u32 {
            0 | 1 => self.model().is_armv8().then(|| self.select_fresh(CYCLE_COUNTER, CYCLE_COUNTER)),
            counters => Some(self.select_fresh(1, counters - 1)),
        }
    }

    /// The same at the `read` level, with a value that the monitor replaces if a loan spoils this sample.
    fn place_mark(&self, events: usize) -> u32 {
        match self.bank.read(Register::Pmselr) {
            present if MARKS.contains(&present) || (present, events) == (EVENTS_DISTURBED, 0) => present,
            _ => self.select_fresh(*MARKS.start(), *MARKS.end()),
        }
    }

    /// A new value each time, or a sample that starts after an accident would hide it from an older one.
    fn select_fresh(&self, first: u32, last: u32) -> u32 {
        self.canaries.set(self.canaries.get().wrapping_add(1));
        let canary = first + self.canaries.get() % (last - first + 1);
        self.bank.select(canary);
        canary
    }
}

fn ran(then: &Loans, now: &Loans, events: usize) -> bool {
    now.cycles_ran_since(then) && (events == 0 || now.events_ran_since(then))
}
