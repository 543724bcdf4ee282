//! What pmuboot's firmware and the programs around it agree on.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod aarch32;
pub mod block;
pub mod clean;
pub mod handover;
pub mod loans;
mod options;
pub mod pmu;
pub mod smc;

pub use options::{Access, Events, Options};
