//! The events that the user named, in as many passes as the core's counters need.

use std::collections::BTreeMap;

use anyhow::Result;
use pmuboot_counters::{Event, Model, Modes};

use super::meter::{Meter, Rejection};
use super::runner::Run;
use crate::wrong_call::WrongCall;

/// A pass that has lost this many runs to other tasks, and has no sample, is given up.
const PATIENCE: usize = 20;
/// One that has samples may lose this many more for each that is wanted.
const RETRIES: usize = 4;

/// The events that are counted together, and what their runs gave.
#[derive(Default)]
pub struct Pass {
    pub events: Vec<Event>,
    /// For each event, its count in each accepted run.
    pub counts: Vec<Vec<u64>>,
    pub rejections: Vec<Rejection>,
    accepted: usize,
    /// The rejected runs that are made again.
    retried: usize,
}

impl Pass {
    fn settled(&self) -> usize {
        self.accepted + self.rejections.len() - self.retried
    }
}

/// The runs of every pass.
#[derive(Default)]
pub struct Passes {
    /// At least one.
    pub each: Vec<Pass>,
    /// The events that the user named.
    pub named: Vec<Event>,
    /// Of each accepted run, in their order.
    pub cycles: Vec<u64>,
    /// The accepted runs that hold other tasks' work; `None` if that cannot be told.
    pub disturbed: Option<usize>,
    /// How many accepted runs ended with each status.
    pub exit_statuses: BTreeMap<i32, usize>,
}

impl Passes {
    /// The events in `first` share a pass if they can.
    pub fn plan(meter: &dyn Meter, model: Model, first: Vec<Event>, words: &[String]) -> Result<Self> {
        let named = choose(meter, model, words)?;
        let mut events: Vec<_> = first.iter().map(|event| event.in_modes(meter.modes())).collect();
        events.extend(named.iter().filter(|event| !events.contains(event)).collect::<Vec<_>>());
        let room = if events.is_empty() { 1 } else { meter.room(&events)? };
        let pass = |events: &[Event]| Pass {
            events: events.into(),
            counts: vec![Vec::new(); events.len()],
            ..Pass::default()
        };
        let mut each: Vec<_> = events.chunks(room).map(pass).collect();
        each.resize_with(each.len().max(1), Pass::default);
        Ok(Self { each, named, disturbed: Some(0), ..Self::default() })
    }

    /// The pass whose turn it is, until each has had its `runs`. They take turns, so that a drift touches
    /// them alike.
    pub fn next(&self, runs: usize) -> Option<usize> {
        if self.each.iter().any(|pass| pass.accepted == 0 && pass.retried >= PATIENCE) {
            return None;
        }
        let unfinished =
            |(_, pass): &(_, &Pass)| pass.settled() < runs && pass.retried < PATIENCE + RETRIES * runs;
        self.each
            .iter()
            .enumerate()
            .filter(unfinished)
            .min_by_key(|(_, pass)| pass.settled())
            .map(|(at, _)| at)
    }

    /// The runs that are not made again.
    pub fn settled(&self) -> usize {
        self.each.iter().map(Pass::settled).sum()
    }

    pub fn record(&mut self, pass: usize, run: Run) {
        let pass = &mut self.each[pass];
        let counts = match run.reading {
            Ok(counts) => counts,
            Err(cause) => {
                pass.retried += usize::from(cause.may_pass());
                return pass.rejections.push(cause);
            }
        };
        pass.accepted += 1;
        self.cycles.push(counts.cycles);
        pass.counts.iter_mut().zip(counts.events).for_each(|(counts, count)| counts.push(count));
        self.disturbed = self.disturbed.zip(counts.disturbed).map(|(runs, this)| runs + usize::from(this));
        *self.exit_statuses.entry(run.exit_status).or_default() += 1;
    }

    /// Why some pass has no sample, though it ran.
    pub fn failure(&self) -> Option<Rejection> {
        self.each.iter().filter(|pass| pass.accepted == 0).find_map(|pass| pass.rejections.last().copied())
    }
}

fn choose(meter: &dyn Meter, model: Model, words: &[String]) -> Result<Vec<Event>> {
    let mut chosen = Vec::new();
    // Cycles have a counter of their own.
    for word in words.iter().map(|word| word.trim()).filter(|word| !word.eq_ignore_ascii_case("cycles")) {
        let mut event = model
            .event(word)
            .map_err(|error| WrongCall(format!("{word:?}: {error}; see `pmuctl events`")))?;
        // As in perf, the name then shows what was counted.
        if event.modes() == Modes::All {
            event = event.in_modes(meter.modes());
        }
        meter.check(event, word)?;
        if !chosen.contains(&event) {
            chosen.push(event);
        }
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use pmuboot_counters::Error;

    use super::*;
    use crate::stat::meter::Counts;

    /// The passes in the order that they ran, if the nth run's fate is `fate(n)`.
    fn turns(passes: usize, runs: usize, fate: impl Fn(usize) -> Option<Rejection>) -> (Vec<usize>, Passes) {
        let mut passes = Passes { each: (0..passes).map(|_| Pass::default()).collect(), ..Passes::default() };
        let mut order = Vec::new();
        while let Some(pass) = passes.next(runs) {
            let reading = fate(order.len()).map_or(Ok(Counts::default()), Err);
            passes.record(pass, Run { reading, exit_status: 0 });
            order.push(pass);
        }
        (order, passes)
    }

    #[test]
    fn passes_take_turns_and_only_a_disturbed_run_is_made_again() {
        let once = |cause| move |run| (run == 1).then_some(cause);
        assert_eq!(turns(2, 2, once(Rejection::Disturbed)).0, [0, 1, 1, 0, 1]);
        assert_eq!(turns(2, 2, once(Rejection::Counters(Error::Migrated))).0, [0, 1, 0, 1]);
    }

    #[test]
    fn endless_disturbance_ends_the_runs() {
        let (order, passes) = turns(2, 1000, |_| Some(Rejection::Disturbed));
        assert_eq!((order.len(), passes.failure()), (PATIENCE, Some(Rejection::Disturbed)));
        let (order, passes) = turns(1, 5, |run| (run > 0).then_some(Rejection::Disturbed));
        assert_eq!((order.len(), passes.failure()), (1 + PATIENCE + 5 * RETRIES, None));
    }
}
