//! What the window holds: records that each have a header, a name and a body, all aligned to 8 bytes.

use core::ffi::CStr;
use core::iter;

/// What a record is. Zeros end the list.
#[derive(Clone, Copy, PartialEq, Debug)]
#[repr(u16)]
pub enum Kind {
    /// To the supervisor, before all others: a path whose files are to be sent back.
    Wanted = 1,
    /// To it: the seed, as a little-endian `u64`.
    Seed,
    /// To it: a folder to show at the name too.
    Bind,
    /// To it: all of standard input, which is a pipe.
    Input,
    /// To it: standard input is a pipe that `poll` finds ready, so that a program that asks goes on to read.
    InputReady,
    /// Both ways.
    Folder,
    /// Both ways, with its target.
    Link,
    /// Both ways: a file that may be run. Those from the host all may.
    Executable,
    /// From it: any other file.
    File,
    /// From it: a file that the program changed, and that is not sent back.
    Left,
}

/// One record.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// What it is.
    pub kind: Kind,
    /// An absolute path, or empty.
    pub name: &'a CStr,
    /// As its kind says.
    pub body: &'a [u8],
}

/// The length of a header.
pub const HEADER_BYTES: usize = 8;

/// What a name or a body takes, with its padding.
pub fn padded(length: usize) -> usize {
    length.next_multiple_of(8)
}

/// The header for a name with this length, its NUL included, and a body with that.
pub fn header(kind: Kind, name: u16, body: u32) -> [u8; HEADER_BYTES] {
    (kind as u64 | u64::from(name) << 16 | u64::from(body) << 32).to_le_bytes()
}

impl Record<'_> {
    /// What it takes in the window.
    pub fn bytes(&self) -> usize {
        HEADER_BYTES + padded(self.name.count_bytes() + 1) + padded(self.body.len())
    }
}

/// The records at the start of `window`.
pub fn all(mut window: &[u8]) -> impl Iterator<Item = Record<'_>> + Clone {
    use Kind::*;
    iter::from_fn(move || {
        let (header, rest) = window.split_first_chunk()?;
        let header = u64::from_le_bytes(*header);
        let (name, body) = (usize::from((header >> 16) as u16), (header >> 32) as usize);
        let kinds = [Wanted, Seed, Bind, Input, InputReady, Folder, Link, Executable, File, Left];
        let record = Record {
            kind: kinds.into_iter().find(|&kind| kind as u16 == header as u16)?,
            name: CStr::from_bytes_with_nul(rest.get(..name)?).ok()?,
            body: rest.get(padded(name)..)?.get(..body)?,
        };
        window = window.get(record.bytes()..)?;
        Some(record)
    })
}
