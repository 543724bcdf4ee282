//! The program's copy of itself. The original is unloaded as soon as it returns to the boot loader.
//!
//! The file is laid out as memory holds it: see linker/efi.ld.

use crate::{Reason, number};
use core::ops::Range;
use crc::{CRC_32_ISO_HDLC, Crc, NoTable};
use pmuboot_abi::block::Extent;

/// What a wrong checksum means.
pub const DAMAGED: Reason = "pmuboot.efi is damaged: install it again";
const RELOCATION_BYTES: usize = 24;

/// Where the parts that change at run time lie in the image.
pub struct Layout {
    /// The ELF relocations, all of them relative.
    pub relocations: Range<usize>,
    /// The variables, which start as zero.
    pub variables: Range<usize>,
}

/// Turns a copy of the running image back into the file, checks it, and readies it to run at `address`.
pub fn settle(copy: &mut [u8], layout: &Layout, firmware: &Extent, address: u64) -> Result<(), Reason> {
    const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);
    copy.get_mut(layout.variables.clone()).ok_or(DAMAGED)?.fill(0);
    relocate(copy, layout, |_| 0).ok_or(DAMAGED)?;
    let mut digest = CRC.digest();
    for part in firmware.checked_parts(copy).ok_or(DAMAGED)? {
        digest.update(part);
    }
    if digest.finalize() != firmware.crc {
        return Err(DAMAGED);
    }
    relocate(copy, layout, |target| target.wrapping_add(address)).ok_or(DAMAGED)
}

/// Sets each pointer, given the offset that it points to.
fn relocate(image: &mut [u8], layout: &Layout, pointer: impl Fn(u64) -> u64) -> Option<()> {
    for at in layout.relocations.clone().step_by(RELOCATION_BYTES) {
        let (offset, addend) = (number(image, at, 8)?, number(image, at + 16, 8)?);
        *image.get_mut(offset as usize..)?.first_chunk_mut()? = pointer(addend).to_le_bytes();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const LAYOUT: Layout = Layout { relocations: 200..224, variables: 240..256 };
    const POINTER: Range<usize> = 232..240;

    /// An image that has run at another address, and what its block says of the file.
    fn running() -> (Vec<u8>, Extent) {
        let mut image = [&b"MZ"[..], &[0; 254], &[7; 44]].concat();
        image[LAYOUT.relocations].copy_from_slice([232_u64, 1027, 0x50].map(u64::to_le_bytes).as_flattened());
        let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&image[176..]);
        image[POINTER].copy_from_slice(&0x9050_u64.to_le_bytes());
        image[LAYOUT.variables].fill(1);
        (image, Extent { block_offset: 32, bytes: 300, crc, resident_bytes: 0 })
    }

    #[test]
    fn the_copy_points_into_itself_and_has_fresh_variables() {
        let (mut copy, firmware) = running();
        assert_eq!(settle(&mut copy, &LAYOUT, &firmware, 0x4000), Ok(()));
        assert_eq!(copy[POINTER], 0x4050_u64.to_le_bytes());
        assert_eq!(copy[LAYOUT.variables], [0; 16]);
    }

    #[test]
    fn damage_to_code_relocations_or_monitor_is_noticed() {
        for at in (176..POINTER.start).chain(LAYOUT.variables.end..300) {
            let (mut copy, firmware) = running();
            copy[at] ^= 0x80;
            assert_eq!(settle(&mut copy, &LAYOUT, &firmware, 0), Err(DAMAGED), "byte {at}");
        }
        let (mut copy, firmware) = running();
        assert_eq!(settle(&mut copy[..299], &LAYOUT, &firmware, 0), Err(DAMAGED));
    }
}
