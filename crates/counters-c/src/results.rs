//! Result codes.

#![allow(dead_code, reason = "Rust has these values as `Error`s, which a test compares")]

use core::ffi::{CStr, c_char, c_int};
use core::mem::MaybeUninit;
use pmuboot_counters::{Error, NameError, mmio, smc};

/// Results. pmuboot_strerror() explains each.
pub const PMUBOOT_OK: c_int = 0;
pub const PMUBOOT_E_NO_PMU: c_int = 1;
pub const PMUBOOT_E_NO_ACCESS: c_int = 2;
pub const PMUBOOT_E_READ_ONLY: c_int = 3;
pub const PMUBOOT_E_STOPPED: c_int = 4;
pub const PMUBOOT_E_RESET: c_int = 5;
pub const PMUBOOT_E_OVERFLOWED: c_int = 6;
pub const PMUBOOT_E_MIGRATED: c_int = 7;
pub const PMUBOOT_E_NO_COUNTERS: c_int = 8;
pub const PMUBOOT_E_NO_SUCH_COUNTER: c_int = 9;
pub const PMUBOOT_E_CONTENDED: c_int = 10;
pub const PMUBOOT_E_UNSUPPORTED: c_int = 11;
pub const PMUBOOT_E_NO_ROOM: c_int = 12;
pub const PMUBOOT_E_PROBE: c_int = 13;
pub const PMUBOOT_E_DISTURBED: c_int = 14;
pub const PMUBOOT_E_ARGUMENT: c_int = 32;
pub const PMUBOOT_E_EVENT: c_int = 33;
pub const PMUBOOT_E_MMIO_IDENTITY: c_int = 34;
pub const PMUBOOT_E_MMIO_LOCKED: c_int = 35;
/// The monitor's own results.
pub const PMUBOOT_E_NO_MONITOR: c_int = -1;
pub const PMUBOOT_E_REFUSED: c_int = -3;
pub const PMUBOOT_E_LOCKED: c_int = -4;
pub const PMUBOOT_E_TIMEOUT: c_int = -5;
pub const PMUBOOT_E_CORE_OFF: c_int = -6;

/// A result other than `PMUBOOT_OK`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Failure(c_int);

impl Failure {
    pub(crate) const ARGUMENT: Self = Self(PMUBOOT_E_ARGUMENT);
    pub(crate) const EVENT: Self = Self(PMUBOOT_E_EVENT);
    const MMIO_IDENTITY: Self = Self(PMUBOOT_E_MMIO_IDENTITY);
    const MMIO_LOCKED: Self = Self(PMUBOOT_E_MMIO_LOCKED);
}

impl From<Error> for Failure {
    #[inline(always)]
    fn from(error: Error) -> Self {
        Self(error as c_int)
    }
}

impl From<NameError> for Failure {
    fn from(error: NameError) -> Self {
        if let NameError::NoModes(_) = error { Error::Unsupported.into() } else { Self::EVENT }
    }
}

impl From<smc::Error> for Failure {
    fn from(error: smc::Error) -> Self {
        Self(error as c_int)
    }
}

impl From<mmio::Error> for Failure {
    fn from(error: mmio::Error) -> Self {
        match error {
            mmio::Error::PoweredDown | mmio::Error::DoubleLocked => smc::Error::CoreOff.into(),
            mmio::Error::OsLocked | mmio::Error::Forbidden => Self::MMIO_LOCKED,
            mmio::Error::Unstable => smc::Error::Timeout.into(),
            _ => Self::MMIO_IDENTITY,
        }
    }
}

#[inline(always)]
pub(crate) fn outcome(body: impl FnOnce() -> Result<(), Failure>) -> c_int {
    body().map_or_else(|failure| failure.0, |()| PMUBOOT_OK)
}

/// Stores what `body` gives, unless it fails.
#[inline(always)]
pub(crate) fn output<T>(
    out: Option<&mut MaybeUninit<T>>,
    body: impl FnOnce() -> Result<T, Failure>,
) -> c_int {
    outcome(|| {
        required(out)?.write(body()?);
        Ok(())
    })
}

#[inline(always)]
pub(crate) fn required<T>(argument: Option<T>) -> Result<T, Failure> {
    argument.ok_or(Failure::ARGUMENT)
}

const MESSAGES: [(c_int, &CStr); 10] = [
    (0, c"done"),
    (
        Failure::ARGUMENT.0,
        c"bad argument: a null pointer, a value out of range, or nothing opened or started",
    ),
    (
        Failure::EVENT.0,
        c"unknown event: this core has none of that name or number, or the modifier is not :u or :k",
    ),
    (Failure::MMIO_IDENTITY.0, c"those are not the debug block and the PMU of one ARMv8 core"),
    (Failure::MMIO_LOCKED.0, c"the core's OS lock is set, or external access to its PMU is disabled"),
    (smc::Error::Unknown as c_int, c"no monitor: the firmware does not know this call"),
    (smc::Error::BadArgument as c_int, c"refused: the monitor has no such core, counter or access level"),
    (smc::Error::Locked as c_int, c"locked: the monitor is locked until reset"),
    (smc::Error::Timeout as c_int, c"timeout: a core did not answer in time"),
    (smc::Error::CoreOff as c_int, c"the core is off"),
];

/// One line that says what a result means. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_strerror(result: c_int) -> *const c_char {
    let errors = Error::ALL.iter().map(|&error| (error as c_int, error.message()));
    let found = errors.chain(MESSAGES).find(|&(code, _)| code == result);
    found.map_or(c"not a result of pmuboot", |(_, message)| message).as_ptr()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `PMUBOOT_E_NO_PMU` is `NoPmu`.
    fn same_name(constant: &str, variant: &str) -> bool {
        constant.replace('_', "").eq_ignore_ascii_case(variant)
    }

    #[test]
    fn the_header_has_every_result_under_its_own_name() {
        let codes: Vec<(&str, c_int)> = include_str!("../include/pmuboot.h")
            .lines()
            .filter_map(|line| line.strip_prefix("#define PMUBOOT_E_")?.split_once(' '))
            .map(|(name, value)| (name, value.trim_matches(['(', ')']).parse().unwrap()))
            .collect();
        assert_eq!(codes.len() + 1, Error::ALL.len() + MESSAGES.len());
        for &error in Error::ALL {
            let (name, _) = codes.iter().find(|&&(_, code)| code == error as c_int).unwrap();
            assert!(same_name(name, &format!("{error:?}")), "{name} is {error:?}");
        }
        for (name, code) in codes {
            assert_ne!(pmuboot_strerror(code), pmuboot_strerror(1000), "{name}");
        }
    }
}
