//! Passes on what the supervisor sends over the machine's console.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ChildStdout;

use anyhow::Result;
use pmuboot_demo::message::{self, Kind};

use super::input::Input;

pub enum Outcome {
    /// With this status, as `wait` gives it, and so many bytes of records in the window.
    Ended {
        status: u32,
        packed: usize,
    },
    /// The console ended first.
    Stopped {
        has_resumed: bool,
    },
    /// `execve` gave this error.
    NotStarted(u32),
    WantsInput,
}

#[derive(Default)]
pub struct Relay {
    stdout: Stream,
    stderr: Stream,
}

/// A program that is started again repeats its output, which is then left out.
#[derive(Default)]
struct Stream {
    passed_on: usize,
    this_run: usize,
}

impl Stream {
    fn pass_on(&mut self, bytes: &[u8], mut out: impl Write) -> io::Result<()> {
        let repeated = (self.passed_on - self.this_run).min(bytes.len());
        self.this_run += bytes.len();
        self.passed_on = self.passed_on.max(self.this_run);
        out.write_all(&bytes[repeated..])?;
        out.flush()
    }
}

impl Relay {
    /// Follows a machine's console until the program ends or cannot go on. What the firmware and the kernel print goes
    /// into `log`.
    pub fn follow(&mut self, console: ChildStdout, input: &Input, log: &mut Vec<u8>) -> Result<Outcome> {
        (self.stdout.this_run, self.stderr.this_run) = (0, 0);
        let (mut console, mut has_resumed) = (BufReader::new(console), false);
        loop {
            if console.buffer().is_empty() && input.comes_before(console.get_ref())? {
                return Ok(Outcome::WantsInput);
            }
            console.read_until(message::MARK, log)?;
            let Some((kind, body)) =
                log.pop_if(|last| *last == message::MARK).and_then(|_| read_message(&mut console))
            else {
                return Ok(Outcome::Stopped { has_resumed });
            };
            let number = |index| body.as_chunks().0.get(index).copied().map_or(0, u32::from_le_bytes);
            match kind {
                Kind::Resumed => has_resumed = true,
                Kind::Stdout => self.stdout.pass_on(&body, io::stdout())?,
                Kind::Stderr => self.stderr.pass_on(&body, io::stderr())?,
                Kind::Ended => return Ok(Outcome::Ended { status: number(0), packed: number(1) as usize }),
                Kind::NotStarted => return Ok(Outcome::NotStarted(number(0))),
                Kind::WantsInput => return Ok(Outcome::WantsInput),
            }
        }
    }
}

fn read_message(console: &mut impl Read) -> Option<(Kind, Vec<u8>)> {
    let mut header = [0; _];
    console.read_exact(&mut header).ok()?;
    let (kind, length) = message::parse(header)?;
    let mut body = vec![0; length.into()];
    console.read_exact(&mut body).ok()?;
    Some((kind, body))
}
