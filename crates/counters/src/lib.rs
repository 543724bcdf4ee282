//! Cycle and event counts from the ARM PMU, on Linux and bare metal, with or without pmuboot's monitor.
//!
//! It covers ARMv8 in both widths, ARMv7-A, Cortex-R and ARM11. A sample is either right or an [`Error`]
//! that says what spoiled it.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # fn work() {}
//! let mut pmu = pmuboot_counters::Pmu::open()?;
//! pmu.select(&[pmu.model().event("instructions")?])?;
//! let sample = pmu.measure(work)?;
//! println!("{} cycles, {} instructions", sample.cycles, sample.events()[0]);
//! # Ok(())
//! # }
//! ```
//!
//! Where the PMU's registers are open, a sample counts all that the core does. Where Linux has them closed, it
//! counts the calling thread, through perf. [`Pmu::source`] and [`Pmu::coverage`] say which.

#![cfg_attr(not(test), no_std)]

#[cfg(feature = "criterion")]
extern crate std;

mod bank;
mod changes;
mod core_counters;
mod counter;
#[cfg(feature = "criterion")]
pub mod criterion;
mod error;
pub mod events;
#[cfg(linux)]
mod group;
pub mod hardware;
mod legs;
pub mod mmio;
mod native;
#[cfg(linux)]
mod per_thread;
#[cfg(linux)]
pub mod perf;
mod pmu;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub mod registers;
mod repeat;
mod sample;
pub mod smc;
mod status;
#[cfg(linux)]
mod system_calls;
#[cfg(linux)]
mod thread_counters;
mod witness;
mod wrap;

pub use counter::{Counter, MAX_EVENTS};
pub use error::Error;
pub use events::{Event, EventInfo, Model, Modes, NameError};
pub use native::Native;
pub use pmu::{Measurement, Pmu};
pub use pmuboot_abi::Access;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub use registers::cycles;
pub use repeat::{Statistics, Summary};
pub use sample::Sample;
pub use status::{Coverage, Setup, Source, Status};
