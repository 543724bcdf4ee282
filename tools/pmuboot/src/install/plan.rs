//! The changes to a boot folder, worked out in full before the first is made.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use similar::TextDiff;

use crate::files;

/// Changes in the order in which they are made. The folder must boot after each one.
#[derive(Default)]
pub struct Plan {
    changes: Vec<Change>,
    notes: Vec<String>,
}

enum Change {
    Write { path: PathBuf, bytes: Vec<u8> },
    Edit { path: PathBuf, old: Vec<u8>, new: Vec<u8> },
    Remove { path: PathBuf },
}

impl Plan {
    /// Creates or replaces a file, unless it has these bytes already.
    pub fn write(&mut self, path: PathBuf, bytes: Vec<u8>) {
        if !files::read(&path, bytes.len() as u64).is_ok_and(|old| old == bytes) {
            self.changes.push(Change::Write { path, bytes });
        }
    }

    /// Changes a text file, which the user is shown as a diff.
    pub fn edit(&mut self, path: PathBuf, old: Vec<u8>, new: Vec<u8>) {
        if old != new {
            self.changes.push(Change::Edit { path, old, new });
        }
    }

    pub fn remove(&mut self, path: PathBuf) {
        self.changes.push(Change::Remove { path });
    }

    /// Tells the user something that the changes do not show.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn apply(&self) -> Result<()> {
        self.changes.iter().try_for_each(|change| match change {
            Change::Write { path, bytes } | Change::Edit { path, new: bytes, .. } => {
                files::write(path, bytes)
            }
            Change::Remove { path } => files::remove(path),
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for change in &self.changes {
            match change {
                Change::Write { path, bytes } => {
                    let verb = if path.exists() { "replace" } else { "create" };
                    writeln!(out, "{verb} {} ({} bytes)", path.display(), bytes.len())?;
                }
                Change::Edit { path, old, new } => {
                    let [old, new] = [old, new].map(|text| String::from_utf8_lossy(text));
                    let diff = TextDiff::from_lines(&old, &new);
                    writeln!(out, "edit {}", path.display())?;
                    write!(out, "{}", diff.unified_diff().context_radius(2))?;
                }
                Change::Remove { path } => writeln!(out, "remove {}", path.display())?,
            }
        }
        for note in &self.notes {
            writeln!(out, "note: {note}")?;
        }
        Ok(())
    }
}
