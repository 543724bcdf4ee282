//! Where a kernel and the monitor go, when a boot script has loaded each by itself.
//!
//! U-Boot has then seen only the monitor's image, so it has neither aligned the kernel nor checked its room.

use crate::reservation::{overlap, region};
use pmuboot_boards::Region;
use pmuboot_boards::armv8_el2::TREE_BYTES;
use pmuboot_kernel_formats::Arm64Header;
use pmuboot_tree::Outline;

/// What the monitor and its loader take until the kernel starts, with the edited tree in a block of its own.
pub const HOME_BYTES: u64 = Arm64Header::ALIGNMENT + TREE_BYTES;
/// A hibernated kernel needs the monitor to stay put, so a rebuilt initrd should not move it.
const INITRD_STEP: u64 = 64 << 20;
/// Each try reads the tree once.
const TRIES: usize = 64;

/// The places that were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Places {
    /// The kernel's, with its BSS. It is never below where the kernel was loaded.
    pub kernel: Region,
    /// The monitor's, if RAM has room for it.
    pub home: Option<Region>,
}

/// Places the kernel that lies at `loaded`. `own` is the running image, and `tree` the device tree with its place.
pub fn place(loaded: u64, header: Arm64Header, own: Region, tree: Option<(&Outline<'_>, Region)>) -> Places {
    let at = |base| Region::new(base, header.image_size);
    let aligned = align(loaded, header.text_offset).map(at).filter(|kernel| !overlap(*kernel, own));
    let unchecked = Places { kernel: aligned.unwrap_or(at(loaded)), home: None };
    // A kernel before Linux 3.17 does not say where it ends.
    let Some((outline, tree)) = tree.filter(|_| header.image_size != 0) else { return unchecked };

    let mut initrd = outline.initrd();
    let taken = [own, tree, region(initrd.clone())];
    let Some(kernel) = first_fit(outline, at(loaded), header.text_offset, &taken) else { return unchecked };
    if !initrd.is_empty() {
        initrd.end = initrd.end.checked_next_multiple_of(INITRD_STEP).unwrap_or(u64::MAX);
    }
    let home = first_fit(outline, Region::new(kernel.end(), HOME_BYTES), 0, &[own, tree, region(initrd)]);
    Places { kernel, home }
}

/// The first address from `address` on that is `offset` above a multiple of 2 MiB.
fn align(address: u64, offset: u64) -> Option<u64> {
    address.saturating_sub(offset).checked_next_multiple_of(Arm64Header::ALIGNMENT)?.checked_add(offset)
}

/// Slides `wanted` up to the first aligned place in RAM that is neither reserved nor `taken`.
fn first_fit(outline: &Outline<'_>, mut wanted: Region, offset: u64, taken: &[Region]) -> Option<Region> {
    for _ in 0..TRIES {
        wanted.base = align(wanted.base, offset)?;
        let bank = outline.banks().map(|bank| bank.range).filter(|bank| bank.end >= wanted.end());
        let start = bank.map(|bank| bank.start).min()?;
        let in_the_way = outline.reserved().map(region).chain(taken.iter().copied());
        let past =
            in_the_way.filter(|other| overlap(*other, wanted)).fold(start, |past, it| past.max(it.end()));
        if past <= wanted.base {
            return Some(wanted);
        }
        wanted.base = past;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use pmuboot_tree::Tree;

    const MIB: u64 = 1 << 20;
    const RAM: Region = Region::new(1024 * MIB, 256 * MIB);

    /// A tree with `RAM`, this initrd and this `/memreserve/` entry.
    fn blob(initrd: Region, reserved: Region) -> Vec<u32> {
        // The header, the end of the reservations, and a root with nothing in it.
        let empty = [0xd00d_feed, 72, 56, 72, 40, 17, 16, 0, 0, 16, 0, 0, 0, 0, 1, 0, 2, 9].map(u32::to_be);
        let (tree, mut room) = (Tree::new(&empty).unwrap(), vec![0; 128]);
        let edited = tree.edit(&mut room, Some(reserved.base..reserved.end()), |_, edit| {
            let mut children = edit.change().children();
            children.add(b"memory", |mut node| {
                node.set_text("device_type", "memory");
                node.set("reg", [RAM.base as u32, RAM.bytes as u32].map(u32::to_be_bytes).as_flattened());
            });
            children.add(b"chosen", |mut node| {
                node.set("linux,initrd-start", &initrd.base.to_be_bytes());
                node.set("linux,initrd-end", &initrd.end().to_be_bytes());
            });
        });
        edited.unwrap();
        room
    }

    fn places(loaded: u64, header: Arm64Header, [own, tree, initrd, reserved]: [Region; 4]) -> Places {
        let blob = blob(initrd, reserved);
        place(loaded, header, own, Some((&Outline::of(&Tree::new(&blob).unwrap()), tree)))
    }

    #[test]
    fn the_kernel_goes_where_booti_would_put_it_and_a_rebuilt_initrd_does_not_move_the_monitor() {
        let at = |offset, bytes| Region::new(RAM.base + offset, bytes);
        let header = Arm64Header { text_offset: 0, image_size: 30 * MIB };
        for initrd in [at(32 * MIB, 9 * MIB), at(32 * MIB, 20 * MIB)] {
            let found = places(RAM.base + MIB / 2, header, [at(0, 9), at(200 * MIB, 9), initrd, at(9, 9)]);
            assert_eq!(found, Places { kernel: at(2 * MIB, 30 * MIB), home: Some(at(64 * MIB, HOME_BYTES)) });
        }
    }

    #[test]
    fn whatever_is_in_the_way_the_places_are_aligned_free_and_in_ram() {
        let (mut random, mut homes) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let mut any = || Region::new(random.u64(RAM.base..RAM.end()), random.u64(1..80 * MIB));
            let (loaded, taken) = (any(), [any(), any(), any(), any()]);
            let header = Arm64Header { text_offset: random.u64(..2) << 19, image_size: loaded.bytes };
            let Places { kernel, home } = places(loaded.base, header, taken);
            assert!(kernel == loaded || kernel.base > loaded.base && !overlap(kernel, taken[0]));
            let Some(home) = home else { continue };
            homes += 1;
            assert_eq!([kernel.base, home.base].map(|base| base % (2 * MIB)), [header.text_offset, 0]);
            assert!(kernel.end() <= home.base && home.end() <= RAM.end());
            assert!(!taken.iter().any(|other| overlap(*other, kernel) || overlap(*other, home)));
        }
        assert!((500..4500).contains(&homes), "{homes} homes: both outcomes must occur");
    }
}
