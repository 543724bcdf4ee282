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
//! Counters belong to a core, not to a task: a sample includes interrupts and any task that ran in between.
//! On Linux, [`Sample::disturbed`] says whether there was one.

#![cfg_attr(not(test), no_std)]

#[cfg(feature = "criterion")]
extern crate std;

mod bank;
#[cfg(feature = "criterion")]
pub mod criterion;
mod error;
pub mod events;
pub mod hardware;
pub mod machine;
pub mod mmio;
mod native;
#[cfg(linux)]
pub mod perf;
mod pmu;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub mod registers;
mod repeat;
mod sample;
pub mod smc;
#[cfg(linux)]
mod system_calls;
mod witness;
mod wrap;

pub use error::Error;
pub use events::{Event, EventError, EventInfo, Family, Model, Modes, NameError};
pub use native::Native;
pub use pmu::{Counter, MAX_EVENTS, Pmu, Setup, Status};
pub use pmuboot_abi::Access;
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub use registers::cycles;
pub use repeat::{Statistics, Summary};
pub use sample::{Measurement, Sample};
