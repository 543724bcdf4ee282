//! The files of the machine that runs a program.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_boards::Core;
use pmuboot_demo::{NOBODY, job};
use pmuboot_image::wrong_call;

use super::copy;
use super::elf::Elf;
use super::libraries::{self, Libraries};
use super::tree::{Entry, Tree, path_of};
use crate::initramfs::{Initramfs, guest_program};

/// `pmuctl stat` knows it by this name, and takes its work for the kernel's.
pub const SUPERVISOR: &str = "/pmuboot-exec";
/// Where a program that is counted sees its working folder, and its own folder if that lies elsewhere. Even the
/// dynamic linker's work depends on how long these paths are.
const WORKING_FOLDER: &str = "/.pmuboot/work";
const PROGRAM_FOLDER: &str = "/.pmuboot/program";
/// Stands for each folder's name on the way down to the working folder.
const STEP: &str = ".pmuboot";

/// What every program may expect, and so is in the saved machine.
pub fn base(core: Core, window_mebibyte: u32) -> Result<Vec<u8>> {
    let mut files = Initramfs::default();
    for folder in ["/proc", "/sys", "/tmp", "/var/tmp", "/run", "/dev/shm", "/dev/pts"] {
        files.folder(folder);
    }
    for (name, major, minor) in
        [("null", 1, 3), ("zero", 1, 5), ("full", 1, 7), ("tty", 5, 0), ("ptmx", 5, 2)]
    {
        files.character_device(format!("/dev/{name}"), major, minor);
    }
    files.link("/dev/fd", "/proc/self/fd");
    for (path, target) in [("/dev/stdin", "fd/0"), ("/dev/stdout", "fd/1"), ("/dev/stderr", "fd/2")] {
        files.link(path, target);
    }
    files.link("/dev/random", "urandom");
    files.file("/etc/passwd", format!("nobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/false\n").into());
    files.file("/etc/group", format!("nogroup:x:{NOBODY}:\n").into());
    files.file("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n".into());
    files.file(SUPERVISOR, guest_program!("supervisor", core).into());
    files.character_device(path_of(job::MEMORY), 1, 1);
    files.file(path_of(job::WINDOW_ADDRESS), window_mebibyte.to_le_bytes().into());
    files.to_bytes()
}

/// What one program is given.
pub struct Root {
    pub tree: Tree,
    /// The working folder, which has the same path on the host.
    pub folder: PathBuf,
    /// Folders, and the places where they are to be seen too.
    pub binds: Vec<(PathBuf, PathBuf)>,
    /// How many folders above the working one the user's relative paths lead.
    height: usize,
    is_dynamic: bool,
}

impl Root {
    /// A copy of the host's `copies`, and of those `results` that exist yet.
    pub fn new(copies: &[PathBuf], results: &[PathBuf]) -> Result<Self> {
        let folder = env::current_dir().context("cannot find the working folder")?;
        let mut tree = Tree::default();
        tree.insert(&folder, Entry::Folder)?;
        for path in copies.iter().chain(results.iter().filter(|path| path.exists())) {
            copy::add(&mut tree, path, &folder.join(path))?;
        }
        for path in results {
            tree.make_way(&folder.join(path));
        }
        let height = copies.iter().chain(results).map(|path| height(path)).max().unwrap_or(0);
        Ok(Self { tree, folder, binds: Vec::new(), height, is_dynamic: false })
    }

    /// Adds the program's libraries, and those of any program or library that was copied.
    pub fn add_libraries(&mut self, mut libraries: Libraries) -> Result<()> {
        let copied: Vec<_> =
            self.tree.files().filter_map(|(path, bytes)| Elf::describe(path, bytes).ok()).collect();
        let paths: HashSet<_> = copied.iter().map(|file| file.path.as_path()).collect();
        for file in &copied {
            // It may never be run. If it is, the dynamic linker names what is missing.
            libraries.add(file, |path| paths.contains(path)).ok();
        }
        self.is_dynamic = !libraries.found.is_empty();
        let mut found = libraries.found.into_iter();
        found.try_for_each(|(place, library)| {
            self.tree.insert(&self.folder.join(place), Entry::File(library.bytes))
        })
    }

    /// Adds the program, and what the supervisor needs to start it.
    pub fn start(
        &mut self,
        program: Elf,
        arguments: &[OsString],
        variables: &[OsString],
        is_counted: bool,
    ) -> Result<()> {
        self.tree.insert(&program.path, Entry::File(program.bytes))?;
        let [folder, path, called] = if is_counted {
            self.disguise(&program.path, arguments[0].as_ref())?
        } else {
            [self.folder.clone(), program.path, arguments[0].clone().into()]
        };
        let environment = environment(variables, self.is_dynamic)?;
        let words =
            [folder.as_os_str(), path.as_os_str()].into_iter().chain(environment.iter().map(|it| &**it));
        let words =
            words.chain([OsStr::new(""), called.as_os_str()]).chain(arguments[1..].iter().map(|it| &**it));
        let words: Vec<&[u8]> = words.map(OsStr::as_bytes).collect();
        let list = [words.join(&0), vec![0]].concat();
        if list.len() > job::BYTES || words.len() > job::WORDS {
            wrong_call!("arguments and environment may have {} bytes and {} words", job::BYTES, job::WORDS);
        }
        self.tree.insert(path_of(job::COMMAND), Entry::File(list))
    }

    /// The working folder, the program's path and its first argument, with nothing of where the checkout lies.
    fn disguise(&mut self, program: &Path, called: &Path) -> Result<[PathBuf; 3]> {
        let height = self.height.max(height(called));
        let folders: Vec<PathBuf> = self.folder.ancestors().take(height + 1).map(Into::into).collect();
        let (mut mount_point, mut place) = (PathBuf::from(WORKING_FOLDER), PathBuf::from(WORKING_FOLDER));
        for folder in folders.into_iter().rev() {
            self.bind(&folder, &mount_point, &place)?;
            (mount_point, place) = (folder.join(STEP), place.join(STEP));
        }
        place.pop();
        let mut shown = self.binds.iter().rev();
        let path =
            match shown.find_map(|(folder, place)| Some(place.join(program.strip_prefix(folder).ok()?))) {
                Some(path) => path,
                None => {
                    let folder = program.parent().unwrap_or(program);
                    self.bind(folder, PROGRAM_FOLDER.as_ref(), PROGRAM_FOLDER.as_ref())?;
                    Path::new(PROGRAM_FOLDER).join(program.strip_prefix(folder)?)
                }
            };
        // Some programs go by the name of the link that they were called through.
        let called = if called.is_absolute() {
            path.with_file_name(called.file_name().unwrap_or_default())
        } else {
            called.into()
        };
        Ok([place, path, called])
    }

    fn bind(&mut self, folder: &Path, mount_point: &Path, place: &Path) -> Result<()> {
        self.binds.push((folder.into(), place.into()));
        self.tree.insert(mount_point, Entry::Folder)
    }
}

fn height(path: &Path) -> usize {
    path.components()
        .filter(|part| *part != Component::CurDir)
        .take_while(|part| *part == Component::ParentDir)
        .count()
}

/// Nothing of the host's that was not asked for: its size alone would change the counts.
fn environment(variables: &[OsString], is_dynamic: bool) -> Result<Vec<OsString>> {
    let usual = [("HOME", "/tmp"), ("PATH", "/usr/bin:/bin")];
    let usual = usual.into_iter().chain(is_dynamic.then_some(("LD_LIBRARY_PATH", libraries::FOLDER)));
    let mut all: BTreeMap<&OsStr, OsString> =
        usual.map(|(name, value)| (name.as_ref(), value.into())).collect();
    for variable in variables {
        let mut parts = variable.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let Some(name) = parts.next().filter(|name| !name.is_empty()) else {
            wrong_call!("--env {} names no variable", variable.display());
        };
        all.extend(parts.next().map(OsString::from).or_else(|| env::var_os(name)).map(|value| (name, value)));
    }
    Ok(all.into_iter().map(|(name, value)| [name, &value].join(OsStr::new("="))).collect())
}
