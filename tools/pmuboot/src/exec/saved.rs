//! A machine that has booted, and the cache that keeps it between runs.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use pmuboot_image::files::{self, IMAGE_LIMIT};

use crate::machine;

/// So many are kept: those that were used last.
const KEPT: usize = 8;
const PAGE_BYTES: usize = 4096;
/// Stands for the offset of the part that is QEMU's own state.
const STATE: u64 = u64::MAX;

/// Parts that each have an offset in memory, a length and their bytes; then a CRC-32 of them all.
pub struct Saved(Vec<u8>);

impl Saved {
    /// Of the first `bytes` of `memory`, the pages that are not zero.
    pub fn new(state: &[u8], memory: &File, bytes: u64) -> Result<Self> {
        let mut saved = Self(Vec::new());
        let mut buffer = vec![0; 1 << 20];
        for start in (0..bytes).step_by(buffer.len()) {
            memory.read_exact_at(&mut buffer, start)?;
            let (pages, mut offset) = (buffer.as_chunks::<PAGE_BYTES>().0, start);
            let is_zero = |page: &[u8; PAGE_BYTES]| *page == [0; _];
            for run in pages.chunk_by(|a, b| is_zero(a) == is_zero(b)) {
                if !is_zero(&run[0]) {
                    saved.push(offset, run.as_flattened());
                }
                offset += size_of_val(run) as u64;
            }
        }
        saved.push(STATE, state);
        saved.0.extend(crc32fast::hash(&saved.0).to_le_bytes());
        Ok(saved)
    }

    fn push(&mut self, offset: u64, bytes: &[u8]) {
        self.0.extend([offset, bytes.len() as u64].map(u64::to_le_bytes).as_flattened());
        self.0.extend(bytes);
    }

    /// Fills `memory`, and gives QEMU's state.
    pub fn restore(&self, memory: &File) -> Result<&[u8]> {
        let mut rest = &self.0[..];
        loop {
            let mut part = || {
                let mut number = || Some(u64::from_le_bytes(rest.split_off(..8)?.try_into().ok()?));
                let (offset, length) = (number()?, number()?);
                Some((offset, rest.split_off(..usize::try_from(length).ok()?)?))
            };
            match part().context("the saved machine is damaged")? {
                (STATE, state) => return Ok(state),
                (offset, bytes) => memory.write_all_at(bytes, offset)?,
            }
        }
    }

    /// `None` if the cache has none, or a damaged one.
    pub fn read(key: &str) -> Option<Self> {
        let path = folder()?.join(key);
        let bytes = files::read(&path, IMAGE_LIMIT).ok()?;
        let (content, sum) = bytes.split_last_chunk()?;
        File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok();
        (crc32fast::hash(content) == u32::from_le_bytes(*sum)).then_some(Self(bytes))
    }

    /// Without a cache, each run only takes longer.
    pub fn keep(&self, key: &str) {
        folder().map(|folder| self.write(&folder, key));
    }

    /// It does not wait for the disk, since the checksum finds what a power cut leaves.
    fn write(&self, folder: &Path, key: &str) -> Result<()> {
        fs::create_dir_all(folder)?;
        let mut new = tempfile::NamedTempFile::new_in(folder)?;
        new.write_all(&self.0)?;
        new.persist(folder.join(key))?;
        let dated = |file: fs::DirEntry| Some((file.metadata().ok()?.modified().ok()?, file.path()));
        let mut all: Vec<_> = folder.read_dir()?.flatten().filter_map(dated).collect();
        all.sort();
        Ok(all.iter().rev().skip(KEPT).try_for_each(|(_, path)| fs::remove_file(path))?)
    }
}

fn folder() -> Option<PathBuf> {
    Some(machine::cache()?.join("saved-machines"))
}
