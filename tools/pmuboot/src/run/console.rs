//! The machine's console, on the terminal.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use anyhow::{Result, ensure};
use pmuboot_demo::DEMO_DONE;
use rustix::process::{Pid, Signal, kill_process};

use crate::qemu::Qemu;

/// How Linux's last line ends, when it cannot power off or restart.
const HALTED: [&str; 4] = [
    "reboot: System halted",
    "reboot: Power off not available: System halted instead",
    "reboot: Power down",
    "Reboot failed -- System halted",
];

pub struct Console {
    pub shows_demo: bool,
    pub can_power_off: bool,
}

/// What the console showed.
#[derive(Default)]
struct Seen {
    demo_done: bool,
    halted: bool,
}

impl Console {
    /// Runs the machine until it is off.
    pub fn run(&self, mut qemu: Qemu, user_args: &[OsString]) -> Result<()> {
        if self.shows_demo {
            qemu.args(["-no-reboot", "-monitor", "none", "-serial", "stdio"]);
            qemu.command.stdin(Stdio::null());
        } else {
            qemu.args(["-serial", "mon:stdio"]);
            eprintln!("note: Ctrl-A X ends QEMU");
        }
        if self.shows_demo || !self.can_power_off {
            qemu.command.stdout(Stdio::piped());
        }
        qemu.args(user_args);

        let mut child = qemu.spawn()?;
        let seen =
            child.stdout.take().map_or(Ok(Seen::default()), |output| self.follow(BufReader::new(output)));
        if seen.as_ref().map_or(true, |seen| seen.halted) {
            self.end(&mut child)?;
        } else {
            let status = child.wait()?;
            ensure!(status.success(), "QEMU failed ({status})");
        }
        ensure!(
            seen?.demo_done || !self.shows_demo,
            "the machine stopped before the demo's end: `--append loglevel=7` shows the kernel's log"
        );
        Ok(())
    }

    fn end(&self, qemu: &mut Child) -> Result<()> {
        // A QEMU that has the terminal must get to put its settings back.
        kill_process(Pid::from_child(qemu), if self.shows_demo { Signal::KILL } else { Signal::TERM })?;
        qemu.wait()?;
        Ok(())
    }

    /// Copies the console for as long as the machine has more to say.
    fn follow(&self, mut console: impl BufRead) -> Result<Seen> {
        let (mut seen, mut line, mut out) = (Seen::default(), Vec::new(), io::stdout());
        while !seen.halted {
            let chunk = console.fill_buf()?;
            let Some(part) = chunk.split_inclusive(|&byte| byte == b'\n').next() else { break };
            if !self.shows_demo {
                // A prompt has no line end.
                out.write_all(part).and_then(|()| out.flush())?;
            }
            line.extend(part);
            let length = part.len();
            console.consume(length);
            if line.ends_with(b"\n") {
                let text = plain(&std::mem::take(&mut line));
                if self.shows_demo {
                    writeln!(out, "{text}")?;
                }
                seen.demo_done |= text.ends_with(DEMO_DONE);
                let is_last = seen.demo_done || HALTED.iter().any(|last| text.ends_with(last));
                seen.halted = is_last && !self.can_power_off;
            }
        }
        Ok(seen)
    }
}

/// A line without its end, and without the control sequences with which UEFI and GRUB clear the screen.
fn plain(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.filter_map(|part| Some(part.split_once(|letter: char| letter.is_ascii_alphabetic())?.1));
    [first].into_iter().chain(rest).collect::<String>().replace('\r', "").trim_end().into()
}
