//! What user mode can find out about the PMU of the core that it runs on.

use std::fmt;

use pmuboot_abi::Access;
use pmuboot_abi::loans::Loans;
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMEVTYPER};
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_counters::{Counter, Error, Model, Pmu};
use serde::{Deserialize, Serialize};

use crate::events;
use crate::isolate::Failure;
use crate::module::Control;
use crate::setup::{self, Setup};

const TEST_LOOP_TURNS: usize = 20_000;
/// The event of a counter that nobody uses.
const SW_INCR: u32 = 0;

/// [`Access`], as arguments and JSON spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum UserAccess {
    /// Every access faults
    Off,
    /// Counters can be read but not changed (arm64 only)
    Read,
    /// Counters can be read, programmed, stopped and reset
    Full,
}

impl UserAccess {
    pub fn access(self) -> Access {
        match self {
            Self::Off => Access::Off,
            Self::Read => Access::Read,
            Self::Full => Access::Full,
        }
    }
}

impl fmt::Display for UserAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.access().name())
    }
}

/// The counters that a `--share` monitor has lent to perf.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lent {
    pub cycles: bool,
    /// Raw reads of the cycle counter follow perf's filter meanwhile.
    pub cycles_filtered: bool,
    pub event_counters: Vec<u32>,
}

impl Lent {
    pub fn any(&self) -> bool {
        self.cycles || !self.event_counters.is_empty()
    }
}

impl From<Loans> for Lent {
    fn from(loans: Loans) -> Self {
        let lent = |index: &u32| loans.lent >> index & 1 == 1;
        Self {
            cycles: lent(&CYCLE_COUNTER),
            cycles_filtered: !loans.cycles_ran_since(&loans),
            event_counters: (0..CYCLE_COUNTER).filter(lent).collect(),
        }
    }
}

impl fmt::Display for Lent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = self.cycles.then(|| "the cycle counter".to_owned());
        let events = self.event_counters.iter().map(|index| format!("event counter {index}"));
        f.pad(&cycles.into_iter().chain(events).collect::<Vec<_>>().join(", "))
    }
}

/// A field is `None` where user mode cannot tell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub access: UserAccess,
    pub ticking: bool,
    pub enabled: Option<bool>,
    pub events_counting: Option<bool>,
    /// The event that `events_counting` was judged by.
    pub test_event: Option<String>,
    pub event_counters: Option<usize>,
    pub width: Option<u32>,
    pub divider: Option<u32>,
    /// How the PMU differs from its set-up, each as a clause. Only `full` access shows it.
    pub leftovers: Vec<String>,
    /// `None` unless a monitor that shares has answered.
    pub lent: Option<Lent>,
}

impl Probe {
    pub const CLOSED: Self = Self {
        access: UserAccess::Off,
        ticking: false,
        enabled: None,
        events_counting: Some(false),
        test_event: None,
        event_counters: None,
        width: None,
        divider: None,
        leftovers: Vec::new(),
        lent: None,
    };
}

/// Mends nothing. `control` is the module's view, which fills in what `read` access hides.
pub fn examine<M: Hardware>(
    hardware: impl Fn() -> M,
    setup: &Setup,
    control: Option<Control>,
    may_program: bool,
) -> Result<Probe, Failure> {
    let (pmu, status) = match Pmu::with(hardware()).and_then(|pmu| pmu.status().map(|status| (pmu, status))) {
        Ok(opened) => opened,
        Err(Error::NoAccess) => return Ok(Probe::CLOSED),
        Err(Error::NoPmu) => return Err(Failure::Fault),
        Err(error) => return Err(Failure::Unreachable(error.to_string())),
    };
    let full = status.access == Access::Full;
    let control = control.filter(|_| !full);
    let event_counters = full.then_some(status.counters).or(control.map(|control| control.event_counters));
    let lent = pmu.loans().map(Lent::from);
    let (leftovers, changed_events) = if full && may_program {
        (setup.leftovers(&hardware(), pmu.model()), setup.changed_events(&hardware(), pmu.model()))
    } else {
        Default::default()
    };
    let counters = event_counters.unwrap_or(1);
    let may_borrow = full && may_program && leftovers.is_empty() && pmu.model() != Model::Arm1176;
    let spare = may_borrow.then(|| spare_counter(&hardware(), counters, lent.as_ref())).flatten();
    let (events_counting, test_event) = if !status.ticking || counters == 0 {
        (Some(false), None)
    } else if let Some(index) = spare {
        test_events(&pmu, &hardware(), index).unzip()
    } else {
        // Counter 0 exists if any does. That it stands still proves nothing: its event may be rare.
        (any_event_moves(&pmu, &hardware(), counters).then_some(true), None)
    };
    let changed = |index| format!("event counter {index} no longer counts the image's event in every mode");
    let leftovers = leftovers.iter().map(|leftover| leftover.description().into());
    Ok(Probe {
        leftovers: leftovers.chain(changed_events.into_iter().map(changed)).collect(),
        lent,
        access: if full { UserAccess::Full } else { UserAccess::Read },
        ticking: status.ticking,
        enabled: status.enabled.or(control.map(|control| control.enabled)),
        events_counting,
        test_event,
        event_counters,
        width: Some(status.cycle_bits),
        divider: Some(control.map_or(status.divider, |control| control.divider)),
    })
}

/// The last counter that has no event. Another program may be in the middle of a sample on any that has one.
fn spare_counter(hardware: &impl Hardware, counters: usize, lent: Option<&Lent>) -> Option<u32> {
    let is_ours = |index: &u32| lent.is_none_or(|lent| !lent.event_counters.contains(index));
    let is_idle = |&index: &u32| PMEVTYPER::EVENT.read(setup::event_type(hardware, index)) == SW_INCR;
    (0..counters as u32).rev().filter(is_ours).find(is_idle)
}

/// Counts an event that any loop causes. Cores before ARMv8 advertise nothing, so there both are tried.
fn test_events<H: Hardware>(pmu: &Pmu<H>, hardware: &H, index: u32) -> Option<(bool, String)> {
    let get = |register| setup::selected(hardware, index, || hardware.read(register) as u32);
    let set = |register, value| setup::selected(hardware, index, || hardware.write(register, value));
    let (model, filter, count) = (pmu.model(), get(Register::Pmxevtyper), get(Register::Pmxevcntr));
    let mut verdict = None;
    for event in ["instructions", "cycles"].into_iter().filter_map(|name| model.event(name).ok()) {
        if pmu.advertises(event) == Some(false) {
            continue;
        }
        set(Register::Pmxevtyper, filter | u32::from(event.number()));
        hardware.spin(TEST_LOOP_TURNS);
        let moved = get(Register::Pmxevcntr) != count;
        set(Register::Pmxevtyper, filter);
        set(Register::Pmxevcntr, count);
        if moved {
            return Some((true, events::name(model, event)));
        }
        verdict.get_or_insert((false, events::name(model, event)));
    }
    verdict
}

fn any_event_moves<M: Hardware>(pmu: &Pmu<M>, hardware: &M, counters: usize) -> bool {
    let counts = || -> Vec<_> {
        (0..counters).filter_map(|index| pmu.count(Counter::at_index(index)?).ok()).collect()
    };
    let before = counts();
    hardware.spin(TEST_LOOP_TURNS);
    counts() != before
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::Fake;

    fn look(fake: &Fake) -> Probe {
        examine(|| fake, &Setup::default(), None, true).unwrap()
    }

    fn verdict(fake: &Fake) -> (Option<bool>, Option<String>) {
        let probe = look(fake);
        (probe.events_counting, probe.test_event)
    }

    #[test]
    fn events_are_judged_by_one_that_is_advertised_on_a_counter_that_nobody_uses() {
        let fake = Fake { pmceid0: 1 << 0x11, live_event: Some(0x11), ..Fake::with_counters(3) };
        fake.types[2].set(3);
        fake.counts[1].set(7);
        assert_eq!(spare_counter(&&fake, 3, None), Some(1));
        assert_eq!(verdict(&fake), (Some(true), Some("CPU_CYCLES".into())));
        assert_eq!([&fake.types[1], &fake.counts[1], &fake.pmselr].map(|cell| cell.get()), [0, 7, 0]);
    }

    #[test]
    fn where_every_counter_is_in_use_none_is_borrowed() {
        for (event, moves) in [(8, Some(true)), (3, None)] {
            let fake = Fake { live_event: Some(8), ..Fake::with_counters(1) };
            fake.types[0].set(event);
            assert_eq!(verdict(&fake), (moves, None));
        }
    }

    #[test]
    fn prohibited_events_are_told_from_ones_that_cannot_be_judged() {
        assert_eq!(verdict(&Fake::with_counters(1)), (Some(false), Some("INST_RETIRED".into())));
        assert_eq!(verdict(&Fake { pmceid0: 1, ..Fake::with_counters(1) }), (None, None));
    }

    #[test]
    fn a_stopped_pmu_and_one_with_no_event_counters_are_left_alone() {
        for (pmcr, counters) in [(0, 1), (1, 0)] {
            let fake = Fake { live_event: Some(8), pmcr: pmcr.into(), ..Fake::with_counters(counters) };
            let probe = look(&fake);
            assert_eq!((probe.ticking, probe.event_counters), (pmcr == 1, Some(counters as usize)));
            assert_eq!((probe.events_counting, fake.pmcr.get()), (Some(false), pmcr));
        }
    }

    #[test]
    fn a_filter_is_named_and_left_for_restart() {
        let fake = Fake::with_counters(1);
        fake.types[31].set(0x8000_0000);
        assert!(look(&fake).leftovers[0].contains("PMCCFILTR"));
        assert_eq!(fake.types[31].get(), 0x8000_0000);
    }

    #[test]
    fn loans_are_named_counter_by_counter() {
        let lent = Lent::from(Loans { lent: 0x8000_0005, events: 1, cycles: 2 });
        assert_eq!(lent.to_string(), "the cycle counter, event counter 0, event counter 2");
        assert!(!lent.cycles_filtered && Lent::from(Loans { cycles: 3, ..Loans::default() }).cycles_filtered);
    }
}
