//! The resident monitor's logic, the same at EL3, at EL2 and on ARMv7.
//!
//! It has no heap, no recursion and no path that panics: a monitor that could panic fails to link.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod boot;
pub mod calls;
#[cfg_attr(test, path = "fake/cell.rs", allow(missing_docs))]
pub mod cell;
pub mod convention;
mod cores;
pub mod forward;
pub mod gates;
pub mod id_registers;
mod keeping;
pub mod latch;
#[cfg(any(feature = "share", test))]
pub mod lending;
mod lock;
pub mod memory;
pub mod platform;
pub mod pmu;
pub mod psci;
pub mod request;
pub mod smccc;
pub mod syndrome;

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
