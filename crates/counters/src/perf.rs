//! A thin wrapper of Linux's `perf_event_open`, as far as counting needs it.
//!
//! ```no_run
//! use pmuboot_counters::perf::{self, Target};
//!
//! let unit = perf::units().next().expect("the kernel has a driver for the PMU");
//! let cycles = unit.cycles().pinned().open(Target::THIS_THREAD, None)?;
//! println!("{} cycles", cycles.read()?.count);
//! # Ok::<(), perf::Errno>(())
//! ```

mod attributes;
mod descriptor;
mod page;
mod times;
mod units;

pub use crate::system_calls::Errno;
pub use attributes::{Attributes, Target};
pub use descriptor::{Descriptor, Reading};
pub use page::{Header, Page};
pub use times::Times;
pub use units::{Unit, grants_direct_reads, units};
