//! Files, pipes and the console. None that is opened here stays open across `execve`.

use core::ffi::CStr;
use core::fmt;

use super::call::{Call, Result};

pub(super) const O_CLOEXEC: usize = 0o200_0000;

/// A file descriptor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct File(pub(super) usize);

impl File {
    /// Standard output, which for `init` is the console.
    pub const STDOUT: Self = Self(1);

    /// Opens a file, by its absolute path, for reading.
    pub fn open(path: &CStr) -> Result<Self> {
        Self::open_with(path, 0)
    }

    /// A file that it creates may be read and run by all.
    pub(super) fn open_with(path: &CStr, flags: usize) -> Result<Self> {
        // SAFETY: `path` ends in a NUL.
        unsafe { Call::Openat.with([0, path.as_ptr() as usize, flags | O_CLOEXEC, 0o755]) }.map(Self)
    }

    /// Closes it.
    pub fn close(self) -> Result {
        // SAFETY: no argument is a pointer.
        unsafe { Call::Close.with([self.0]) }.map(drop)
    }

    /// Lets a pipe hold so many bytes.
    pub fn resize_pipe(self, bytes: usize) -> Result {
        const F_SETPIPE_SZ: usize = 1031;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Fcntl.with([self.0, F_SETPIPE_SZ, bytes]) }.map(drop)
    }

    /// A pipe's ends, for reading and for writing. `owner` may open it again, as /dev/stdout does.
    pub fn pipe(owner: u32) -> Result<[Self; 2]> {
        let mut ends = [0u32; 2];
        // SAFETY: the one pointer is to two C `int`s.
        unsafe {
            Call::Pipe2.with([ends.as_mut_ptr() as usize, O_CLOEXEC])?;
            Call::Fchown.with([ends[0], owner, owner].map(|word| word as usize))?;
        }
        Ok(ends.map(|end| Self(end as usize)))
    }

    /// As much as one read gives.
    pub fn read(self, buffer: &mut [u8]) -> Result<&[u8]> {
        // SAFETY: the pointer and the length describe `buffer`.
        let length = unsafe { Call::Read.with([self.0, buffer.as_mut_ptr() as usize, buffer.len()]) }?;
        Ok(&buffer[..length])
    }

    /// Writes all of `bytes`.
    pub fn write(self, mut bytes: &[u8]) -> Result {
        while !bytes.is_empty() {
            // SAFETY: the pointer and the length describe `bytes`.
            bytes = &bytes[unsafe { Call::Write.with([self.0, bytes.as_ptr() as usize, bytes.len()]) }?..];
        }
        Ok(())
    }

    /// Another descriptor for the same file.
    pub fn duplicate(self) -> Result<Self> {
        const F_DUPFD_CLOEXEC: usize = 1030;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Fcntl.with([self.0, F_DUPFD_CLOEXEC]) }.map(Self)
    }

    /// Makes it descriptor `number`, which stays open across `execve`.
    pub fn install_as(self, number: usize) -> Result {
        // SAFETY: no argument is a pointer.
        unsafe { Call::Dup3.with([self.0, number]) }.map(drop)
    }

    /// Has `init` get SIGIO whenever someone reads at the other end of this pipe.
    pub fn signal_readers(self) -> Result {
        const F_SETFL: usize = 4;
        const F_SETOWN: usize = 8;
        const O_ASYNC: usize = 0o2_0000;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Fcntl.with([self.0, F_SETOWN, 1]).and(Call::Fcntl.with([self.0, F_SETFL, O_ASYNC])) }
            .map(drop)
    }

    /// Has a terminal send every byte as it is.
    pub fn make_raw(self) -> Result {
        const TCGETS: usize = 0x5401;
        const TCSETS: usize = 0x5402;
        const OUTPUT_FLAGS: usize = 1;
        let mut termios = [0u32; 9];
        // SAFETY: the kernel's `termios` is as long as the array.
        unsafe {
            Call::Ioctl.with([self.0, TCGETS, termios.as_mut_ptr() as usize])?;
            termios[OUTPUT_FLAGS] = 0;
            Call::Ioctl.with([self.0, TCSETS, termios.as_ptr() as usize]).map(drop)
        }
    }

    /// Waits until a terminal has sent everything.
    pub fn drain(self) -> Result {
        const TCSBRK: usize = 0x5409;
        // SAFETY: no argument is a pointer.
        unsafe { Call::Ioctl.with([self.0, TCSBRK, 1]) }.map(drop)
    }

    /// Waits until some of `files` are ready, and gives the first of those. A `None` never is.
    pub fn first_ready<const N: usize>(files: [(Option<Self>, Ready); N]) -> Result<Self> {
        #[repr(C)]
        struct Poll {
            file: i32,
            wanted: u16,
            found: u16,
        }
        let mut polls = files.map(|(file, wanted)| Poll {
            file: file.map_or(-1, |file| file.0 as i32),
            wanted: wanted as u16,
            found: 0,
        });
        loop {
            // SAFETY: the pointer and the count describe `polls`; the other pointers are null.
            unsafe { Call::Ppoll.with([polls.as_mut_ptr() as usize, N]) }?;
            if let Some(poll) = polls.iter().find(|poll| poll.found != 0) {
                return Ok(Self(poll.file as usize));
            }
        }
    }
}

/// What to wait for.
#[derive(Clone, Copy)]
pub enum Ready {
    /// POLLIN.
    ToRead = 1,
    /// POLLOUT. A pipe then takes [`PIPE_BUF`] bytes at once.
    ToWrite = 4,
}

/// See [`Ready::ToWrite`].
pub const PIPE_BUF: usize = 4096;

impl fmt::Write for File {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text.as_bytes()).map_err(|_| fmt::Error)
    }
}
