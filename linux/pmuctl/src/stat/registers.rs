//! Counts from the PMU's registers: all that the command's cores did while it ran.

mod guard;
mod load;
mod priority;
mod watcher;

use std::cell::RefCell;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pmuboot_counters::{Error, Event, MAX_EVENTS, Modes, Pmu, Status};
use rustix::process::Pid;

use super::meter::{Cores, Counts, Meter, Reading, Rejection, Source};
use load::{Before, Load, Totals};
use priority::Precedence;
use watcher::{Order, Watcher};

/// The longest that a run may keep other tasks waiting.
const BRIEF: Duration = Duration::from_millis(500);

pub struct RegisterMeter {
    cores: Cores,
    /// Only tries events. Each core's watcher has its own.
    pmu: RefCell<Pmu>,
    status: Status,
    keep_disturbed: bool,
    watchers: Vec<Watcher>,
    /// Other tasks have spoiled a run.
    crowded: bool,
    /// The last run was brief and left nothing running, so the next may go before them.
    harmless: bool,
    // The rest are of the run in progress.
    precedence: Option<Precedence>,
    started: Instant,
    before: Option<Before>,
    after: Option<Totals>,
    counts: Result<Counts, Error>,
}

impl RegisterMeter {
    /// The caller runs on `cores`, all of which are open.
    pub fn open(pmu: Pmu, cores: &Cores, keep_disturbed: bool) -> Result<Self> {
        ensure!(
            keep_disturbed || Before::now(&cores.list, || Ok(()))?.is_some(),
            "without /proc, other tasks' work cannot be kept out of the counts: mount it, or pass \
             --keep-disturbed"
        );
        Ok(Self {
            cores: cores.clone(),
            status: pmu.status()?,
            pmu: pmu.into(),
            keep_disturbed,
            watchers: cores.list.iter().map(Watcher::start).collect::<Result<_>>()?,
            crowded: false,
            harmless: false,
            precedence: None,
            started: Instant::now(),
            before: None,
            after: None,
            counts: Ok(Counts::default()),
        })
    }

    /// Has every core carry out an order at once, and adds up their counts.
    fn order(&self, order: &Order) -> Result<Result<Counts, Error>> {
        self.watchers.iter().for_each(|watcher| watcher.send(order.clone()));
        let answers: Vec<_> = self.watchers.iter().map(Watcher::answer).collect();
        let samples = answers.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(samples.into_iter().try_fold(Counts::default(), |mut sum, sample| {
            let sample = sample?;
            sum.cycles += sample.cycles;
            sum.events.resize(sample.events().len(), 0);
            sum.events.iter_mut().zip(sample.events()).for_each(|(sum, count)| *sum += count);
            Ok(sum)
        }))
    }
}

impl Meter for RegisterMeter {
    fn source(&self) -> Source {
        Source::Registers
    }

    fn modes(&self) -> Modes {
        Modes::All
    }

    fn status(&self) -> Option<Status> {
        Some(self.status)
    }

    fn check(&self, event: Event, name: &str) -> Result<()> {
        match self.pmu.borrow_mut().select(&[event]) {
            Err(Error::Unsupported) => {
                bail!("this core does not implement {name}, which would read 0: leave it out of -e")
            }
            Err(error @ Error::ReadOnly) => bail!("{error}: leave out -e, or run `sudo pmuctl access full`"),
            tried => Ok(tried?),
        }
    }

    fn room(&self, events: &[Event]) -> Result<usize> {
        Ok(events.len().min(self.status.counters.clamp(1, MAX_EVENTS)))
    }

    fn start(&mut self, events: &[Event]) -> Result<()> {
        self.precedence = (self.crowded && self.harmless).then(Precedence::take).flatten();
        let select = || self.order(&Order::Select(events.into())).map(drop);
        self.before = Before::now(&self.cores.list, select)?;
        self.started = Instant::now();
        self.order(&Order::Start).map(drop)
    }

    fn stop(&mut self, command: Pid) -> Result<()> {
        let counts = self.order(&Order::Stop)?;
        self.after = Some(Totals::now(&self.cores.list));
        self.counts = if self.cores.hold(Some(command)) { counts } else { Err(Error::Migrated) };
        Ok(())
    }

    fn read(&mut self, strays: &[Pid]) -> Result<Reading> {
        self.harmless = self.started.elapsed() < BRIEF && strays.is_empty();
        let accounts = self.before.take().zip(self.after.take());
        let load = accounts.map(|(before, after)| before.load(&after, &self.cores.list, strays));
        self.precedence = None;
        let counts = std::mem::replace(&mut self.counts, Ok(Counts::default()));
        Ok(match (counts, load) {
            (_, Some(Load::Elsewhere)) => Err(Rejection::Counters(Error::Migrated)),
            (Err(error), _) => Err(Rejection::Counters(error)),
            (_, Some(Load::Shared)) if !self.keep_disturbed => {
                self.crowded = true;
                Err(Rejection::Disturbed)
            }
            (Ok(counts), load) => Ok(Counts { disturbed: load.map(|load| load == Load::Shared), ..counts }),
        })
    }
}
