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
