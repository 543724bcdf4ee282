//! What user mode can find out about the PMU of the core that it runs on.

use std::fmt;

use pmuboot_abi::Access;
use pmuboot_abi::loans::Loans;
use pmuboot_abi::pmu::CYCLE_COUNTER;
use pmuboot_counters::hardware::Hardware;
use pmuboot_counters::{Counter, Error, Pmu};
use serde::{Deserialize, Serialize};

use crate::events;
use crate::isolate::Failure;
use crate::module::Control;
use crate::saved::Saved;
use crate::setup::Setup;

const TEST_LOOP_TURNS: usize = 20_000;
/// A sample can be spoiled, by another program or by a power-down while we are preempted.
const TEST_ATTEMPTS: usize = 3;

/// [`Access`], as arguments and JSON spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Every access faults
    Off,
    /// Counters can be read but not changed (arm64 only)
    Read,
    /// Counters can be read, programmed, stopped and reset
    Full,
}

impl Level {
    pub fn access(self) -> Access {
        match self {
            Self::Off => Access::Off,
            Self::Read => Access::Read,
            Self::Full => Access::Full,
        }
    }
}

impl fmt::Display for Level {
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
    pub access: Level,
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
        access: Level::Off,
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
    machine: impl Fn() -> M,
    setup: &Setup,
    control: Option<Control>,
    may_program: bool,
) -> Result<Probe, Failure> {
    let (mut pmu, status) =
        match Pmu::with(machine()).and_then(|pmu| pmu.status().map(|status| (pmu, status))) {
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
        (setup.leftovers(&machine(), pmu.model()), setup.changed_events(&machine(), pmu.model()))
    } else {
        Default::default()
    };
    // A sample would tidy the PMU up, and so hide what was found.
    let may_sample = full && may_program && leftovers.is_empty();
    let (events_counting, test_event) = if !status.ticking || event_counters == Some(0) {
        (Some(false), None)
    } else if may_sample {
        test_events(&mut pmu, &machine).unzip()
    } else {
        // Counter 0 exists if any does. That it stands still proves nothing: its event may be rare.
        (any_event_moves(&pmu, &machine(), event_counters.unwrap_or(1)).then_some(true), None)
    };
    let changed = |index| format!("event counter {index} no longer counts the image's event in every mode");
    let leftovers = leftovers.iter().map(|leftover| leftover.description().into());
    Ok(Probe {
        leftovers: leftovers.chain(changed_events.into_iter().map(changed)).collect(),
        lent,
        access: if full { Level::Full } else { Level::Read },
        ticking: status.ticking,
        enabled: status.enabled.or(control.map(|control| control.enabled)),
        events_counting,
        test_event,
        event_counters,
        width: Some(status.cycle_bits),
        divider: Some(control.map_or(status.divider, |control| control.divider)),
    })
}

/// Counts an event that any loop causes. Cores before ARMv8 advertise nothing, so there both are tried.
fn test_events<M: Hardware>(pmu: &mut Pmu<M>, machine: impl Fn() -> M) -> Option<(bool, String)> {
    let _saved = Saved::new(machine(), 1);
    let (model, spinner) = (pmu.model(), machine());
    let mut verdict = None;
    for event in ["instructions", "cycles"].into_iter().filter_map(|name| model.event(name).ok()) {
        if pmu.advertises(event) == Some(false) {
            continue;
        }
        pmu.select(&[event]).ok()?;
        let sample = (0..TEST_ATTEMPTS).find_map(|_| pmu.measure(|| spinner.spin(TEST_LOOP_TURNS)).ok())?;
        let name = events::name(model, event);
        if sample.events()[0] > 0 {
            return Some((true, name));
        }
        verdict.get_or_insert((false, name));
    }
    verdict
}

fn any_event_moves<M: Hardware>(pmu: &Pmu<M>, machine: &M, counters: usize) -> bool {
    let counts = || -> Vec<_> {
        (0..counters).filter_map(|index| pmu.count(Counter::at_index(index)?).ok()).collect()
    };
    let before = counts();
    machine.spin(TEST_LOOP_TURNS);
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
    fn events_are_judged_by_one_that_is_advertised_and_the_old_one_is_put_back() {
        let fake = Fake { pmceid0: 1 << 0x11, live_event: Some(0x11), ..Fake::with_counters(1) };
        fake.types[0].set(0x8000_0003);
        assert_eq!(verdict(&fake), (Some(true), Some("CPU_CYCLES".into())));
        assert_eq!((fake.types[0].get(), fake.pmselr.get()), (0x8000_0003, 0));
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
