//! Counts the user-mode instructions of an emulated Linux, by function.
//!
//! The host describes the machine's programs and libraries in a [`Plan`]. QEMU loads this crate as a plugin, shows it
//! each block of code that it translates and runs, and at the end the plugin writes [`Counts`].
//!
//! QEMU 7.2 shows a plugin no registers. So code is known by the content of its page, which holds for every process
//! and load address, and a thread is known by its kernel stack.

#![cfg_attr(not(test), no_std)]

extern crate alloc;

mod decode;
mod exchange;
pub mod kernel;
#[cfg(feature = "plugin")]
mod plugin;
mod tracker;

pub use exchange::{Calls, Counts, PAGE_BYTES, Page, Plan, Range, WATCH_LIMIT, digest};
pub use tracker::{BlockId, Tracker};
