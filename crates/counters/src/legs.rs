//! Samples of a core's counters.
//!
//! A sample never stops or zeroes a counter, so other readers lose nothing. It is made of legs, each
//! from one [`Mark`] to the next, and each leg is judged alone.

use crate::bank::{CYCLES, Control, mask};
use crate::changes::Changes;
use crate::core_counters::{CoreCounters, Selection};
use crate::counter::MAX_EVENTS;
use crate::error::Error;
use crate::events::{Event, Model};
use crate::hardware::{Hardware, Place};
use crate::sample::Sample;
use crate::witness::{Testimony, Witness};
use crate::wrap::{Interval, LAP};
use pmuboot_abi::Access;
use pmuboot_abi::clean;

/// The coarsest second clock allowed for: a 100 Hz tick.
const CLOCK_TICK_NS: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    cycles: u64,
    events: [u32; MAX_EVENTS],
}

/// Every counter read twice, with the overflow flags taken in between.
///
/// A sample runs from one mark's `last` to another's `first`, with the cycle counter innermost. The
/// outer readings enclose the events' readings, and show a wrap so near that its flag may lie on either side.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    first: Counts,
    flags: u32,
    last: Counts,
}

impl Mark {
    /// The counters that wrapped during the mark itself.
    fn wrapped(&self) -> u32 {
        let cycles = if (self.last.cycles as u32) < self.first.cycles as u32 { CYCLES } else { 0 };
        let events = self.first.events.iter().zip(&self.last.events).enumerate();
        events.fold(cycles, |all, (index, (first, last))| all | u32::from(last < first) << index)
    }

    fn steps(&self) -> u64 {
        (self.last.cycles.wrapping_sub(self.first.cycles) as u32).into()
    }
}

/// A sample in progress.
#[derive(Clone, Debug, Default)]
pub(crate) struct Legs {
    mark: Mark,
    /// The next mark is read into this, so that no memory is cleared inside the sample.
    next: Mark,
    /// Whether `mark` ended an earlier leg, so that this one starts where that one ended.
    continued: bool,
    total: Sample,
    failure: Option<Error>,
    place: Place,
    /// [`Hardware::times`] at the start.
    times: [u64; 2],
    /// The second clock at the start of this leg.
    nanoseconds: Option<u64>,
    /// Whether the control registers and flags could be read at the start.
    full: bool,
    divider: u32,
    max_events_per_cycle: u8,
    /// Known only if `full`.
    settings: Settings,
    witness: Witness,
    changes: u32,
    lent: bool,
}

impl Legs {
    pub fn lent(&self) -> bool {
        self.lent && self.failure == Some(Error::Contended)
    }

    /// All legs so far.
    pub fn sample(&self) -> Result<Sample, Error> {
        self.failure.map_or(Ok(self.total), Err)
    }

    fn spoiled_by_loan(&mut self) -> Error {
        self.lent = true;
        Error::Contended
    }
}

/// What decides the meaning of a sample's counts, as read back from the registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Settings {
    event_types: [u32; MAX_EVENTS],
    cycle_filter: u32,
    divided: bool,
    pauses: bool,
}

impl<H: Hardware> CoreCounters<H> {
    /// `legs` is new.
    #[inline(always)]
    pub fn start(&self, legs: &mut Legs) -> Result<(), Error> {
        let started = self.prepare(legs).and_then(|()| {
            legs.mark.first.cycles = self.bank.cycles();
            self.complete(&mut legs.mark, legs.total.len.into(), legs.full)
        });
        legs.failure = started.err();
        started
    }

    /// The cycles are read before anything needs a stack frame, which would show in them.
    #[inline(always)]
    pub fn stop(&self, legs: &mut Legs) -> Result<Sample, Error> {
        let access = self.bank.access();
        if access != Access::Off {
            legs.next.first.cycles = self.bank.cycles();
        }
        self.finish(legs, access)
    }

    #[inline(never)]
    fn finish(&self, legs: &mut Legs, access: Access) -> Result<Sample, Error> {
        if legs.failure.is_none() {
            let ended = self.end_leg(legs, access);
            // On another core anything may seem wrong, so a move explains every other failure.
            legs.failure = self.check_place(legs).and(ended).err();
        }
        legs.sample()
    }

    pub fn update(&self, legs: &mut Legs) -> Result<Sample, Error> {
        let now = self.nanoseconds();
        let sample = self.stop(legs);
        legs.nanoseconds = now;
        sample
    }

    /// Whether the thread stayed on its core, and for how long it left that to others.
    #[inline(never)]
    fn check_place(&self, Legs { place: then, times, total, .. }: &mut Legs) -> Result<(), Error> {
        let now = self.bank.hardware.place();
        total.switches = now.switches.zip(then.switches).map(|(now, then)| now.wrapping_sub(then));
        if total.disturbed() {
            total.absence = absence(*times, self.bank.hardware.times());
        }
        if (now.core, now.moves) == (then.core, then.moves) { Ok(()) } else { Err(Error::Migrated) }
    }

    fn changes(&self, legs: &Legs) -> Option<&Changes> {
        self.bank.hardware.changes(legs.place.core)
    }

    #[inline(never)]
    fn prepare(&self, legs: &mut Legs) -> Result<(), Error> {
        let Selection { len, events } = self.selection;
        legs.place = self.bank.hardware.place();
        legs.times = self.bank.hardware.times();
        legs.total.len = len as u8;
        legs.total.core = legs.place.core;
        legs.nanoseconds = self.nanoseconds();
        let access = self.access()?;
        self.check_counters(access, len)?;
        legs.full = access == Access::Full;
        if events.is_some() && !legs.full {
            return Err(Error::ReadOnly);
        }
        legs.witness = self.witness(access, len).ok_or_else(|| legs.spoiled_by_loan())?;
        let el2 = legs.witness.counts_el2();

        let here = if len == 0 { self.model() } else { self.bank.identify(access) };
        legs.max_events_per_cycle = max_events_per_cycle(here);
        let changes = self.changes(legs);
        let note = |counter| _ = changes.inspect(|changes| changes.note(counter));
        if let Some((events, named_by)) = events {
            for (index, &event) in events.iter().enumerate().take(len) {
                let event = self.event_on(here, event, named_by)?;
                let before = self.bank.event_type(index)?;
                self.bank.set_event(index, event, el2)?;
                let after = self.bank.event_type(index)?;
                if after != before {
                    note(Some(index));
                }
                // An unnamed core may have a narrower event field than the architecture's widest.
                if here == Model::Armv8 && Event::from_pmevtyper(after) != event {
                    return Err(Error::Unsupported);
                }
            }
        }
        let control = legs.full.then(|| self.clear_leftovers(len, el2, note)).transpose()?;
        legs.changes = changes.map_or(0, |changes| changes.stamp(len));
        if let Some(control) = control {
            legs.settings = self.settings(control, len)?;
        }
        legs.divider = self.divider(control)?;
        Ok(())
    }

    /// Undoes what another program may have left that would stop the counters or make them miss cycles.
    fn clear_leftovers(
        &self,
        events: usize,
        el2: bool,
        note: impl Fn(Option<usize>),
    ) -> Result<Control, Error> {
        if self.bank.cycle_filter()?.is_some_and(|filter| clean::leaves_out(filter, clean::filter(el2))) {
            self.bank.clear_cycle_filter(el2)?;
            note(None);
        }
        let control = self.bank.control();
        if control.runs(events) && !control.pauses {
            return Ok(control);
        }
        let first_stopped = (0..=events).find(|&count| control.pauses || !control.runs(count));
        note(first_stopped.and_then(|count| count.checked_sub(1)));
        self.bank.run(events);
        Ok(self.bank.control())
    }

    fn settings(&self, Control { divider, pauses, .. }: Control, events: usize) -> Result<Settings, Error> {
        let mut event_types = [0; MAX_EVENTS];
        for (index, event_type) in event_types.iter_mut().enumerate().take(events) {
            *event_type = self.bank.event_type(index)?;
        }
        let cycle_filter = self.bank.cycle_filter()?.unwrap_or(0);
        Ok(Settings { event_types, cycle_filter, divided: divider != 1, pauses })
    }

    /// Reads the rest of a mark whose first cycles have been read.
    #[inline(always)]
    fn complete(&self, mark: &mut Mark, events: usize, flags: bool) -> Result<(), Error> {
        self.read_events(&mut mark.first, events)?;
        if flags {
            mark.flags = self.bank.take_flags(mask(events));
        }
        self.bank.hardware.barrier();
        self.read_events(&mut mark.last, events)?;
        mark.last.cycles = self.bank.cycles();
        Ok(())
    }

    #[inline(always)]
    fn read_events(&self, counts: &mut Counts, events: usize) -> Result<(), Error> {
        for (index, count) in counts.events.iter_mut().enumerate().take(events) {
            *count = self.bank.count(index)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn end_leg(&self, legs: &mut Legs, access: Access) -> Result<(), Error> {
        let full = match access {
            Access::Off => return Err(Error::NoAccess),
            access => access == Access::Full && legs.full,
        };
        self.complete(&mut legs.next, legs.total.len.into(), full)?;
        let end = legs.next;
        self.add_leg(legs, &end, full.then(|| self.bank.control()))?;
        legs.mark = end;
        legs.continued = true;
        Ok(())
    }

    #[inline(never)]
    fn add_leg(&self, legs: &mut Legs, end: &Mark, control: Option<Control>) -> Result<(), Error> {
        let max_steps = self.max_steps(legs);
        self.check_undisturbed(legs, end, control, max_steps)?;

        let Legs { mark, continued, total, divider, max_events_per_cycle, .. } = legs;
        let (start, divider) = (if *continued { &mark.first } else { &mark.last }, u64::from(*divider));
        let trusted = control.map_or(0, |control| control.flagged) & !mark.wrapped() & !end.wrapped();
        // Any other reader may clear a flag, so a clear one vouches only for a leg shorter than a lap.
        let flag = |bit: u32, length: u64| {
            Some(end.flags & bit != 0).filter(|&set| trusted & bit != 0 && (set || length < LAP))
        };

        let steps = if H::AARCH64 {
            end.first.cycles.checked_sub(start.cycles).ok_or(Error::Reset)?
        } else {
            let (start, end) = (start.cycles as u32, end.first.cycles as u32);
            Interval { start, end, overflowed: flag(CYCLES, max_steps.unwrap_or(0)), limit: max_steps }
                .count()?
        };
        total.cycles = total.cycles.saturating_add(steps.saturating_mul(divider));

        // The cycle counter is the events' second clock.
        let outer_cycles = steps.saturating_add(mark.steps() + end.steps() + 1).saturating_mul(divider);
        let limit = Some(outer_cycles.saturating_mul((*max_events_per_cycle).into()));
        for (index, sum) in total.events.iter_mut().enumerate().take(total.len.into()) {
            let (start, end) = (start.events[index], end.first.events[index]);
            *sum += Interval { start, end, overflowed: flag(1 << index, outer_cycles), limit }.count()?;
        }
        Ok(())
    }

    /// The most that the cycle counter can have advanced in this leg, by the second clock.
    fn max_steps(&self, legs: &Legs) -> Option<u64> {
        let elapsed = self.nanoseconds()?.checked_sub(legs.nanoseconds?)?;
        let microseconds = elapsed.saturating_add(CLOCK_TICK_NS) / 1000;
        microseconds.saturating_mul(self.max_hz.div_ceil(1_000_000)).checked_div(legs.divider.into())
    }

    fn check_undisturbed(
        &self,
        legs: &mut Legs,
        end: &Mark,
        control: Option<Control>,
        max_steps: Option<u64>,
    ) -> Result<(), Error> {
        let events = legs.total.events().len();
        // A lent cycle counter may stand still, so a loan explains what follows.
        let testimony = self.testimony(&legs.witness, events);
        if testimony == Testimony::Lent {
            return Err(legs.spoiled_by_loan());
        }
        let frozen = || end.steps() == 0 && self.steps_over_loop() == 0;
        if control.is_some_and(|control| !control.runs(events)) || frozen() {
            return Err(Error::Stopped);
        }
        // Other code may select a counter too. That is innocent if the count is too high to have restarted.
        if testimony != Testimony::Nothing && max_steps.is_none_or(|max| end.first.cycles <= max) {
            return Err(Error::Reset);
        }
        if testimony == Testimony::MarkReplaced {
            return Err(Error::Contended);
        }
        if self.changes(legs).is_some_and(|changes| changes.stamp(events) != legs.changes) {
            return Err(Error::Reset);
        }
        match control {
            Some(control) if self.settings(control, events)? != legs.settings => Err(Error::Reset),
            _ => Ok(()),
        }
    }
}

/// The thousandths of the time between two [`Hardware::times`] that the thread did not run for.
fn absence([wall, own]: [u64; 2], [wall_now, own_now]: [u64; 2]) -> u16 {
    let (wall, own) = (wall_now.wrapping_sub(wall), own_now.wrapping_sub(own));
    // Where the thread's clock is too coarse, it may seem to have run for longer than there was time.
    wall.abs_diff(own).saturating_mul(1000).checked_div(wall).map_or(1000, |part| part.min(1000) as u16)
}

/// A bound on how much one event counter can rise in a cycle, on average over a long leg.
const fn max_events_per_cycle(model: Model) -> u8 {
    match model {
        Model::Arm1176 | Model::CortexR4 | Model::CortexA7 | Model::CortexA53 => 2,
        _ if !model.is_armv8() => 4,
        // The widest cores, which stall in ten slots a cycle, have no AArch32.
        _ if model.has_aarch32() => 8,
        _ => 16,
    }
}
