//! A core's counters, by its registers: opening them, looking at them and choosing events.

use crate::bank::{Bank, Control};
use crate::counter::{Counter, MAX_EVENTS};
use crate::error::Error;
use crate::events::{Event, Model};
use crate::hardware::{Hardware, Register};
use crate::status::{Coverage, Setup, Status};
use core::cell::Cell;
use pmuboot_abi::Access;
use pmuboot_abi::clean::DIVIDER;
use pmuboot_abi::loans::Loans;

/// Turns of the loop that shows whether the cycle counter ticks, and how fast.
const PROBE_TURNS: usize = 1024;

/// The event counters that samples read: the first `len`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Selection {
    pub len: usize,
    /// What to program them with, in the numbers of which core; `None` takes them as they are.
    pub events: Option<([Event; MAX_EVENTS], Model)>,
}

/// The PMU of whichever core the caller runs on. [`Pmu`](crate::Pmu) documents the calls.
#[derive(Debug)]
pub(crate) struct CoreCounters<H> {
    pub bank: Bank<H>,
    pub selection: Selection,
    pub max_hz: u64,
    /// Rises with each value that is left in PMSELR to show a reset.
    pub canaries: Cell<u32>,
    pub clock: Option<extern "C" fn() -> u64>,
}

impl<H: Hardware> CoreCounters<H> {
    pub fn open(hardware: H) -> Result<Self, Error> {
        let mut bank = Bank { model: hardware.model(), hardware };
        if bank.is_arm11() {
            if bank.hardware.faults(Register::Pmnc)? {
                return Err(Error::NoAccess);
            }
        } else if bank.hardware.faults(Register::Pmuserenr)? {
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
            max_hz: max_hz(bank.model),
            bank,
            selection: Selection::default(),
            canaries: Cell::new(cycles as u32),
            clock: None,
        })
    }

    pub fn set_up(&self, setup: Setup) -> Result<(), Error> {
        if !self.bank.hardware.privileged() {
            return Err(Error::NoAccess);
        }
        self.bank.cycles();
        self.bank.set_up(setup.user, setup.divider)
    }

    pub fn model(&self) -> Model {
        self.bank.model
    }

    pub fn coverage(&self) -> Coverage {
        Coverage::Core
    }

    pub fn selected(&self) -> usize {
        self.selection.len
    }

    pub fn identify(&mut self) -> Result<Model, Error> {
        self.bank.model = self.bank.identify(self.access()?);
        Ok(self.model())
    }

    pub fn status(&self) -> Result<Status, Error> {
        let access = self.access()?;
        let steps = self.steps_over_loop();
        let control = (access == Access::Full).then(|| self.bank.control());
        Ok(Status {
            access,
            counters: self.counters(access),
            cycle_bits: if H::AARCH64 { 64 } else { 32 },
            divider: self.stated_divider(control).unwrap_or(divider_from(steps)),
            enabled: control.map(|control| control.runs(0)),
            ticking: steps != 0,
        })
    }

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

    pub fn watch(&mut self, counters: usize) -> Result<(), Error> {
        self.check_counters(self.access()?, counters)?;
        if counters > MAX_EVENTS {
            return Err(Error::NoSuchCounter);
        }
        self.selection = Selection { len: counters, events: None };
        Ok(())
    }

    pub fn cycles(&self) -> Result<u64, Error> {
        self.access()?;
        Ok(self.bank.cycles())
    }

    pub fn count(&self, counter: Counter) -> Result<u32, Error> {
        self.check_counters(self.access()?, counter.index() + 1)?;
        let count = self.bank.count(counter.index())?;
        let lent = self.loans().is_some_and(|loans| loans.lent >> counter.index() & 1 == 1);
        if lent { Err(Error::Contended) } else { Ok(count) }
    }

    pub fn event(&self, counter: Counter) -> Result<Event, Error> {
        if self.access()? != Access::Full {
            return Err(Error::ReadOnly);
        }
        self.check_counters(Access::Full, counter.index() + 1)?;
        self.bank.event_type(counter.index()).map(Event::from_pmevtyper)
    }

    pub fn advertises(&self, event: Event) -> Option<bool> {
        (self.access() == Ok(Access::Full)).then(|| self.bank.advertises(event)).flatten()
    }

    pub fn loans(&self) -> Option<Loans> {
        if self.bank.hardware.privileged() || !self.model().is_armv8() {
            return None;
        }
        match self.bank.access() {
            Access::Off => None,
            Access::Read => self.bank.hardware.loans(Register::Pmuserenr),
            Access::Full => self.bank.hardware.loans(Register::Pmcr),
        }
    }

    /// What the calling core, a `here`, must count for `event` of `named_by`.
    pub fn event_on(&self, here: Model, event: Event, named_by: Model) -> Result<Event, Error> {
        let event = here.translate(event, named_by);
        event.filter(|&event| self.bank.can_count(here, event)).ok_or(Error::Unsupported)
    }

    /// The caller's access, once any latch of the monitor has been released.
    pub fn access(&self) -> Result<Access, Error> {
        match self.bank.access() {
            Access::Off => Err(Error::NoAccess),
            access => {
                self.bank.cycles();
                Ok(access)
            }
        }
    }

    pub fn counters(&self, access: Access) -> usize {
        match access {
            Access::Full => self.bank.control().counters,
            _ => self.model().counters(),
        }
    }

    pub fn check_counters(&self, access: Access, wanted: usize) -> Result<(), Error> {
        match self.counters(access) {
            counters if wanted <= counters => Ok(()),
            0 => Err(Error::NoCounters),
            _ => Err(Error::NoSuchCounter),
        }
    }

    pub fn nanoseconds(&self) -> Option<u64> {
        self.clock.map(|clock| clock()).or_else(|| self.bank.hardware.nanoseconds())
    }

    /// The divider by the control register, where that can be read and believed.
    fn stated_divider(&self, control: Option<Control>) -> Option<u32> {
        // A core without AArch32 has no divider, yet may keep the bit.
        let by_model = || self.bank.identify(Access::Full).has_aarch32();
        let has_divider = || !H::AARCH64 || self.bank.hardware.has_aarch32().unwrap_or_else(by_model);
        control.map(|control| control.divider).filter(|&divider| divider == 1 || has_divider())
    }

    /// Cycles for each step of the calling core's counter. Cores can differ in this, so it is not remembered.
    pub fn divider(&self, control: Option<Control>) -> Result<u32, Error> {
        let measured = || Some(self.steps_over_loop()).filter(|&steps| steps != 0).map(divider_from);
        self.stated_divider(control).or_else(measured).ok_or(Error::Stopped)
    }

    /// How far the cycle counter advances over a loop: the least of three, since interrupts add to it.
    pub fn steps_over_loop(&self) -> u32 {
        let steps = |_| {
            let before = self.bank.cycles();
            self.bank.hardware.spin(PROBE_TURNS);
            self.bank.cycles().wrapping_sub(before) as u32
        };
        (0..3).map(steps).fold(u32::MAX, u32::min)
    }
}

/// A turn takes one to a few cycles, so the two cases lie far on either side of a quarter of a step a turn.
fn divider_from(steps: u32) -> u32 {
    if (1..PROBE_TURNS as u32 / 4).contains(&steps) { DIVIDER } else { 1 }
}

/// A frequency above any that the core is sold at or overclocked to.
const fn max_hz(model: Model) -> u64 {
    match model {
        Model::Arm1176 | Model::CortexR4 | Model::CortexA8 => 1_500_000_000,
        _ if matches!(model, Model::CortexA53) || !model.is_armv8() => 3_000_000_000,
        _ => 6_000_000_000,
    }
}
