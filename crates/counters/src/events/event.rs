//! An event, and the modes in which it counts.

use pmuboot_abi::clean;
use pmuboot_abi::pmu::PMEVTYPER;

/// What a counter counts. The number's meaning depends on the [`Model`](crate::Model).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    number: u16,
    modes: Modes,
}

impl Event {
    /// The event with this number in the core's manual, in every mode.
    pub const fn new(number: u16) -> Self {
        Self { number, modes: Modes::All }
    }

    /// The value of PMEVTYPER.evtCount.
    pub const fn number(self) -> u16 {
        self.number
    }

    /// Where it counts.
    pub const fn modes(self) -> Modes {
        self.modes
    }

    /// The same event, counted in `modes`.
    pub const fn in_modes(self, modes: Modes) -> Self {
        Self { modes, ..self }
    }

    /// The event that a PMEVTYPER counts, as the normal world sees it.
    pub(crate) fn from_pmevtyper(value: u32) -> Self {
        let user = PMEVTYPER::U.is_set(value) == PMEVTYPER::NSU.is_set(value);
        let kernel = PMEVTYPER::P.is_set(value) == PMEVTYPER::NSK.is_set(value);
        let modes = match (user, kernel) {
            (true, false) => Modes::User,
            (false, true) => Modes::Kernel,
            _ => Modes::All,
        };
        Self { number: PMEVTYPER::EVENT.read(value) as u16, modes }
    }

    /// PMEVTYPER, from PMUv2 on. `el2` is whether EL2 counts; a core without it ignores that.
    pub(crate) const fn pmevtyper(self, el2: bool) -> u32 {
        self.number as u32
            | match self.modes {
                Modes::All => clean::filter(el2),
                Modes::User => PMEVTYPER::P::SET.value,
                // With VHE, Linux itself runs at EL2.
                Modes::Kernel => PMEVTYPER::U::SET.value | clean::filter(el2),
            }
    }
}

/// Where an event counts. `User` and `Kernel` add up to `All`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Modes {
    /// Everywhere.
    #[default]
    All,
    /// In user mode.
    User,
    /// Everywhere else: in the kernel, a hypervisor and firmware.
    Kernel,
}

impl Modes {
    /// What perf writes after an event's name.
    pub const fn suffix(self) -> &'static str {
        match self {
            Self::All => "",
            Self::User => ":u",
            Self::Kernel => ":k",
        }
    }
}

/// One row of a core's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventInfo {
    /// The event.
    pub event: Event,
    /// Arm's mnemonic where there is one, in capitals.
    pub name: &'static str,
    /// What it counts.
    pub description: &'static str,
}

/// Rows, each written as a number, a name and a description.
macro_rules! table {
    ($($number:literal $name:ident $description:literal)*) => {
        &[$(EventInfo {
            event: $crate::events::event::Event::new($number),
            name: stringify!($name),
            description: $description,
        }),*]
    };
}
pub(super) use table;
