//! Reads a flattened device tree where it lies, and edits it while copying it.
//!
//! It runs with the MMU off, where each access goes to memory and must be aligned. So a tree is a slice of words,
//! and nothing here allocates, recurses or panics: neither a tree's depth nor its damage can stop a boot.

#![no_std]
#![forbid(unsafe_code)]

mod edit;
mod format;
mod node;
mod outline;
mod output;
mod tree;

pub use edit::Edit;
pub use format::{Error, HEADER_WORDS, MAX_BYTES, used_words};
pub use node::{Cells, Node};
pub use outline::{Bank, Cores, Outline};
pub use output::{Children, Properties};
pub use tree::Tree;
