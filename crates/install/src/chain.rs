//! What a way to boot must provide. Each is a file in `chains/`, and a name in the list in `chains.rs`.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use pmuboot_boards::Board;

use crate::folder::Folder;
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::{Entry, Record};

/// The part that only looks. It is all that `pmuctl` links, so it unpacks nothing and makes no image.
pub trait Layout: Sync {
    /// What boots the machine, as in "the system boots by …".
    fn name(&self) -> &'static str;

    /// Whether `--board` may name this board.
    fn serves(&self, board: &Board) -> bool;

    /// Where systems mount the boot folder, the likeliest first.
    fn places(&self) -> &'static [&'static str];

    /// Refuses a folder that is not laid out for this chain.
    fn check(&self, folder: &Folder) -> Result<()>;

    /// Refuses a machine or a configuration that cannot be served. It runs before [`Chain::install`], and for
    /// `doctor`, which would otherwise advise an install that is then refused.
    fn admit(&self, _site: &Site, _share: bool) -> Result<()> {
        Ok(())
    }

    /// When the trial of `--try` starts; `None` if the chain has none.
    fn trial(&self) -> Option<&'static str> {
        None
    }

    /// Whether Linux may get another device tree than the one that the boot loader was given.
    fn loads_own_tree(&self, _site: &Site) -> bool {
        true
    }

    /// The copy of a kernel that would boot, if its source has changed.
    fn stale(&self, _site: &Site, _record: &Record) -> Option<Stale> {
        None
    }
}

/// The part that plans changes. The machine must boot after each of them.
pub trait Chain: Layout {
    /// Installs, in place of whatever this chain has installed before. The files in the old record that
    /// [`Outcome::entries`] does not repeat are removed afterwards.
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome>;

    /// Takes out all that any release has installed by this chain, but for the record, its files and the hooks.
    /// It must find nothing to do in a folder of another kind.
    fn withdraw(&self, site: &Site, record: &Record, plan: &mut Plan) -> Result<()>;

    /// Deselects what an update could leave stale. The hooks install again when that has finished.
    fn pause(&self, _site: &Site, _record: &Record, _update: Update, _plan: &mut Plan) -> Result<()> {
        Ok(())
    }
}

/// What is about to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Any packages, which may or may not hold a kernel.
    Packages,
    /// A kernel.
    Kernel,
}

/// What the system must do for an install from now on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Upkeep {
    /// Nothing.
    None,
    /// Pause it before each update, and install again afterwards and at shutdown.
    Updates,
    /// Install again once the next boot has gone well.
    Confirmation,
}

/// What a chain tells of an install that it has planned.
pub struct Outcome {
    /// How to get the stock boot back by hand, as in "if the machine does not boot, …".
    pub recovery: String,
    pub upkeep: Upkeep,
    /// For the record, which exists only if there is upkeep.
    pub entries: Vec<Entry>,
}

impl Outcome {
    /// Of an install that no update can spoil.
    pub fn lasting(recovery: impl Into<String>) -> Self {
        Self { recovery: recovery.into(), upkeep: Upkeep::None, entries: Vec::new() }
    }

    /// Of one that is made again after each update.
    pub fn following(recovery: impl Into<String>, entries: Vec<Entry>) -> Self {
        Self { recovery: recovery.into(), upkeep: Upkeep::Updates, entries }
    }
}

/// A copy of a kernel that boots in place of one that has changed since.
#[derive(Clone, Debug)]
pub struct Stale {
    /// The copy.
    pub copy: PathBuf,
    /// The kernel that would boot without pmuboot.
    pub source: PathBuf,
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (copy, source) = (self.copy.display(), self.source.display());
        write!(f, "{copy} is a stale copy: it boots in place of {source}, which has changed")
    }
}
