//! `--copy` and `--copy-back`.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_demo::record::{self, Kind, Record};
use pmuboot_image::files::{self, IMAGE_LIMIT, MIB};

use super::tree::{Entry, Tree, path_of};

const FILE_LIMIT: usize = 100_000;
/// The machine has its own.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];
/// So many files that stay in the machine are named.
const NAMED: usize = 3;

/// Puts a copy of the host's file or folder at `place`.
pub fn add(tree: &mut Tree, path: &Path, place: &Path) -> Result<()> {
    let cannot_copy = || format!("cannot copy {}", path.display());
    let kind = fs::metadata(path).with_context(cannot_copy)?;
    ensure!(kind.is_file() || kind.is_dir(), "{}: it is neither a file nor a folder", cannot_copy());
    let place = tree.make_way(place);
    let real = path.canonicalize().with_context(cannot_copy)?;
    Copier { roots: vec![(real.clone(), place.clone())], most: tree.entries.len() + FILE_LIMIT, tree }
        .add(&real, &place)
}

struct Copier<'a> {
    tree: &'a mut Tree,
    most: usize,
    /// What was named, and what links have led to outside it: each real path, and the place of its copy.
    roots: Vec<(PathBuf, PathBuf)>,
}

impl Copier<'_> {
    fn add(&mut self, path: &Path, place: &Path) -> Result<()> {
        ensure!(self.tree.entries.len() <= self.most, "--copy takes {FILE_LIMIT} files at most");
        let cannot_copy = || format!("cannot copy {}", path.display());
        let kind = fs::symlink_metadata(path).with_context(cannot_copy)?;
        if kind.is_symlink() {
            self.add_link(path, fs::read_link(path).with_context(cannot_copy)?, place)
        } else if kind.is_file() {
            self.tree.insert(place, Entry::File(files::read(path, IMAGE_LIMIT)?)).with_context(cannot_copy)
        } else if kind.is_dir() {
            self.tree.insert(place, Entry::Folder)?;
            let names = path.read_dir().and_then(|all| all.map(|it| Ok(it?.file_name())).collect());
            let mut names: Vec<_> = names.with_context(cannot_copy)?;
            names.sort();
            names.iter().try_for_each(|name| self.add(&path.join(name), &place.join(name)))
        } else {
            // A socket, a pipe or a device would lead nowhere.
            Ok(())
        }
    }

    /// A link stays one, unless it would then lead nowhere and a copy of its target can help.
    fn add_link(&mut self, path: &Path, target: PathBuf, place: &Path) -> Result<()> {
        let is_special =
            |real: &PathBuf| path.starts_with(real) || SYSTEM_FOLDERS.iter().any(|it| real.starts_with(it));
        let Some(real) = path.canonicalize().ok().filter(|real| !is_special(real)) else {
            return self.tree.insert(place, Entry::Link(target));
        };
        let Some(copy) =
            self.roots.iter().find_map(|(root, at)| Some(at.join(real.strip_prefix(root).ok()?)))
        else {
            self.roots.push((real.clone(), place.into()));
            return self.add(&real, place);
        };
        // By the shortest way, which never leaves the copy.
        let shared = copy.components().zip(place.components()).take_while(|(a, b)| a == b).count();
        let up = place.components().skip(shared + 1).map(|_| OsStr::new(".."));
        self.tree.insert(place, Entry::Link(up.chain(copy.iter().skip(shared)).collect()))
    }
}

/// Writes what the program changed under `wanted`, and names what it changed elsewhere.
pub fn take_back(records: &[u8], sent: &Tree, wanted: &[PathBuf], folder: &Path) -> Result<()> {
    let (mut left, mut failure) = (Vec::new(), Ok(()));
    for record in record::all(records).filter(|record| record.kind != Kind::Wanted) {
        let path = path_of(record.name);
        let shown = path.strip_prefix(folder).unwrap_or(path);
        if wanted.iter().any(|root| path.starts_with(root)) {
            // One file's failure must not cost the others.
            let written = write(record, path, sent.entries.get(path));
            failure = failure.and(written.with_context(|| format!("cannot copy back {}", shown.display())));
        } else {
            left.push(shown);
        }
    }
    if !left.is_empty() {
        left.sort_by_key(|path| (path.is_absolute(), *path));
        let names: Vec<_> = left.iter().take(NAMED).map(|path| path.display().to_string()).collect();
        let more =
            if left.len() > NAMED { format!(" and {} more", left.len() - NAMED) } else { String::new() };
        eprintln!("note: the program wrote {}{more}, which only --copy-back would keep", names.join(", "));
    }
    failure
}

fn write(record: Record, path: &Path, sent: Option<&Entry>) -> Result<()> {
    ensure!(record.kind != Kind::Left, "there is room for {} MiB of files in all", IMAGE_LIMIT / MIB);
    let target = Path::new(OsStr::from_bytes(record.body));
    match (record.kind, sent) {
        (Kind::Folder, Some(Entry::Folder)) => return Ok(()),
        (Kind::File | Kind::Executable, Some(Entry::File(old))) if old == record.body => return Ok(()),
        (Kind::Link, Some(Entry::Link(old))) if old == target => return Ok(()),
        // The program has replaced it, and did not write through it.
        (_, Some(Entry::Link(_))) | (Kind::Folder | Kind::Link, Some(Entry::File(_))) => {
            fs::remove_file(path)?
        }
        _ => {}
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    match record.kind {
        Kind::Folder => fs::create_dir_all(path)?,
        Kind::Link => symlink(target, path)?,
        _ => files::write(path, record.body)?,
    }
    if record.kind == Kind::Executable && sent.is_none() {
        let mode = fs::metadata(path)?.permissions().mode();
        fs::set_permissions(path, Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
    }
    Ok(())
}
