//! A thread that serves one of the command's streams until it is told to end.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

/// A pipe as large as any user may ask for, so that our threads seldom run beside the command.
pub fn wide_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    let _ = rustix::pipe::fcntl_setpipe_size(&writer, 1 << 20);
    Ok((reader, writer))
}

pub struct Worker<T> {
    /// Closing this tells the thread to end.
    leash: Option<PipeWriter>,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Worker<T> {
    pub fn start(work: impl FnOnce(&Leash) -> T + Send + 'static) -> io::Result<Self> {
        let (theirs, ours) = io::pipe()?;
        let thread = thread::Builder::new().spawn(move || work(&Leash(theirs)))?;
        Ok(Self { leash: Some(ours), thread: Some(thread) })
    }
}

impl<T> Worker<T> {
    /// What the work gave, the first time that it is asked.
    pub fn finish(&mut self) -> Option<T> {
        self.leash = None;
        self.thread.take()?.join().ok()
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.finish();
    }
}

/// The thread's ways to wait. Each gives false once it is to end.
pub struct Leash(PipeReader);

impl Leash {
    pub fn wait_for(&self, file: &impl AsFd, ready: PollFlags) -> io::Result<bool> {
        let mut files = [PollFd::new(&self.0, PollFlags::IN), PollFd::new(file, ready)];
        retry_on_intr(|| poll(&mut files, None))?;
        Ok(files[0].revents().is_empty())
    }

    pub fn sleep(&self, time: Duration) -> io::Result<bool> {
        let time = Timespec::try_from(time).map_err(io::Error::other)?;
        Ok(retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&time)))? == 0)
    }
}
