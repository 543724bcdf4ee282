//! How much of the time a count covers.

/// How long an event has been enabled, and how much of that it had a counter, in nanoseconds.
///
/// On a machine with several kinds of core, a thread's event runs only on the cores of its own unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the type's own text says it")]
pub struct Times {
    pub enabled: u64,
    pub running: u64,
}
