//! Page tables that map the monitor to itself, cacheable, and nothing else. entry.s turns them on for `--share`,
//! whose traps would otherwise wait for memory hundreds of times in each of perf's samples.

use crate::memory::zeroed;
use core::ops::Range;
use pmuboot_service::cell::Wide;

/// Whether this build uses them.
pub const CACHED: bool = cfg!(feature = "share");
/// MAIR_EL2: the first attribute is Normal memory, write-back.
pub const MAIR: u64 = 0xff;
/// TCR_EL2 without PS: its RES1 bits, 4 KiB pages, walks that are inner shareable and write-back, and 48 bits.
pub const TCR: u32 = 1 << 31 | 1 << 23 | 0b11 << 12 | 0b01 << 10 | 0b01 << 8 | (64 - 48);

const ENTRIES: usize = 512;
const PAGE_BYTES: usize = 4096;
const TABLE: usize = 0b11;
/// A page that has been accessed, is inner shareable and writable, and has the first attribute.
const PAGE: usize = 1 << 10 | 0b11 << 8 | 0b01 << 6 | 0b11;

/// One table for each level, from the root down.
#[repr(C, align(4096))]
pub struct Tables([[Wide; ENTRIES]; 4]);

zeroed! {
    TABLES: Tables;
}

/// Maps up to 2 MiB.
///
/// Where that crosses a table's reach, the two parts take different entries of the next, and so can share it.
pub fn map(addresses: Range<usize>) {
    for page in addresses.start / PAGE_BYTES..addresses.end.div_ceil(PAGE_BYTES) {
        let (mut index, mut descriptor) = (page, (page * PAGE_BYTES) | PAGE);
        for table in TABLES.0.iter().rev() {
            table[index % ENTRIES].set(descriptor);
            (index, descriptor) = (index / ENTRIES, table.as_ptr().addr() | TABLE);
        }
    }
}
