//! The monitor at EL2, between the OS and the board's own firmware.
//!
//! With the latch on it hides the PMU's version, and the kernel leaves the PMU alone. Only the build for
//! `--share` traps any access to it.

mod boot;
mod entry;
mod exceptions;
mod extensions;
mod identity;
mod level;
mod per_core;
mod roster;
mod setup;
#[cfg(feature = "share")]
mod shared_pmu;
#[cfg(feature = "share")]
mod sharing;
mod timers;
mod translation;
