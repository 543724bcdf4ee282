//! Seeded mutations of every format that `--next` takes on TI boards, through the whole of `pmuboot image`.

use std::time::{Duration, Instant};

use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use pmuboot_boards::stage::{Container, STAGE_BYTES};

use super::application::{Application, Piece, with_gp_header};
use super::fit::Fit;
use super::legacy::{HEADER_BYTES, Legacy};
use crate::firmware::Firmware;
use crate::ti::{container_of, wrap_in};
use crate::verify::verify;

const LOAD: u32 = 0x8080_0000;
const CODE: &[u8] = b"twenty bytes of code";
const ROUNDS: usize = 3000;
/// A case takes microseconds; this catches one whose time follows a number in the file.
const TIME_CAP: Duration = Duration::from_secs(10);
/// Likewise for memory: a result holds the input, the stage and a container, and nothing else.
const GROWTH_CAP: usize = STAGE_BYTES as usize + 2048;

fn legacy() -> Legacy<'static> {
    Legacy { name: "U-Boot".into(), time: 7, load: LOAD, entry: LOAD + 4, data: CODE }
}

fn fit() -> Vec<u8> {
    let mut fit = Fit::new("U-Boot", 7, LOAD, LOAD, CODE);
    fit.enter_through("other", LOAD + 0x1000, b"more").unwrap();
    fit.to_bytes()
}

/// Code, and data with zeros after it.
fn elf() -> Vec<u8> {
    let header = [0x464c_457f, 0x01_0101, 0, 0, 40 << 16 | 2, 1, LOAD, 52, 0, 0, 32 << 16 | 52, 2, 0];
    let code = [1, 116, LOAD, LOAD, 12, 12, 5, 4];
    let data = [1, 128, LOAD + 64, LOAD + 64, 8, 100, 6, 4];
    let words = [&header[..], &code, &data].concat();
    words.into_iter().flat_map(u32::to_le_bytes).chain(CODE.iter().copied()).collect()
}

fn mutate(random: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
    const EDGES: [u32; 9] = [0, 1, 2, 3, 9, 0x7fff_ffff, 0x8000_0000, 0xbfff_fffc, u32::MAX];
    let at = random.usize(..bytes.len());
    let edge = random.choice(EDGES).unwrap();
    match random.u8(..8) {
        0 => bytes.truncate(at + 1),
        1 => bytes.insert(at, random.u8(..)),
        2..5 => bytes[at] ^= 1 << random.u8(..8),
        _ => {
            let edge = if random.bool() { edge.to_be_bytes() } else { edge.to_le_bytes() };
            bytes[at & !3..].iter_mut().zip(edge).for_each(|(byte, new)| *byte = new);
        }
    }
}

/// Mutants of `seed` are refused, or give an image that our own readers accept.
fn survives(seed: &[u8], mend: impl Fn(&mut [u8])) {
    let board = pmuboot_boards::find("am335x").unwrap();
    let mut random = fastrand::Rng::with_seed(seed.len() as u64);
    let mut accepted = 0;
    for round in 0..ROUNDS {
        let mut bytes = seed.to_vec();
        (0..random.usize(1..4)).for_each(|_| mutate(&mut random, &mut bytes));
        mend(&mut bytes);
        let container = random.choice([Container::Legacy, Container::Fit, Container::GpHeader]).unwrap();
        let firmware = Firmware::empty(board);

        let start = Instant::now();
        let result = wrap_in(container, firmware, board.ti().unwrap(), &bytes);
        assert!(start.elapsed() < TIME_CAP, "round {round}");
        let Ok(image) = result else { continue };
        accepted += 1;
        assert!(image.len() <= 2 * bytes.len() + GROWTH_CAP, "round {round}");
        verify(&image).unwrap();
        match container_of(&bytes).unwrap_or(container) {
            Container::Legacy => drop(Legacy::parse(&image).unwrap()),
            Container::Fit => drop(Fit::parse(&image).unwrap()),
            Container::GpHeader => drop(Application::from_gp(&image).unwrap()),
        }
    }
    assert!((ROUNDS / 100..ROUNDS).contains(&accepted), "{accepted} mutants were accepted");
}

#[test]
fn legacy_images_survive_mutation() {
    // With the header's checksum mended, so that mutants get past it.
    survives(&legacy().to_bytes().unwrap(), |bytes| {
        if let Some(header) = bytes.first_chunk_mut::<HEADER_BYTES>() {
            header[4..8].fill(0);
            let crc = crc32fast::hash(header);
            header[4..8].copy_from_slice(&crc.to_be_bytes());
        }
    });
}

#[test]
fn fits_survive_mutation() {
    survives(&fit(), |_| ());
}

#[test]
fn elf_files_survive_mutation() {
    survives(&elf(), |_| ());
}

#[test]
fn gp_headers_survive_mutation() {
    survives(&with_gp_header(LOAD, CODE).unwrap(), |_| ());
}

#[test]
fn the_seeds_read_back_as_written() {
    assert_eq!(Legacy::parse(&legacy().to_bytes().unwrap()).unwrap(), legacy());
    let fit = Fit::parse(&fit()).unwrap();
    let program = &fit.programs().unwrap()[0];
    assert_eq!((program.load, program.entry, program.code), (LOAD, LOAD + 0x1000, CODE));
    assert_eq!(
        Application::from_gp(&with_gp_header(LOAD, CODE).unwrap()).unwrap(),
        Application::flat(LOAD, LOAD, CODE)
    );
    let data = Piece { address: LOAD + 64, data: &CODE[12..], zeros: 92 };
    assert_eq!(Application::from_elf(&elf()).unwrap().pieces[1], data);
}

#[test]
fn every_truncation_is_refused() {
    let (legacy, fit, elf) = (legacy().to_bytes().unwrap(), fit(), elf());
    assert!((0..legacy.len()).all(|length| Legacy::parse(&legacy[..length]).is_err()));
    assert!((0..fit.len()).all(|length| Fit::parse(&fit[..length]).is_err()));
    assert!((0..elf.len()).all(|length| Application::from_elf(&elf[..length]).is_err()));
}

#[test]
fn deep_and_wide_trees_are_refused_by_their_limits() {
    let (mut deep, mut wide) = (DeviceTree::new(), DeviceTree::new());
    (0..20).fold(&mut deep.root, |node, _| node.add_child_mut(DeviceTreeNode::new_unchecked("n")));
    (0..3000).for_each(|index| wide.root.add_child(DeviceTreeNode::new_unchecked(format!("n{index}"))));
    let mut deeper = DeviceTree::new();
    (0..100).fold(&mut deeper.root, |node, _| node.add_child_mut(DeviceTreeNode::new_unchecked("n")));
    for (tree, limit) in [(deep, "8 deep"), (deeper, "64 deep"), (wide, "2000 nodes")] {
        assert!(Fit::parse(&tree.to_dtb()).is_err_and(|error| format!("{error:#}").contains(limit)));
    }
}
