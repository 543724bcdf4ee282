//! The page in which the kernel says where an event is counted.

use super::times::Times;
use crate::system_calls::{Errno, File};
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::{NonNull, null_mut};

/// The start of `perf_event_mmap_page`.
///
/// What it says holds while the event's thread runs, and until [`sequence`](Self::sequence) changes.
#[derive(Debug)]
#[repr(C)]
pub struct Header {
    versions: [Cell<u32>; 2],
    lock: Cell<u32>,
    index: Cell<u32>,
    offset: Cell<i64>,
    time_enabled: Cell<u64>,
    time_running: Cell<u64>,
    capabilities: Cell<u64>,
    pmc_width: Cell<u16>,
}

/// An event's first page. A child of `fork` does not inherit it, and must not use it.
#[derive(Debug)]
pub struct Page(NonNull<Header>);

#[inline(always)]
fn fresh<T: Copy>(field: &Cell<T>) -> T {
    // SAFETY: the pointer comes from a reference. The kernel writes the field, hence `volatile`.
    unsafe { field.as_ptr().read_volatile() }
}

impl Page {
    pub(super) fn of(event: &File) -> Result<Self, Errno> {
        // SAFETY: a new mapping at an address of the kernel's choice, which rounds its length up to a page.
        let address = unsafe {
            libc::mmap(null_mut(), size_of::<Header>(), libc::PROT_READ, libc::MAP_SHARED, event.0, 0)
        };
        NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED).map(Self).ok_or_else(Errno::last)
    }
}

impl Deref for Page {
    type Target = Header;

    #[inline(always)]
    fn deref(&self) -> &Header {
        // SAFETY: it is mapped for as long as `self` lasts, and all that changes in it is in cells.
        unsafe { self.0.as_ref() }
    }
}

impl Header {
    /// Changes whenever the kernel rewrites the page, as it does each time that it puts the event on a counter.
    #[inline(always)]
    pub fn sequence(&self) -> u32 {
        fresh(&self.lock)
    }

    /// The counter that the event's thread may read: an event counter's index, or 31 for the cycle counter.
    #[inline(always)]
    pub fn counter(&self) -> Option<u32> {
        fresh(&self.index).checked_sub(1)
    }

    /// What to add to that counter, sign-extended from its [`width`](Self::width), to get the event's count.
    #[inline(always)]
    pub fn offset(&self) -> i64 {
        fresh(&self.offset)
    }

    /// The event's times when the kernel last wrote the page.
    #[inline(always)]
    pub fn times(&self) -> Times {
        Times { enabled: fresh(&self.time_enabled), running: fresh(&self.time_running) }
    }

    /// That counter's width in bits.
    #[inline(always)]
    pub fn width(&self) -> u16 {
        fresh(&self.pmc_width)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's alone.
        unsafe { libc::munmap(self.0.as_ptr().cast(), size_of::<Header>()) };
    }
}
