//! Why there is no count.

use core::ffi::CStr;
use core::fmt;

/// Why a call failed or a sample is invalid. The values are the C API's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
#[non_exhaustive]
pub enum Error {
    /// The core has no PMU, or a hypervisor hides it.
    NoPmu = 1,
    /// User mode may not read the counters, nor ask perf for them.
    NoAccess,
    /// Choosing events needs `full` access.
    ReadOnly,
    /// The cycle counter or a chosen event counter is not running.
    Stopped,
    /// The counters were zeroed or reprogrammed during the sample, as by a nested sample of other events.
    Reset,
    /// A 32-bit counter may have wrapped more often than can be told.
    Overflowed,
    /// The task ran on more than one core during the sample; through perf, on more than one kind.
    Migrated,
    /// The PMU shows no event counters.
    NoCounters,
    /// The PMU has no event counter of that index, or fewer than the events asked for.
    NoSuchCounter,
    /// perf took a counter or has none free, or other code changed PMSELR during every attempt to reach one.
    Contended,
    /// The core has no such access level, divider, event or filter.
    Unsupported,
    /// There are no runs, or too little room for their results.
    NoRoom,
    /// The OS refused the short-lived process that tries the first PMU access, or a file, or memory.
    Probe,
    /// The sample counts the core, and the thread was switched out for over 1% of it.
    Disturbed,
}

impl Error {
    /// Every error, in the order of their values.
    pub const ALL: &[Self] = &[
        Self::NoPmu,
        Self::NoAccess,
        Self::ReadOnly,
        Self::Stopped,
        Self::Reset,
        Self::Overflowed,
        Self::Migrated,
        Self::NoCounters,
        Self::NoSuchCounter,
        Self::Contended,
        Self::Unsupported,
        Self::NoRoom,
        Self::Probe,
        Self::Disturbed,
    ];

    /// What `Display` shows.
    pub const fn message(self) -> &'static CStr {
        match self {
            Self::NoPmu => c"no PMU: the core has none, or a hypervisor hides it",
            Self::NoAccess if cfg!(linux) => {
                c"no access: user mode may not read this core's counters (`pmuctl doctor` names the remedy)"
            }
            Self::NoAccess => c"no access: user mode may not read this core's counters",
            Self::ReadOnly => c"read-only: choosing events needs full access",
            Self::Stopped => c"stopped: the counters are not running",
            Self::Reset => c"reset: the counters were zeroed or reprogrammed during the sample",
            Self::Overflowed => c"overflowed: a 32-bit counter may have lapped; update the sample more often",
            Self::Migrated => c"migrated: the task changed core during the sample",
            Self::NoCounters => c"no event counters are visible: a hypervisor keeps them (MDCR_EL2.HPMN)",
            Self::NoSuchCounter => c"no such counter: the PMU has fewer event counters than that",
            Self::Contended => c"contended: a counter was lent to perf, perf has none free, or other code keeps changing PMSELR",
            Self::Unsupported => c"unsupported: this core has no such event, filter, access level or divider",
            Self::NoRoom => c"no room: needs at least one run, and runs x (1 + events) scratch words",
            Self::Probe => c"cannot start the process that tries the first PMU access, or out of files or memory",
            Self::Disturbed => c"disturbed: the thread slept or shared its core; use a quiet core, or shorter work",
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.message().to_str().map_err(|_| fmt::Error)?)
    }
}

impl core::error::Error for Error {}
