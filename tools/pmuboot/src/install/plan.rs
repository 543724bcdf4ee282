//! The changes to a boot folder and its system, worked out in full before the first is made.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_image::files;
use similar::TextDiff;

use super::folder::Folder;

/// Changes in the order in which they are made. The machine must boot after each one.
#[derive(Default)]
pub struct Plan {
    /// What killed commands left in the folders that the plan concerns. It goes first, which frees its space.
    leftovers: BTreeSet<PathBuf>,
    changes: Vec<Change>,
    notes: Vec<String>,
}

enum Change {
    Create { path: PathBuf, bytes: Vec<u8> },
    Replace { path: PathBuf, bytes: Vec<u8> },
    Edit { path: PathBuf, old: Vec<u8>, new: Vec<u8>, diff: String },
    Rename { from: PathBuf, to: PathBuf },
    Remove { path: PathBuf },
    MakeExecutable { path: PathBuf },
    MakeFolder { path: PathBuf },
    RemoveIfEmpty { path: PathBuf },
}

impl Plan {
    pub fn in_folder(folder: &Folder) -> Self {
        let mut plan = Self::default();
        plan.sweep(folder.root());
        plan
    }

    /// Creates or replaces a file, unless it has these bytes already.
    pub fn write(&mut self, path: PathBuf, bytes: Vec<u8>) {
        self.sweep_beside(&path);
        if !path.exists() {
            let missing: Vec<_> = path.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
            self.changes
                .extend(missing.into_iter().rev().map(|path| Change::MakeFolder { path: path.into() }));
            self.changes.push(Change::Create { path, bytes });
        } else if !files::read(&path, bytes.len() as u64).is_ok_and(|old| old == bytes) {
            self.changes.push(Change::Replace { path, bytes });
        }
    }

    /// Changes a text file, which the user is shown as a diff. `None` stands for no file.
    pub fn edit(&mut self, path: PathBuf, old: Option<Vec<u8>>, new: Option<Vec<u8>>) {
        match (old, new) {
            (Some(old), Some(new)) => self.edit_inside(path, [old.clone(), new.clone()], [old, new]),
            (None, Some(new)) => self.write(path, new),
            (_, None) => self.remove(path),
        }
    }

    /// Changes a file that holds a text: both are given as they are and as they will be.
    pub fn edit_inside(&mut self, path: PathBuf, [old, new]: [Vec<u8>; 2], texts: [Vec<u8>; 2]) {
        self.sweep_beside(&path);
        if old != new {
            let [before, after] = texts.each_ref().map(|text| String::from_utf8_lossy(text));
            let diff = TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).to_string();
            self.changes.push(Change::Edit { path, old, new, diff });
        }
    }

    /// Puts one file in another's place, which needs no free space.
    pub fn rename(&mut self, from: PathBuf, to: PathBuf) {
        self.changes.push(Change::Rename { from, to });
    }

    /// Removes a file, if it is there.
    pub fn remove(&mut self, path: PathBuf) {
        self.sweep_beside(&path);
        let is_planned = |change: &Change| matches!(change, Change::Remove { path: other } if *other == path);
        if path.is_file() && !self.changes.iter().any(is_planned) {
            self.changes.push(Change::Remove { path });
        }
    }

    pub fn make_executable(&mut self, path: PathBuf) {
        if !fs::metadata(&path).is_ok_and(|file| file.permissions().mode() & 0o100 != 0) {
            self.changes.push(Change::MakeExecutable { path });
        }
    }

    /// Removes a folder, unless someone else has put a file in it.
    pub fn remove_if_empty(&mut self, path: PathBuf) {
        if path.is_dir() {
            self.changes.push(Change::RemoveIfEmpty { path });
        }
    }

    /// Tells the user something that the changes do not show.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.leftovers.is_empty()
            && self.changes.iter().all(|change| matches!(change, Change::RemoveIfEmpty { .. }))
    }

    pub fn apply(&self) -> Result<()> {
        self.run().map_err(|(_, error)| error)
    }

    /// After a failure, such as a full disk, goes back as far as it can.
    pub fn apply_or_undo(&self) -> Result<()> {
        self.run().map_err(|(done, error)| {
            // It must stop at a change that stays: what came before may be what that one needs.
            self.changes[..done].iter().rev().all(Change::undo);
            error
        })
    }

    /// A failure comes with the number of changes that were made.
    fn run(&self) -> Result<(), (usize, anyhow::Error)> {
        self.leftovers.iter().try_for_each(|path| files::remove(path)).map_err(|error| (0, error))?;
        self.changes
            .iter()
            .enumerate()
            .try_for_each(|(done, change)| change.make().map_err(|error| (done, error)))
    }

    fn sweep_beside(&mut self, path: &Path) {
        path.parent().inspect(|folder| self.sweep(folder));
    }

    fn sweep(&mut self, folder: &Path) {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        self.leftovers.extend(entries.filter(|path| files::is_temporary(path)));
    }
}

impl Change {
    fn make(&self) -> Result<()> {
        match self {
            Self::Create { path, bytes } | Self::Replace { path, bytes } => files::write(path, bytes),
            Self::Edit { path, old, new, .. } => files::edit(path, old, new),
            Self::Rename { from, to } => files::rename(from, to),
            Self::Remove { path } => files::remove(path),
            Self::MakeExecutable { path } => fs::set_permissions(path, Permissions::from_mode(0o755))
                .with_context(|| format!("cannot make {} executable", path.display())),
            Self::MakeFolder { path } => {
                fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
            }
            Self::RemoveIfEmpty { path } => {
                fs::remove_dir(path).ok();
                Ok(())
            }
        }
    }

    /// Whether it could be undone.
    fn undo(&self) -> bool {
        match self {
            Self::Create { path, .. } => files::remove(path).is_ok(),
            Self::Edit { path, old, new, .. } => files::edit(path, new, old).is_ok(),
            Self::MakeFolder { path } => Self::RemoveIfEmpty { path: path.clone() }.make().is_ok(),
            Self::MakeExecutable { .. } | Self::RemoveIfEmpty { .. } => true,
            Self::Replace { .. } | Self::Rename { .. } | Self::Remove { .. } => false,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for path in &self.leftovers {
            writeln!(out, "remove {} (left by a command that was killed)", path.display())?;
        }
        for change in &self.changes {
            match change {
                Change::Create { path, bytes } => {
                    writeln!(out, "create {} ({} bytes)", path.display(), bytes.len())?
                }
                Change::Replace { path, bytes } => {
                    writeln!(out, "replace {} ({} bytes)", path.display(), bytes.len())?
                }
                Change::Edit { path, diff, .. } => write!(out, "edit {}\n{diff}", path.display())?,
                Change::Rename { from, to } => writeln!(out, "move {} to {}", from.display(), to.display())?,
                Change::Remove { path } => writeln!(out, "remove {}", path.display())?,
                Change::MakeExecutable { .. } | Change::MakeFolder { .. } | Change::RemoveIfEmpty { .. } => {}
            }
        }
        for note in &self.notes {
            writeln!(out, "note: {note}")?;
        }
        Ok(())
    }
}
