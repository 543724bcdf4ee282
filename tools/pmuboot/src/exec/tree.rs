//! The files that a job brings into the machine.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use pmuboot_image::files::{IMAGE_LIMIT, MIB};

use super::libraries::LINK_LIMIT;

#[derive(PartialEq)]
pub enum Entry {
    Folder,
    File(Vec<u8>),
    Link(PathBuf),
}

#[derive(Default)]
pub struct Tree {
    /// By absolute paths with no link in them. In this order a folder comes before what it holds.
    pub entries: BTreeMap<PathBuf, Entry>,
    /// The content of all files.
    pub bytes: u64,
}

impl Tree {
    /// Adds an entry at an absolute path. A folder that is there stays.
    pub fn insert(&mut self, path: &Path, mut entry: Entry) -> Result<()> {
        let place = self.make_way(path);
        if let Entry::File(content) = &mut entry {
            content.shrink_to_fit();
            self.bytes += content.len() as u64;
        }
        if self.entries.get(&place) != Some(&Entry::Folder)
            && let Some(Entry::File(old)) = self.entries.insert(place, entry)
        {
            self.bytes -= old.len() as u64;
        }
        check_size(self.bytes)
    }

    /// Adds every folder that `path` leads through, and gives where it leads.
    pub fn make_way(&mut self, path: &Path) -> PathBuf {
        self.follow(PathBuf::from("/"), path, &mut { LINK_LIMIT })
    }

    fn follow(&mut self, mut place: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
        for component in path.components() {
            while let (Entry::Link(target), 1..) =
                (self.entries.entry(place.clone()).or_insert(Entry::Folder), *links)
            {
                let target = target.clone();
                *links -= 1;
                place.pop();
                place = self.follow(place, &target, links);
            }
            match component {
                Component::ParentDir => drop(place.pop()),
                Component::CurDir => {}
                _ => place.push(component),
            }
        }
        place
    }

    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.entries.iter().filter_map(|(path, entry)| match entry {
            Entry::File(content) => Some((path.as_path(), content.as_slice())),
            Entry::Folder | Entry::Link(_) => None,
        })
    }
}

pub fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= IMAGE_LIMIT, "the machine's files may take {} MiB in all", IMAGE_LIMIT / MIB);
    Ok(())
}

pub fn path_of(path: &CStr) -> &Path {
    OsStr::from_bytes(path.to_bytes()).as_ref()
}
