//! The page in which the kernel says where an event is counted.

use super::times::Times;
use crate::system_calls::{Errno, File};
use core::ptr::{NonNull, null_mut};

/// The start of `perf_event_mmap_page`.
#[repr(C)]
struct Header {
    version: u32,
    compat_version: u32,
    lock: u32,
    index: u32,
    offset: i64,
    time_enabled: u64,
    time_running: u64,
    capabilities: u64,
    pmc_width: u16,
}

/// An event's first page. A child of `fork` does not inherit it, and must not use it.
///
/// What it says holds while the event's thread runs, and until [`sequence`](Self::sequence) changes.
#[derive(Debug)]
pub struct Page(NonNull<Header>);

macro_rules! field {
    ($page:expr, $field:ident) => {
        // SAFETY: the header is mapped for as long as the `Page` lasts. The kernel writes it, hence `volatile`.
        unsafe { (&raw const (*$page.0.as_ptr()).$field).read_volatile() }
    };
}

impl Page {
    pub(super) fn of(event: &File) -> Result<Self, Errno> {
        // SAFETY: a new mapping at an address of the kernel's choice, which rounds its length up to a page.
        let address = unsafe {
            libc::mmap(null_mut(), size_of::<Header>(), libc::PROT_READ, libc::MAP_SHARED, event.0, 0)
        };
        NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED).map(Self).ok_or_else(Errno::last)
    }

    /// Changes whenever the kernel rewrites the page, as it does each time that it puts the event on a counter.
    #[inline(always)]
    pub fn sequence(&self) -> u32 {
        field!(self, lock)
    }

    /// The counter that the event's thread may read: an event counter's index, or 31 for the cycle counter.
    #[inline(always)]
    pub fn counter(&self) -> Option<u32> {
        field!(self, index).checked_sub(1)
    }

    /// What to add to that counter, sign-extended from its [`width`](Self::width), to get the event's count.
    #[inline(always)]
    pub fn offset(&self) -> i64 {
        field!(self, offset)
    }

    /// The event's times when the kernel last wrote the page.
    #[inline(always)]
    pub fn times(&self) -> Times {
        Times { enabled: field!(self, time_enabled), running: field!(self, time_running) }
    }

    /// That counter's width in bits.
    #[inline(always)]
    pub fn width(&self) -> u16 {
        field!(self, pmc_width)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone.
        unsafe { libc::munmap(self.0.as_ptr().cast(), size_of::<Header>()) };
    }
}
