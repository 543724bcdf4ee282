//! Finding boot folders in a system.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use pmuboot_boards::Board;
use pmuboot_image::{files, wrong_call};
use pmuboot_system::files::entries;
use pmuboot_system::{Root, System};

use crate::chain::Layout;
use crate::chains::LAYOUTS;
use crate::error::is_io;
use crate::folder::Folder;
use crate::job::Site;
use crate::record::Record;

/// The chains that serve a board, each with its place in the lists of `chains.rs`.
pub fn layouts(board: &Board) -> impl Iterator<Item = (usize, &'static dyn Layout)> {
    LAYOUTS.iter().copied().enumerate().filter(|(_, layout)| layout.serves(board))
}

pub fn open<'a>(board: &'static Board, path: &Path, system: Option<&'a System>) -> Result<Site<'a>> {
    Ok(Site { board, folder: Folder::open(path, system.map(|system| &system.root))?, system })
}

/// The folders of a system in which the board's chains are usually found.
pub fn places(board: &Board, root: &Root) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for path in layouts(board).flat_map(|(_, layout)| layout.places()).map(|place| root.path(place)) {
        if path.is_dir() && !paths.contains(&path) {
            paths.push(path);
        }
    }
    paths
}

/// The first of the board's chains that the folder is laid out for.
pub fn chain_at(site: &Site) -> Result<usize> {
    let mut causes = Vec::new();
    for (index, layout) in layouts(site.board) {
        match layout.check(&site.folder) {
            Ok(()) => return Ok(index),
            Err(error) if is_io(&error) => return Err(error),
            Err(error) => causes.push(format!("{error:#}")),
        }
    }
    bail!(causes.join("; "))
}

/// The board's boot folder in a system, if it has one.
pub fn find<'a>(board: &'static Board, system: &'a System) -> Result<Option<Site<'a>>> {
    for path in places(board, &system.root) {
        let site = open(board, &path, Some(system))?;
        match chain_at(&site) {
            Ok(_) => return Ok(Some(site)),
            // One that only root may read must be reported as that, not as missing.
            Err(error) if is_io(&error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// The folder that was named, or else the system's own.
pub fn locate<'a>(
    board: &'static Board,
    named: Option<&Path>,
    system: Option<&'a System>,
) -> Result<Site<'a>> {
    if layouts(board).next().is_none() {
        wrong_call!("{} has no boot folder to install in: it is started by {}", board.name, board.started_by);
    }
    match (named, system) {
        (Some(path), _) => open(board, path, system),
        (None, None) => wrong_call!("name a boot folder, or a system with --root"),
        (None, Some(system)) => find(board, system)?.map_or_else(
            || {
                let usual = layouts(board).next().map(|(_, layout)| layout.places().join(", "));
                bail!(
                    "found no boot folder for this board in {}: mount it, or name it",
                    usual.unwrap_or_default()
                )
            },
            Ok,
        ),
    }
}

/// Where the hooks look for a board's record: the usual places, and any partition that is mounted in `/boot`.
/// Another folder there is a backup, such as `rpi-update` makes.
pub fn watched(board: &Board, root: &Root) -> Vec<PathBuf> {
    let boot = root.path("/boot");
    let device = |path: &Path| path.symlink_metadata().ok().filter(|it| it.is_dir()).map(|it| it.dev());
    let mut paths = places(board, root);
    for path in entries(&boot).map(|entry| entry.path()) {
        let is_mounted = device(&path).is_some_and(|own| Some(own) != device(&boot));
        if is_mounted && !paths.iter().any(|other| files::same(other, &path)) {
            paths.push(path);
        }
    }
    paths
}

/// Every install of a system that has a record.
pub fn recorded(system: &System) -> Vec<Site<'_>> {
    let in_folders = |board: &'static Board| {
        watched(board, &system.root).into_iter().filter_map(move |path| open(board, &path, Some(system)).ok())
    };
    let is_recorded = |site: &Site| Record::path(&site.folder, site.board).is_ok_and(|path| path.is_file());
    pmuboot_boards::ALL.iter().flat_map(in_folders).filter(is_recorded).collect()
}
