//! An image that was started like an arm64 kernel, and carries the real one or has been told where it lies.
//!
//! There is no console. Whatever goes wrong, the kernel starts at the level that it would have had without
//! pmuboot, and finds the reason in its device tree.

use crate::board::MONITOR;
use crate::entry::{self, clean_and_invalidate};
use crate::image::Image;
use crate::memory;
use pmuboot_abi::handover::chosen;
use pmuboot_boards::{Region, armv8_el2};
use pmuboot_hal::cpu;
use pmuboot_hal::plan::{Entry, Gather, MAX_CORES, Plan};
use pmuboot_kernel_formats::Arm64Header;
use pmuboot_loader::edits::Edits;
use pmuboot_loader::reservation::{self, GROWTH_BYTES, MAX_TREE_BYTES, Reservation};
use pmuboot_tree::{Error, Outline, Tree};

/// What the boot loader and the monitor's entry have left.
pub struct Start {
    pub tree: usize,
    pub kernel_offset: u64,
    pub resident_bytes: usize,
    pub gather: Option<Gather>,
}

/// Fills in the plan; false if the monitor cannot stay.
pub fn prepare(image: &Image, plan: &mut Plan, start: &Start) -> bool {
    let base = entry::image() as u64;
    let kernel = match (header(base), image.block) {
        // `launch` has left its address in the one field that the checksum leaves free.
        (Some(own), _) if own.text_offset != 0 => own.text_offset,
        (_, Some(block)) => base + u64::from(block.next.offset),
        (_, None) => find_kernel(base + start.kernel_offset),
    };
    (plan.entry, plan.tree) = (Entry::At(kernel as usize), start.tree);

    // The boot loader need clean only the kernel from its cache: Linux reads the tree with the cache on.
    // SAFETY: the boot protocol gives the tree's address, and no room that overlaps it is written.
    let Ok(words) = (unsafe { memory::tree(start.tree, clean_and_invalidate) }) else { return false };
    let Ok(tree) = Tree::new(words) else { return false };
    let (outline, source) = (&Outline::of(&tree), memory::region_of(words));
    let mut room = Region::new(base + MONITOR.tree_room.base, MONITOR.tree_room.bytes);
    // After a kexec, the monitor that the first boot left is still there, and its tree says so.
    let is_marked = outline.chosen.is_some_and(|node| node.property(chosen::BOARD).is_some());
    if reservation::overlap(room, source) || is_marked && image.declined.is_some() {
        return false;
    }

    let mut edits = image.edits();
    edits.declined = edits.declined.or_else(|| survey(outline, source.bytes, plan).err());
    if edits.declined.is_none() {
        let monitor = Region::new(base, armv8_el2::resident_bytes(start.resident_bytes as u64, plan.cores));
        let apart = reservation::room_apart(outline, monitor, taken_by(base), taken_by(kernel), source);
        room = apart.unwrap_or(room);
        edits.reservation = Some(Reservation { region: monitor, no_map: apart.is_some() });
        plan.ram = reservation::ram_around(outline, monitor);
        // From here on cores may run in the monitor's memory, so it stays reserved whatever follows.
        if !gather(plan, start.gather) {
            edits.declined = Some("a core did not leave the spin table");
        }
    }

    room.bytes = room.bytes.min(source.bytes + GROWTH_BYTES);
    let mut written = write_tree(&edits, outline, room);
    if let Err(error) = written {
        edits.declined = edits.declined.or(Some(error.text()));
        written = write_tree(&edits, outline, room);
    }
    if written.is_ok() {
        plan.tree = room.base as usize;
    }
    edits.declined.is_none()
}

/// Numbers the cores, if every one of them will come through the monitor.
fn survey(outline: &Outline<'_>, tree_bytes: u64, plan: &mut Plan) -> Result<(), &'static str> {
    if tree_bytes > MAX_TREE_BYTES {
        return Err("the device tree is larger than 1 MiB");
    }
    let cores = outline.cores::<{ MONITOR.cores }>(cpu::affinity() as u64)?;
    (plan.cores, plan.firmware_below) = (cores.count, cores.firmware_below);
    for number in 0..MONITOR.cores.min(MAX_CORES) {
        plan.affinities[number] = cores.affinities[number] as usize;
        plan.releases[number] = cores.releases[number] as usize;
    }
    Ok(())
}

/// Brings the cores of a spin table, if there is one, into the monitor.
fn gather(plan: &Plan, gather: Option<Gather>) -> bool {
    let mut has_spin_table = false;
    for release in plan.releases.iter().filter(|release| **release != 0) {
        // A line that the boot loader left dirty would overwrite the slot whenever it is evicted.
        clean_and_invalidate(Region::new(*release as u64, 8));
        has_spin_table = true;
    }
    // SAFETY: the monitor gave this address to be called once, with the MMU off. It writes only to its own memory
    // and to the slots that the tree names, as the OS would.
    !has_spin_table || gather.is_some_and(|gather| unsafe { gather(plan) })
}

fn write_tree(edits: &Edits<'_>, outline: &Outline<'_>, room: Region) -> Result<usize, Error> {
    // Before, so that no dirty line lands on the tree. After, so that the OS finds no stale one.
    clean_and_invalidate(room);
    // SAFETY: the room is within the image's stated size, apart from the kernel, the old tree and the loader.
    let written = edits.write(outline, unsafe { memory::room(room) });
    clean_and_invalidate(room);
    written
}

/// The header of the image or of its kernel.
pub fn header(address: u64) -> Option<Arm64Header> {
    let start = Region::new(address, Arm64Header::BYTES as u64);
    // SAFETY: it is where the image or its kernel was loaded, which nothing writes meanwhile, and not address 0.
    (address != 0).then(|| unsafe { memory::bytes(start) }).and_then(Arm64Header::parse)
}

/// The memory that the header at this address asks for; empty if it does not say.
fn taken_by(address: u64) -> Region {
    Region::new(address, header(address).map_or(0, |header| header.image_size))
}

/// Without the block, the kernel's `text_offset` is unknown: 0 today, 0x80000 before Linux 5.8.
fn find_kernel(base: u64) -> u64 {
    if header(base).is_some() { base } else { base + 0x8_0000 }
}
