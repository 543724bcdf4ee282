//! Changes to files that a kill, a power cut or a full disk cannot leave half made.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use pmuboot_image::files::{self, sync_folder};

/// Ends a file that was overwritten in place and not yet shortened. Its real length follows, in eight digits.
const CUT_TO: &str = " pmuboot cuts this to ";
const CUT_BYTES: usize = CUT_TO.len() + 8;

/// What a new file holds.
#[derive(Clone, PartialEq, Eq)]
pub enum Content {
    Data(Vec<u8>),
    Program(Vec<u8>),
    Link(String),
}

/// Makes a file, together with the folders that it lacks: a kill leaves either all of them, or a temporary name.
pub fn create(path: &Path, content: &Content) -> Result<()> {
    let top = path.ancestors().take(missing_folders(path) + 1).last().unwrap_or(path);
    if let (Content::Data(bytes), true) = (content, top == path) {
        return files::write(path, bytes);
    }
    let create = || -> Result<()> {
        let home = top.parent().context("it is not a file name")?;
        let stage = files::temporary().tempdir_in(home)?;
        let staged = |path: &Path| path.strip_prefix(home).map(|rest| stage.path().join(rest));
        let file = staged(path)?;
        file.parent().map(fs::create_dir_all).transpose()?;
        match content {
            Content::Data(bytes) | Content::Program(bytes) => files::write(&file, bytes)?,
            Content::Link(target) => symlink(target, &file)?,
        }
        if let Content::Program(_) = content {
            fs::set_permissions(&file, Permissions::from_mode(0o755))?;
        }
        fs::rename(staged(top)?, top)?;
        sync_folder(home);
        Ok(())
    };
    create().with_context(|| format!("cannot create {}", path.display()))
}

/// How many of the folders above `path` are not there.
pub fn missing_folders(path: &Path) -> usize {
    path.ancestors().skip(1).take_while(|folder| !folder.exists()).count()
}

/// Removes a file, together with as many of the `folders` above it as hold nothing else.
pub fn remove(path: &Path, folders: usize) -> Result<()> {
    let holds_one = |folder: &&Path| fs::read_dir(folder).is_ok_and(|entries| entries.count() == 1);
    let top = path.ancestors().skip(1).take(folders).take_while(holds_one).last();
    let remove = || -> Result<()> {
        let home = top.unwrap_or(path).parent().context("it is not a file name")?;
        match top {
            // Renamed, since a full disk may have no room for a new folder. A kill leaves only the temporary name.
            Some(top) => {
                let doomed =
                    files::temporary().disable_cleanup(true).make_in(home, |name| fs::rename(top, name))?;
                fs::remove_dir_all(doomed.path())?;
            }
            None if path.is_dir() && !path.is_symlink() => fs::remove_dir_all(path)?,
            None => fs::remove_file(path)?,
        }
        sync_folder(home);
        Ok(())
    };
    remove().with_context(|| format!("cannot remove {}", path.display()))
}

/// Puts `from` in the place of `to`, with that one's owner and permissions.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    if let Ok(old) = fs::metadata(to) {
        // FAT has neither, and refuses.
        chown(from, Some(old.uid()), Some(old.gid())).ok();
        fs::set_permissions(from, old.permissions()).ok();
    }
    fs::rename(from, to).with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
    to.parent().inspect(|folder| sync_folder(folder));
    Ok(())
}

/// Replaces a text. One that loses a pair of our comments needs no free space, so that a full disk cannot keep
/// anyone from uninstalling.
pub fn edit(path: &Path, old: &[u8], new: &[u8]) -> Result<()> {
    if old.starts_with(new) && shorten(path, new.len() as u64).is_ok() {
        return Ok(());
    }
    let is_full =
        |error: &io::Error| matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    match (files::write(path, new), padded(new, old.len())) {
        (Err(error), Some(padded)) if error.downcast_ref().is_some_and(is_full) => {
            let overwrite =
                File::options().write(true).open(path).and_then(|mut file| file.write_all(&padded));
            overwrite.with_context(|| format!("cannot write {}", path.display()))?;
            shorten(path, new.len() as u64)
        }
        (done, _) => done,
    }
}

/// `text`, filled up to `length` with comments, of which the last tells the next command where to cut.
fn padded(text: &[u8], length: usize) -> Option<Vec<u8>> {
    let filling = length.checked_sub(text.len() + "\n#".len() + CUT_BYTES)?;
    Some([text, format!("\n#{}{CUT_TO}{:08}", "#".repeat(filling), text.len()).as_bytes()].concat())
}

/// The length that a killed [`edit`] has not cut a file to.
pub fn pending_cut(path: &Path) -> Option<u64> {
    let length = fs::symlink_metadata(path).ok().filter(|file| file.is_file())?.len();
    let (mut end, at) = ([0; CUT_BYTES], length.checked_sub(CUT_BYTES as u64)?);
    File::open(path).ok()?.read_exact_at(&mut end, at).ok()?;
    str::from_utf8(&end).ok()?.strip_prefix(CUT_TO)?.parse().ok().filter(|&cut| cut < at)
}

pub fn shorten(path: &Path, length: u64) -> Result<()> {
    let file = File::options().write(true).open(path);
    let done = file.and_then(|file| file.set_len(length).and_then(|()| file.sync_all()));
    done.with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a file as the last [`edit`] meant to leave it.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = files::read(path, limit)?;
    bytes.truncate(pending_cut(path).map_or(usize::MAX, |length| length as usize));
    Ok(bytes)
}
