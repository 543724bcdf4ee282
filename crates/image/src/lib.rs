//! Makes and reads boot images: kernels, FIT, legacy, TI and sunxi.

pub mod arm64;
mod chip;
pub mod device_tree;
mod elf;
pub mod files;
pub mod firmware;
pub mod kernel;
mod sunxi;
pub mod ti;
pub mod uboot;
pub mod unpack;
mod verify;
mod wrap;
pub mod wrong_call;

pub use elf::executable;
pub use verify::verify;
pub use wrap::{elf_address, make, wrap};
