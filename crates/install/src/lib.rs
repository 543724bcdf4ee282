//! Chooses a way into a boot chain, and installs pmuboot there.
//!
//! One rule holds throughout: at every instant, the board would boot the kernel that it would boot without
//! pmuboot, with that kernel's initrd.
//!
//! [`choose`] and [`stale`] only look, and link none of the code that writes. A way to boot is a file in
//! `chains/`, and a package manager one in `distros/`.

#![forbid(unsafe_code)]

mod chain;
mod chains;
mod choose;
mod disk;
mod distros;
mod effects;
mod error;
mod folder;
mod install;
mod job;
mod marked;
mod plan;
mod record;
mod sites;
mod upkeep;

pub use chain::{Stale, Update};
pub use choose::{Choice, Route, choose};
pub use error::{Error, Instead, Refusal};
pub use install::{Done, Request, Target, install, uninstall};
pub use upkeep::{Event, stale, tend};
