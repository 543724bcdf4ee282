//! pmuboot's firmware. The generic logic also builds on the host, where it is tested against fakes.

#![cfg_attr(not(test), no_std)]

#[cfg(any(test, feature = "loader"))]
extern crate alloc;

pub mod console;
pub mod drivers;
pub mod plan;

#[cfg(target_os = "none")]
pub mod arch;
#[cfg(any(test, feature = "loader"))]
pub mod loader;
#[cfg(any(test, feature = "monitor"))]
pub mod monitor;
#[cfg(any(test, feature = "stage"))]
pub mod stage;

/// The board that this build is for.
#[cfg(target_os = "none")]
pub const BOARD: &pmuboot_boards::Board = pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap();

/// Its monitor.
#[cfg(all(target_os = "none", any(feature = "monitor", feature = "loader")))]
pub const MONITOR: &pmuboot_boards::monitor::Monitor = BOARD.monitor().unwrap();
