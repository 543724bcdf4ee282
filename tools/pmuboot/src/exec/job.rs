//! Writes a run's job into the machine's window.

use std::io::{BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use pmuboot_demo::job::{INPUT, WINDOW_BYTES};
use pmuboot_demo::record::{self, HEADER_BYTES, Kind, padded};

use super::input::Input;
use super::root::Root;
use super::tree::{self, Entry, path_of};

/// As in Linux, with the NUL.
const PATH_MAX: usize = 4096;

pub struct Job<'a> {
    pub root: &'a Root,
    /// The places of what is to be copied back.
    pub wanted: &'a [PathBuf],
    pub input: Input,
    pub seed: u64,
}

impl Job<'_> {
    /// The content of its files.
    pub fn bytes(&self) -> Result<u64> {
        let input = if let Input::File(bytes) | Input::Stream(bytes) = &self.input { bytes.len() } else { 0 };
        let bytes = self.root.tree.bytes + input as u64;
        tree::check_size(bytes).map(|()| bytes)
    }

    pub fn write(&self, window: impl Write) -> Result<()> {
        let (mut window, mut length) = (BufWriter::new(window), HEADER_BYTES);
        let mut put = |kind, name: &Path, body: &[u8]| {
            ensure!(name.as_os_str().len() < PATH_MAX, "the path {} is too long for Linux", name.display());
            let name = terminated(name);
            for part in [&record::header(kind, name.len() as u16, body.len() as u32), &name[..], body] {
                length += padded(part.len());
                ensure!(length <= WINDOW_BYTES, "the machine's files have too many names, or too long ones");
                window.write_all(part)?;
                window.write_all(&[0; 8][..padded(part.len()) - part.len()])?;
            }
            Ok(())
        };
        let nameless = Path::new("");
        self.wanted.iter().try_for_each(|path| put(Kind::Wanted, path, &[]))?;
        put(Kind::Seed, nameless, &self.seed.to_le_bytes())?;
        match &self.input {
            Input::File(bytes) => put(Kind::Executable, path_of(INPUT), bytes)?,
            Input::Stream(bytes) => put(Kind::Input, nameless, bytes)?,
            Input::Unread => put(Kind::InputReady, nameless, &[])?,
            Input::Silent | Input::Terminal => {}
        }
        for (path, entry) in &self.root.tree.entries {
            match entry {
                Entry::Folder => put(Kind::Folder, path, &[])?,
                Entry::File(content) => put(Kind::Executable, path, content)?,
                Entry::Link(target) => put(Kind::Link, path, &terminated(target))?,
            }
        }
        self.root.binds.iter().try_for_each(|(folder, place)| put(Kind::Bind, place, &terminated(folder)))?;
        Ok(window.flush()?)
    }
}

fn terminated(path: &Path) -> Vec<u8> {
    [path.as_os_str().as_bytes(), &[0]].concat()
}
