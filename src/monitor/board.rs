//! The board that this build is for.

use pmuboot_boards::Board;
use pmuboot_boards::monitor::Monitor;
use pmuboot_hal::bus::Physical;

pub const BOARD: &Board = pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap();
pub const MONITOR: &Monitor = BOARD.monitor().unwrap();
// SAFETY: only the HAL's drivers get it, which add constant offsets and a checked core number to the board's
// bases: no address comes from the OS. Those are devices' registers, or the Pis' spin table, which assembly defines
// and no Rust reference covers. They are physical, and the one monitor with its MMU on, at EL2, has no devices.
pub const BUS: Physical = unsafe { Physical::new() };
