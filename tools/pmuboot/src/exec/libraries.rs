//! Finds on the host what a dynamic program loads.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use super::elf::{Abi, Elf};

/// Where the machine has every library, whichever folder it came from.
pub const FOLDER: &str = "/lib";
/// The C library opens it by itself, to end or cancel a thread.
const UNWINDER: &str = "libgcc_s.so.1";
/// As in Linux.
pub const LINK_LIMIT: usize = 40;

/// The dynamic linkers and libraries that have been found.
pub struct Libraries<'a> {
    sysroot: Option<&'a Path>,
    /// That of the program which `exec` starts.
    abi: Abi,
    default_sysroots: HashMap<Abi, Vec<PathBuf>>,
    /// With their paths on the machine.
    pub found: Vec<(PathBuf, Elf)>,
}

impl<'a> Libraries<'a> {
    /// All that `program` needs.
    pub fn of(program: &Elf, sysroot: Option<&'a Path>) -> Result<Self> {
        if let Some(sysroot) = sysroot {
            ensure!(sysroot.is_dir(), "the sysroot {} is no folder", sysroot.display());
        }
        let mut all = Self { sysroot, abi: program.abi, default_sysroots: HashMap::new(), found: Vec::new() };
        all.add(program, |_| false).map(|()| all)
    }

    /// Adds what `file` needs, and what that needs, as far as it can be found. The error is for the first that cannot.
    /// A library that `is_copied` is left where it is if a run path leads there, since in [`FOLDER`] it would
    /// take the place of any other of its name.
    pub fn add(&mut self, file: &Elf, is_copied: impl Fn(&Path) -> bool) -> Result<()> {
        if file.interpreter.is_none() && file.needed.is_empty() {
            return Ok(());
        }
        let search = Search { program: file, sysroots: self.sysroots(file) };
        let folder = Path::new(FOLDER).join(if file.abi == self.abi { "" } else { file.abi.triplet() });
        let (mut missing, mut next) = (None, self.found.len());
        let lacks = |found: &[(PathBuf, Elf)], place: &Path| found.iter().all(|(other, _)| other != place);

        if let Some(interpreter) = file.interpreter.as_ref().filter(|it| lacks(&self.found, it)) {
            let name = Path::new(interpreter.file_name().unwrap_or_default());
            let linker = search.in_sysroots(interpreter).or_else(|| search.library(name, file));
            let linker = linker.with_context(|| search.missing("its dynamic linker", interpreter))?;
            self.found.push((interpreter.clone(), linker));
            self.found.extend(search.library(UNWINDER.as_ref(), file).map(|it| (folder.join(UNWINDER), it)));
        }
        // Breadth first, as the dynamic linker goes: the first file found for a name serves all who need it.
        let mut user = file;
        loop {
            let mut added = Vec::new();
            for name in &user.needed {
                let place = if is_path(name) { name.clone() } else { folder.join(name) };
                let is_beside =
                    |folder: PathBuf| folder.join(name).canonicalize().is_ok_and(|it| is_copied(&it));
                if !lacks(&self.found, &place) || run_paths(user).any(is_beside) {
                    continue;
                }
                let owner = user.path.file_name().unwrap_or_default().display();
                match search.library(name, user) {
                    Some(library) => added.push((place, library)),
                    None => {
                        missing =
                            missing.or(Some(search.missing(&format!("a library that {owner} needs"), name)))
                    }
                }
            }
            self.found.extend(added);
            let Some((_, library)) = self.found.get(next) else { break };
            (user, next) = (library, next + 1);
        }
        missing.map_or(Ok(()), |missing| Err(anyhow!(missing)))
    }

    /// The file systems in which `file`'s libraries may be, the likeliest first.
    pub fn sysroots(&mut self, file: &Elf) -> Vec<PathBuf> {
        if let Some(sysroot) = self.sysroot {
            return vec![sysroot.into()];
        }
        let defaults = self.default_sysroots.entry(file.abi).or_insert_with(|| default_sysroots(file.abi));
        // Packages that were unpacked into one folder.
        let usr = file.path.ancestors().find(|folder| folder.ends_with("usr"));
        let unpacked = usr.and_then(Path::parent).filter(|root| root.parent().is_some());
        unpacked.map(PathBuf::from).into_iter().chain(defaults.iter().cloned()).collect()
    }
}

/// A name with a slash is a path, and is not searched for.
fn is_path(name: &Path) -> bool {
    name.components().count() > 1
}

struct Search<'a> {
    program: &'a Elf,
    sysroots: Vec<PathBuf>,
}

impl Search<'_> {
    /// Looks where the dynamic linker would: in the run paths, in LD_LIBRARY_PATH, then in the usual folders.
    fn library(&self, name: &Path, user: &Elf) -> Option<Elf> {
        let anywhere = |path: PathBuf| self.in_sysroots(&path).or_else(|| self.usable(&path));
        if is_path(name) {
            return self.usable(name).or_else(|| self.in_sysroots(name));
        }
        let from_environment = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let chosen =
            run_paths(user).chain(run_paths(self.program)).chain(env::split_paths(&from_environment));
        let triplet = self.program.abi.triplet();
        let usual = ["lib", "usr/lib", "usr/local/lib"].into_iter().flat_map(|lib| {
            [format!("{lib}/{triplet}"), format!("{lib}64"), lib.into()]
                .map(|folder| Path::new(&folder).join(name))
        });
        let usual: Vec<_> = usual.collect();
        let mut chosen = chosen.filter(|folder| !folder.as_os_str().is_empty());
        chosen.find_map(|folder| anywhere(folder.join(name))).or_else(|| {
            self.sysroots
                .iter()
                .find_map(|root| usual.iter().find_map(|path| self.usable(&within(root, path)?)))
        })
    }

    fn in_sysroots(&self, path: &Path) -> Option<Elf> {
        self.sysroots.iter().filter(|_| path.is_absolute()).find_map(|root| self.usable(&within(root, path)?))
    }

    /// The file, unless it is missing or for another kind of program.
    fn usable(&self, path: &Path) -> Option<Elf> {
        path.is_file().then(|| Elf::read(path).ok())?.filter(|library| library.abi == self.program.abi)
    }

    fn missing(&self, what: &str, name: &Path) -> String {
        let sysroots: Vec<_> = self.sysroots.iter().map(|root| root.display().to_string()).collect();
        format!(
            "{} is missing ({what}): there is none for {} under {}. Name its folder in LD_LIBRARY_PATH, \
             give --sysroot, or link with -static",
            name.display(),
            self.program.abi.triplet(),
            sysroots.join(" or ")
        )
    }
}

/// The cross compiler's own, where Debian's keeps its libraries, and the host's, for multiarch and ARM hosts.
fn default_sysroots(abi: Abi) -> Vec<PathBuf> {
    let answer = Command::new(format!("{}-gcc", abi.triplet())).arg("-print-sysroot").output();
    let own = answer.ok().and_then(|answer| Some(PathBuf::from(str::from_utf8(&answer.stdout).ok()?.trim())));
    let own = own.filter(|own| own.parent().is_some());
    own.into_iter().chain([Path::new("/usr").join(abi.triplet()), "/".into()]).collect()
}

fn run_paths(file: &Elf) -> impl Iterator<Item = PathBuf> {
    let origin = file.path.parent().unwrap_or(&file.path);
    file.run_paths.iter().flat_map(env::split_paths).map(move |folder| {
        let rest = ["$ORIGIN", "${ORIGIN}"].iter().find_map(|word| folder.strip_prefix(word).ok());
        rest.map_or_else(|| folder.clone(), |rest| origin.join(rest))
    })
}

/// Where `path` leads if `root` is the root: the links in a board's file system are often absolute.
fn within(root: &Path, path: &Path) -> Option<PathBuf> {
    let (mut done, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut components = rest.components();
        match components.next() {
            None => return Some(root.join(done)),
            Some(Component::Normal(name)) => done.push(name),
            Some(Component::ParentDir) => drop(done.pop()),
            Some(Component::RootDir | Component::Prefix(_)) => done.clear(),
            Some(Component::CurDir) => {}
        }
        rest = components.as_path().to_owned();
        if let (Some(_), Ok(target)) = (done.file_name(), fs::read_link(root.join(&done))) {
            links += 1;
            (links <= LINK_LIMIT).then_some(())?;
            done.pop();
            rest = target.join(rest);
        }
    }
}
