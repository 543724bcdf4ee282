//! The overlays that keep Linux from stopping a TI chip's counters, and the proof that one fits a tree.

use anyhow::Result;
use dtoolkit::Node;
use pmuboot_boards::Board;
use pmuboot_boards::stage::{OVERLAYS, Overlay};

use crate::device_tree::{self, strings};

/// The CRC-32 of every file that [`sealed`] makes. U-Boots differ in the byte order in which they store one.
pub const SEAL: u32 = 0xffff_ffff;

/// A board's overlays, one for each layout that its trees have had.
pub fn of(board: &Board) -> impl Iterator<Item = &'static Overlay> {
    OVERLAYS.iter().filter(|overlay| overlay.board == board.name)
}

/// The overlay, then a word that makes the whole file's CRC-32 [`SEAL`]. Readers of trees ignore that word.
pub fn sealed(overlay: &Overlay) -> Vec<u8> {
    [overlay.bytes, &(!crc32fast::hash(overlay.bytes)).to_le_bytes()].concat()
}

/// The overlay that applies to a board's tree, if one does. They name nodes by path, and refer to no others.
pub fn fitting(board: &Board, tree: &[u8]) -> Result<Option<&'static Overlay>> {
    let (tree, _) = device_tree::parse(tree)?;
    let has = |path: &str| {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(&tree.root, |node, name| node.child(name)).is_some()
    };
    for overlay in of(board) {
        let (fragments, _) = device_tree::parse(overlay.bytes)?;
        if fragments.root.children().flat_map(|fragment| strings(fragment, "target-path")).all(has) {
            return Ok(Some(overlay));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_sealed_overlay_has_the_one_checksum_and_is_still_a_tree() {
        for overlay in OVERLAYS {
            assert_eq!(crc32fast::hash(&sealed(overlay)), SEAL);
            assert_eq!(device_tree::parse(&sealed(overlay)).unwrap().1, overlay.bytes.len());
        }
    }
}
