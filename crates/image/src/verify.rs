//! Checks an image against its checksums.

use anyhow::{Context, Result, ensure};
use pmuboot_abi::block::Block;

use crate::firmware::find_block;

/// The block of an image that is whole, and the image from its firmware's first byte on.
pub fn verify(image: &[u8]) -> Result<(Block, &[u8])> {
    ensure!(!image.is_empty(), "it is empty");
    let (at, block) = find_block(image)?;
    crate::uboot::check_container(crate::sunxi::split(image)?.1)?;
    // A container's header may come before the firmware.
    let start = at.checked_sub(block.firmware.block_offset as usize);
    let image = &image[start.context("it is truncated: its first bytes are missing")?..];

    let parts =
        block.firmware.checked_parts(image).context("it is truncated: it ends inside the firmware")?;
    ensure!(
        crc32fast::hash(&parts.concat()) == block.firmware.crc,
        "the firmware is damaged: wrong checksum"
    );

    if block.next.offset != 0 {
        let next =
            image.get(block.next.offset as usize..).and_then(|rest| rest.get(..block.next.bytes as usize));
        let next = next.context("it is truncated: it ends inside the stage that it carries")?;
        ensure!(
            crc32fast::hash(next) == block.next.crc,
            "the stage that it carries is damaged: wrong checksum"
        );
    }
    Ok((block, image))
}
