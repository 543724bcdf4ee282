//! Reading input with a bound, and writing output all at once or not at all.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub const MIB: u64 = 1 << 20;

/// The most that any boot image may hold, before or after decompression.
pub const IMAGE_LIMIT: u64 = 512 * MIB;

/// Reads a whole file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        ensure!(length <= limit, too_large(limit));
        read_to_limit(file, limit, length as usize)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a stream of at most `limit` bytes, of which there are probably `expected`.
pub fn read_to_limit(stream: impl Read, limit: u64, expected: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected);
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, too_large(limit));
    Ok(bytes)
}

fn too_large(limit: u64) -> String {
    format!("it is too large: the limit is {} MiB", limit / MIB)
}

/// Whether both paths lead to one existing file.
pub fn same(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

/// Makes `bytes` the content of `path`. After a failure or a power cut it has either those or its old ones.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || match fs::metadata(path) {
        // A rename would replace a device or a pipe instead of writing to it.
        Ok(old) if !old.is_file() => Ok(fs::write(path, bytes)?),
        Ok(old) => replace(&path.canonicalize()?, bytes, Some(old.permissions())),
        Err(_) => replace(&std::path::absolute(path)?, bytes, None),
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> Result<()> {
    let folder = path.parent().context("it is not a file name")?;
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let mut new = tempfile::Builder::new()
        .prefix(".pmuboot")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    if let Some(permissions) = permissions {
        // FAT has no permissions to keep, and refuses.
        new.as_file().set_permissions(permissions).ok();
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(path).map_err(|failure| failure.error)?;
    sync_folder(folder);
    Ok(())
}

/// Removes a file, and waits for the medium.
pub fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    path.parent().inspect(|folder| sync_folder(folder));
    Ok(())
}

/// Orders this change before the next, on the file systems that can sync a folder.
fn sync_folder(folder: &Path) {
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
}
