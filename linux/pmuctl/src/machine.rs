//! The former paths of what a machine tells.

pub use pmuboot_system::{firmware, kernel};

pub(crate) use crate::{cores, perf_driver as perf};
