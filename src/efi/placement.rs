//! Where the monitor goes.
//!
//! A hibernated kernel resumes only if the monitor has not moved. Firmware hands out memory from the top down,
//! and no two boots alike, so the monitor asks for an address near the bottom.

use crate::{PAGE_BYTES, number};
use core::mem::offset_of;
use core::ops::Range;
use pmuboot_boards::Region;
use r_efi::efi::{self, MemoryDescriptor};

/// An OS with 64 KiB pages must find no other memory in the monitor's page.
pub const ALIGNMENT: usize = 64 << 10;
/// Boards keep secure firmware, mailboxes and logs at the very bottom, and not every map says so.
const MARGIN: u64 = 64 << 20;

/// The lowest free place for `bytes` above the margin, in a memory map whose entries are `stride` apart.
pub fn choose(map: &[u8], stride: usize, bytes: u64) -> Option<u64> {
    let ram = || map.chunks_exact(stride.max(1)).filter_map(ordinary_ram);
    let floor = ram().map(|(_, range)| range.start).min()?.checked_add(MARGIN)?;
    ram()
        .filter(|(kind, _)| *kind == efi::CONVENTIONAL_MEMORY)
        .filter_map(|(_, range)| {
            // With free pages below it, the firmware cannot merge its entry with a neighbour's.
            let start =
                range.start.saturating_add(1).max(floor).checked_next_multiple_of(ALIGNMENT as u64)?;
            (start.checked_add(bytes)? <= range.end).then_some(start)
        })
        .min()
}

/// Marks the monitor's entry in a memory map as not cacheable, which to Linux means that it is not RAM.
///
/// Linux counts reserved RAM as its own, and refuses a hibernation image from a machine with another count. So a
/// kernel that ran at EL2 is never resumed at EL1, nor the other way round.
pub fn hide(map: &mut [u8], stride: usize, monitor: Region) {
    let is_monitor =
        |entry: &[u8]| ordinary_ram(entry) == Some((efi::RESERVED_MEMORY_TYPE, monitor.base..monitor.end()));
    for entry in map.chunks_exact_mut(stride.max(1)).filter(|entry| is_monitor(entry)) {
        let attributes =
            entry.get_mut(offset_of!(MemoryDescriptor, attribute)..).and_then(<[u8]>::first_chunk_mut);
        if let Some(attributes) = attributes {
            *attributes = efi::MEMORY_UC.to_le_bytes();
        }
    }
}

/// An entry's type and addresses, unless it is a device, or RAM that is meant for something else.
fn ordinary_ram(entry: &[u8]) -> Option<(efi::MemoryType, Range<u64>)> {
    let kind = number(entry, offset_of!(MemoryDescriptor, r#type), 4)? as efi::MemoryType;
    let start = number(entry, offset_of!(MemoryDescriptor, physical_start), 8)?;
    let pages = number(entry, offset_of!(MemoryDescriptor, number_of_pages), 8)?;
    let attributes = number(entry, offset_of!(MemoryDescriptor, attribute), 8)?;
    let end = start.checked_add(pages.checked_mul(PAGE_BYTES as u64)?)?;
    (attributes & (efi::MEMORY_WB | efi::MEMORY_NV | efi::MEMORY_SP) == efi::MEMORY_WB)
        .then_some((kind, start..end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use efi::{BOOT_SERVICES_DATA as USED, CONVENTIONAL_MEMORY as FREE, MEMORY_WB as WB};

    fn map(entries: &[(u32, Range<u64>, u64)]) -> Vec<u8> {
        // Like EDK2's, these entries are longer than the specification's.
        let words = entries.iter().flat_map(|(kind, range, attributes)| {
            [(*kind).into(), range.start, 0, (range.end - range.start) >> 12, *attributes, 0]
        });
        words.flat_map(u64::to_le_bytes).collect()
    }

    fn choice(entries: &[(u32, Range<u64>, u64)]) -> Option<u64> {
        choose(&map(entries), 48, 0x1_0000)
    }

    #[test]
    fn only_the_monitors_own_entry_is_hidden() {
        const KEPT: u32 = efi::RESERVED_MEMORY_TYPE;
        let with = |attributes| map(&[(KEPT, 0..0x1000, WB), (KEPT, 0x1_0000..0x2_0000, attributes)]);
        let mut found = with(WB | efi::MEMORY_WC);
        hide(&mut found, 48, Region::new(0x1_0000, 0x1_0000));
        assert_eq!(found, with(efi::MEMORY_UC));
    }

    #[test]
    fn the_place_does_not_depend_on_what_the_firmware_took() {
        for split in [0x5000_0000, 0x7fff_f000] {
            let map = [(USED, split..0x8000_0000, WB), (FREE, 0x4000_0000..split, WB)];
            assert_eq!(choice(&map), Some(0x4400_0000));
        }
    }

    #[test]
    fn a_gap_must_hold_the_aligned_monitor() {
        let map =
            [(USED, 0..0x400_1000, WB), (FREE, 0x400_1000..0x401_f000, WB), (FREE, 0x500_1000..1 << 30, WB)];
        assert_eq!(choice(&map), Some(0x501_0000));
        assert_eq!(choice(&map[..2]), None);
    }

    #[test]
    fn devices_and_special_memory_do_not_count() {
        let map = [
            (efi::MEMORY_MAPPED_IO, 0..1 << 20, efi::MEMORY_UC),
            (FREE, 1 << 30..2 << 30, WB | efi::MEMORY_SP),
            (FREE, 2 << 30..3 << 30, WB | efi::MEMORY_NV),
            (FREE, 1 << 40..2 << 40, WB),
        ];
        assert_eq!(choice(&map), Some((1 << 40) + MARGIN));
        assert_eq!(choice(&map[..3]), None);
    }
}
