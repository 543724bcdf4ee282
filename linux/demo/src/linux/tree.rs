//! Making and listing files, by their absolute paths.

use core::ffi::CStr;

use super::call::{Call, Errno, Result};
use super::file::File;

const AT_SYMLINK_NOFOLLOW: usize = 0x100;
/// The longest path, with its NUL.
pub const PATH_MAX: usize = 4096;

/// Makes a folder, unless it exists.
pub fn make_folder(path: &CStr) -> Result {
    const EEXIST: u32 = 17;
    // SAFETY: `path` ends in a NUL.
    match unsafe { Call::Mkdirat.with([0, path.as_ptr() as usize, 0o755]) } {
        Err(Errno(EEXIST)) => Ok(()),
        made => made.map(drop),
    }
}

/// Makes or replaces a file.
pub fn make_file(path: &CStr, content: &[u8]) -> Result {
    const O_WRONLY_CREAT_TRUNC: usize = 0o1101;
    let file = File::open_with(path, O_WRONLY_CREAT_TRUNC)?;
    file.write(content)?;
    file.close()
}

/// Makes a symbolic link.
pub fn make_link(path: &CStr, target: &CStr) -> Result {
    // SAFETY: both end in a NUL.
    unsafe { Call::Symlinkat.with([target.as_ptr() as usize, 0, path.as_ptr() as usize]) }.map(drop)
}

/// Makes a named pipe that others may only read, and opens both of its ends.
pub fn make_pipe(path: &CStr) -> Result<File> {
    const O_RDWR: usize = 2;
    // SAFETY: `path` ends in a NUL.
    unsafe { Call::Mknodat.with([0, path.as_ptr() as usize, 0o010_644]) }?;
    File::open_with(path, O_RDWR)
}

/// Makes it a user's, and that of the group with the same number.
pub fn give(path: &CStr, owner: u32) -> Result {
    let owner = owner as usize;
    // SAFETY: `path` ends in a NUL.
    unsafe { Call::Fchownat.with([0, path.as_ptr() as usize, owner, owner, AT_SYMLINK_NOFOLLOW]) }.map(drop)
}

/// Puts a link's target in `buffer`.
pub fn read_link(path: &CStr, buffer: &mut [u8]) -> Result {
    // SAFETY: `path` ends in a NUL; the pointer and the length describe `buffer`.
    unsafe { Call::Readlinkat.with([0, path.as_ptr() as usize, buffer.as_mut_ptr() as usize, buffer.len()]) }
        .map(drop)
}

/// What a path names.
#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// One that is no mount point.
    Folder,
    /// A symbolic link.
    Link,
    /// A regular file that its owner may run.
    Executable,
    /// Another regular file.
    File,
    /// A device, a pipe, a socket or a mount point.
    Other,
}

/// What `statx` tells of a path, which it does not follow.
pub struct Status {
    /// What it names.
    pub kind: Type,
    /// Its length.
    pub bytes: u64,
    /// When it last changed in any way, in seconds and nanoseconds.
    pub changed: (u64, u32),
}

/// See [`Status`].
pub fn status(path: &CStr) -> Result<Status> {
    const STATX_BASIC_STATS: usize = 0x7ff;
    const STATX_ATTR_MOUNT_ROOT: u64 = 0x2000;
    let mut words = [0u64; 32];
    let arguments =
        [0, path.as_ptr() as usize, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, words.as_mut_ptr() as usize];
    // SAFETY: `path` ends in a NUL, and `words` is as long as a `statx`.
    unsafe { Call::Statx.with(arguments) }?;
    let (attributes, mode, bytes, seconds, nanoseconds) =
        (words[1], words[3] >> 32, words[5], words[12], words[13]);
    let kind = match mode & 0o170_000 {
        _ if attributes & STATX_ATTR_MOUNT_ROOT != 0 => Type::Other,
        0o040_000 => Type::Folder,
        0o120_000 => Type::Link,
        0o100_000 if mode & 0o100 != 0 => Type::Executable,
        0o100_000 => Type::File,
        _ => Type::Other,
    };
    Ok(Status { kind, bytes, changed: (seconds, nanoseconds as u32) })
}

/// Shows `visit` each name in an open folder.
pub fn list(folder: File, visit: &mut dyn FnMut(&[u8]) -> Result) -> Result {
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let mut buffer = [0u8; 1024];
    loop {
        // SAFETY: the pointer and the length describe `buffer`.
        let length =
            unsafe { Call::Getdents64.with([folder.0, buffer.as_mut_ptr() as usize, buffer.len()]) }?;
        if length == 0 {
            return Ok(());
        }
        let mut entries = &buffer[..length];
        while !entries.is_empty() {
            let name = CStr::from_bytes_until_nul(&entries[NAME..]).unwrap_or_default().to_bytes();
            if name != b"." && name != b".." {
                visit(name)?;
            }
            entries = &entries[u16::from_le_bytes([entries[LENGTH], entries[LENGTH + 1]]).into()..];
        }
    }
}
