//! The cores that a call names.

use crate::platform::Platform;
use pmuboot_abi::smc::{ALL_CORES, THIS_CORE};

const BANK: usize = u32::BITS as usize;
const EVERY_BANK: usize = usize::MAX;

/// A mask within one bank of 32 cores, or within every bank.
#[derive(Clone, Copy)]
pub struct Cores {
    mask: u32,
    bank: usize,
}

impl Cores {
    /// The core with this number, if there is one.
    #[inline(always)]
    pub fn one<P: Platform>(platform: P, number: usize) -> Option<Self> {
        (number < platform.core_count()).then_some(Self { mask: 1 << (number % BANK), bank: number / BANK })
    }

    /// Those of a `cores` argument, if all of them exist.
    #[inline(always)]
    pub fn named<P: Platform>(platform: P, mask: u32) -> Option<Self> {
        match mask {
            THIS_CORE => Self::one(platform, platform.number()),
            ALL_CORES => Some(Self { mask, bank: EVERY_BANK }),
            _ => (mask.unbounded_shr(platform.core_count() as u32) == 0).then_some(Self { mask, bank: 0 }),
        }
    }

    /// Their numbers, from the lowest.
    #[inline(always)]
    pub fn numbers<P: Platform>(self, platform: P) -> impl Iterator<Item = usize> {
        (0..platform.core_count()).filter(move |number| {
            let in_bank = P::MAX_CORES <= BANK || self.bank == EVERY_BANK || self.bank == number / BANK;
            in_bank && self.mask >> (number % BANK) & 1 != 0
        })
    }
}
