//! ARMv7-A with the Security Extensions: the monitor, and the loader's entry.

// Each program uses a part of it.
#[allow(dead_code)]
pub mod cpu;
mod registers;

#[cfg(feature = "loader")]
pub mod loader_entry;

#[cfg(feature = "monitor")]
mod entry;
#[cfg(feature = "monitor")]
pub mod gicv3;
#[cfg(feature = "monitor")]
mod normal_world;
#[cfg(feature = "monitor")]
pub mod secure;
