//! A boot folder, whose names have no letter case even where it is a copy of the FAT partition.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

/// The root of a boot partition.
pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(
            root.is_dir(),
            "{} is not a folder: name the one where the boot partition is mounted",
            root.display()
        );
        Ok(Self { root: root.into() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The file that firmware would find under `name`, which may have `/` in it but cannot leave the folder.
    pub fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        let mut path = self.root.clone();
        for part in name.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match entry(&path, part)? {
                Some(entry) => path = entry,
                None => return Ok(None),
            }
        }
        Ok(path.is_file().then_some(path))
    }

    /// The path to write `name` to: the file that is there already, or a new one.
    pub fn place(&self, name: &str) -> Result<PathBuf> {
        Ok(self.find(name)?.unwrap_or_else(|| self.root.join(name)))
    }
}

fn entry(folder: &Path, name: &str) -> Result<Option<PathBuf>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let mut found: Option<PathBuf> = None;
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let entry = entry?;
        if entry.file_name().eq_ignore_ascii_case(name)
            && let Some(other) = found.replace(entry.path())
        {
            bail!(
                "{} and {} would be one file on a boot partition: remove one of them",
                other.display(),
                entry.path().display()
            );
        }
    }
    Ok(found)
}
