//! The files of the machine that runs a program.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use pmuboot_boards::Core;
use pmuboot_demo::{NOBODY, job};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::wrong_call;

use super::elf::Elf;
use super::libraries;
use crate::initramfs::{Initramfs, guest_program};

/// Bounds a copy whose links lead in circles.
const COPY_LIMIT: usize = 100_000;

pub struct Root {
    files: Initramfs,
    /// The program's working folder, which has the same path on the host.
    folder: PathBuf,
}

impl Root {
    /// What every program may expect, and a copy of the host's `copies`.
    pub fn new(core: Core, copies: &[PathBuf]) -> Result<Self> {
        let folder = env::current_dir().context("cannot find the working folder")?;
        let mut root = Self { files: Initramfs::default(), folder };
        let files = &mut root.files;
        for folder in ["/proc", "/sys", "/tmp", "/dev/shm"] {
            files.folder(folder);
        }
        files.folder(&root.folder);
        for (name, minor) in [("null", 3), ("zero", 5), ("full", 7), ("random", 8), ("urandom", 9)] {
            files.character_device(&format!("/dev/{name}"), 1, minor);
        }
        files.link("/dev/fd", "/proc/self/fd");
        for (path, target) in [("/dev/stdin", "fd/0"), ("/dev/stdout", "fd/1"), ("/dev/stderr", "fd/2")] {
            files.link(path, target);
        }
        files.file("/etc/passwd", format!("nobody:x:{NOBODY}:{NOBODY}::/tmp:/bin/false\n").into())?;
        files.file("/init", guest_program!("supervisor", core).into())?;

        let mut room = COPY_LIMIT;
        for path in copies {
            root.copy(path, &mut room)?;
        }
        Ok(root)
    }

    fn copy(&mut self, path: &Path, room: &mut usize) -> Result<()> {
        *room = room.checked_sub(1).with_context(|| format!("--copy takes {COPY_LIMIT} files at most"))?;
        let cannot_copy = || format!("cannot copy {}", path.display());
        let kind = fs::metadata(path).with_context(cannot_copy)?;
        let place = self.folder.join(path);
        if !kind.is_dir() {
            ensure!(kind.is_file(), "{}: it is neither a file nor a folder", cannot_copy());
            return self.files.file(place, files::read(path, IMAGE_LIMIT)?).with_context(cannot_copy);
        }
        self.files.folder(place);
        path.read_dir().with_context(cannot_copy)?.try_for_each(|entry| self.copy(&entry?.path(), room))
    }

    /// Adds the program, and what the supervisor needs to start it.
    pub fn start(
        &mut self,
        program: Elf,
        libraries: Vec<(PathBuf, Vec<u8>)>,
        arguments: &[OsString],
        variables: &[OsString],
    ) -> Result<()> {
        let environment = environment(variables, !libraries.is_empty())?;
        let places = [self.folder.as_os_str(), program.path.as_os_str()];
        let words = places.into_iter().chain(environment.iter().map(OsString::as_os_str));
        let words = words.chain([OsStr::new("")]).chain(arguments.iter().map(OsString::as_os_str));
        let words: Vec<&[u8]> = words.map(OsStr::as_bytes).collect();
        let list = [words.join(&0), vec![0]].concat();
        if list.len() > job::BYTES || words.len() > job::WORDS {
            wrong_call!("arguments and environment may have {} bytes and {} words", job::BYTES, job::WORDS);
        }
        self.files.file(path_of(job::COMMAND), list)?;
        for (place, library) in libraries {
            self.files.file(self.folder.join(place), library)?;
        }
        self.files.file(program.path, program.bytes)
    }

    pub fn give_input(&mut self, input: Vec<u8>) -> Result<()> {
        self.files.file(path_of(job::INPUT), input)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.files.to_bytes()
    }
}

fn path_of(path: &CStr) -> &Path {
    OsStr::from_bytes(path.to_bytes()).as_ref()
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
