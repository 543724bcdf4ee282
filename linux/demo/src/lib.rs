//! What the programs that `pmuboot run` and `pmuboot exec` boot share with each other and with the host.

#![no_std]

pub mod job;
#[cfg(feature = "bare")]
pub mod linux;
pub mod message;
pub mod record;

/// The unprivileged user, and its group.
pub const NOBODY: u32 = 65534;
/// How the demo's last line ends.
pub const DEMO_DONE: &str = "cores count; powering off";
