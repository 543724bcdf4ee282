//! Reading input with a bound, and writing output all at once or not at all.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// The bytes in a mebibyte.
pub const MIB: u64 = 1 << 20;

/// The most that any boot image may hold, before or after decompression.
pub const IMAGE_LIMIT: u64 = 512 * MIB;

/// Reads a whole file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || read_to_limit(open(path, limit)?, limit);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Opens a file, unless it is known to hold more than `limit` bytes.
pub fn open(path: &Path, limit: u64) -> Result<File> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= limit, too_large(limit));
    Ok(file)
}

/// Reads a stream of at most `limit` bytes.
pub fn read_to_limit(stream: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    append_to_limit(&mut bytes, stream, limit)?;
    Ok(bytes)
}

/// Adds a stream to `bytes`, which may grow to `limit`.
pub fn append_to_limit(bytes: &mut Vec<u8>, mut stream: impl Read, limit: u64) -> Result<()> {
    // Left to itself a vector doubles, and so takes up to twice a kernel's size.
    const STEP: usize = MIB as usize;
    loop {
        reserve(bytes, STEP)?;
        let added = stream.by_ref().take(STEP as u64).read_to_end(bytes)?;
        ensure!(bytes.len() as u64 <= limit, too_large(limit));
        if added < STEP {
            return Ok(());
        }
    }
}

/// Makes room for `more` bytes, with an error where the allocator would abort.
pub fn reserve(bytes: &mut Vec<u8>, more: usize) -> Result<()> {
    bytes.try_reserve_exact(more).ok().context("there is not enough memory to hold it")
}

/// The first `length` bytes of a stream, or all of a shorter one.
pub fn read_start(stream: impl Read, length: usize) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    stream.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn too_large(limit: u64) -> String {
    format!("it is too large: the limit is {} MiB", limit / MIB)
}

/// Whether both paths lead to one existing file.
pub fn same(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

/// How [`write`] names a file until it is whole.
const TEMPORARY_PREFIX: &str = ".pmuboot";
const TEMPORARY_LETTERS: usize = 6;

/// Makes files and folders with such names.
pub fn temporary() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(TEMPORARY_PREFIX).rand_bytes(TEMPORARY_LETTERS);
    builder
}

/// Whether `path` has such a name, which only a killed command leaves.
pub fn is_temporary(path: &Path) -> bool {
    let letters = path.file_name().and_then(|name| name.to_str()?.strip_prefix(TEMPORARY_PREFIX));
    letters.is_some_and(|letters| {
        letters.len() == TEMPORARY_LETTERS && letters.chars().all(|c| c.is_ascii_alphanumeric())
    })
}

/// Makes `bytes` the content of `path`. After a failure or a power cut it has either those or its old ones.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || match fs::metadata(path) {
        // A rename would replace a device or a pipe instead of writing to it.
        Ok(old) if !old.is_file() => Ok(fs::write(path, bytes)?),
        Ok(old) => replace(&path.canonicalize()?, bytes, Some(&old)),
        Err(_) => replace(&std::path::absolute(path)?, bytes, None),
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8], old: Option<&Metadata>) -> Result<()> {
    let folder = path.parent().context("it is not a file name")?;
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let mut new = temporary().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Some(old) = old {
        // FAT has neither an owner nor permissions to keep, and refuses.
        fchown(new.as_file(), Some(old.uid()), Some(old.gid())).ok();
        new.as_file().set_permissions(old.permissions()).ok();
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path).map_err(|failure| failure.error)?;
    sync_folder(folder);
    Ok(())
}

/// Orders this change before the next, on the file systems that can sync a folder.
pub fn sync_folder(folder: &Path) {
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
}
