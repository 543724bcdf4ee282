//! Rust values in storage that C provides.

use crate::Failure;
use core::mem::MaybeUninit;

const FILLED: u64 = u64::from_le_bytes(*b"pmuboot!");

/// A `T` in `WORDS` words. Its tag turns use after a failed open, or of zeroed storage, into an error.
#[repr(C)]
pub struct Opaque<T, const WORDS: usize> {
    tag: u64,
    value: MaybeUninit<T>,
}

impl<T, const WORDS: usize> Opaque<T, WORDS> {
    pub fn empty() -> Self {
        const { assert!(size_of::<Self>() <= 8 * WORDS && align_of::<Self>() <= 8) };
        Self { tag: 0, value: MaybeUninit::uninit() }
    }

    pub fn fill(&mut self, value: T) -> &mut T {
        self.tag = FILLED;
        self.value.write(value)
    }

    #[inline(always)]
    pub fn get(this: Option<&Self>) -> Result<&T, Failure> {
        let this = this.filter(|this| this.tag == FILLED).ok_or(Failure::ARGUMENT)?;
        // SAFETY: only `fill` sets the tag.
        Ok(unsafe { this.value.assume_init_ref() })
    }

    #[inline(always)]
    pub fn get_mut(this: Option<&mut Self>) -> Result<&mut T, Failure> {
        let this = this.filter(|this| this.tag == FILLED).ok_or(Failure::ARGUMENT)?;
        // SAFETY: only `fill` sets the tag.
        Ok(unsafe { this.value.assume_init_mut() })
    }
}
