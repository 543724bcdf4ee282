//! Where counts come from, what they cover, and how the PMU stands.

use core::ffi::CStr;
use core::fmt;
use pmuboot_abi::Access;

/// Where a [`Pmu`](crate::Pmu) gets its counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The PMU's registers, which a monitor, the module or `Pmu::enable` has opened.
    Registers,
    /// Linux's perf events.
    Perf,
}

impl Source {
    /// What `Display` shows.
    pub const fn name(self) -> &'static CStr {
        match self {
            Self::Registers => c"registers",
            Self::Perf => c"perf",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name().to_str().map_err(|_| fmt::Error)?)
    }
}

/// Whose work a sample counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All that the core did: the kernel, interrupts and other tasks too.
    Core,
    /// The calling thread's, with what the kernel did while it ran.
    Thread,
    /// The calling thread's in user mode, which is all that perf lets the caller count.
    ThreadInUserMode,
}

impl Coverage {
    /// What `Display` shows.
    pub const fn description(self) -> &'static CStr {
        match self {
            Self::Core => c"all that the core does",
            Self::Thread => c"this thread, in user mode and in the kernel",
            Self::ThreadInUserMode => c"this thread, in user mode only",
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.description().to_str().map_err(|_| fmt::Error)?)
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

/// The state of the calling core's PMU. Through perf, that of the thread's own counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// What the caller may do: `Read` or `Full`.
    pub access: Access,
    /// Event counters. Under `Read` and through perf, which hide PMCR, the model's usual number.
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
