//! What a board with a run-once stage has.

use crate::Region;

/// A stage that runs once and leaves nothing behind.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Where it is linked, and the most that it may take.
    pub image: Region,
}
