//! The loader's logic that the host can test.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod edits;
pub mod features;
pub mod kernel;
pub mod placement;
pub mod reservation;
pub mod xilinx;
