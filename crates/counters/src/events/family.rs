//! The coarse division of cores. It cannot grow, since programs match on it.

use super::{Event, EventInfo, Model, NameError};
use core::fmt;

/// Cores whose PMUs work alike. [`Model`] tells more of them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Cortex-A53, in either width.
    CortexA53,
    /// Cortex-A7.
    CortexA7,
    /// Cortex-A15.
    CortexA15,
    /// Cortex-A8.
    CortexA8,
    /// Cortex-R4 and Cortex-R5.
    CortexR4,
    /// ARM1176, whose counters are in CP15 c15.
    Arm1176,
    /// Any other ARMv7 core: the architecture's common events.
    Armv7,
    /// Any other ARMv8 core: the architecture's common events.
    Armv8,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 8] = [
        Self::CortexA53,
        Self::CortexA7,
        Self::CortexA15,
        Self::CortexA8,
        Self::CortexR4,
        Self::Arm1176,
        Self::Armv7,
        Self::Armv8,
    ];

    /// The family of a core designed by Arm, from its Main ID Register.
    pub const fn from_midr(midr: u32) -> Option<Self> {
        Self::of(Model::from_midr(midr))
    }

    /// The family from PMCR's IMP and IDCODE, which user mode can read where it cannot read MIDR.
    pub const fn from_pmcr(pmcr: u32) -> Option<Self> {
        Self::of(Model::from_pmcr(pmcr))
    }

    const fn of(model: Option<Model>) -> Option<Self> {
        match model {
            Some(model) => Some(model.family()),
            None => None,
        }
    }

    /// The model that stands for all of the family.
    const fn model(self) -> Model {
        match self {
            Self::CortexA53 => Model::CortexA53,
            Self::CortexA7 => Model::CortexA7,
            Self::CortexA15 => Model::CortexA15,
            Self::CortexA8 => Model::CortexA8,
            Self::CortexR4 => Model::CortexR4,
            Self::Arm1176 => Model::Arm1176,
            Self::Armv7 => Model::Armv7,
            Self::Armv8 => Model::Armv8,
        }
    }

    /// The name to show to people.
    pub const fn name(self) -> &'static str {
        self.model().name()
    }

    /// Event counters, besides the cycle counter. For the two generic families, the usual number.
    pub const fn counters(self) -> usize {
        self.model().counters()
    }

    /// The highest number that the event field holds.
    pub const fn last_event(self) -> u16 {
        self.model().last_event()
    }

    /// Whether the PMU is ARMv8's PMUv3.
    pub const fn is_armv8(self) -> bool {
        matches!(self, Self::CortexA53 | Self::Armv8)
    }

    /// The named events, in rising order of number.
    pub fn events(self) -> impl Iterator<Item = &'static EventInfo> {
        self.model().events()
    }

    /// The table's row for an event, if it has one.
    pub fn describe(self, event: Event) -> Option<&'static EventInfo> {
        self.model().describe(event)
    }

    /// [`Model::event`], with only the names that all of the family shares.
    pub fn event(self, text: &str) -> Result<Event, EventError> {
        self.model().event(text).map_err(|error| match error {
            NameError::OutOfRange(_) => EventError::OutOfRange(self),
            NameError::Unknown(_) | NameError::Modifier | NameError::NoModes(_) => EventError::Unknown(self),
        })
    }
}

impl From<Family> for Model {
    fn from(family: Family) -> Self {
        family.model()
    }
}

impl Model {
    /// The family that it belongs to.
    pub const fn family(self) -> Family {
        match self {
            Self::CortexA53 => Family::CortexA53,
            Self::CortexA7 => Family::CortexA7,
            Self::CortexA15 => Family::CortexA15,
            Self::CortexA8 => Family::CortexA8,
            Self::CortexR4 => Family::CortexR4,
            Self::Arm1176 => Family::Arm1176,
            Self::CortexA9 | Self::Armv7 => Family::Armv7,
            _ => Family::Armv8,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a text names no event of a [`Family`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventError {
    /// It is neither a number nor a name in this family's table.
    Unknown(Family),
    /// The number does not fit this family's event field.
    OutOfRange(Family),
}

impl fmt::Display for EventError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unknown(family) => NameError::Unknown(family.into()).fmt(f),
            Self::OutOfRange(family) => NameError::OutOfRange(family.into()).fmt(f),
        }
    }
}

impl core::error::Error for EventError {}
