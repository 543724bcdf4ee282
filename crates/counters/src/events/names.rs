//! Events as people and perf spell them.

use super::event::{Event, EventInfo, Modes};
use super::model::Model;
use super::tables;
use core::fmt;

/// perf's names, each with the events that it stands for. The first that a core has serves.
const ALIASES: &[(&str, &[&str])] = &[
    ("cycles", &["CPU_CYCLES"]),
    ("cpu-cycles", &["CPU_CYCLES"]),
    ("instructions", &["INST_RETIRED"]),
    ("branches", BRANCHES),
    ("branch-instructions", BRANCHES),
    ("branch-misses", &["BR_MIS_PRED"]),
    ("cache-references", &["L1D_CACHE"]),
    ("cache-misses", &["L1D_CACHE_REFILL"]),
    ("bus-cycles", &["BUS_CYCLES"]),
    ("stalled-cycles-frontend", &["STALL_FRONTEND"]),
    ("stalled-cycles-backend", &["STALL_BACKEND"]),
    ("idle-cycles-frontend", &["STALL_FRONTEND"]),
    ("idle-cycles-backend", &["STALL_BACKEND"]),
    ("L1-dcache-loads", &["L1D_CACHE_RD", "L1D_CACHE"]),
    ("L1-dcache-load-misses", &["L1D_CACHE_REFILL_RD", "L1D_CACHE_REFILL"]),
    ("L1-dcache-stores", &["L1D_CACHE_WR"]),
    ("L1-dcache-store-misses", &["L1D_CACHE_REFILL_WR"]),
    ("L1-dcache-prefetch-misses", &["PREFETCH_LINEFILL"]),
    ("L1-icache-loads", &["L1I_CACHE"]),
    ("L1-icache-load-misses", &["L1I_CACHE_REFILL"]),
    ("LLC-loads", &["LL_CACHE_RD"]),
    ("LLC-load-misses", &["LL_CACHE_MISS_RD"]),
    ("dTLB-loads", &["L1D_TLB"]),
    ("dTLB-load-misses", &["L1D_TLB_REFILL_RD", "L1D_TLB_REFILL"]),
    ("dTLB-store-misses", &["L1D_TLB_REFILL_WR"]),
    ("iTLB-loads", &["L1I_TLB"]),
    ("iTLB-load-misses", &["L1I_TLB_REFILL"]),
    ("branch-loads", &["BR_PRED"]),
    ("branch-load-misses", &["BR_MIS_PRED"]),
    ("node-loads", &["BUS_ACCESS_RD"]),
    ("node-stores", &["BUS_ACCESS_WR"]),
];
/// BR_RETIRED also counts the branches that are not taken.
const BRANCHES: &[&str] = &["BR_RETIRED", "PC_WRITE_RETIRED"];

/// Why a text names no event of a [`Model`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameError {
    /// It is neither a number nor a name in this core's table.
    Unknown(Model),
    /// The number does not fit this core's event field.
    OutOfRange(Model),
    /// What follows the colon is not `u`, `k` or both.
    Modifier,
    /// It asks for some modes only, and this core has no filters.
    NoModes(Model),
}

impl fmt::Display for NameError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unknown(model) => write!(f, "{model} has no event of that name"),
            Self::OutOfRange(model) => write!(f, "event numbers on {model} end at {:#x}", model.last_event()),
            Self::Modifier => f.write_str("the only modifiers are :u for user mode and :k for the kernel"),
            Self::NoModes(model) => write!(f, "{model} cannot count user mode and the kernel apart"),
        }
    }
}

impl core::error::Error for NameError {}

impl Model {
    /// The named events, in rising order of number.
    pub fn events(self) -> impl Iterator<Item = &'static EventInfo> {
        let (tables, numbers) = tables::of(self);
        let rows = tables.iter().copied().flatten();
        rows.filter(|row| numbers.iter().any(|range| range.contains(&row.event.number())))
    }

    /// The table's row for an event, in whichever modes, if it has one.
    pub fn describe(self, event: Event) -> Option<&'static EventInfo> {
        self.events().find(|row| row.event.number() == event.number())
    }

    /// Those of perf's names that this core has an event for.
    pub fn aliases(self) -> impl Iterator<Item = (&'static str, &'static EventInfo)> {
        ALIASES.iter().filter_map(move |&(alias, names)| Some((alias, self.stand_in(names)?)))
    }

    /// The event that Linux takes, so that perf's name gives perf's count.
    fn stand_in(self, names: &[&str]) -> Option<&'static EventInfo> {
        let passed_over = match names {
            // ARM11's BR_RETIRED leaves out other jumps.
            BRANCHES => self == Self::Arm1176,
            // Linux tells loads from stores on these cores alone.
            [_, _] => !matches!(self, Self::CortexA15 | Self::CortexA57 | Self::CortexA72 | Self::CortexA73),
            _ => false,
        };
        names.iter().skip(passed_over.into()).find_map(|name| self.named(name))
    }

    /// Finds an event by name, by one of perf's [aliases](Self::aliases), or by number: `8`, `0x08` or `r08`.
    /// `:u` after it counts user mode only, and `:k` the rest.
    ///
    /// Letter case and surrounding spaces do not matter, and `-` is the same as `_`. A number need
    /// not be in the table.
    pub fn event(self, text: &str) -> Result<Event, NameError> {
        let (name, modes) = match text.split_once(':') {
            Some((name, modifier)) => (name.trim_ascii(), modes(modifier.trim_ascii())?),
            None => (text.trim_ascii(), Modes::All),
        };
        let event = match digits(name) {
            Some((digits, radix)) => match u16::from_str_radix(digits, radix) {
                Ok(number) if number <= self.last_event() => Event::new(number),
                _ => return Err(NameError::OutOfRange(self)),
            },
            None => {
                let alias = ALIASES.iter().find(|(alias, _)| same_name(alias, name));
                self.named(name).or_else(|| self.stand_in(alias?.1)).ok_or(NameError::Unknown(self))?.event
            }
        };
        if modes == Modes::All || self.has_modes() {
            Ok(event.in_modes(modes))
        } else {
            Err(NameError::NoModes(self))
        }
    }

    /// The event that means on this core what `event` means on `other`. A number that has no name there stays.
    pub(crate) fn translate(self, event: Event, other: Self) -> Option<Event> {
        match (self != other).then(|| other.describe(event)).flatten() {
            Some(row) => Some(self.named(row.name)?.event.in_modes(event.modes())),
            None => Some(event),
        }
    }

    fn named(self, name: &str) -> Option<&'static EventInfo> {
        self.events().find(|row| same_name(row.name, name))
    }
}

fn modes(modifier: &str) -> Result<Modes, NameError> {
    let spellings = [("u", Modes::User), ("k", Modes::Kernel), ("uk", Modes::All), ("ku", Modes::All)];
    let found = spellings.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(modifier));
    found.map(|&(_, modes)| modes).ok_or(NameError::Modifier)
}

/// The digits and radix of a text that is a number.
fn digits(text: &str) -> Option<(&str, u32)> {
    let hexadecimal = ["r0x", "0x", "r"].iter().find_map(|prefix| {
        let (start, digits) = text.split_at_checked(prefix.len())?;
        start.eq_ignore_ascii_case(prefix).then_some((digits, 16))
    });
    let (digits, radix) = hexadecimal.unwrap_or((text, 10));
    (!digits.is_empty() && digits.chars().all(|c| c.is_digit(radix))).then_some((digits, radix))
}

fn same_name(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() };
    a.len() == b.len() && a.bytes().map(fold).eq(b.bytes().map(fold))
}
