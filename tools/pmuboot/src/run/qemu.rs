//! A QEMU process, and the files that it is handed.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use pmuboot_boards::Core;
use rustix::io::{FdFlags, fcntl_setfd};

use super::guest::DEMO_DONE;

pub struct Qemu {
    command: Command,
    /// They have no names, so nothing is left behind however either process ends.
    files: Vec<File>,
    pub runs_demo: bool,
    pub can_power_off: bool,
}

impl Qemu {
    pub fn new(core: Core, machine: &str) -> Self {
        let mut command =
            Command::new(if core.is_armv8() { "qemu-system-aarch64" } else { "qemu-system-arm" });
        command.args(["-M", machine, "-nic", "none", "-display", "none"]).env("QEMU_AUDIO_DRV", "none");
        Self { command, files: Vec::new(), runs_demo: false, can_power_off: true }
    }

    pub fn args(&mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) {
        self.command.args(args);
    }

    /// Gives `option` a file that holds `bytes`.
    pub fn file(&mut self, option: &str, bytes: &[u8]) -> Result<()> {
        let path = self.share(bytes)?;
        self.args([option, &path]);
        Ok(())
    }

    /// Puts `bytes` in the machine's memory.
    pub fn load(&mut self, bytes: &[u8], address: u64) -> Result<()> {
        let path = self.share(bytes)?;
        self.args(["-device", &format!("loader,file={path},addr={address:#x},force-raw=on")]);
        Ok(())
    }

    /// Puts an ELF file's segments in the machine's memory.
    pub fn load_elf(&mut self, elf: &[u8]) -> Result<()> {
        let path = self.share(elf)?;
        self.args(["-device", &format!("loader,file={path}")]);
        Ok(())
    }

    fn share(&mut self, bytes: &[u8]) -> Result<String> {
        let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
        file.write_all(bytes).context("cannot write a temporary file")?;
        fcntl_setfd(&file, FdFlags::empty())?;
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        self.files.push(file);
        Ok(path)
    }

    /// Runs the machine, with its console on the terminal, until it is off.
    pub fn run(mut self, user_args: &[OsString]) -> Result<()> {
        if self.runs_demo {
            self.command.args(["-no-reboot", "-monitor", "none", "-serial", "stdio"]);
            self.command.stdin(Stdio::null()).stdout(Stdio::piped());
        } else {
            self.command.args(["-serial", "mon:stdio"]);
        }
        self.command.args(user_args);

        let mut child = self.spawn()?;
        let finished = match child.stdout.take() {
            Some(console) => self.follow_demo(BufReader::new(console)),
            None => {
                eprintln!("note: Ctrl-A X ends QEMU");
                Ok(true)
            }
        };
        let must_end = finished.is_err() || self.runs_demo && !self.can_power_off;
        if must_end {
            child.kill()?;
        }
        let status = child.wait()?;
        ensure!(status.success() || must_end && status.code().is_none(), "QEMU failed ({status})");
        ensure!(
            finished?,
            "the machine stopped before the demo's end: `--append loglevel=7` shows the kernel's log"
        );
        Ok(())
    }

    fn spawn(&mut self) -> Result<Child> {
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe {
            use rustix::process::{Signal, set_parent_process_death_signal};
            // QEMU must not outlive a pmuboot that is killed.
            self.command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?));
        }
        let program = self.command.get_program().display().to_string();
        self.command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                anyhow!("{program} is not on PATH: run `sudo apt install qemu-system-arm`, which has it")
            }
            _ => anyhow!("cannot start {program}: {error}"),
        })
    }

    /// Copies the console for as long as the machine has more to say; whether the demo finished.
    fn follow_demo(&self, console: impl BufRead) -> Result<bool> {
        let mut finished = false;
        for line in console.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(line.trim_ascii_end());
            writeln!(io::stdout(), "{line}")?;
            finished |= line.contains(DEMO_DONE);
            if !self.can_power_off && (finished || line.ends_with("System halted")) {
                break;
            }
        }
        Ok(finished)
    }
}
