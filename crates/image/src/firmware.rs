//! A board's firmware, and its options block.

use anyhow::{Context, Result, ensure};
use memchr::memmem;
use pmuboot_abi::Options;
use pmuboot_abi::block::{self, Block, Mode, Next};
use pmuboot_boards::Board;
use pmuboot_boards::monitor::Monitor;

use crate::files::{self, MIB};

/// One board's firmware, on its way into an image.
pub struct Firmware {
    /// The board that it was built for.
    pub board: &'static Board,
    /// What the block will say.
    pub block: Block,
    /// How it works, beyond its options.
    pub mode: Mode,
    code: &'static [u8],
}

impl Firmware {
    /// The build `code` of `board`'s firmware, with these options.
    pub fn new(board: &'static Board, code: &'static [u8], options: Options, mode: Mode) -> Result<Self> {
        let (_, block) = find_block(code)?;
        Ok(Self { board, block: Block { options, ..block }, mode, code })
    }

    /// A block with no code around it.
    #[cfg(test)]
    pub fn empty(board: &'static Board) -> Self {
        let firmware =
            block::Extent { bytes: 256 + block::BYTES as u32, block_offset: 256, ..Default::default() };
        let mut code = vec![0; firmware.bytes as usize];
        let crc = crc32fast::hash(&firmware.checked_parts(&code).unwrap().concat());
        let block = Block::new(board.name, board.default_options(), block::Extent { crc, ..firmware });
        code[256..].copy_from_slice(&block.encode_with(Mode::PLAIN));
        Self { board, block, mode: Mode::PLAIN, code: code.leak() }
    }

    /// Whether `bytes` are an image of ours, even a damaged or a newer one.
    pub fn is_in(bytes: &[u8]) -> bool {
        // Further on, the magic may be that of a `pmuboot` in a kernel's own initramfs.
        memmem::find(&bytes[..bytes.len().min(MIB as usize)], &block::MAGIC).is_some()
    }

    /// The firmware's length, without what it carries.
    pub fn code_bytes(&self) -> usize {
        self.code.len()
    }

    /// The firmware with its block filled in.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.code.to_vec();
        let at = self.block.firmware.block_offset as usize;
        bytes[at..][..block::BYTES].copy_from_slice(&self.block.encode_with(self.mode));
        bytes
    }

    /// The firmware, then `next` at `offset` from its start. Set `block.next.load` and `entry` first.
    pub fn carrying(mut self, mut next: Vec<u8>, offset: usize) -> Result<Vec<u8>> {
        assert!(offset >= self.code_bytes(), "what the firmware carries would overwrite it");
        self.block.next = Next {
            offset: offset.try_into()?,
            bytes: next.len().try_into()?,
            crc: crc32fast::hash(&next),
            ..self.block.next
        };
        let mut head = self.to_bytes();
        head.resize(offset, 0);
        // In place, so that a kernel is in memory once.
        files::reserve(&mut next, offset)?;
        next.splice(..0, head);
        Ok(next)
    }
}

/// Refuses an image of ours as something for the firmware to start.
pub fn refuse_wrapped(next: &[u8]) -> Result<()> {
    ensure!(!Firmware::is_in(next), "it is already wrapped in a pmuboot image: name the original");
    Ok(())
}

/// Refuses what a monitor's image has no room for at `offset`.
pub fn check_fits(monitor: &Monitor, offset: u64, bytes: u64) -> Result<()> {
    let room = monitor.image.bytes.saturating_sub(offset);
    ensure!(
        bytes <= room,
        "it is too large: it takes {bytes} bytes, and an image of {} MiB has room for {room}",
        monitor.image.bytes / MIB
    );
    Ok(())
}

/// The options block of an image, and where it starts.
pub fn find_block(image: &[u8]) -> Result<(usize, Block)> {
    let (at, bytes) = block_bytes(image)?;
    Ok((at, Block::decode(bytes)?))
}

/// How an image works, beyond its options.
pub fn mode_of(image: &[u8]) -> Result<Mode> {
    Ok(Mode::of(block_bytes(image)?.1))
}

fn block_bytes(image: &[u8]) -> Result<(usize, &[u8; block::BYTES])> {
    let at = memmem::find(image, &block::MAGIC)
        .context("it has no options block: it is not a pmuboot image, or is damaged or truncated")?;
    Ok((at, image[at..].first_chunk().context("it is truncated: it ends inside the options block")?))
}
