//! The resident monitor's logic, the same at EL3, at EL2 and on ARMv7.
//!
//! It has no heap, no recursion and no path that panics: a monitor that could panic fails to link.

#![forbid(unsafe_code)]

pub mod forward;
pub mod latch;
mod lock;
pub mod machine;
pub mod pmu;
pub mod psci;
pub mod request;
pub mod service;
pub mod smccc;
pub mod state;
pub mod syndrome;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
