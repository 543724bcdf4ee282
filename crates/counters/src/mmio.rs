//! Reads another ARMv8 core's counters through its memory-mapped PMU, while that core runs.
//!
//! A refused access to these blocks is a bus error, so the driver checks identity, power and locks
//! first. Find a core's [`Blocks`] with [`zynqmp()`], with [`discover`] or in the SoC's manual, then
//! call [`Remote::attach`] and [`Remote::snapshot`].

mod bus;
mod identity;
mod mapped;
mod remote;
mod rom;
mod zynqmp;

pub use bus::{Blocks, Bus, Error, MAX_DEPTH, MAX_ENTRIES};
pub use mapped::Mapped;
pub use remote::{Remote, Snapshot};
pub use rom::discover;
pub use zynqmp::{ZYNQMP_CORES, ZYNQMP_ROM, zynqmp};
