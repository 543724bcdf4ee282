//! The embedded firmware, and its options block.

use anyhow::{Context, Result};
use memchr::memmem;
use pmuboot_abi::block::{self, Block, Next};
use pmuboot_boards::Board;
use pmuboot_boards::stage::Chain;

use crate::image::kernel::Arm64Header;
use crate::options::OptionArgs;
use crate::wrong_call;

const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/firmware.rs"));

/// One board's firmware, on its way into an image.
pub struct Firmware {
    pub board: &'static Board,
    /// What the block will say.
    pub block: Block,
    code: &'static [u8],
}

impl Firmware {
    /// A board's firmware with these options.
    pub fn new(board: &'static Board, options: &OptionArgs) -> Result<Self> {
        let Some((_, code)) = EMBEDDED.iter().find(|(name, _)| *name == board.name) else {
            wrong_call!(
                "{} has no boot image: link the counter library into the application (see docs/boards/{0}.md)",
                board.name
            );
        };
        let (_, block) = find_block(code)?;
        Ok(Self { board, block: Block { options: options.resolve(board)?, ..block }, code })
    }

    /// Whether `bytes` hold some firmware of ours, even a damaged or a newer one.
    pub fn is_in(bytes: &[u8]) -> bool {
        memmem::find(bytes, &block::MAGIC).is_some()
    }

    /// The firmware's length, without what it carries.
    pub fn len(&self) -> usize {
        self.code.len()
    }

    /// The firmware with its block filled in.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.code.to_vec();
        let at = self.block.firmware.block_offset as usize;
        bytes[at..][..block::BYTES].copy_from_slice(&self.block.encode());
        bytes
    }

    /// The firmware, then `next` at `offset` from its start. Set `block.next.load` and `entry` first.
    pub fn carrying(mut self, next: &[u8], offset: usize) -> Result<Vec<u8>> {
        assert!(offset >= self.len(), "what the firmware carries would overwrite it");
        self.block.next = Next {
            offset: offset.try_into()?,
            bytes: next.len().try_into()?,
            crc: crc32fast::hash(next),
            ..self.block.next
        };
        let mut image = self.to_bytes();
        image.resize(offset, 0);
        image.extend_from_slice(next);
        Ok(image)
    }
}

/// The options block of an image, and where it starts.
pub fn find_block(image: &[u8]) -> Result<(usize, Block)> {
    let at = memmem::find(image, &block::MAGIC)
        .context("it has no options block: it is not a pmuboot image, or is damaged or truncated")?;
    let bytes = image[at..].first_chunk().context("it is truncated: it ends inside the options block")?;
    Ok((at, Block::decode(bytes)?))
}

/// Checks the first bytes, which the checksum leaves out, if this release made the image and so knows them.
pub fn starts_right(image: &[u8], block: &Block) -> bool {
    let is_same = |code: &&[u8]| find_block(code).is_ok_and(|(_, ours)| ours.firmware == block.firmware);
    let Some(code) = EMBEDDED.iter().map(|(_, code)| *code).find(is_same) else {
        return true;
    };
    let mut expected = code.to_vec();
    let carried =
        image.get(block.next.offset as usize..).and_then(|rest| rest.get(..block.next.bytes as usize));
    if let (Some(_), Some(kernel)) = (Arm64Header::parse(code), carried.and_then(Arm64Header::parse)) {
        Arm64Header::set_image_size(
            &mut expected,
            kernel.memory_bytes.saturating_add(block.next.offset.into()),
        );
    }
    // What a TI stage starts is written there, under its container's checksum.
    if block.next.offset != 0 && pmuboot_boards::find(block.board_name()).and_then(Board::ti).is_some() {
        let chain = Chain::OFFSET..Chain::OFFSET + size_of::<Chain>();
        expected[chain.clone()].copy_from_slice(&image[chain]);
    }
    image.starts_with(&expected[..block::Firmware::UNCHECKED])
}
