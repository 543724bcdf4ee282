//! Cycle and event counts from the ARM PMU.

#![cfg_attr(not(test), no_std)]

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
pub mod registers;
