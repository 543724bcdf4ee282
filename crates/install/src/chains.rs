//! The ways into a boot chain.

pub mod extlinux;
pub mod pi;
pub mod script;
mod ti;
mod uefi;

use crate::chain::{Chain, Layout};

/// Two lists of the same chains, so that a program which only looks links no code that writes.
macro_rules! chains {
    ($($chain:expr),*) => {
        pub const LAYOUTS: &[&dyn Layout] = &[$(&$chain),*];
        pub const CHAINS: &[&dyn Chain] = &[$(&$chain),*];
    };
}

// In the order in which they are tried. U-Boot too looks for a menu first, and for a script only then.
chains![pi::RaspberryPi, ti::Ti, uefi::Uefi, extlinux::Extlinux, script::BootScript];
