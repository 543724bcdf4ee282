//! The changes to a boot folder and its system, worked out in full before the first is made.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::Result;
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_system::Root;
use pmuboot_system::files::entries;
use similar::TextDiff;

use crate::disk::{self, Content};

/// Ends each file of ours in a system, so that the folders go with it.
const FOLDERS_MADE: &str = "# Folders that pmuboot made for this file: ";

/// Changes in the order in which they are made. The machine must boot after each one.
#[derive(Default)]
pub struct Plan {
    /// What killed commands left in the folders that the plan concerns: a temporary file, or the length that a
    /// file was to be cut to. It goes first, which frees its space.
    leftovers: BTreeMap<PathBuf, Option<u64>>,
    swept: BTreeSet<PathBuf>,
    changes: Vec<Change>,
    notes: Vec<String>,
}

enum Change {
    Write {
        path: PathBuf,
        content: Content,
    },
    Edit {
        path: PathBuf,
        old: Vec<u8>,
        new: Vec<u8>,
        diff: String,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    Remove {
        path: PathBuf,
        folders: usize,
    },
    /// A change that is no file's. It comes with its description, and is not undone.
    Other(String, Box<dyn Fn() -> Result<()>>),
}

impl Plan {
    /// Creates or replaces a file, unless it has these bytes already.
    pub fn write(&mut self, path: PathBuf, bytes: Vec<u8>) {
        self.put(path, Content::Data(bytes));
    }

    /// As [`Self::write`], for a program or a link too.
    pub fn put(&mut self, path: PathBuf, content: Content) {
        self.sweep_beside(&path);
        let holds = |bytes: &[u8]| files::read(&path, bytes.len() as u64).is_ok_and(|old| old == bytes);
        let is_there = match &content {
            Content::Data(bytes) => holds(bytes),
            Content::Program(bytes) => holds(bytes) && is_program(&path),
            Content::Link(target) => fs::read_link(&path).is_ok_and(|old| old == Path::new(target)),
        };
        if !is_there || self.changes.iter().any(|change| change.path() == Some(&path)) {
            self.changes.push(Change::Write { path, content });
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
            // Past this time the diff is still right, and only longer than it need be.
            let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&before, &after);
            let diff = diff.unified_diff().context_radius(2).to_string();
            self.changes.push(Change::Edit { path, old, new, diff });
        }
    }

    /// Puts one file in another's place, which needs no free space.
    pub fn rename(&mut self, from: PathBuf, to: PathBuf) {
        self.sweep_beside(&to);
        self.changes.push(Change::Rename { from, to });
    }

    /// Removes a file, if it is there.
    pub fn remove(&mut self, path: PathBuf) {
        self.remove_with_folders(path, 0);
    }

    /// Removes a file, and as many of the `folders` above it as hold nothing else by then.
    pub fn remove_with_folders(&mut self, path: PathBuf, folders: usize) {
        self.sweep_beside(&path);
        path.ancestors().skip(2).take(folders).for_each(|folder| self.sweep(folder));
        let last = self.changes.iter().rfind(|change| change.path() == Some(&path));
        if last.map_or(path.is_file() || path.is_symlink(), |change| !matches!(change, Change::Remove { .. }))
        {
            self.changes.push(Change::Remove { path, folders });
        }
    }

    /// Writes a file of a system that is ours alone, and whose comments start with `#`. One that starts with
    /// `#!` is made executable.
    pub fn add_to(&mut self, root: &Root, name: &str, text: &str) {
        let path = root.path(name);
        let text = match folders_made(root, name).unwrap_or_else(|| disk::missing_folders(&path)) {
            0 => text.into(),
            made => format!("{text}{FOLDERS_MADE}{made}\n"),
        };
        let kind = if text.starts_with("#!") { Content::Program } else { Content::Data };
        self.put(path, kind(text.into()));
    }

    /// Takes away what [`Self::add_to`] made.
    pub fn remove_from(&mut self, root: &Root, name: &str) {
        let depth = name.matches('/').count().saturating_sub(1);
        self.remove_with_folders(root.path(name), folders_made(root, name).unwrap_or(0).min(depth));
    }

    /// Does something that is no change to a file.
    pub fn run(&mut self, description: impl Into<String>, action: impl Fn() -> Result<()> + 'static) {
        self.changes.push(Change::Other(description.into(), Box::new(action)));
    }

    /// Tells the user something that the changes do not show.
    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Goes on with another plan.
    pub fn append(&mut self, other: Self) {
        self.leftovers.extend(other.leftovers);
        self.changes.extend(other.changes);
        other.notes.into_iter().for_each(|note| self.note(note));
    }

    pub fn is_empty(&self) -> bool {
        self.leftovers.is_empty() && self.changes.is_empty()
    }

    pub fn apply(&self) -> Result<()> {
        self.clear_leftovers()?;
        self.changes.iter().try_for_each(Change::make)
    }

    /// After a failure, such as a full disk, goes back as far as it can.
    pub fn apply_or_undo(&self) -> Result<()> {
        self.clear_leftovers()?;
        let mut back = Vec::new();
        let done = self.changes.iter().try_for_each(|change| {
            let opposite = change.opposite()?;
            change.make().map(|()| back.extend(opposite.into_iter().rev()))
        });
        // It must stop at a change that stays: what came before may be what that one needs.
        done.inspect_err(|_| _ = back.iter().rev().try_for_each(Change::make))
    }

    fn clear_leftovers(&self) -> Result<()> {
        self.leftovers.iter().try_for_each(|(path, cut)| match cut {
            Some(length) => disk::shorten(path, *length),
            None => disk::remove(path, 0),
        })
    }

    /// Looks for leftovers where a change to `path` would have left them.
    fn sweep_beside(&mut self, path: &Path) {
        if let Some(folder) = path.ancestors().nth(1 + disk::missing_folders(path)) {
            self.sweep(folder);
        }
    }

    /// Has the plan clear up after killed commands in a folder.
    pub fn sweep(&mut self, folder: &Path) {
        if !self.swept.insert(folder.into()) {
            return;
        }
        for path in entries(folder).map(|entry| entry.path()) {
            let cut = disk::pending_cut(&path);
            if cut.is_some() || files::is_temporary(&path) {
                self.leftovers.insert(path, cut);
            }
        }
    }
}

fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
}

fn folders_made(root: &Root, name: &str) -> Option<usize> {
    String::from_utf8(root.fact(name)?).ok()?.split_once(FOLDERS_MADE)?.1.trim().parse().ok()
}

impl Change {
    fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Write { path, .. } | Self::Edit { path, .. } | Self::Remove { path, .. } => Some(path),
            Self::Rename { to, .. } => Some(to),
            Self::Other(..) => None,
        }
    }

    fn make(&self) -> Result<()> {
        match self {
            Self::Write { path, content } => disk::create(path, content),
            Self::Edit { path, old, new, .. } => disk::edit(path, old, new),
            Self::Rename { from, to } => disk::rename(from, to),
            Self::Remove { path, folders } => disk::remove(path, *folders),
            Self::Other(_, action) => action(),
        }
    }

    /// The changes that would undo this one, which is not made yet.
    fn opposite(&self) -> Result<Vec<Self>> {
        let restore = |path: &PathBuf| -> Result<Self> {
            let content = match fs::read_link(path) {
                Ok(target) => Content::Link(target.to_string_lossy().into()),
                Err(_) if !path.exists() => {
                    return Ok(Self::Remove { path: path.clone(), folders: disk::missing_folders(path) });
                }
                // On FAT every file looks like a program.
                Err(_) => match files::read(path, IMAGE_LIMIT)? {
                    bytes if bytes.starts_with(b"#!") && is_program(path) => Content::Program(bytes),
                    bytes => Content::Data(bytes),
                },
            };
            Ok(Self::Write { path: path.clone(), content })
        };
        Ok(match self {
            Self::Write { path, .. } | Self::Remove { path, .. } => vec![restore(path)?],
            Self::Edit { path, old, new, .. } => {
                vec![Self::Edit {
                    path: path.clone(),
                    old: new.clone(),
                    new: old.clone(),
                    diff: String::new(),
                }]
            }
            Self::Rename { from, to } => vec![restore(from)?, restore(to)?],
            Self::Other(..) => Vec::new(),
        })
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (path, cut) in &self.leftovers {
            let verb = if cut.is_some() { "shorten" } else { "remove" };
            writeln!(out, "{verb} {} (left by a command that was killed)", path.display())?;
        }
        for (at, change) in self.changes.iter().enumerate() {
            match change {
                // Only the last of several writes to one file is of interest.
                Change::Write { path, .. }
                    if self.changes[at + 1..].iter().any(|it| it.path() == Some(path)) => {}
                Change::Write { path, content: Content::Link(target) } => {
                    writeln!(out, "link {} to {target}", path.display())?;
                }
                Change::Write { path, content: Content::Data(bytes) | Content::Program(bytes) } => {
                    let verb = if path.exists() { "replace" } else { "create" };
                    writeln!(out, "{verb} {} ({} bytes)", path.display(), bytes.len())?;
                }
                Change::Edit { path, diff, .. } => write!(out, "edit {}\n{diff}", path.display())?,
                Change::Rename { from, to } => writeln!(out, "move {} to {}", from.display(), to.display())?,
                Change::Remove { path, .. } => writeln!(out, "remove {}", path.display())?,
                Change::Other(description, _) => writeln!(out, "{description}")?,
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "note: {note}"))
    }
}
