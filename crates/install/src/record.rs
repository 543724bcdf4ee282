//! `pmuboot-BOARD.list` in the boot folder: what the hooks need to know of an install.
//!
//! The record, not the hooks, says what is installed, so an `uninstall` that has only the card is final too.
//! Each line is a word and its value. Release 0.1.1 wrote `options` and `file` alone, and other words are ignored.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_boards::Board;

use crate::folder::Folder;
use crate::marked;

/// What is on record of one board in one boot folder.
#[derive(Clone, Default)]
pub struct Record {
    /// The options, as `pmuboot install` takes them. Without them, no hook installs again.
    pub options: Option<String>,
    pub entries: Vec<Entry>,
}

/// One line. Names count from the boot folder.
#[derive(Clone, PartialEq, Eq)]
pub enum Entry {
    /// A file that pmuboot made, and that goes with the record.
    File(String),
    /// The kernel that a copy was made from, and its CRC-32 at the time.
    Source { name: String, crc: u32 },
    /// A kernel that is wrapped under its own name.
    Wrapped(String),
}

impl Entry {
    /// For a file that is to be made. A shell and a boot loader read its name too.
    pub fn file(name: String) -> Result<Self> {
        ensure!(
            is_own_name(&name),
            "{name:?} has characters that a boot loader would misread: rename the kernel"
        );
        Ok(Self::File(name))
    }

    /// For the kernel at `path`, as it is now.
    pub fn source(name: String, path: &Path) -> Result<Self> {
        let sum = || -> std::io::Result<u32> {
            let (mut file, mut crc) =
                (BufReader::with_capacity(1 << 16, File::open(path)?), crc32fast::Hasher::new());
            while let piece @ [_, ..] = file.fill_buf()? {
                let length = piece.len();
                crc.update(piece);
                file.consume(length);
            }
            Ok(crc.finalize())
        };
        Ok(Self::Source { name, crc: sum().with_context(|| format!("cannot read {}", path.display()))? })
    }

    fn parse(word: &str, value: &str) -> Option<Self> {
        match word {
            "file" => Self::file(value.into()).ok(),
            "wrapped" => Some(Self::Wrapped(value.into())),
            "source" => {
                let (crc, name) = value.split_once(' ')?;
                Some(Self::Source { name: name.into(), crc: u32::from_str_radix(crc, 16).ok()? })
            }
            _ => None,
        }
    }
}

fn is_own_name(name: &str) -> bool {
    name.contains("pmuboot") && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+~-".contains(c))
}

impl Record {
    pub fn name(board: &Board) -> String {
        format!("pmuboot-{}.list", board.name)
    }

    pub fn path(folder: &Folder, board: &Board) -> Result<PathBuf> {
        folder.place(&Self::name(board))
    }

    /// An empty record stands for none.
    pub fn read(folder: &Folder, board: &Board) -> Result<Self> {
        let text = marked::read(&Self::path(folder, board)?)?.unwrap_or_default();
        let mut record = Self::default();
        for line in String::from_utf8_lossy(&text).lines() {
            match line.trim().split_once(' ') {
                Some(("options", options)) => record.options = Some(options.into()),
                Some((word, value)) => record.entries.extend(Entry::parse(word, value)),
                None => {}
            }
        }
        Ok(record)
    }

    /// The names of the files that go with it.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.entries
            .iter()
            .filter_map(|entry| if let Entry::File(name) = entry { Some(&**name) } else { None })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut text =
            String::from("# While this file is here, the system's hooks keep pmuboot installed.\n");
        text.extend(self.options.iter().map(|options| format!("options {options}\n")));
        text.extend(self.entries.iter().map(|entry| match entry {
            Entry::File(name) => format!("file {name}\n"),
            Entry::Source { name, crc } => format!("source {crc:08x} {name}\n"),
            Entry::Wrapped(name) => format!("wrapped {name}\n"),
        }));
        text.into()
    }
}
