//! Takes the job's files out of the window, and afterwards puts in what the program wrote.

use core::ffi::CStr;

use pmuboot_demo::NOBODY;
use pmuboot_demo::linux::file::File;
use pmuboot_demo::linux::tree::{self, PATH_MAX, Type};
use pmuboot_demo::linux::{Errno, Result, system};
use pmuboot_demo::record::{self, HEADER_BYTES, Kind, padded};

/// Made last: whatever has changed since, the program changed.
const MARK: &CStr = c"/.pmuboot/unpacked";
/// What is kept free to name the files that do not fit.
const ROOM_FOR_NAMES: usize = 16 << 20;

pub fn unpack(window: &[u8]) -> Result {
    for record in record::all(window) {
        let text = || CStr::from_bytes_with_nul(record.body).unwrap_or_default();
        match record.kind {
            Kind::Folder => tree::make_folder(record.name)?,
            Kind::Executable => tree::make_file(record.name, record.body)?,
            Kind::Link => tree::make_link(record.name, text())?,
            Kind::Bind => system::bind(text(), record.name)?,
            _ => continue,
        }
        tree::give(record.name, NOBODY)?;
    }
    tree::make_file(MARK, &[])
}

/// Replaces all of the job but what it wants, with those files and with the names of any others that have changed.
/// Gives how much of the window that fills.
pub fn pack(window: &mut [u8]) -> Result<usize> {
    let all = window.len();
    let wanted = record::all(window).take_while(|record| record.kind == Kind::Wanted);
    let (wanted, room) = window.split_at_mut(wanted.map(|record| record.bytes()).sum());
    let mut packer = Packer { wanted, room, since: tree::status(MARK)?.changed, path: [0; _] };
    packer.folder(0)?;
    Ok(all - packer.room.len())
}

struct Packer<'a> {
    wanted: &'a [u8],
    room: &'a mut [u8],
    since: (u64, u32),
    /// Too long for Linux, so that it is Linux that refuses.
    path: [u8; PATH_MAX + 512],
}

impl<'a> Packer<'a> {
    /// The folder whose path is the first `length` bytes.
    fn folder(&mut self, length: usize) -> Result {
        self.path[length..][..2].copy_from_slice(b"/\0");
        let folder = File::open(self.path())?;
        tree::list(folder, &mut |name| {
            let end = length + 1 + name.len();
            self.path[length + 1..end].copy_from_slice(name);
            self.path[end] = 0;
            self.entry(end)
        })?;
        folder.close()
    }

    fn entry(&mut self, length: usize) -> Result {
        let status = tree::status(self.path())?;
        let is_wanted = record::all(self.wanted).any(|wanted| {
            let rest = self.path[..length].strip_prefix(wanted.name.to_bytes());
            rest.is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
        });
        let is_sent = is_wanted && status.bytes < self.room.len().saturating_sub(ROOM_FOR_NAMES) as u64;
        let bytes = status.bytes as usize;
        match status.kind {
            Type::Other => Ok(()),
            Type::Folder => {
                if is_wanted {
                    self.record(Kind::Folder, 0)?;
                }
                self.folder(length)
            }
            Type::Link if is_sent => {
                let body = self.record(Kind::Link, bytes)?;
                tree::read_link(self.path(), body)
            }
            Type::File | Type::Executable if is_sent => {
                let kind = if status.kind == Type::File { Kind::File } else { Kind::Executable };
                let (body, file) = (self.record(kind, bytes)?, File::open(self.path())?);
                file.read(body)?;
                file.close()
            }
            _ if is_wanted || status.changed > self.since => self.record(Kind::Left, 0).map(drop),
            _ => Ok(()),
        }
    }

    fn path(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.path).unwrap_or_default()
    }

    /// Adds a record for the current path, and gives its body to fill.
    fn record(&mut self, kind: Kind, bytes: usize) -> Result<&'a mut [u8]> {
        let name = self.path().count_bytes() + 1;
        self.take(HEADER_BYTES)?.copy_from_slice(&record::header(kind, name as u16, bytes as u32));
        self.take(name)?.copy_from_slice(&self.path[..name]);
        self.take(bytes)
    }

    fn take(&mut self, bytes: usize) -> Result<&'a mut [u8]> {
        const ENOSPC: Errno = Errno(28);
        Ok(&mut self.room.split_off_mut(..padded(bytes)).ok_or(ENOSPC)?[..bytes])
    }
}
