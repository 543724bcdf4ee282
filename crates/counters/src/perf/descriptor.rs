//! An open event.

use super::page::Page;
use super::times::Times;
use crate::system_calls::{Errno, File};
use core::ffi::{c_int, c_ulong};

// Names and values are those of <linux/perf_event.h>.
const PERF_EVENT_IOC_ENABLE: u32 = 0x2400;
const PERF_EVENT_IOC_DISABLE: u32 = 0x2401;
const PERF_EVENT_IOC_RESET: u32 = 0x2403;

/// What one event has counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The count, never scaled.
    pub count: u64,
    /// How much of the time it covers.
    pub times: Times,
}

/// An open event, which is closed when this is dropped.
#[derive(Debug)]
pub struct Descriptor(pub(super) File);

impl Descriptor {
    /// The most events that [`read_group`](Self::read_group) reads: all that a PMU can count at once.
    pub const GROUP_LIMIT: usize = 33;

    /// The file descriptor.
    pub fn raw(&self) -> c_int {
        self.0.0
    }

    /// Starts the event. A leader starts its group with it.
    pub fn enable(&self) -> Result<(), Errno> {
        self.control(PERF_EVENT_IOC_ENABLE)
    }

    /// Stops the event. A leader stops its group with it.
    pub fn disable(&self) -> Result<(), Errno> {
        self.control(PERF_EVENT_IOC_DISABLE)
    }

    /// Zeroes this event's count, but not its times.
    pub fn reset(&self) -> Result<(), Errno> {
        self.control(PERF_EVENT_IOC_RESET)
    }

    fn control(&self, request: u32) -> Result<(), Errno> {
        // SAFETY: these requests take no pointer.
        Errno::check(unsafe { libc::ioctl(self.raw(), request as _, 0 as c_ulong) }).map(drop)
    }

    /// The count so far. A pinned event that found no counter gives `EBUSY`.
    pub fn read(&self) -> Result<Reading, Errno> {
        let mut words = [0; 3];
        self.fill(&mut words)?;
        let [count, enabled, running] = words;
        Ok(Reading { count, times: Times { enabled, running } })
    }

    /// The counts of a leader with [`group`](super::Attributes::group) and of its members, in the order of their
    /// opening. `counts` has one place for each. A pinned group that found no room gives `EBUSY`.
    pub fn read_group(&self, counts: &mut [u64]) -> Result<Times, Errno> {
        let mut words = [0; 3 + Self::GROUP_LIMIT];
        let words = words.get_mut(..3 + counts.len()).ok_or(Errno(libc::E2BIG))?;
        self.fill(words)?;
        counts.copy_from_slice(&words[3..]);
        Ok(Times { enabled: words[1], running: words[2] })
    }

    #[inline(always)]
    pub(crate) fn fill(&self, words: &mut [u64]) -> Result<(), Errno> {
        // SAFETY: `read` gets the buffer's true length.
        match Errno::check(unsafe { libc::read(self.raw(), words.as_mut_ptr().cast(), size_of_val(words)) })?
        {
            0 => Err(Errno(libc::EBUSY)),
            length if length as usize == size_of_val(words) => Ok(()),
            _ => Err(Errno(libc::EINVAL)),
        }
    }

    /// Maps the event's first page, which keeps the event open for as long as it lasts.
    pub fn map(&self) -> Result<Page, Errno> {
        Page::of(&self.0)
    }
}
