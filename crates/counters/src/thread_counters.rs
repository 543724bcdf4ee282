//! Samples of the calling thread's own work, through perf.

use crate::counter::{Counter, MAX_EVENTS};
use crate::error::Error;
use crate::events::{Event, Model, Modes};
use crate::group::{Counts, Glance, Group, Terms};
use crate::per_thread::{Hint, PerThread};
use crate::sample::Sample;
use crate::status::{Coverage, Status};
use core::cell::Cell;
use pmuboot_abi::Access;

static GROUPS: PerThread<Group> = PerThread::new();

/// A serial number that no member has.
const UNARRANGED: u32 = u32::MAX;

/// A sample in progress.
#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    start: Counts,
    serial: u32,
    len: u8,
    pub failure: Option<Error>,
}

impl From<Glance> for Span {
    fn from(glance: Glance) -> Self {
        Self { start: glance.counts(), serial: glance.serial, ..Self::default() }
    }
}

#[derive(Debug)]
pub(crate) struct ThreadCounters {
    hint: Hint<Group>,
    /// The core that names the next events to be chosen.
    model: Model,
    terms: Terms,
    events: [Event; MAX_EVENTS],
    len: u8,
    /// That of the group which was last arranged for these events.
    serial: Cell<u32>,
}

impl ThreadCounters {
    /// Counts the kernel's work too, if perf allows that.
    pub fn open(direct: bool) -> Result<Self, Error> {
        let open = |modes| {
            let terms = Terms { model: Model::Armv8, modes, direct };
            let (hint, serial) = (Hint::default(), Cell::new(UNARRANGED));
            let mut counters =
                Self { hint, model: terms.model, terms, events: [Event::default(); _], len: 0, serial };
            counters.identify().map(|_| counters)
        };
        open(Modes::All)
            .or_else(|error| if error == Error::NoAccess { open(Modes::User) } else { Err(error) })
    }

    pub fn model(&self) -> Model {
        self.model
    }

    pub fn coverage(&self) -> Coverage {
        if self.terms.modes == Modes::User { Coverage::ThreadInUserMode } else { Coverage::Thread }
    }

    pub fn selected(&self) -> usize {
        self.len.into()
    }

    fn events(&self) -> &[Event] {
        &self.events[..usize::from(self.len).min(MAX_EVENTS)]
    }

    pub fn identify(&mut self) -> Result<Model, Error> {
        let here = |group: &mut Group| {
            group.arrange(self.terms, &[]).and_then(|_| group.model().ok_or(Error::NoPmu))
        };
        self.model = self.with(here)?;
        Ok(self.model)
    }

    pub fn status(&self) -> Result<Status, Error> {
        let (before, after) = (self.read()?.cycles, self.read()?.cycles);
        let (access, counters, enabled) = (Access::Full, self.model().counters(), Some(true));
        Ok(Status { access, counters, cycle_bits: 64, divider: 1, enabled, ticking: after != before })
    }

    pub fn select(&mut self, events: &[Event]) -> Result<(), Error> {
        let mut chosen = [Event::default(); MAX_EVENTS];
        chosen.get_mut(..events.len()).ok_or(Error::NoSuchCounter)?.copy_from_slice(events);
        let terms = Terms { model: self.model, ..self.terms };
        self.serial.set(self.with(|group| group.arrange(terms, events))?);
        (self.terms, self.events, self.len) = (terms, chosen, events.len() as u8);
        Ok(())
    }

    /// Nobody else programs a thread's counters.
    pub fn watch(&mut self, counters: usize) -> Result<(), Error> {
        if counters == 0 { self.select(&[]) } else { Err(Error::NoAccess) }
    }

    pub fn cycles(&self) -> Result<u64, Error> {
        Ok(self.read()?.cycles)
    }

    pub fn count(&self, counter: Counter) -> Result<u32, Error> {
        self.event(counter)?;
        self.read()?.events.get(counter.index()).map(|&count| count as u32).ok_or(Error::NoSuchCounter)
    }

    pub fn event(&self, counter: Counter) -> Result<Event, Error> {
        self.events().get(counter.index()).copied().ok_or(Error::NoSuchCounter)
    }

    /// `None` unless the group is arranged for this, and for cycles alone: only then is its serial the leader's.
    #[inline(always)]
    pub fn glance(&self) -> Option<Glance> {
        self.peek(
            #[inline(always)]
            |group| group.glance(self.serial.get()),
        )
    }

    #[inline(always)]
    pub fn since(&self, glance: &Glance) -> Option<Sample> {
        let cycles = self.peek(
            #[inline(always)]
            |group| group.cycles_since(glance),
        )?;
        (cycles != 0).then_some(Sample { cycles, ..Sample::EMPTY })
    }

    /// `span` is new.
    #[inline(always)]
    pub fn start(&self, span: &mut Span) -> Result<(), Error> {
        (span.serial, span.len) = (self.serial.get(), self.len);
        if self
            .peek(
                #[inline(always)]
                |group| start_directly(group, span),
            )
            .is_some()
        {
            return Ok(());
        }
        self.arrange_and_start(span)
    }

    fn arrange_and_start(&self, span: &mut Span) -> Result<(), Error> {
        let started = self.with(|group| {
            span.serial = group.arrange(self.terms, self.events())?;
            self.serial.set(span.serial);
            start_directly(group, span).map_or_else(|| group.read(&mut span.start), Ok)
        });
        span.failure = started.err();
        started
    }

    #[inline(always)]
    pub fn stop(&self, span: &mut Span) -> Result<Sample, Error> {
        self.finish(
            span,
            self.peek(
                #[inline(always)]
                |group| group.read_cycles(),
            ),
        )
    }

    /// `direct` was read before anything needed a stack frame, which would show in the cycles.
    #[inline(never)]
    fn finish(&self, span: &mut Span, direct: Option<(u64, u64)>) -> Result<Sample, Error> {
        let (mut end, events) = (Counts::default(), span.len.into());
        let unchanged = |group: &Group| (group.serial(events) == Some(span.serial)).then_some(());
        let direct = direct.and_then(|cycles| {
            (end.cycles, end.missed) = cycles;
            self.peek(|group| unchanged(group).and_then(|()| group.read_events(&mut end, events)))
        });
        let ended = match direct {
            Some(()) => Ok(()),
            None => {
                self.with(|group| unchanged(group).ok_or(Error::Reset).and_then(|()| group.read(&mut end)))
            }
        };
        let sample = span.failure.map_or(ended, Err).and_then(|()| between(&span.start, &end, span.len));
        span.failure = sample.err();
        sample
    }

    fn read(&self) -> Result<Counts, Error> {
        let mut span = Span::default();
        self.start(&mut span).map(|()| span.start)
    }

    #[inline(always)]
    fn peek<T>(&self, look: impl FnOnce(&Group) -> Option<T>) -> Option<T> {
        // SAFETY: every `look` in this file only reads the group's pages and counters.
        unsafe { self.hint.peek(look) }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Group) -> Result<T, Error>) -> Result<T, Error> {
        GROUPS.with(&self.hint, work).unwrap_or(Err(Error::Probe))
    }
}

/// The cycles are read last, so that they leave out the other reads.
#[inline(always)]
fn start_directly(group: &Group, span: &mut Span) -> Option<()> {
    (group.serial(span.len.into())? == span.serial).then_some(())?;
    group.read_events(&mut span.start, span.len.into())?;
    (span.start.cycles, span.start.missed) = group.read_cycles()?;
    Some(())
}

fn between(start: &Counts, end: &Counts, len: u8) -> Result<Sample, Error> {
    if end.missed != start.missed {
        return Err(Error::Migrated);
    }
    let mut sample = Sample { cycles: end.cycles.wrapping_sub(start.cycles), len, ..Sample::default() };
    for index in 0..usize::from(len).min(MAX_EVENTS) {
        sample.events[index] = end.events[index].wrapping_sub(start.events[index]);
    }
    if sample.cycles == 0 { Err(Error::Stopped) } else { Ok(sample) }
}
