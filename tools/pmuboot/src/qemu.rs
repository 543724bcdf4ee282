//! A QEMU process, and the files that it is handed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use anyhow::{Context, Result};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Signal, set_parent_process_death_signal};

pub struct Qemu {
    pub command: Command,
    /// What it gets if pmuboot is killed. TERM lets it restore the terminal, but does not end one that hangs.
    pub last_signal: Signal,
    /// They have no names, so nothing is left behind however either process ends.
    files: Vec<OwnedFd>,
}

impl Qemu {
    /// A machine with no network and no screen.
    pub fn new(program: impl AsRef<OsStr>, machine: &str) -> Self {
        let mut command = Command::new(program);
        command.args(["-M", machine, "-nic", "none", "-display", "none"]).env("QEMU_AUDIO_DRV", "none");
        Self { command, last_signal: Signal::TERM, files: Vec::new() }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.command.args(args);
    }

    /// Gives `option` a file that holds `bytes`.
    pub fn file(&mut self, option: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path_to(bytes)?;
        self.args([option, &path]);
        Ok(())
    }

    /// Puts `bytes` in the machine's memory.
    pub fn load(&mut self, bytes: &[u8], address: u64) -> Result<()> {
        let path = self.path_to(bytes)?;
        self.args(["-device", &format!("loader,file={path},addr={address:#x},force-raw=on")]);
        Ok(())
    }

    /// A path at which QEMU finds `bytes`.
    pub fn path_to(&mut self, bytes: &[u8]) -> Result<String> {
        Ok(format!("/dev/fd/{}", self.pass(file_with(bytes)?)?))
    }

    /// The descriptor at which QEMU finds `file`.
    pub fn pass(&mut self, file: impl Into<OwnedFd>) -> Result<RawFd> {
        let file = file.into();
        fcntl_setfd(&file, FdFlags::empty())?;
        let number = file.as_raw_fd();
        self.files.push(file);
        Ok(number)
    }

    pub fn spawn(mut self) -> Result<Child> {
        let signal = self.last_signal;
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            // QEMU must not outlive a pmuboot that is killed.
            self.command.pre_exec(move || Ok(set_parent_process_death_signal(Some(signal))?));
        }
        self.command.spawn().with_context(|| format!("cannot start {}", self.command.get_program().display()))
    }
}

/// A file in memory, to be read from its start.
pub fn file_with(bytes: &[u8]) -> Result<File> {
    let make = || {
        let mut file = File::from(memfd_create("pmuboot", MemfdFlags::CLOEXEC)?);
        file.write_all(bytes)?;
        file.rewind().map(|()| file)
    };
    make().context("cannot make a temporary file")
}
