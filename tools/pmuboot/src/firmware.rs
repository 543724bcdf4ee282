//! The firmware that this command embeds.

use anyhow::Result;
use pmuboot_abi::block::{Block, Extent, Mode, Next};
use pmuboot_boards::stage::Chain;
use pmuboot_boards::{Board, Core, armv8_el2};
use pmuboot_image::firmware::{Firmware, find_block};
use pmuboot_image::{arm64, wrong_call};
use pmuboot_kernel_formats::Arm64Header;

use crate::options::OptionArgs;

/// Each build of each board: its name, whether it shares, and its bytes.
const EMBEDDED: &[(&str, bool, &[u8])] = include!(concat!(env!("OUT_DIR"), "/firmware.rs"));

/// A board's firmware with these options.
pub fn for_board(board: &'static Board, options: &OptionArgs) -> Result<Firmware> {
    for_core(board, board.core, options)
}

/// The EL2 monitor for a board, even one whose own monitor runs at EL3.
pub fn at_el2(board: &'static Board, options: &OptionArgs) -> Result<Firmware> {
    if board.can_share() || !board.core.is_armv8() {
        return for_board(board, options);
    }
    for_core(&armv8_el2::BOARD, board.core, options)
}

fn for_core(board: &'static Board, core: Core, options: &OptionArgs) -> Result<Firmware> {
    let mode = options.mode(board)?;
    let build = (board.name, mode.has(Mode::SHARE));
    let Some((.., code)) = EMBEDDED.iter().find(|&&(name, shares, _)| (name, shares) == build) else {
        wrong_call!(
            "{} has no boot image: link the counter library into the application (see docs/reference/boards/{0}.md)",
            board.name
        );
    };
    let options = options.resolve(&Board { core, ..*board })?;
    Firmware::new(board, code, options, mode)
}

/// Checks the first bytes, which the checksum leaves out, if this release made the image and so knows them.
pub fn starts_right(image: &[u8], block: &Block) -> bool {
    let is_same = |code: &&[u8]| find_block(code).is_ok_and(|(_, ours)| ours.firmware == block.firmware);
    let Some(code) = EMBEDDED.iter().map(|(.., code)| *code).find(is_same) else {
        return true;
    };
    let (mut expected, board) = (code.to_vec(), pmuboot_boards::find(block.board_name()));
    let carried =
        image.get(block.next.offset as usize..).and_then(|rest| rest.get(..block.next.bytes as usize));
    if let (Some(_), Some(monitor)) = (Arm64Header::parse(code), board.and_then(Board::monitor)) {
        let Next { offset, bytes, .. } = block.next;
        let kernel = carried.and_then(Arm64Header::parse);
        let kernel_end = kernel.map(|kernel| kernel.memory_bytes(bytes.into()).saturating_add(offset.into()));
        arm64::pose(&mut expected, monitor, kernel_end).expect("it has a header");
    }
    // What a TI stage starts is written there, under its container's checksum.
    if block.next.offset != 0 && board.and_then(Board::ti).is_some() {
        let chain = Chain::OFFSET..Chain::OFFSET + size_of::<Chain>();
        expected[chain.clone()].copy_from_slice(&image[chain]);
    }
    image.starts_with(&expected[..Extent::UNCHECKED])
}
