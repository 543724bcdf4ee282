//! pmuboot's firmware. The generic logic also builds on the host, where it is tested against fakes.

#![cfg_attr(not(test), no_std)]

pub mod console;
pub mod drivers;

#[cfg(target_os = "none")]
pub mod arch;
#[cfg(any(test, feature = "stage"))]
pub mod stage;

/// The board that this build is for.
#[cfg(target_os = "none")]
pub const BOARD: &pmuboot_boards::Board = pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap();
