//! A root file system for the emulated Linux.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cpio::NewcBuilder;
use pmuboot_demo::NOBODY;

/// One of the programs in linux/demo, as built for a core.
macro_rules! guest_program {
    ($name:literal, $core:expr) => {
        if $core.is_armv8() {
            &include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "-arm64"))[..]
        } else {
            &include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "-armhf"))[..]
        }
    };
}
pub(crate) use guest_program;

/// Everything in it is the unprivileged user's, and has no date.
#[derive(Default)]
pub struct Initramfs {
    /// In this order a folder comes before what it holds.
    entries: BTreeMap<PathBuf, Entry>,
}

enum Entry {
    Folder,
    File(Vec<u8>),
    Link(&'static str),
    Device { major: u32, minor: u32 },
}

impl Initramfs {
    pub fn file(&mut self, path: impl AsRef<Path>, content: Vec<u8>) {
        self.insert(path.as_ref(), Entry::File(content));
    }

    pub fn folder(&mut self, path: impl AsRef<Path>) {
        self.insert(path.as_ref(), Entry::Folder);
    }

    pub fn link(&mut self, path: &str, target: &'static str) {
        self.insert(path.as_ref(), Entry::Link(target));
    }

    pub fn character_device(&mut self, path: impl AsRef<Path>, major: u32, minor: u32) {
        self.insert(path.as_ref(), Entry::Device { major, minor });
    }

    /// Adds an entry, and every folder that its path leads through.
    fn insert(&mut self, path: &Path, entry: Entry) {
        for folder in path.ancestors().skip(1) {
            self.entries.entry(folder.into()).or_insert(Entry::Folder);
        }
        self.entries.insert(path.into(), entry);
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut archive = Vec::new();
        for (path, entry) in &self.entries {
            let name = path.strip_prefix("/")?.to_string_lossy();
            let header = NewcBuilder::new(if name.is_empty() { "." } else { &name }).uid(NOBODY).gid(NOBODY);
            let (header, content) = match entry {
                Entry::Folder => (header.mode(0o040_755), &[][..]),
                Entry::File(content) => (header.mode(0o100_755), &content[..]),
                Entry::Link(target) => (header.mode(0o120_777), target.as_bytes()),
                Entry::Device { major, minor } => {
                    (header.mode(0o020_666).rdev_major(*major).rdev_minor(*minor), &[][..])
                }
            };
            let mut writer = header.write(archive, content.len().try_into()?);
            writer.write_all(content)?;
            archive = writer.finish()?;
        }
        Ok(cpio::newc::trailer(archive)?)
    }
}
