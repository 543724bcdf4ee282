//! Rust values in storage that C provides.

use crate::results::Failure;
use core::cell::Cell;
use core::mem::MaybeUninit;
use pmuboot_counters::{Measurement, Pmu};

/// The counters of the calling core, or through perf those of the calling thread.
/// Give each thread its own. It needs no closing.
#[repr(C)]
pub struct pmuboot_pmu {
    opaque: [Cell<MaybeUninit<u64>>; 16],
}

/// A sample in progress. Use it on the thread that started it.
#[repr(C)]
pub struct pmuboot_measurement {
    opaque: [Cell<MaybeUninit<u64>>; 56],
}

/// One instruction compares with it.
const FILLED: u32 = 0x00B0_7000;

/// Its tag turns use after a failed open, or of zeroed storage, into an error.
#[repr(C)]
struct Tagged<T> {
    tag: u32,
    value: MaybeUninit<T>,
}

/// Storage for a `Value`.
///
/// # Safety
///
/// It is cells of any bytes, which nothing but this trait's functions write.
pub(crate) unsafe trait Opaque: Sized {
    type Value;

    /// Stores what `make` gives, or else marks the storage as empty.
    #[inline(always)]
    fn fill(
        this: Option<&mut Self>,
        make: impl FnOnce() -> Result<Self::Value, Failure>,
    ) -> Result<&mut Self::Value, Failure> {
        // SAFETY: `tagged` checks that it fits, and the tag is written before a reference is made.
        let tagged = unsafe {
            let tagged = tagged(this.ok_or(Failure::ARGUMENT)?);
            (*tagged).tag = 0;
            &mut *tagged
        };
        let value = tagged.value.write(make()?);
        tagged.tag = FILLED;
        Ok(value)
    }

    #[inline(always)]
    fn get(this: Option<&Self>) -> Result<&Self::Value, Failure> {
        // SAFETY: `tagged` checks that it fits, and only `fill` sets the tag.
        unsafe {
            let tagged = &*tagged(this.ok_or(Failure::ARGUMENT)?);
            if tagged.tag == FILLED { Ok(tagged.value.assume_init_ref()) } else { Err(Failure::ARGUMENT) }
        }
    }

    #[inline(always)]
    fn get_mut(this: Option<&mut Self>) -> Result<&mut Self::Value, Failure> {
        // SAFETY: as in `get`, and the caller has the storage to itself.
        unsafe {
            let tagged = &mut *tagged(this.ok_or(Failure::ARGUMENT)?);
            if tagged.tag == FILLED { Ok(tagged.value.assume_init_mut()) } else { Err(Failure::ARGUMENT) }
        }
    }
}

#[inline(always)]
fn tagged<S: Opaque>(storage: &S) -> *mut Tagged<S::Value> {
    const { assert!(size_of::<Tagged<S::Value>>() <= size_of::<S>()) };
    const { assert!(align_of::<Tagged<S::Value>>() <= align_of::<S>()) };
    core::ptr::from_ref(storage).cast_mut().cast()
}

// SAFETY: its one field is such cells, and private.
unsafe impl Opaque for pmuboot_pmu {
    type Value = Pmu;
}

// SAFETY: its one field is such cells, and private.
unsafe impl Opaque for pmuboot_measurement {
    type Value = Measurement;
}
