//! Standard input, which the machine gets whole or not at all: input that came while it ran would come at a different
//! instruction each time. A stream may never end, so it is read only if the program asks, and the program starts again.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

/// How long a pipe may stay empty before a program that only polls it is told so.
const PATIENCE: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };

pub enum Input {
    File(Vec<u8>),
    /// A pipe that has been read to its end.
    Stream(Vec<u8>),
    /// A pipe that is unread. The program finds it ready.
    Unread,
    /// One that has stayed empty.
    Silent,
    Terminal,
}

impl Input {
    pub fn new() -> Result<Self> {
        let kind = File::from(io::stdin().as_fd().try_clone_to_owned()?).metadata()?.file_type();
        Ok(match kind {
            _ if io::stdin().is_terminal() => Self::Terminal,
            _ if kind.is_fifo() || kind.is_socket() => Self::Unread,
            _ => Self::File(read()?),
        })
    }

    /// What to start the program with again, now that it has asked.
    pub fn wanted(&self) -> Result<Self> {
        match self {
            Self::Unread if !is_ready(io::stdin(), Some(&PATIENCE))? => return Ok(Self::Silent),
            Self::Terminal => {
                eprintln!("note: the program reads its input, and gets it all at once: end it with Ctrl-D")
            }
            _ => {}
        }
        read().map(Self::Stream)
    }

    /// Whether a silent pipe gets input before `console` can be read.
    pub fn comes_before(&self, console: impl AsFd) -> Result<bool> {
        Ok(matches!(self, Self::Silent) && is_ready(console, None)?)
    }
}

/// Waits for standard input, for `other` or for `limit`, and tells whether standard input can be read.
fn is_ready(other: impl AsFd, limit: Option<&Timespec>) -> Result<bool> {
    let stdin = io::stdin();
    let mut files = [PollFd::new(&stdin, PollFlags::IN), PollFd::new(&other, PollFlags::IN)];
    retry_on_intr(|| poll(&mut files, limit))?;
    Ok(!files[0].revents().is_empty())
}

fn read() -> Result<Vec<u8>> {
    files::read_to_limit(io::stdin(), IMAGE_LIMIT).context("cannot read standard input")
}
