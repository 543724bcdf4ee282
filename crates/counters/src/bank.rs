//! One view of the two kinds of PMU: the architected one and ARM11's.

use crate::counter::MAX_EVENTS;
use crate::error::Error;
use crate::events::{Event, Model, Modes};
use crate::hardware::{Hardware, Register};
use pmuboot_abi::Access;
use pmuboot_abi::clean::{self, DIVIDER};
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMCR};
use pmuboot_registers::arm11::fields::PMNC;
use tock_registers::fields::Field;

/// The cycle counter's bit in a mask of counters.
pub(crate) const CYCLES: u32 = 1 << CYCLE_COUNTER;
/// Each attempt that fails needs an interrupt of its own within a few instructions.
const SELECT_ATTEMPTS: usize = 8;

/// The mask of the cycle counter and the first `events` event counters.
pub(crate) const fn mask(events: usize) -> u32 {
    clean::enables(events as u32)
}

/// What the control registers say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Control {
    pub counters: usize,
    pub divider: u32,
    running: u32,
    /// Whether PMCR makes counters pause: where events are prohibited, or after an overflow.
    pub pauses: bool,
    /// The counters whose flag marks an overflow of their low 32 bits.
    pub flagged: u32,
}

impl Control {
    pub fn architected(pmcr: u32, pmcntenset: u32) -> Self {
        let long_cycles = PMCR::LC.is_set(pmcr);
        Self {
            counters: PMCR::N.read(pmcr) as usize,
            divider: if clean::divides(pmcr) { DIVIDER } else { 1 },
            running: if PMCR::E.is_set(pmcr) { pmcntenset } else { 0 },
            pauses: PMCR::DP.is_set(pmcr) || PMCR::FZO.is_set(pmcr),
            flagged: if long_cycles { 0 } else { CYCLES } | if PMCR::LP.is_set(pmcr) { 0 } else { !CYCLES },
        }
    }

    fn arm11(pmnc: u32) -> Self {
        Self {
            counters: Model::Arm1176.counters(),
            divider: if PMNC::D.is_set(pmnc) { DIVIDER } else { 1 },
            running: if PMNC::E.is_set(pmnc) { u32::MAX } else { 0 },
            pauses: false,
            flagged: u32::MAX,
        }
    }

    /// Whether the cycle counter and the first `events` event counters are enabled.
    pub fn runs(&self, events: usize) -> bool {
        self.running & mask(events) == mask(events)
    }
}

/// A core's counters. Callers check [`Bank::access`] and the index first.
#[derive(Debug)]
pub(crate) struct Bank<H> {
    pub hardware: H,
    /// The core that names the events. The caller may have moved to another since.
    pub model: Model,
}

impl<H: Hardware> Bank<H> {
    #[inline(always)]
    pub fn is_arm11(&self) -> bool {
        !H::AARCH64 && self.model == Model::Arm1176
    }

    #[inline(always)]
    pub fn read(&self, register: Register) -> u32 {
        self.hardware.read(register) as u32
    }

    /// What the caller may do. ARM11's V bit cannot be read from user mode.
    #[inline(always)]
    pub fn access(&self) -> Access {
        if self.hardware.privileged() || self.is_arm11() {
            return Access::Full;
        }
        Access::from_pmuserenr(self.read(Register::Pmuserenr))
    }

    /// The core that the caller runs on now. `access` is not `Off`.
    pub fn identify(&self, access: Access) -> Model {
        // Other makers' cores can have the PMCR of the design that they began from, so MIDR is believed first.
        match self.hardware.midr() {
            Some(midr) => Model::from_midr(midr).unwrap_or_else(|| self.hardware.model()),
            None => match self.hardware.model() {
                Model::Armv7 | Model::Armv8 if access == Access::Read => Model::Armv8,
                any @ (Model::Armv7 | Model::Armv8) => {
                    Model::from_pmcr(self.read(Register::Pmcr)).unwrap_or(any)
                }
                model => model,
            },
        }
    }

    #[inline(always)]
    pub fn cycles(&self) -> u64 {
        self.hardware.barrier();
        self.hardware.read(if self.is_arm11() { Register::Ccnt } else { Register::Pmccntr })
    }

    #[inline(always)]
    pub fn count(&self, index: usize) -> Result<u32, Error> {
        if self.is_arm11() {
            Ok(self.read(Register::Pmn(index)))
        } else if H::AARCH64 && index < MAX_EVENTS {
            Ok(self.read(Register::Pmevcntr(index)))
        } else {
            self.selected(index as u32, || self.read(Register::Pmxevcntr))
        }
    }

    /// Runs `access` with a counter selected.
    ///
    /// Checking PMSELR afterwards protects us from a handler that changes it; restoring it protects
    /// the code that we may have interrupted.
    fn selected<T>(&self, index: u32, access: impl Fn() -> T) -> Result<T, Error> {
        let before = self.read(Register::Pmselr);
        let result = (0..SELECT_ATTEMPTS).find_map(|_| {
            self.select(index);
            let value = access();
            (self.read(Register::Pmselr) == index).then_some(value)
        });
        self.select(before);
        result.ok_or(Error::Contended)
    }

    pub fn select(&self, index: u32) {
        self.hardware.write(Register::Pmselr, index);
        self.hardware.barrier();
    }

    pub fn control(&self) -> Control {
        if self.is_arm11() {
            return Control::arm11(self.read(Register::Pmnc));
        }
        let mut control = Control::architected(self.read(Register::Pmcr), self.read(Register::Pmcntenset));
        if self.model == Model::CortexA8 {
            // Erratum 628216: an overflow can fail to set its flag.
            control.flagged = 0;
        }
        control
    }

    /// Returns and clears the overflow flags of these counters.
    pub fn take_flags(&self, counters: u32) -> u32 {
        if self.is_arm11() {
            let pmnc = self.read(Register::Pmnc);
            let flags =
                (PMNC::EVENT_FLAGS.read(pmnc) | PMNC::CYCLE_FLAG.read(pmnc) << CYCLE_COUNTER) & counters;
            self.modify_pmnc(PMNC::EVENT_FLAGS.val(flags) + PMNC::CYCLE_FLAG.val(flags >> CYCLE_COUNTER));
            return flags;
        }
        let flags = self.read(Register::Pmovsclr) & counters;
        self.hardware.write(Register::Pmovsclr, flags);
        flags
    }

    /// Writing back a flag that is set would clear it, so flags are written only where `change` names them.
    fn modify_pmnc(&self, change: tock_registers::fields::FieldValue<u32, PMNC::Register>) {
        let keep_flags = PMNC::EVENT_FLAGS::CLEAR + PMNC::CYCLE_FLAG::CLEAR;
        self.hardware.write(Register::Pmnc, change.modify(keep_flags.modify(self.read(Register::Pmnc))));
    }

    /// Enables the cycle counter and the first `events` event counters, keeping their values, with no pauses.
    pub fn run(&self, events: usize) {
        if self.is_arm11() {
            self.modify_pmnc(PMNC::E::SET);
        } else {
            self.hardware.write(Register::Pmcntenset, mask(events));
            let running = PMCR::E::SET + PMCR::DP::CLEAR + PMCR::FZO::CLEAR;
            self.hardware.write(Register::Pmcr, running.modify(self.read(Register::Pmcr)));
        }
        self.hardware.barrier();
    }

    /// A counter's PMEVTYPER, or on ARM11 its event number.
    pub fn event_type(&self, index: usize) -> Result<u32, Error> {
        if self.is_arm11() {
            return Ok(arm11_event_field(index).read(self.read(Register::Pmnc)));
        }
        self.selected(index as u32, || self.read(Register::Pmxevtyper))
    }

    /// Programs a counter. `el2` is whether it counts EL2 with the kernel.
    pub fn set_event(&self, index: usize, event: Event, el2: bool) -> Result<(), Error> {
        let number = event.number().into();
        if self.is_arm11() {
            self.modify_pmnc(arm11_event_field(index).val(number));
            self.hardware.barrier();
            return Ok(());
        }
        let value = if self.model.has_modes() { event.pmevtyper(el2) } else { number };
        self.selected(index as u32, || self.hardware.write(Register::Pmxevtyper, value))
    }

    /// Whether the calling core says that it has `event`. Only PMUv3 says, and only of the common events.
    pub fn advertises(&self, event: Event) -> Option<bool> {
        if !self.model.is_armv8() {
            return None;
        }
        let number = usize::from(event.number());
        let registers = self.hardware.common_events()?;
        let (register, bit) = match number {
            0..0x40 => (registers[number / 32], number % 32),
            0x4000..0x4040 if H::AARCH64 => (registers[number / 32 % 2], 32 + number % 32),
            _ => return None,
        };
        Some(register >> bit & 1 == 1)
    }

    /// Whether the calling core, a `model`, can count `event` as far as can be told.
    pub fn can_count(&self, model: Model, event: Event) -> bool {
        // Every PMUv3 has some events, so a register of zeros is a hypervisor's silence.
        let speaks = || self.hardware.common_events().is_some_and(|[first, _]| first != 0);
        let denied = self.advertises(event) == Some(false) && speaks();
        event.number() <= model.last_event() && (event.modes() == Modes::All || model.has_modes()) && !denied
    }

    /// PMCCFILTR, on a PMU that is known to have one.
    pub fn cycle_filter(&self) -> Result<Option<u32>, Error> {
        self.model.has_modes().then(|| self.event_type(CYCLE_COUNTER as usize)).transpose()
    }

    /// Makes the cycle counter count in every mode.
    pub fn clear_cycle_filter(&self, el2: bool) -> Result<(), Error> {
        if self.model.has_modes() {
            self.set_event(CYCLE_COUNTER as usize, Event::new(0), el2)
        } else {
            Ok(())
        }
    }

    /// The privileged set-up: no interrupts, every counter running, and user mode's access.
    pub fn set_up(&self, user: Access, divider: bool) -> Result<(), Error> {
        let armv8 = self.model.is_armv8();
        if (user == Access::Read && !armv8) || (divider && self.hardware.has_aarch32() == Some(false)) {
            return Err(Error::Unsupported);
        }
        let open = u32::from(user == Access::Full);
        if self.is_arm11() {
            self.modify_pmnc(PMNC::INTERRUPTS::CLEAR + PMNC::D.val(divider.into()));
            // Only Secure code may write V, so Non-secure callers get by if it is right already.
            if self.read(Register::Validation) & 1 != open {
                self.hardware.write(Register::Validation, open);
            }
        } else {
            self.hardware.write(Register::Pmintenclr, u32::MAX);
            self.clear_cycle_filter(true)?;
            // AArch32 reads 32 bits of the cycle counter, so it wants the flag to match.
            self.hardware.write(Register::Pmcr, clean::control(divider, H::AARCH64));
            self.hardware.write(Register::Pmuserenr, if armv8 { user.pmuserenr() } else { open });
        }
        self.run(self.control().counters);
        Ok(())
    }
}

fn arm11_event_field(index: usize) -> Field<u32, PMNC::Register> {
    if index == 0 { PMNC::EVTCOUNT0 } else { PMNC::EVTCOUNT1 }
}
