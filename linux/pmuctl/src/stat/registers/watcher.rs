//! A thread that stays on one core, and takes its samples.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_abi::clean::Leftover;
use pmuboot_counters::{Error, Event, Measurement, Pmu, Sample};

use super::guard::Guard;
use super::priority;
use crate::{cores, cpus};

/// Often enough that no 32-bit counter can lap.
const UPDATE_PERIOD: Duration = Duration::from_millis(100);
/// More than a counter gains between two updates, even if the core's clock speeds up.
const SAFE_AGE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Order {
    Select(Vec<Event>),
    Start,
    Stop,
    End,
}

/// The sample, which is empty except after `Stop`. The outer error means that no run can be trusted.
type Answer = Result<Result<Sample, Error>>;

/// Holds one letter. A channel would not do: its receiver may spin until the sender has run, and a real-time
/// receiver on the sender's core would spin for ever.
struct Mailbox<T>(Mutex<Option<T>>, Condvar);

impl<T> Mailbox<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(None), Condvar::new()))
    }

    fn put(&self, letter: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(letter);
        self.1.notify_one();
    }

    /// Calls `idle` at each [`UPDATE_PERIOD`] of the wait.
    fn take(&self, mut idle: impl FnMut()) -> T {
        loop {
            let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            let waited = self.1.wait_timeout_while(slot, UPDATE_PERIOD, |slot| slot.is_none());
            let letter = waited.unwrap_or_else(PoisonError::into_inner).0.take();
            match letter {
                Some(letter) => return letter,
                None => idle(),
            }
        }
    }
}

pub struct Watcher {
    orders: Arc<Mailbox<Order>>,
    answers: Arc<Mailbox<Answer>>,
    thread: Option<JoinHandle<()>>,
}

impl Watcher {
    pub fn start(cpu: usize) -> Result<Self> {
        let (orders, answers) = (Mailbox::new(), Mailbox::new());
        let theirs = (Arc::clone(&orders), Arc::clone(&answers));
        let thread = thread::Builder::new().spawn(move || match Core::open(cpu) {
            Ok(core) => core.serve(&theirs.0, &theirs.1),
            Err(error) => theirs.1.put(Err(error)),
        })?;
        let watcher = Self { orders, answers, thread: Some(thread) };
        watcher.answer().map(|_| watcher)
    }

    /// Take its [`answer`](Self::answer) before the next.
    pub fn send(&self, order: Order) {
        self.orders.put(order);
    }

    pub fn answer(&self) -> Answer {
        self.answers.take(|| ())
    }
}

impl Drop for Watcher {
    /// Waits until the thread has put the PMU back.
    fn drop(&mut self) {
        self.send(Order::End);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Core {
    cpu: usize,
    pmu: Pmu,
    guard: Guard,
    /// If access has gone, the run says so, and the samples before it are kept.
    selected: Result<(), Error>,
    /// It remembers its first failure, and `stop` gives it.
    measurement: Measurement,
    deep_idles: u64,
    /// The cycle counter may have been zeroed a moment ago.
    young: bool,
}

impl Core {
    fn open(cpu: usize) -> Result<Self> {
        cpus::pin(cpu).with_context(|| format!("cannot run on cpu{cpu}"))?;
        let mut pmu = Pmu::open_registers()?;
        // This thread sleeps while the command runs.
        pmu.keep_disturbed(true);
        let guard = Guard::new(cpu)?;
        for leftover in guard.tidy() {
            eprintln!("pmuctl: found and undone: {}", leftover.description());
        }
        guard.let_counter_reach(SAFE_AGE);
        // Or a real-time command would keep this thread from its updates.
        priority::take_the_highest();
        let measurement = Measurement::default();
        Ok(Self { cpu, pmu, guard, selected: Ok(()), measurement, deep_idles: 0, young: false })
    }

    fn serve(mut self, orders: &Mailbox<Order>, answers: &Mailbox<Answer>) {
        let done = || Ok(Ok(Sample::default()));
        let (mut answer, mut sampling) = (done(), false);
        loop {
            answers.put(answer);
            let order = orders.take(|| {
                if sampling {
                    let _ = self.pmu.update(&mut self.measurement);
                }
            });
            (answer, sampling) = (done(), matches!(order, Order::Start));
            match order {
                Order::Select(events) => self.select(&events),
                Order::Start => _ = self.pmu.restart(&mut self.measurement),
                Order::Stop => answer = self.stop(),
                Order::End => return,
            }
        }
    }

    fn select(&mut self, events: &[Event]) {
        self.guard.save(events.len());
        self.selected = self.pmu.select(events);
        if self.young {
            self.guard.let_counter_reach(SAFE_AGE);
        }
        self.deep_idles = cores::deep_idles(self.cpu);
    }

    fn stop(&mut self) -> Answer {
        let (sample, cpu) = (self.pmu.stop(&mut self.measurement), self.cpu);
        ensure!(cpus::is_pinned(None, cpu), "pmuctl was moved off cpu{cpu}, which may have gone offline");
        let untrusted = |what: &str| {
            format!(
                "{what}. The command, or another program on cpu{cpu}, programs the PMU itself, so none of \
                 its runs can be trusted: run it alone, and use the figures that it prints"
            )
        };
        // A stop spoils only its own sample, and the library has seen it.
        let stop = |leftover: &Leftover| {
            matches!(leftover, Leftover::Disabled | Leftover::CyclesStopped | Leftover::EventsStopped)
        };
        if let Some(leftover) = self.guard.tidy().into_iter().find(|leftover| !stop(leftover))
            && sample != Err(Error::Stopped)
        {
            bail!(untrusted(&format!("after a run, {}", leftover.description())));
        }
        self.young = sample == Err(Error::Reset);
        // A power-down has the same effect, but on one run alone.
        let slept = || cores::deep_idles(cpu) != self.deep_idles;
        ensure!(!self.young || slept(), untrusted(&Error::Reset.to_string()));
        Ok(self.selected.and(sample))
    }
}
