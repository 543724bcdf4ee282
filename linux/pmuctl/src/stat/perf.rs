//! Counts from the kernel's perf events: the command's own, with all its threads and children.
//!
//! The events are opened on pmuctl's thread, which never starts them. The command inherits them, they start
//! when it is executed, and a read sums every heir's count.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_counters::perf::{Attributes, Descriptor, Errno, Target, Unit};
use pmuboot_counters::{Event, Modes, Status};
use rustix::process::Pid;

use super::meter::{Cores, Counts, Meter, Reading, Rejection, Source, Usage};
use crate::refusal;

pub struct PerfMeter {
    unit: Unit,
    modes: Modes,
    /// This run's: cycles, then each event.
    group: Vec<Descriptor>,
    before: Usage,
}

impl PerfMeter {
    /// The caller runs on `cores`, which are `unit`'s.
    pub fn open(unit: Unit, cores: &Cores) -> Result<Self> {
        let allows = |modes| unit.cycles().in_modes(modes).disabled().open(Target::THIS_THREAD, None);
        let modes = match allows(Modes::All) {
            Ok(_) => Modes::All,
            Err(_) if cores.model.has_modes() && allows(Modes::User).is_ok() => Modes::User,
            Err(errno) => bail!(refusal::explain(errno)),
        };
        Ok(Self { unit, modes, group: Vec::new(), before: Usage::default() })
    }

    /// Not pinned, since nothing tells when an heir's pinned event is turned away.
    fn open_group(
        &self,
        events: &[Event],
        how: fn(Attributes) -> Attributes,
    ) -> Result<Vec<Descriptor>, Errno> {
        let mut group = vec![how(self.unit.cycles().in_modes(self.modes)).open(Target::THIS_THREAD, None)?];
        for &event in events {
            group.push(self.unit.event(event).inherit().open(Target::THIS_THREAD, group.first())?);
        }
        Ok(group)
    }

    /// The kernel takes any group that fits an empty PMU, but a watchdog, say, may hold a counter for good.
    fn fits(&self, events: &[Event]) -> bool {
        let ran = |group: Vec<Descriptor>| group[0].enable().and_then(|()| group[0].read());
        let reading = self.open_group(events, |leader| leader.inherit().disabled()).and_then(ran);
        reading.is_ok_and(|reading| reading.times.running > 0)
    }
}

impl Meter for PerfMeter {
    fn source(&self) -> Source {
        Source::Perf
    }

    fn modes(&self) -> Modes {
        self.modes
    }

    fn status(&self) -> Option<Status> {
        None
    }

    fn check(&self, event: Event, name: &str) -> Result<()> {
        let lacks = self.unit.advertises(event) == Some(false);
        ensure!(!lacks, "this core does not implement {name}, which would read 0: leave it out of -e");
        ensure!(
            self.modes == Modes::All || event.modes() == Modes::User,
            "perf lets this user count user mode only, and so not {name}\n\
             remedy: run pmuctl with sudo, or `sudo sysctl kernel.perf_event_paranoid=1`"
        );
        let opened = self.unit.event(event).disabled().open(Target::THIS_THREAD, None);
        opened.map(drop).with_context(|| format!("perf cannot count {name}"))
    }

    fn room(&self, events: &[Event]) -> Result<usize> {
        let room = (1..=events.len()).take_while(|&count| self.fits(&events[..count])).last();
        room.context("perf has no counter to spare for an event: other users of perf hold them all")
    }

    fn start(&mut self, events: &[Event]) -> Result<()> {
        let group = self.open_group(events, |leader| leader.inherit().enable_on_exec());
        self.group = group.context("perf refused the events")?;
        self.before = Usage::of_reaped_children();
        Ok(())
    }

    fn stop(&mut self, _: Pid) -> Result<()> {
        // What the command left running goes on, and is no part of this run.
        self.group[0].disable().context("cannot stop perf's events")
    }

    fn read(&mut self, _: &[Pid]) -> Result<Reading> {
        let worked = Usage::of_reaped_children().since(self.before).total;
        let readings = self.group.drain(..).map(|event| event.read()).collect::<Result<Vec<_>, _>>();
        let readings = readings.context("cannot read perf's events")?;
        let (cycles, events) = (readings[0], readings[1..].iter().map(|reading| reading.count).collect());
        let [enabled, running] = [cycles.times.enabled, cycles.times.running].map(Duration::from_nanos);
        Ok(match flaw(cycles.count, running, enabled, worked) {
            Some(flaw) => Err(flaw),
            None => Ok(Counts { cycles: cycles.count, events, disturbed: Some(false) }),
        })
    }
}

/// `worked` is the command's processor time, which also covers the making and ending of its processes.
fn flaw(cycles: u64, running: Duration, enabled: Duration, worked: Duration) -> Option<Rejection> {
    const START_AND_END: Duration = Duration::from_millis(10);
    if running < enabled {
        Some(Rejection::Multiplexed)
    } else if enabled * 10 < worked || enabled * 2 + START_AND_END < worked {
        Some(Rejection::Uncounted)
    } else {
        (cycles == 0).then_some(Rejection::Frozen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_that_covers_part_of_the_run_is_never_kept() {
        let flaw = |cycles, microseconds: [u64; 3]| {
            let [running, enabled, worked] = microseconds.map(Duration::from_micros);
            flaw(cycles, running, enabled, worked)
        };
        assert_eq!([flaw(9, [300, 300, 900]), flaw(9, [80_000, 80_000, 100_000])], [None; 2]);
        assert_eq!(flaw(9, [299, 300, 300]), Some(Rejection::Multiplexed));
        assert_eq!(
            [flaw(9, [5, 5, 900]), flaw(9, [30_000, 30_000, 100_000])],
            [Some(Rejection::Uncounted); 2]
        );
        assert_eq!(flaw(0, [300, 300, 900]), Some(Rejection::Frozen));
    }
}
