//! Entry code, vectors and system registers.
//!
//! For a monitor, an architecture supplies `cpu`, `level` and `gicv3`; for a loader, `cpu` and `loader_entry`.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "aarch64")]
pub(crate) use aarch64::cpu;
#[cfg(all(feature = "monitor", level = "el2"))]
use aarch64::el2 as level;
#[cfg(all(feature = "loader", target_arch = "aarch64"))]
pub(crate) use aarch64::loader_entry;
#[cfg(all(feature = "monitor", level = "el3"))]
use aarch64::{el3 as level, gicv3};

#[cfg(armv6)]
pub mod armv6;

#[cfg(level = "armv7")]
mod armv7;
#[cfg(level = "armv7")]
pub(crate) use armv7::cpu;
#[cfg(all(feature = "loader", level = "armv7"))]
pub(crate) use armv7::loader_entry;
#[cfg(all(feature = "monitor", level = "armv7"))]
use armv7::{gicv3, secure as level};

#[cfg(all(feature = "monitor", not(level = "el2"), not(spin_table)))]
mod boot;
#[cfg(all(feature = "monitor", not(level = "el2")))]
mod doorbell;
#[cfg(feature = "monitor")]
mod fault;
#[cfg(feature = "monitor")]
mod machine;
#[cfg(all(feature = "monitor", not(level = "el2")))]
mod power_control;
#[cfg(any(feature = "monitor", feature = "loader"))]
mod system_register;

/// The board's devices.
// SAFETY: the MMU is off, and every address given to it comes from the board's data or a driver's constants.
#[cfg(any(feature = "monitor", feature = "loader"))]
pub(crate) const BUS: crate::drivers::bus::Physical = unsafe { crate::drivers::bus::Physical::new() };
