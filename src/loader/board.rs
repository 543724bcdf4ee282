//! The board that this build is for.

use pmuboot_boards::Board;
use pmuboot_boards::monitor::Monitor;
use pmuboot_hal::bus::Physical;

// Copies, since a reference into the list of boards could bring all of it into the image.
pub const BOARD: Board = *pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap();
pub const MONITOR: Monitor = *BOARD.monitor().unwrap();
// SAFETY: the MMU is off, so each access is made once and in order. Its addresses come only from the board's data
// and the drivers' constants, and name devices and the tables of the stage before, where no Rust value lives.
pub const BUS: Physical = unsafe { Physical::new() };
