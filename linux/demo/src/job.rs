//! How the host tells the supervisor what to run.
//!
//! The machine is saved before it knows its job. Its last [`WINDOW_BYTES`] of memory are not Linux's: there the host
//! puts the job as [records](crate::record), and there it finds the files that the program wrote.

use core::ffi::CStr;

/// Room for 512 MiB of files, and their names.
pub const WINDOW_BYTES: usize = 640 << 20;
/// The window's physical address in MiB, as a little-endian `u32`.
pub const WINDOW_ADDRESS: &CStr = c"/.pmuboot/window";
/// The device through which it is mapped.
pub const MEMORY: &CStr = c"/.pmuboot/mem";
/// The supervisor's function at which the machine is saved.
pub const SAVE_POINT: &str = "saved_here";

/// Words that each end in a NUL: the working folder, the program's path, the environment, an empty one, and the
/// arguments.
pub const COMMAND: &CStr = c"/.pmuboot/command";
/// The most bytes in [`COMMAND`]. With the words' addresses, it is all that Linux takes.
pub const BYTES: usize = 1 << 20;
/// The most words in it.
pub const WORDS: usize = 100_000;
/// Standard input, if it is a file.
pub const INPUT: &CStr = c"/.pmuboot/input";
