//! What one sample does to another that encloses it.
//!
//! The registers show how they stand, but not that a nested sample changed them and a later one changed them back.

use crate::counter::MAX_EVENTS;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How often this program's samples have changed one core's controls, and each of its events.
#[derive(Debug, Default)]
pub struct Changes([AtomicU32; 1 + MAX_EVENTS]);

impl Changes {
    /// None so far.
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; _])
    }

    /// Notes a change of one event counter's event, or of what all counters depend on.
    pub(crate) fn note(&self, counter: Option<usize>) {
        // Any new value will do, and exclusive accesses need the MMU, which bare metal may have off.
        if let Some(count) = self.0.get(counter.map_or(0, |index| index + 1)) {
            count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
        }
    }

    /// A number that moves with every change that spoils a sample of the first `events` event counters.
    pub(crate) fn stamp(&self, events: usize) -> u32 {
        self.0.iter().take(1 + events).fold(0, |sum, count| sum.wrapping_add(count.load(Relaxed)))
    }
}
