//! Opening the PMU, looking at it and choosing events.

use crate::bank::{Bank, Control};
use crate::machine::{Machine, Register};
use crate::{Access, Error, Event, Family, Model, Native};
use core::cell::Cell;
use pmuboot_abi::clean::DIVIDER;
use pmuboot_abi::pmu::MAX_EVENT_COUNTERS;

/// The most events in one sample.
pub const MAX_EVENTS: usize = 8;

/// Turns of the loop that shows whether the cycle counter ticks, and how fast.
const PROBE_TURNS: usize = 1024;

/// An event counter, by index. The library has no public type for masks, so none can be passed for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter(u8);

impl Counter {
    /// The most event counters that a PMU can have.
    pub const LIMIT: usize = MAX_EVENT_COUNTERS;

    /// Counter 0, 1, 2 and so on.
    pub const fn at_index(index: usize) -> Option<Self> {
        if index < Self::LIMIT { Some(Self(index as u8)) } else { None }
    }

    /// Its index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What `Pmu::enable` sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// What user mode may do.
    pub user: Access,
    /// Count one cycle in 64.
    pub divider: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self { user: Access::Full, divider: false }
    }
}

/// The state of the calling core's PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What the caller may do: `Read` or `Full`.
    pub access: Access,
    /// Event counters. Under `Read`, which hides PMCR, the family's usual number.
    pub counters: usize,
    /// How much of the cycle counter the caller can read: 32 or 64 bits.
    pub cycle_bits: u32,
    /// Cycles for each step of the cycle counter: 1 or 64. Under `Read` it is measured.
    pub divider: u32,
    /// Whether PMCR.E and the cycle counter's enable bit are set. Unknown under `Read`.
    pub enabled: Option<bool>,
    /// Whether the cycle counter advanced over a short loop.
    pub ticking: bool,
}

/// The event counters that samples read: the first `len`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Selection {
    pub len: usize,
    /// What to program them with, in the numbers of which core; `None` takes them as they are.
    pub events: Option<([Event; MAX_EVENTS], Model)>,
}

/// The PMU of whichever core the caller runs on. Give each thread its own.
#[derive(Debug)]
pub struct Pmu<M = Native> {
    pub(crate) bank: Bank<M>,
    pub(crate) selection: Selection,
    pub(crate) max_hz: u64,
    /// Rises with each value that is left in PMSELR to show a power-down.
    pub(crate) canaries: Cell<u32>,
    clock: Option<extern "C" fn() -> u64>,
    pub(crate) keeps_disturbed: bool,
}

impl Pmu {
    /// Opens the PMU from user mode, or from any mode once user mode has access. Changes nothing.
    ///
    /// On Linux this never raises SIGILL. On bare metal it faults if the core has no PMU, or is an
    /// ARM11 whose V bit is clear: user mode can see neither.
    pub fn open() -> Result<Self, Error> {
        Self::with(Native::user())
    }

    /// Opens the registers, or says why they are closed.
    pub fn open_registers() -> Result<Self, Error> {
        Self::with(Native::user())
    }

    /// Opens the PMU from a privileged mode, whatever user mode may do. Faults in user mode.
    #[cfg(not(target_os = "linux"))]
    pub fn open_privileged() -> Result<Self, Error> {
        Self::with(Native::kernel())
    }

    /// Starts every counter of the calling core and sets user mode's access. Faults in user mode.
    #[cfg(not(target_os = "linux"))]
    pub fn enable(setup: Setup) -> Result<Self, Error> {
        let pmu = Self::open_privileged()?;
        pmu.bank.machine.allow_counting();
        pmu.set_up(setup)?;
        Ok(pmu)
    }
}

impl<M: Machine> Pmu<M> {
    /// Opens the PMU of any [`Machine`], such as a model.
    pub fn with(machine: M) -> Result<Self, Error> {
        let mut bank = Bank { model: machine.family().into(), machine };
        if bank.is_arm11() {
            if bank.machine.faults(Register::Pmnc)? {
                return Err(Error::NoAccess);
            }
        } else if bank.machine.faults(Register::Pmuserenr)? {
            return Err(Error::NoPmu);
        }
        let access = bank.access();
        if access == Access::Off {
            return Err(Error::NoAccess);
        }
        // The monitor's latch drops privileged writes until a counter has been read.
        let cycles = bank.cycles();
        bank.model = bank.identify(access);
        Ok(Self {
            max_hz: max_hz(bank.model.family()),
            bank,
            selection: Selection::default(),
            canaries: Cell::new(cycles as u32),
            clock: None,
            keeps_disturbed: false,
        })
    }

    /// The second half of `Pmu::enable`, for a privileged [`Machine`].
    pub fn set_up(&self, setup: Setup) -> Result<(), Error> {
        if !self.bank.machine.privileged() {
            return Err(Error::NoAccess);
        }
        self.bank.cycles();
        self.bank.set_up(setup.user, setup.divider)
    }

    /// The core that opened the PMU; it names the events.
    pub fn model(&self) -> Model {
        self.bank.model
    }

    /// The family of that core.
    pub fn family(&self) -> Family {
        self.model().family()
    }

    /// Makes the calling core the one that names events from now on, as if it had opened the PMU.
    pub fn identify(&mut self) -> Result<Model, Error> {
        self.bank.model = self.bank.identify(self.access()?);
        Ok(self.model())
    }

    /// Looks at the calling core's PMU and changes nothing.
    pub fn status(&self) -> Result<Status, Error> {
        let access = self.access()?;
        let steps = self.steps_over_loop();
        let control = (access == Access::Full).then(|| self.bank.control());
        Ok(Status {
            access,
            counters: self.counters(access),
            cycle_bits: if M::AARCH64 { 64 } else { 32 },
            divider: self.stated_divider(control).unwrap_or(divider_from(steps)),
            enabled: control.map(|control| control.runs(0)),
            ticking: steps != 0,
        })
    }

    /// Chooses the events that samples count, on counters 0, 1 and so on. Needs `Full` access.
    ///
    /// Each [`start`](Self::start) programs them on the core that it runs on. Their numbers are those of
    /// [`model`](Self::model), and another kind of core counts its event of the same name. Both calls give
    /// [`Error::Unsupported`] for an event that the calling core lacks.
    pub fn select(&mut self, events: &[Event]) -> Result<(), Error> {
        let access = self.access()?;
        if access != Access::Full && !events.is_empty() {
            return Err(Error::ReadOnly);
        }
        self.check_counters(access, events.len())?;
        let here = self.bank.identify(access);
        for &event in events {
            self.event_on(here, event, self.model())?;
        }
        self.watch(events.len())?;
        if !events.is_empty() {
            let padded = core::array::from_fn(|index| events.get(index).copied().unwrap_or_default());
            self.selection.events = Some((padded, self.model()));
        }
        Ok(())
    }

    /// Makes samples read the first `counters` event counters as others programmed them, for
    /// example by `pmuboot image --event`. Works under `Read` access.
    pub fn watch(&mut self, counters: usize) -> Result<(), Error> {
        self.check_counters(self.access()?, counters)?;
        if counters > MAX_EVENTS {
            return Err(Error::NoSuchCounter);
        }
        self.selection = Selection { len: counters, events: None };
        Ok(())
    }

    /// Gives samples a second clock, in nanoseconds, to tell wraps from resets. Linux has one already.
    pub fn set_clock(&mut self, nanoseconds: extern "C" fn() -> u64) {
        self.clock = Some(nanoseconds);
    }

    /// States a frequency that the core never exceeds. The nearer the truth, the longer a 32-bit
    /// counter may go without [`update`](Self::update).
    pub fn set_max_hz(&mut self, hz: u64) {
        self.max_hz = hz;
    }

    /// Says that the caller wants the core's counts even if other tasks ran on it during a sample.
    pub fn keep_disturbed(&mut self, keep: bool) {
        self.keeps_disturbed = keep;
    }

    /// The cycle counter as it stands, after a check of access. Neither extended nor scaled.
    pub fn cycles(&self) -> Result<u64, Error> {
        self.access()?;
        Ok(self.bank.cycles())
    }

    /// An event counter's low 32 bits as they stand, unless perf holds it. An interrupt handler may call this.
    pub fn count(&self, counter: Counter) -> Result<u32, Error> {
        self.check_counters(self.access()?, counter.index() + 1)?;
        let count = self.bank.count(counter.index())?;
        let lent = self.loans().is_some_and(|loans| loans.lent >> counter.index() & 1 == 1);
        if lent { Err(Error::Contended) } else { Ok(count) }
    }

    /// What an event counter counts. Needs `Full` access.
    pub fn event(&self, counter: Counter) -> Result<Event, Error> {
        if self.access()? != Access::Full {
            return Err(Error::ReadOnly);
        }
        self.check_counters(Access::Full, counter.index() + 1)?;
        self.bank.event_type(counter.index()).map(Event::from_pmevtyper)
    }

    /// Whether the core says that it has `event`. Only ARMv8 says, under `Full` access, of its common events.
    pub fn advertises(&self, event: Event) -> Option<bool> {
        (self.access() == Ok(Access::Full)).then(|| self.bank.advertises(event)).flatten()
    }

    /// What the calling core, a `here`, must count for `event` of `named_by`.
    pub(crate) fn event_on(&self, here: Model, event: Event, named_by: Model) -> Result<Event, Error> {
        let event = here.translate(event, named_by);
        event.filter(|&event| self.bank.can_count(here, event)).ok_or(Error::Unsupported)
    }

    /// The caller's access, once any latch of the monitor has been released.
    pub(crate) fn access(&self) -> Result<Access, Error> {
        match self.bank.access() {
            Access::Off => Err(Error::NoAccess),
            access => {
                self.bank.cycles();
                Ok(access)
            }
        }
    }

    pub(crate) fn counters(&self, access: Access) -> usize {
        match access {
            Access::Full => self.bank.control().counters,
            _ => self.model().counters(),
        }
    }

    pub(crate) fn check_counters(&self, access: Access, wanted: usize) -> Result<(), Error> {
        match self.counters(access) {
            counters if wanted <= counters => Ok(()),
            0 => Err(Error::NoCounters),
            _ => Err(Error::NoSuchCounter),
        }
    }

    pub(crate) fn nanoseconds(&self) -> Option<u64> {
        self.clock.map(|clock| clock()).or_else(|| self.bank.machine.nanoseconds())
    }

    /// The divider by the control register, where that can be read and believed.
    fn stated_divider(&self, control: Option<Control>) -> Option<u32> {
        // A core without AArch32 has no divider, yet may keep the bit. Every named core has AArch32.
        let has_divider = || {
            !M::AARCH64
                || self.bank.machine.has_aarch32().unwrap_or(self.bank.identify(Access::Full) != Model::Armv8)
        };
        control.map(|control| control.divider).filter(|&divider| divider == 1 || has_divider())
    }

    /// Cycles for each step of the calling core's counter. Cores can differ in this, so it is not remembered.
    pub(crate) fn divider(&self, control: Option<Control>) -> Result<u32, Error> {
        let measured = || Some(self.steps_over_loop()).filter(|&steps| steps != 0).map(divider_from);
        self.stated_divider(control).or_else(measured).ok_or(Error::Stopped)
    }

    /// How far the cycle counter advances over a loop: the least of three, since interrupts add to it.
    pub(crate) fn steps_over_loop(&self) -> u32 {
        let steps = |_| {
            let before = self.bank.cycles();
            self.bank.machine.spin(PROBE_TURNS);
            self.bank.cycles().wrapping_sub(before) as u32
        };
        (0..3).map(steps).fold(u32::MAX, u32::min)
    }
}

/// A turn takes one to a few cycles, so the two cases lie far on either side of a quarter of a step a turn.
fn divider_from(steps: u32) -> u32 {
    if (1..PROBE_TURNS as u32 / 4).contains(&steps) { DIVIDER } else { 1 }
}

/// A frequency above any that the family is sold at or overclocked to.
const fn max_hz(family: Family) -> u64 {
    match family {
        Family::Arm1176 | Family::CortexR4 | Family::CortexA8 => 1_500_000_000,
        Family::CortexA7 | Family::CortexA53 | Family::CortexA15 | Family::Armv7 => 3_000_000_000,
        Family::Armv8 => 6_000_000_000,
    }
}
