//! The checksums of an image that lies at the board's address for it.

use super::memory;
use super::program::{Boot, say};
use crate::MONITOR;
use crc::{CRC_32_ISO_HDLC, Crc, Table};
use pmuboot_abi::block::{self, Firmware};
use pmuboot_boards::Region;

static CRC: Crc<u32, Table<1>> = Crc::<u32, Table<1>>::new(&CRC_32_ISO_HDLC);

/// Reports damage, and returns the stage that the image carries if that is whole.
///
/// `fallback` says what the caller does about one that is not.
pub fn verify(boot: &Boot, fallback: &str) -> Option<&'static [u8]> {
    if let Some(block) = boot.block {
        check_firmware(block.firmware);
    }
    let next = boot.next;
    if next.bytes == 0 {
        return None;
    }
    let stage = part(next.offset.into(), u64::from(next.offset) + u64::from(next.bytes));
    if CRC.checksum(stage) != next.crc {
        say!("the image is damaged: what it carries has the wrong checksum; {fallback}");
        return None;
    }
    Some(stage)
}

fn check_firmware(firmware: Firmware) {
    let at = u64::from(firmware.block_offset);
    let mut digest = CRC.digest();
    digest.update(part(Firmware::UNCHECKED as u64, at));
    digest.update(part(at + block::BYTES as u64, firmware.bytes.into()));
    if digest.finalize() != firmware.crc {
        say!("the image is damaged: the firmware has the wrong checksum; going on all the same");
    }
}

/// Part of the image, cut to the most that an image may take.
fn part(from: u64, to: u64) -> &'static [u8] {
    let (from, to) = (from.max(1), to.min(MONITOR.image.bytes));
    // SAFETY: within the image, which nothing writes, and not at address 0.
    unsafe { memory::bytes(Region::new(MONITOR.image.base + from, to.saturating_sub(from))) }
}
