//! The loader: runs once on the boot core, finds the OS, edits its device tree and prints the banner.

pub mod banner;
pub mod kernel;
pub mod tree;
pub mod xilinx;

#[cfg(target_os = "none")]
mod checksums;
#[cfg(target_os = "none")]
mod heap;
#[cfg(target_os = "none")]
mod linux_image;
#[cfg(target_os = "none")]
mod memory;
#[cfg(target_os = "none")]
pub mod program;
#[cfg(target_os = "none")]
mod qemu;
#[cfg(target_os = "none")]
mod raspberry_pi;
#[cfg(target_os = "none")]
mod spl;
