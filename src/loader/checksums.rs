//! The checksums of an image, as it lies in memory.

use crate::board::MONITOR;
use crate::console::say;
use crate::image::Image;
use crate::{entry, memory};
use core::iter::once;
use core::ops::Range;
use crc::{CRC_32_ISO_HDLC, Crc, Table};
use pmuboot_abi::block::{self, Extent};
use pmuboot_boards::Region;

static CRC: Crc<u32, Table<1>> = Crc::<u32, Table<1>>::new(&CRC_32_ISO_HDLC);

/// Why there is no monitor, if the firmware is not [whole](is_firmware_whole).
pub const DAMAGED: &str = "the image is damaged: the firmware has the wrong checksum";

/// The stage that the image carries, if that is whole. `fallback` says what the caller does about one that is not.
pub fn carried(image: &Image, fallback: &str) -> Option<&'static [u8]> {
    let next = image.next();
    if next.bytes == 0 {
        return None;
    }
    let stage = part(next.offset.into()..u64::from(next.offset) + u64::from(next.bytes));
    if add(0, stage) != next.crc {
        say!("the image is damaged: what it carries has the wrong checksum; {fallback}");
        return None;
    }
    Some(stage)
}

/// Whether the monitor and the loader are as they were built.
///
/// `written` gives the offsets that are zero in the file and have been written since, from the lowest on.
pub fn is_firmware_whole(firmware: Extent, written: impl Iterator<Item = Range<u64>>) -> bool {
    let (block, end) = (u64::from(firmware.block_offset), u64::from(firmware.bytes));
    let add_but_block = |crc, Range { start, end }| {
        let before = add(crc, part(start..end.min(block)));
        add(before, part(start.max(block + block::BYTES as u64)..end))
    };
    let (mut crc, mut done) = (0, Extent::UNCHECKED as u64);
    for zeros in written.chain(once(end..end)) {
        crc = add_but_block(crc, done..zeros.start);
        crc = zeros.clone().step_by(8).fold(crc, |crc, _| add(crc, &[0; 8]));
        done = zeros.end;
    }
    crc == firmware.crc
}

/// The image's bytes at these offsets, cut to the most that an image may take.
fn part(offsets: Range<u64>) -> &'static [u8] {
    let (from, to) = (offsets.start.max(1), offsets.end.min(MONITOR.image.bytes));
    // SAFETY: it is not at address 0, and it is memory: a board's `image` is, and where the image may lie anywhere
    // the offsets come from a checked block. Callers leave out the only parts that the loader writes.
    unsafe { memory::bytes(Region::new(entry::image() as u64 + from, to.saturating_sub(from))) }
}

/// The checksum of `bytes` after those whose checksum is `crc`.
fn add(crc: u32, bytes: &[u8]) -> u32 {
    #[cfg(target_arch = "aarch64")]
    if let Some(crc) = crc_instructions::add(crc, bytes) {
        return crc;
    }
    let mut digest = CRC.digest_with_initial((!crc).reverse_bits());
    digest.update(bytes);
    digest.finalize()
}

/// They take one read for eight bytes, where the table takes sixteen.
#[cfg(target_arch = "aarch64")]
mod crc_instructions {
    use core::arch::aarch64::{__crc32b, __crc32d};
    use pmuboot_registers::registers;
    use tock_registers::interfaces::Readable;

    registers! {
        u64;
        ID_AA64ISAR0_EL1 = "id_aa64isar0_el1" [CRC32 16 4];
    }

    /// `None` on a core without them: ARMv8.0 leaves the choice.
    pub fn add(crc: u32, bytes: &[u8]) -> Option<u32> {
        // SAFETY: the ID register has just said that this core has the instructions.
        (ID_AA64ISAR0_EL1.read(ID_AA64ISAR0_EL1::CRC32) != 0).then(|| !unsafe { run(!crc, bytes) })
    }

    #[target_feature(enable = "crc")]
    fn run(mut crc: u32, bytes: &[u8]) -> u32 {
        // SAFETY: any eight bytes are a u64.
        let (head, words, tail) = unsafe { bytes.align_to::<u64>() };
        for byte in head {
            crc = __crc32b(crc, *byte);
        }
        for word in words {
            crc = __crc32d(crc, *word);
        }
        for byte in tail {
            crc = __crc32b(crc, *byte);
        }
        crc
    }
}
