//! Each core's memory. It lies after all else, so that a machine gives up only as much as it has cores.

#[cfg(feature = "share")]
use super::shared_pmu::Pmu;
use super::{identity, timers::Timers};
use crate::board::MONITOR;
use crate::memory::{COUNTERS, SYSTEM};
#[cfg(feature = "share")]
use core::cell::UnsafeCell;
use core::ptr;
use pmuboot_boards::armv8_el2::CORE_BYTES;
use pmuboot_service::cell::Word;
#[cfg(feature = "share")]
use pmuboot_service::lending::Lender;
#[cfg(not(feature = "share"))]
use pmuboot_service::memory::Kept;
use pmuboot_service::memory::{Record, Start};

/// What a core keeps below its stack. All zeros is a valid one.
#[repr(C)]
pub struct PerCore {
    #[cfg(feature = "share")]
    pub lender: UnsafeCell<Lender<Pmu>>,
    #[cfg(not(feature = "share"))]
    pub kept: Kept,
    pub record: Record,
    pub start: Start,
    pub timers: Timers,
    pub events: [Word; COUNTERS],
}

const _: () = assert!(size_of::<PerCore>() + MONITOR.stack_bytes <= CORE_BYTES as usize);
// monitor.ld aligns the first.
const _: () = assert!(align_of::<PerCore>() <= 64 && CORE_BYTES.is_multiple_of(64));

unsafe extern "C" {
    static __stacks_start: u8;
}

/// Where a core's memory starts, and that of the cores before it ends.
#[inline(always)]
pub fn address(number: usize) -> usize {
    (&raw const __stacks_start).addr() + number * CORE_BYTES as usize
}

/// Readies the memory of this many cores.
///
/// # Safety
/// Once, before any use of [`own`] or [`of`], with the count that [`SYSTEM`] will hold. The loader must have
/// reserved that much, and be done with it.
pub unsafe fn clear(cores: usize) {
    for number in 0..cores {
        let words = ptr::with_exposed_provenance_mut::<u64>(address(number));
        for word in 0..size_of::<PerCore>() / size_of::<u64>() {
            // SAFETY: by the caller's promise nothing else is here, and a core's stack lies above it.
            unsafe { words.add(word).write_volatile(0) };
        }
    }
}

/// The calling core's.
#[inline(always)]
pub fn own() -> &'static PerCore {
    // SAFETY: entry.s gives a core its place in the roster as its number, and `clear` has readied that many.
    // What other cores reach of it is made of atomics.
    unsafe { &*ptr::with_exposed_provenance(address(identity::number())) }
}

/// Any core's. Callers pass checked numbers, and any other would give the first core's.
#[inline(always)]
pub fn of(number: usize) -> &'static PerCore {
    let number = if number < SYSTEM.cores.get().into() { number } else { 0 };
    // SAFETY: `clear` has readied that many, and what other cores reach of it is made of atomics.
    unsafe { &*ptr::with_exposed_provenance(address(number)) }
}
