//! Cycles or events in place of time, for [Criterion](https://docs.rs/criterion) on Linux.
//!
//! ```no_run
//! use pmuboot_counters::criterion::Counts;
//!
//! let criterion = criterion::Criterion::default().with_measurement(Counts::cycles().unwrap());
//! ```

use crate::error::Error;
use crate::pmu::{Measurement, Pmu};
use crate::sample::TOLERATED_ABSENCE;
use crate::status::Source;
use criterion::Throughput;
use criterion::measurement::ValueFormatter;
use std::boxed::Box;
use std::cell::Cell;
use std::{eprintln, io};

type Result<T, E = Box<dyn core::error::Error>> = core::result::Result<T, E>;

/// What one counter counts. Making one pins the calling thread to its core.
///
/// Criterion cannot leave out a sample, nor use one of 0. So a benchmark ends with a panic that names the cause if
/// a sample is spoiled or 0, or if other tasks had over 1% of all its samples' time.
#[derive(Debug)]
pub struct Counts {
    pmu: Pmu,
    units: Units,
    keeps_disturbed: bool,
    /// The samples of the benchmark that Criterion is about to report.
    unreported: Cell<Tally>,
}

/// Some counts, and how much of them fell while other tasks had the core.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    count: u64,
    foreign: f64,
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, foreign: self.foreign + other.foreign }
    }
}

impl Counts {
    /// Cycles. `Read` access will do.
    pub fn cycles() -> Result<Self> {
        Self::open(Units { total: "cycles", per_byte: "cycles/B", per_element: "cycles/elem" })
    }

    /// An event, as [`Model::event`](crate::Model::event) spells it.
    pub fn of(event: &str) -> Result<Self> {
        let mut counts =
            Self::open(Units { total: "events", per_byte: "events/B", per_element: "events/elem" })?;
        counts.pmu.select(&[counts.pmu.model().event(event)?])?;
        Ok(counts)
    }

    /// Reports the core's counts whatever else ran on it, as for a benchmark that sleeps.
    #[must_use]
    pub fn keep_disturbed(self) -> Self {
        Self { keeps_disturbed: true, ..self }
    }

    fn open(units: Units) -> Result<Self> {
        pin()?;
        let mut pmu = Pmu::open()?;
        pmu.keep_disturbed(true);
        if pmu.source() == Source::Perf {
            eprintln!("pmuboot: perf counts {}", pmu.coverage());
        }
        Ok(Self { pmu, units, keeps_disturbed: false, unreported: Cell::default() })
    }
}

fn pin() -> io::Result<()> {
    // SAFETY: zero is an empty set, and the call gets the set's true size.
    let status = unsafe {
        let mut cores = core::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu().try_into().map_err(|_| io::Error::last_os_error())?, &mut cores);
        libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &cores)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl criterion::measurement::Measurement for Counts {
    type Intermediate = Measurement;
    /// It is judged only when Criterion uses it: a warm-up's is thrown away, and often long enough to overflow.
    type Value = Result<Tally, Error>;

    fn start(&self) -> Measurement {
        let mut measurement = Measurement::default();
        // A measurement remembers its failure, and `stop` gives it.
        let _ = self.pmu.restart(&mut measurement);
        measurement
    }

    fn end(&self, mut measurement: Measurement) -> Self::Value {
        let sample = self.pmu.stop(&mut measurement)?;
        let count = sample.events().first().copied().unwrap_or(sample.cycles);
        Ok(Tally { count, foreign: count as f64 * f64::from(sample.absence) / 1000.0 })
    }

    fn add(&self, a: &Self::Value, b: &Self::Value) -> Self::Value {
        Ok((*a)?.plus((*b)?))
    }

    fn zero(&self) -> Self::Value {
        Ok(Tally::default())
    }

    fn to_f64(&self, value: &Self::Value) -> f64 {
        let tally = value.unwrap_or_else(|error| panic!("pmuboot: a sample is spoiled: {error}"));
        // Criterion would print a complaint about time, skip the benchmark and end with success.
        assert!(tally.count != 0, "pmuboot: the event counted 0 in a sample, which Criterion cannot analyse");
        self.unreported.update(|sum| sum.plus(tally));
        tally.count as f64
    }

    /// Criterion asks for this when it has a benchmark's samples, before it shows a result or saves a baseline.
    fn formatter(&self) -> &dyn ValueFormatter {
        let Tally { count, foreign } = self.unreported.take();
        let percent = 100.0 * foreign / count.max(1) as f64;
        assert!(
            self.keeps_disturbed || 10.0 * percent <= TOLERATED_ABSENCE.into(),
            "pmuboot: the benchmark slept or shared its core for {percent:.1}% of its time, so its counts are not \
             its own: run it on a quiet core, or ask for them with `Counts::keep_disturbed`"
        );
        &self.units
    }
}

#[derive(Debug)]
struct Units {
    total: &'static str,
    per_byte: &'static str,
    per_element: &'static str,
}

impl ValueFormatter for Units {
    fn scale_values(&self, _: f64, _: &mut [f64]) -> &'static str {
        self.total
    }

    fn scale_throughputs(&self, _: f64, throughput: &Throughput, values: &mut [f64]) -> &'static str {
        let (amount, unit) = match *throughput {
            Throughput::Bits(bits) => (bits as f64 / 8.0, self.per_byte),
            Throughput::Bytes(bytes) | Throughput::BytesDecimal(bytes) => (bytes as f64, self.per_byte),
            Throughput::Elements(elements) | Throughput::ElementsAndBytes { elements, .. } => {
                (elements as f64, self.per_element)
            }
        };
        values.iter_mut().for_each(|value| *value /= amount);
        unit
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        self.total
    }
}
