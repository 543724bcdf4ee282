//! Where the command's output goes.
//!
//! Never to /dev/null itself: grep, tar and others notice that, and skip most of their work.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::process::Stdio;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::retry_on_intr;
use rustix::pipe::{SpliceFlags, splice};

use super::worker::{Leash, Worker, wide_pipe};

/// Lets output gather. Waking for each write would cost more than the writing does.
const PAUSE: Duration = Duration::from_millis(2);

pub enum Output {
    Shown,
    Discarded { pipe: PipeWriter, _drain: Worker<io::Result<()>> },
}

impl Output {
    pub fn open(show: bool) -> io::Result<Self> {
        if show {
            return Ok(Self::Shown);
        }
        let ((reader, pipe), null) = (wide_pipe()?, File::options().write(true).open("/dev/null")?);
        Ok(Self::Discarded { pipe, _drain: Worker::start(move |leash| drain(&reader, &null, leash))? })
    }

    pub fn stdio(&self) -> io::Result<Stdio> {
        match self {
            Self::Shown => Ok(io::stderr().into()),
            Self::Discarded { pipe, .. } => Ok(pipe.try_clone()?.into()),
        }
    }
}

fn drain(pipe: &PipeReader, null: &File, leash: &Leash) -> io::Result<()> {
    while leash.wait_for(pipe, PollFlags::IN)? && leash.sleep(PAUSE)? {
        retry_on_intr(|| splice(pipe, None, null, None, 1 << 30, SpliceFlags::empty()))?;
    }
    Ok(())
}
