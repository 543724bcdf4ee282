//! AArch64: EL3 and EL2 monitors, and the loader's entry.

// Each program uses a part of it.
#[allow(dead_code)]
pub mod cpu;
mod registers;

#[cfg(feature = "loader")]
pub mod loader_entry;

#[cfg(feature = "monitor")]
mod el2_setup;
#[cfg(feature = "monitor")]
mod features;
#[cfg(all(feature = "monitor", level = "el3"))]
pub mod gicv3;
#[cfg(feature = "monitor")]
mod reset;
#[cfg(feature = "monitor")]
mod vectors;

#[cfg(all(feature = "monitor", level = "el2"))]
pub mod el2;
#[cfg(all(feature = "monitor", level = "el3"))]
pub mod el3;
