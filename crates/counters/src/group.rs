//! A thread's perf events: cycles, and the events of its latest samples, as one pinned group.
//!
//! Every [`Pmu`](crate::Pmu) of the thread shares it, as they would share a core's registers. A pinned group
//! never takes turns with others, so no count is an estimate.

use crate::counter::MAX_EVENTS;
use crate::error::Error;
use crate::events::{Event, Model, Modes};
use crate::hardware::Register;
use crate::native::cpu;
use crate::perf::{self, Attributes, Descriptor, Errno, Header, Page, Target, Times, Unit};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMUSERENR};

const MEMBERS: usize = 1 + MAX_EVENTS;

/// The latest member's serial number.
static SERIALS: AtomicU32 = AtomicU32::new(0);

/// Whether any thread of this program has had a group.
pub(crate) fn in_use() -> bool {
    SERIALS.load(Relaxed) != 0
}

/// What a group had counted at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub cycles: u64,
    pub events: [u64; MAX_EVENTS],
    /// For how long the thread had run uncounted, on another kind of core.
    pub missed: u64,
}

/// The cycle counter as it stood, and what makes a count of that. If the event is not long, the kernel has
/// sign-extended it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Glance {
    pub serial: u32,
    sequence: u32,
    value: u64,
    offset: i64,
    times: Times,
}

impl Glance {
    pub fn counts(&self) -> Counts {
        Counts {
            cycles: self.value.wrapping_add_signed(self.offset),
            missed: missed(self.times),
            ..Counts::default()
        }
    }
}

/// What a caller wants of its thread's group, besides the events.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// The core that names the events.
    pub model: Model,
    /// All that perf lets the caller count: `All` or `User`.
    pub modes: Modes,
    /// Whether the caller can look at PMUSERENR, and so may read counters itself.
    pub direct: bool,
}

#[derive(Default)]
pub(crate) struct Group {
    /// For each member, a number that no other has had, and 0 past the last. It stands for those before it too,
    /// since a member is only ever closed together with all that follow it.
    serials: [u32; MEMBERS],
    pages: [Option<Page>; MEMBERS],
    members: [Option<(Descriptor, Event)>; MEMBERS],
    home: Option<(Unit, Model)>,
}

impl Group {
    /// What identifies the cycles and the first `events` events.
    #[inline(always)]
    pub fn serial(&self, events: usize) -> Option<u32> {
        self.serials.get(events).copied()
    }

    /// The kind of core that it counts on.
    pub fn model(&self) -> Option<Model> {
        self.home.map(|(_, model)| model)
    }

    /// Makes the group count cycles and `events` on the calling kind of core. It keeps the members that fit.
    pub fn arrange(&mut self, terms: Terms, events: &[Event]) -> Result<u32, Error> {
        // SAFETY: `sched_getcpu` takes nothing.
        let core = unsafe { libc::sched_getcpu() } as usize;
        let leader = Event::default().in_modes(terms.modes);
        let at_home = self.home.is_some_and(|(unit, _)| unit.has_core(core));
        if !at_home || !self.holds(0, leader) || self.read(&mut Counts::default()).is_err() {
            self.found(perf::units().find(|unit| unit.has_core(core)).ok_or(Error::NoPmu)?, leader, terms)?;
        }
        let (unit, model) = self.home.ok_or(Error::NoPmu)?;
        for (index, &event) in (1..).zip(events) {
            let event = model.translate(event, terms.model).ok_or(Error::Unsupported)?;
            let event = match (event.modes(), terms.modes) {
                (Modes::Kernel, Modes::User) => return Err(Error::NoAccess),
                (Modes::All, allowed) => event.in_modes(allowed),
                _ => event,
            };
            if !self.holds(index, event) {
                if event.number() > model.last_event() || unit.advertises(event) == Some(false) {
                    return Err(Error::Unsupported);
                }
                self.close_from(index);
                self.add(index, open(unit.event(event), self.leader().ok(), terms)?, event, terms);
            }
        }
        if self.read(&mut Counts::default()).is_err() {
            self.close_from(0);
            return Err(Error::Contended);
        }
        self.serial(events.len()).ok_or(Error::NoSuchCounter)
    }

    /// Starts a new group. If perf refuses, the old one stays.
    fn found(&mut self, unit: Unit, leader: Event, terms: Terms) -> Result<(), Error> {
        let model = unit.model();
        // Direct reads open PMCCNTR to the program's raw reads too, and only a long one never steps back.
        let cycles = if terms.direct { unit.cycles().long() } else { unit.cycles() };
        // That may need the cycle counter itself, which another may hold.
        let ways = [Some(cycles), model.event("cpu_cycles").ok().map(|event| unit.event(event))];
        for way in ways.into_iter().flatten() {
            let descriptor = open(way.in_modes(terms.modes).pinned().group().disabled(), None, terms)?;
            self.close_from(0);
            self.add(0, descriptor, leader, terms);
            self.home = Some((unit, model));
            if self.leader()?.enable().is_ok() && self.read(&mut Counts::default()).is_ok() {
                return Ok(());
            }
        }
        self.close_from(0);
        Err(Error::Contended)
    }

    fn leader(&self) -> Result<&Descriptor, Error> {
        self.members[0].as_ref().map(|(descriptor, _)| descriptor).ok_or(Error::Reset)
    }

    fn holds(&self, index: usize, event: Event) -> bool {
        matches!(self.members.get(index), Some(Some((_, held))) if *held == event)
    }

    fn add(&mut self, index: usize, descriptor: Descriptor, event: Event, terms: Terms) {
        // Before any `read`, after which the kernel would give a new page an offset that is a lap out.
        self.pages[index] = terms.direct.then(|| descriptor.map().ok()).flatten();
        self.members[index] = Some((descriptor, event));
        self.serials[index] = SERIALS.fetch_add(1, Relaxed) + 1;
    }

    fn close_from(&mut self, first: usize) {
        for index in (first..MEMBERS).rev() {
            (self.serials[index], self.pages[index], self.members[index]) = (0, None, None);
        }
    }

    /// Reads every member by one system call.
    pub fn read(&self, counts: &mut Counts) -> Result<(), Error> {
        let mut all = [0; MEMBERS];
        let times = self.leader()?.read_group(&mut all[..self.members.iter().flatten().count()]);
        let [cycles, events @ ..] = all;
        *counts = Counts { cycles, events, missed: missed(times.map_err(|_| Error::Contended)?) };
        Ok(())
    }

    /// The cycles and the time missed, with no system call, if the kernel allows that now.
    #[inline(always)]
    pub fn read_cycles(&self) -> Option<(u64, u64)> {
        let (cycles, times) = read_directly(self.pages[0].as_ref()?)?;
        Some((cycles, missed(times)))
    }

    /// Reads the first `events` events in the same way.
    pub fn read_events(&self, counts: &mut Counts, events: usize) -> Option<()> {
        for (count, page) in counts.events.iter_mut().zip(&self.pages[1..]).take(events) {
            (*count, _) = read_directly(page.as_ref()?)?;
        }
        Some(())
    }

    /// The quickest start: of cycles alone, by the leader `serial`, while that has the cycle counter.
    #[inline(always)]
    pub fn glance(&self, serial: u32) -> Option<Glance> {
        let page = self.leaders_page(serial)?;
        let (sequence, counter, offset, times) =
            (page.sequence(), page.counter(), page.offset(), page.times());
        let value = read_counter(counter.filter(|&counter| counter == CYCLE_COUNTER)?)?;
        (page.sequence() == sequence).then_some(Glance { serial, sequence, value, offset, times })
    }

    /// The quickest stop, if the kernel has not touched the counter since.
    #[inline(always)]
    pub fn cycles_since(&self, glance: &Glance) -> Option<u64> {
        let page = self.leaders_page(glance.serial)?;
        let value = read_counter(CYCLE_COUNTER)?;
        (page.sequence() == glance.sequence).then_some(value.wrapping_sub(glance.value))
    }

    #[inline(always)]
    fn leaders_page(&self, serial: u32) -> Option<&Header> {
        if self.serials[0] == serial { self.pages[0].as_deref() } else { None }
    }
}

fn open(attributes: Attributes, leader: Option<&Descriptor>, terms: Terms) -> Result<Descriptor, Error> {
    let attributes = if terms.direct { attributes.direct() } else { attributes };
    attributes.open(Target::THIS_THREAD, leader).map_err(|Errno(number)| match number {
        libc::EACCES | libc::EPERM | libc::ENOSYS => Error::NoAccess,
        libc::EINVAL if leader.is_some() => Error::NoSuchCounter,
        libc::EINVAL | libc::ENOENT | libc::EOPNOTSUPP => Error::Unsupported,
        _ => Error::Probe,
    })
}

#[inline(always)]
fn missed(Times { enabled, running }: Times) -> u64 {
    enabled.wrapping_sub(running)
}

#[inline(always)]
fn read_directly(page: &Header) -> Option<(u64, Times)> {
    loop {
        let (sequence, counter, offset, times) =
            (page.sequence(), page.counter()?, page.offset(), page.times());
        let unused_bits = u64::BITS.wrapping_sub(page.width().into());
        let value = read_counter(counter)?.cast_signed().wrapping_shl(unused_bits).wrapping_shr(unused_bits);
        if page.sequence() == sequence {
            return Some((offset.wrapping_add(value).cast_unsigned(), times));
        }
    }
}

#[inline(always)]
fn read_counter(counter: u32) -> Option<u64> {
    // When `kernel.perf_user_access` is turned off, the page learns of it only at the next task switch.
    if !PMUSERENR::ER.is_set(cpu::read(Register::Pmuserenr) as u32) {
        return None;
    }
    cpu::isb();
    match counter as usize {
        _ if counter == CYCLE_COUNTER => Some(cpu::read(Register::Pmccntr)),
        index @ 0..MAX_EVENTS => Some(cpu::read(Register::Pmevcntr(index))),
        _ => None,
    }
}
