//! A boot folder, whose names have no letter case even where it is a copy of the FAT partition.

use std::fs::{self, File, TryLockError};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_system::Root;

/// The root of a boot partition.
pub struct Folder {
    root: PathBuf,
    /// What no link may lead out of: the folder's system, or else the folder itself.
    bounds: Root,
    /// The folder itself is what is locked, so a killed command leaves no lock file.
    _lock: Option<File>,
}

impl Folder {
    /// For looking only. `system` is the root file system that it may be a part of.
    pub fn open(path: &Path, system: Option<&Root>) -> Result<Self> {
        ensure!(
            path.is_dir(),
            "{} is not a folder: name the one where the boot partition is mounted",
            path.display()
        );
        let inside = |system: &Root| {
            let (path, top) = (path.canonicalize().ok()?, system.folder().canonicalize().ok()?);
            Some((system.path(path.strip_prefix(top).ok()?), system.clone()))
        };
        let (root, bounds) = system.and_then(inside).unwrap_or_else(|| (path.into(), Root::at(path)));
        Ok(Self { root, bounds, _lock: None })
    }

    /// Waits until no other pmuboot works in the folder, and keeps them out from the first look to the last write.
    pub fn lock(self) -> Result<Self> {
        let root = self.root.display();
        let lock = File::open(&self.root).with_context(|| format!("cannot open {root}"))?;
        // Any other error is that of a file system with no such lock, such as NFS.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            eprintln!("waiting for another command to finish with {root}");
            lock.lock().with_context(|| format!("cannot lock {root}"))?;
        }
        Ok(Self { _lock: Some(lock), ..self })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The file that firmware would find under `name`.
    pub fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(Some(self.place(name)?).filter(|path| path.is_file() && !name.split('/').any(|part| part == "..")))
    }

    /// The path to write `name` to, in the letter case of as much of it as is there already.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        let mut path = self.root.clone();
        for part in name.split('/').filter(|part| !matches!(*part, "" | "." | "..")) {
            let mut same = names(&path)?.into_iter().filter(|name| name.eq_ignore_ascii_case(part));
            let found = same.next();
            if let (Some(one), Some(other)) = (&found, same.next()) {
                let [one, other] = [one, &other].map(|name| path.join(name).display().to_string());
                bail!("{one} and {other} would be one file on a boot partition: remove one of them");
            }
            path.push(found.as_deref().unwrap_or(part));
            path = self.bounds.path(path.strip_prefix(self.bounds.folder())?);
        }
        Ok(path)
    }

    /// The names in one of its folders, in order.
    pub fn list(&self, name: &str) -> Result<Vec<String>> {
        names(&self.place(name)?)
    }
}

fn names(folder: &Path) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let list =
        || fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect();
    let names: std::io::Result<Vec<String>> = list();
    let mut names = names.with_context(|| format!("cannot list {}", folder.display()))?;
    names.sort();
    Ok(names)
}

/// The first bytes of a file.
pub fn head(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}
