//! Keeps the PMU fit to measure with before each run, and for the next reader afterwards.

use std::time::{Duration, Instant};

use pmuboot_abi::clean::{self, Leftover};
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_counters::{Access, Error, Model, Native, Pmu};

use crate::cpus;
use crate::perf_driver::Perf;
use crate::saved::Saved;
use crate::setup::{self, Setup};

pub struct Guard {
    cpu: usize,
    /// With the divider as it was found, since counts are scaled for it.
    setup: Setup,
    pmu: Pmu,
    saved: Option<Saved<Native>>,
}

impl Guard {
    /// The caller is pinned to `cpu`.
    pub fn new(cpu: usize) -> Result<Self, Error> {
        let mut pmu = Pmu::open_registers()?;
        pmu.keep_disturbed(true);
        let mut guard = Self { cpu, setup: Setup::now(), pmu, saved: None };
        if guard.may_write() {
            let found = setup::controls(&Native::user(), guard.pmu.model());
            guard.setup.divider = found.map(|found| clean::divides(found.pmcr));
        }
        Ok(guard)
    }

    /// The caller will program this many event counters, and later no more than at first.
    pub fn save(&mut self, counters: usize) {
        if counters > 0 && self.saved.is_none() && self.may_write() {
            self.saved = Some(Saved::new(Native::user(), counters));
        }
    }

    fn may_write(&self) -> bool {
        let arm11 = self.pmu.model() == Model::Arm1176;
        let level = || Access::from_pmuserenr(Native::user().read(Register::Pmuserenr) as u32);
        (arm11 || level() == Access::Full) && cpus::is_pinned(None, self.cpu)
    }

    /// Undoes what has changed in the control registers, and says what that was.
    pub fn tidy(&self) -> Vec<Leftover> {
        if !self.may_write() {
            return Vec::new();
        }
        let leftovers = self.setup.leftovers(&Native::user(), self.pmu.model());
        if !leftovers.is_empty() && !Perf::is_exposed_now() {
            self.setup.restore_controls(&Native::user(), self.pmu.model());
        }
        leftovers
    }

    /// Works until the cycle counter has run for longer than `age` since it was last zero.
    ///
    /// A reset shows as a step back. A younger counter could pass its old value before the next look.
    pub fn let_counter_reach(&self, age: Duration) {
        const TIME_TO_FIND_THE_RATE: Duration = Duration::from_micros(200);
        // This restarts a stopped ARM11.
        let _ = self.pmu.measure(|| ());
        let (Ok(first), started) = (self.pmu.cycles(), Instant::now()) else { return };
        while let (Ok(count), elapsed) = (self.pmu.cycles(), started.elapsed()) {
            let steps = count.wrapping_sub(first) as u32;
            let old_enough = elapsed.as_nanos() * u128::from(count) >= age.as_nanos() * u128::from(steps);
            if elapsed > age || elapsed > TIME_TO_FIND_THE_RATE && old_enough {
                return;
            }
            Native::user().spin(10_000);
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.may_write() && !Perf::is_exposed_now() {
            self.tidy();
            let _ = self.pmu.measure(|| ());
        } else {
            // These are another core's counters by now, or perf's.
            std::mem::forget(self.saved.take());
        }
    }
}
