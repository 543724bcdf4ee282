//! A running QEMU, and the two channels that steer it: its machine protocol, and its debugger's.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use memchr::memmem;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::qemu::{self, Qemu};

/// For a boot, or any answer, on the slowest and busiest host.
const PATIENCE: Duration = Duration::from_secs(600);
/// Of a machine that stopped, this many of its last lines are shown.
const LOG_LINES: usize = 20;

pub struct Running {
    pub child: Child,
    commands: BufReader<UnixStream>,
    /// QEMU's standard error.
    complaints: File,
}

/// A connection to QEMU's character device `id`.
pub fn connect(qemu: &mut Qemu, id: &str) -> Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(PATIENCE))?;
    let theirs = qemu.pass(theirs)?;
    qemu.args(["-chardev", &format!("socket,id={id},fd={theirs}")]);
    Ok(ours)
}

impl Running {
    /// The console is a pipe if it `is_followed`, and otherwise is kept for [`Running::failure`].
    pub fn start(mut qemu: Qemu, is_followed: bool) -> Result<Self> {
        let (commands, complaints) = (BufReader::new(connect(&mut qemu, "commands")?), qemu::file_with(&[])?);
        qemu.args(["-no-reboot", "-monitor", "none", "-serial", "stdio", "-mon", "commands,mode=control"]);
        let console = if is_followed { Stdio::piped() } else { complaints.try_clone()?.into() };
        qemu.command.stdin(Stdio::null()).stdout(console).stderr(complaints.try_clone()?);
        qemu.last_signal = Signal::KILL;
        Ok(Self { child: qemu.spawn()?, commands, complaints })
    }

    /// The machine's state but for its memory, which is shared with us.
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let mut state = Vec::new();
        self.migrate("migrate")?.read_to_end(&mut state)?;
        let status = self.execute("query-migrate", json!({}), None)?;
        ensure!(status["status"] == "completed", "QEMU did not save the machine: {status}");
        // It records that a debugger has stopped the machine. QEMU 7.2 cannot load that, and we want it to run.
        let section = memmem::rfind(&state, b"\x0bglobalstate").context("QEMU's state has no run state")?;
        let name =
            memmem::find(&state[section..], b"debug\0\0\0").context("the debugger has not stopped it")?;
        state[section + name..][..8].copy_from_slice(b"running\0");
        Ok(state)
    }

    /// Gives a QEMU that has `-incoming defer` such a state, from which it goes on.
    pub fn load(&mut self, state: &[u8]) -> Result<()> {
        Ok(self.migrate("migrate-incoming")?.write_all(state)?)
    }

    fn migrate(&mut self, command: &str) -> Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        ours.set_write_timeout(Some(PATIENCE))?;
        self.execute("qmp_capabilities", json!({}), None)?;
        let capabilities = json!({"capabilities": [{"capability": "x-ignore-shared", "state": true}]});
        self.execute("migrate-set-capabilities", capabilities, None)?;
        self.execute("getfd", json!({"fdname": "state"}), Some(theirs))?;
        self.execute(command, json!({"uri": "fd:state"}), None).map(|_| ours)
    }

    fn execute(&mut self, command: &str, arguments: Value, socket: Option<UnixStream>) -> Result<Value> {
        let line = format!("{}\n", json!({"execute": command, "arguments": arguments}));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut extra, socket) = (SendAncillaryBuffer::new(&mut space), socket.as_ref().map(AsFd::as_fd));
        if socket.is_some() {
            extra.push(SendAncillaryMessage::ScmRights(socket.as_slice()));
        }
        sendmsg(self.commands.get_ref(), &[IoSlice::new(line.as_bytes())], &mut extra, SendFlags::NOSIGNAL)?;
        // A greeting and events come in between.
        for line in self.commands.by_ref().lines() {
            let mut answer: Value = serde_json::from_str(&line?)?;
            ensure!(answer["error"].is_null(), "QEMU refused {command}: {}", answer["error"]["desc"]);
            if let Some(result) = answer.get_mut("return") {
                return Ok(result.take());
            }
        }
        bail!("QEMU has ended")
    }

    /// Lets QEMU end in order, so that a plugin can write its results.
    pub fn quit(&mut self) -> Result<()> {
        // It may be gone already, since the supervisor turns the machine off.
        self.execute("quit", json!({}), None).ok();
        Ok(self.child.wait().map(drop)?)
    }

    /// Ends it, and shows the end of `log` and of its own complaints.
    pub fn failure(mut self, what: &str, mut log: Vec<u8>, cause: Option<Error>) -> Error {
        self.kill()
            .and_then(|()| self.complaints.rewind())
            .and_then(|()| self.complaints.read_to_end(&mut log))
            .ok();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let cause = cause.map_or(String::new(), |cause| format!(" ({cause:#})"));
        anyhow!(
            "{what}{cause}. Its last words:\n{}",
            lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
        )
    }

    fn kill(&mut self) -> io::Result<()> {
        self.child.kill()?;
        self.child.wait().map(drop)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill().ok();
    }
}

/// Runs a machine that waits for its debugger, until it reaches `address`.
pub fn run_to(mut debugger: &UnixStream, address: u64) -> Result<()> {
    let mut answers = BufReader::new(debugger).split(b'#');
    for (command, expected) in [(format!("Z0,{address:x},4"), "$OK"), ("c".into(), "$T05")] {
        let sum = command.bytes().fold(0, u8::wrapping_add);
        debugger.write_all(format!("+${command}#{sum:02x}").as_bytes())?;
        let answer = answers.next().context("QEMU has ended")??;
        ensure!(String::from_utf8_lossy(&answer).contains(expected), "it has stopped");
    }
    Ok(())
}
