//! Baselines and limits, for `pmuctl stat` and `pmuboot exec`.

mod baseline;
mod change;

pub use baseline::{BaselineError, difference, read_baseline};
pub use change::{Change, Limit};

/// The exit status when a count has grown by more than the limit.
pub const PAST_LIMIT: u8 = 3;
