//! An application as the stage copies it: a list of segments of whole words, then their bytes.

use anyhow::{Result, ensure};
use pmuboot_boards::stage::{STAGE_BYTES, Segment};

use crate::files::IMAGE_LIMIT;
use crate::uboot::application::Application;

/// The number of segments, and what follows the stage's page. The pieces must lie in RAM.
pub fn pack(application: &Application) -> Result<(u32, Vec<u8>)> {
    let mut segments: Vec<Segment> = Vec::new();
    let mut data: Vec<u8> = Vec::new();
    for piece in &application.pieces {
        // The stage writes segments in order, so a word that two share must have the first one's bytes in both.
        let address = piece.address & !3;
        let mut head = [0; 4];
        if let Some(last) = segments.last()
            && last.address + last.bytes > address
        {
            head.copy_from_slice(&data[data.len() - 4..]);
        }
        let offset = data.len();
        data.extend(&head[..piece.address as usize % 4]);
        data.extend(piece.data);
        data.resize(data.len().next_multiple_of(4), 0);
        ensure!(data.len() as u64 <= IMAGE_LIMIT, "it is too large: its segments pass {IMAGE_LIMIT} bytes");

        let bytes = (data.len() - offset) as u32;
        let zeros = piece.extent().end.next_multiple_of(4) as u32 - address - bytes;
        segments.push(Segment { offset: offset as u32, address, bytes, zeros });
    }

    let start = STAGE_BYTES + size_of_val(segments.as_slice()) as u32;
    let list =
        segments.iter().flat_map(|&segment| Segment { offset: start + segment.offset, ..segment }.words());
    Ok((segments.len() as u32, list.flat_map(u32::to_le_bytes).chain(data).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::uboot::application::Piece;

    #[test]
    fn pieces_at_any_alignment_reach_their_addresses() {
        let mut random = fastrand::Rng::with_seed(1);
        let source: Vec<u8> = (1..=255).collect();
        for _ in 0..2000 {
            let (mut end, mut pieces) = (0, Vec::new());
            for _ in 0..random.usize(1..6) {
                let data = &source[random.usize(..200)..][..random.usize(..10)];
                let piece = Piece { address: end + random.u32(..3), data, zeros: random.u32(..7) };
                end = piece.extent().end as u32;
                pieces.push(piece);
            }
            let application = Application { entry: 0, pieces };
            let (count, packed) = pack(&application).unwrap();

            let mut memory = [0xee; 128];
            for segment in packed.as_chunks::<4>().0.as_chunks::<4>().0.iter().take(count as usize) {
                let [offset, address, bytes, zeros] = segment.map(|word| u32::from_le_bytes(word) as usize);
                assert_eq!((offset | address | bytes | zeros) % 4, 0);
                memory[address..][..bytes].copy_from_slice(&packed[offset - STAGE_BYTES as usize..][..bytes]);
                memory[address + bytes..][..zeros].fill(0);
            }
            for piece in &application.pieces {
                let expected = [piece.data, &vec![0; piece.zeros as usize]].concat();
                assert_eq!(memory[piece.address as usize..][..expected.len()], expected);
            }
        }
    }
}
