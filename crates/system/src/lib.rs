//! What a machine is, found once from what Linux shows under `/proc` and `/sys`.
//!
//! A file that is missing is a fact, never an error.

#![forbid(unsafe_code)]

pub mod cores;
pub mod files;
pub mod firmware;
pub mod kernel;
mod root;
mod system;
pub mod tree;

pub use root::Root;
pub use system::System;
