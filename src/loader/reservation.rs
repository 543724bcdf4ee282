//! How a monitor at EL2 is kept from the OS, in whose RAM it lies.

use core::ops::Range;
use pmuboot_boards::Region;
use pmuboot_boards::armv8_el2::TREE_BYTES;
use pmuboot_kernel_formats::Arm64Header;
use pmuboot_tree::{Bank, Cells, Outline, Properties};

/// Several times what the edits add to a tree.
pub const GROWTH_BYTES: u64 = 4096;
/// The largest tree that a monitor at EL2 starts with.
pub const MAX_TREE_BYTES: u64 = TREE_BYTES - GROWTH_BYTES;

/// The monitor's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// Where it is.
    pub region: Region,
    /// It gets a `no-map` node, which takes a tree in [`room_apart`]. Otherwise it gets a `/memreserve/` entry,
    /// which does not stop Linux from mapping it, and the kernel gets `nohibernate`.
    pub no_map: bool,
}

/// The region with these addresses.
pub fn region(addresses: Range<u64>) -> Region {
    Region::new(addresses.start, addresses.end.saturating_sub(addresses.start))
}

/// Whether two regions share a byte.
pub fn overlap(one: Region, other: Region) -> bool {
    one.base.max(other.base) < one.end().min(other.end())
}

/// Room for the tree at the end of the `image`, if it is safe to use and Linux would heed a `no-map` node.
///
/// Linux maps a tree cacheable in blocks of 2 MiB, so the tree must not share one with such a node.
pub fn room_apart(
    outline: &Outline<'_>,
    monitor: Region,
    image: Region,
    kernel: Region,
    old_tree: Region,
) -> Option<Region> {
    let room = Region::new(image.end().checked_sub(TREE_BYTES)?, TREE_BYTES);
    let block = |address| address / Arm64Header::ALIGNMENT;
    let is_apart = block(room.base) > block(monitor.end().saturating_sub(1)) && room.base.is_multiple_of(8);
    // A kernel before Linux 3.17 does not say where it ends, and a boot loader may not heed what the image says.
    let taken = [kernel, region(outline.initrd()), old_tree];
    let is_free = kernel.bytes != 0 && !taken.iter().any(|other| overlap(room, *other));
    (is_apart && is_free && takes_node(outline, monitor)).then_some(room)
}

/// Linux ignores all of a `/reserved-memory` whose addresses are not the root's.
fn takes_node(outline: &Outline<'_>, monitor: Region) -> bool {
    can_write(outline.cells, monitor)
        && outline.reserved_memory.is_none_or(|node| {
            node.number("#address-cells") == Some(outline.cells.address as u64)
                && node.number("#size-cells") == Some(outline.cells.size as u64)
                && node.property("ranges").is_some()
        })
}

/// Where the OS may have a core start.
pub fn ram_around(outline: &Outline<'_>, monitor: Region) -> [Region; 3] {
    let ram = if outline.ram.is_empty() { 0..u64::MAX } else { outline.ram.clone() };
    [region(ram.start..monitor.base), region(monitor.end()..ram.end), Region::new(0, 0)]
}

/// The bank that the monitor can be [cut](cut_out) from.
pub(crate) fn bank_around<'a>(outline: &Outline<'a>, monitor: Region) -> Option<Bank<'a>> {
    let is_around = |bank: &Bank<'_>| bank.range.start <= monitor.base && monitor.end() <= bank.range.end;
    outline.banks().find(is_around).filter(|_| can_write(outline.cells, monitor))
}

/// Lists the bank as what lies above the monitor and what lies below it.
///
/// Linux counts reserved RAM as its own, but not a hole, and refuses a hibernation image from a machine with
/// another count. So a kernel that ran at EL2 is never resumed at EL1, nor the other way round.
pub(crate) fn cut_out(mut node: Properties<'_, '_>, bank: &Bank<'_>, monitor: Region, cells: Cells) {
    // The larger part first, since U-Boot takes the first for all of RAM.
    let parts = [region(monitor.end()..bank.range.end), region(bank.range.start..monitor.base)];
    let new = &mut [0; 32];
    let new =
        collect(new, parts.into_iter().filter(|part| part.bytes != 0).flat_map(|part| reg(part, cells)));
    let (old, entry) =
        (bank.node.property(bank.property).unwrap_or_default(), 4 * (cells.address + cells.size));
    let (before, after) = (old.get(..bank.index * entry), old.get((bank.index + 1) * entry..));
    node.set_joined(bank.property, &[before.unwrap_or_default(), new, after.unwrap_or_default()]);
}

/// Adds the `no-map` node to `/reserved-memory`.
pub(crate) fn add_node(parent: Properties<'_, '_>, region: Region, cells: Cells) {
    const PREFIX: &[u8] = b"pmuboot@";
    let digits = (u64::BITS - (region.base | 1).leading_zeros()).div_ceil(4);
    let unit =
        (0..digits).rev().map(|digit| pmuboot_hal::console::hex_digit((region.base >> (4 * digit)) as u8));
    let name = &mut [0; PREFIX.len() + 16];
    let name = collect(name, PREFIX.iter().copied().chain(unit));

    let value = &mut [0; 16];
    let value = collect(value, reg(region, cells));
    parent.children().add(name, |mut node| {
        node.set("reg", value);
        node.set("no-map", &[]);
    });
}

/// Whether a `reg` with these cells can name the addresses around the monitor.
fn can_write(cells: Cells, monitor: Region) -> bool {
    matches!(cells.size, 1 | 2) && (cells.address == 2 || cells.address == 1 && monitor.end() < 1 << 32)
}

/// One entry of a `reg`.
fn reg(region: Region, cells: Cells) -> impl Iterator<Item = u8> {
    let bytes =
        |number: u64, count: usize| number.to_be_bytes().into_iter().skip(8_usize.saturating_sub(4 * count));
    bytes(region.base, cells.address).chain(bytes(region.bytes, cells.size))
}

fn collect(room: &mut [u8], bytes: impl Iterator<Item = u8>) -> &[u8] {
    let count = room.iter_mut().zip(bytes).map(|(to, byte)| *to = byte).count();
    room.get(..count).unwrap_or_default()
}
