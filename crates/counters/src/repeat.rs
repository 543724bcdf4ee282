//! Repeats a measurement and sums it up.

use crate::counter::MAX_EVENTS;
use crate::error::Error;
use crate::hardware::Hardware;
use crate::pmu::{Measurement, Pmu};
use crate::sample::Sample;
use core::hint::black_box;

/// Samples of nothing, the least of which is taken as the overhead.
const OVERHEAD_RUNS: usize = 16;

/// The spread of one counter's values. Percentiles are by nearest rank, so each is a value that occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// The least.
    pub min: u64,
    /// The 50th percentile.
    pub median: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The greatest.
    pub max: u64,
}

impl Statistics {
    /// Sorts `values` and sums them up; `None` if there are none.
    pub fn of(values: &mut [u64]) -> Option<Self> {
        heapsort(values);
        let last = values.len().checked_sub(1)?;
        Some(Self {
            min: values[0],
            median: values[last / 2],
            p99: values[last - values.len() / 100],
            max: values[last],
        })
    }
}

/// `sort_unstable` takes more stack than a microcontroller's task has.
fn heapsort(values: &mut [u64]) {
    fn sink(heap: &mut [u64], mut node: usize) {
        while let Some(child) = (2 * node + 1..heap.len()).take(2).max_by_key(|&child| heap[child])
            && heap[child] > heap[node]
        {
            heap.swap(node, child);
            node = child;
        }
    }
    for node in (0..values.len() / 2).rev() {
        sink(values, node);
    }
    for end in (1..values.len()).rev() {
        values.swap(0, end);
        sink(&mut values[..end], 0);
    }
}

/// What [`Pmu::repeat`] found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Runs that gave a valid sample, the [disturbed](Self::disturbed) ones among them.
    pub accepted: usize,
    /// Runs that did not, and are in no statistic.
    pub rejected: usize,
    /// Why the last of those was rejected.
    pub rejection: Option<Error>,
    /// What measuring nothing costs. It has been subtracted from the statistics.
    pub overhead: Sample,
    /// Cycles.
    pub cycles: Statistics,
    events: [Statistics; MAX_EVENTS],
    disturbed: usize,
}

impl Summary {
    /// The chosen events, in their order.
    pub fn events(&self) -> &[Statistics] {
        &self.events[..self.overhead.events().len()]
    }

    /// The accepted runs in which the thread was switched out.
    ///
    /// They are in no statistic, unless no run was clean: then those that [`Pmu::stop`] would give are used.
    pub fn disturbed(&self) -> usize {
        self.disturbed
    }
}

impl<H: Hardware> Pmu<H> {
    /// Runs `work` once to warm up, then measures it `runs` times.
    ///
    /// `scratch` needs `runs * (1 + events)` words. Fails, with the commoner cause, if no run can be used.
    pub fn repeat(&self, runs: usize, scratch: &mut [u64], mut work: impl FnMut()) -> Result<Summary, Error> {
        self.repeat_against(runs, scratch, &mut work, &mut || ())
    }

    /// [`repeat`](Self::repeat), with the cost of `baseline` as the overhead: an empty loop, for example.
    pub fn repeat_against(
        &self,
        runs: usize,
        scratch: &mut [u64],
        work: &mut dyn FnMut(),
        baseline: &mut dyn FnMut(),
    ) -> Result<Summary, Error> {
        if runs == 0 || scratch.len() / (1 + self.selected()) < runs {
            return Err(Error::NoRoom);
        }
        let overhead = self.least(baseline)?;
        work();
        let (mut clean, mut disturbed, mut usable, mut rejection) = (0, 0, 0, None);
        for _ in 0..runs {
            let sample = match self.sample(work) {
                Ok(sample) => sample,
                Err(error) => {
                    rejection = Some(error);
                    continue;
                }
            };
            // Clean runs fill each column from its start, and disturbed ones that can be used from its end.
            disturbed += usize::from(sample.disturbed());
            if self.judge(sample).is_err() {
                continue;
            }
            let row = if sample.disturbed() { runs - 1 - usable } else { clean };
            *if sample.disturbed() { &mut usable } else { &mut clean } += 1;
            for (column, (count, cost)) in scratch.chunks_mut(runs).zip(all(&sample).zip(all(&overhead))) {
                column[row] = count.saturating_sub(cost);
            }
        }
        let rows = if clean == 0 { runs - usable..runs } else { 0..clean };
        let accepted = clean + disturbed;
        let columns = scratch.chunks_mut(runs).take(1 + self.selected());
        let mut statistics = columns.filter_map(|column| Statistics::of(&mut column[rows.clone()]));
        let cause = rejection.filter(|&_| runs - accepted > disturbed).unwrap_or(Error::Disturbed);
        let cycles = statistics.next().ok_or(cause)?;
        let events = core::array::from_fn(|_| statistics.next().unwrap_or_default());
        Ok(Summary { accepted, rejected: runs - accepted, rejection, overhead, cycles, events, disturbed })
    }

    /// Each counter's least value over some samples of `work`.
    fn least(&self, work: &mut dyn FnMut()) -> Result<Sample, Error> {
        let mut least = self.sample(work);
        for _ in 1..OVERHEAD_RUNS {
            match (&mut least, self.sample(work)) {
                (Ok(least), Ok(sample)) => {
                    least.cycles = least.cycles.min(sample.cycles);
                    (least.switches, least.absence) = (least.switches.min(sample.switches), 0);
                    least.events =
                        core::array::from_fn(|index| least.events[index].min(sample.events[index]));
                }
                (Ok(_), Err(_)) => {}
                (Err(_), sample) => least = sample,
            }
        }
        least
    }

    /// One copy of this code measures both the work and the overhead, so that they differ in nothing else.
    #[inline(never)]
    fn sample(&self, work: &mut dyn FnMut()) -> Result<Sample, Error> {
        let (work, mut measurement) = (black_box(work), Measurement::default());
        self.restart(&mut measurement)?;
        work();
        self.stop_however_disturbed(&mut measurement)
    }
}

fn all(sample: &Sample) -> impl Iterator<Item = u64> {
    core::iter::once(sample.cycles).chain(sample.events().iter().copied())
}
