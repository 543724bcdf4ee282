//! QEMU's `virt`: the kernel, initrd and command line come from fw_cfg, unless the image carries a kernel.

use crate::board::{BOARD, BUS, MONITOR};
use crate::console::say;
use crate::fw_cfg::{FwCfg, Key};
use crate::image::Image;
use crate::{checksums, memory};
use core::iter::empty;
use pmuboot_boards::Region;
use pmuboot_boards::monitor::{Doorbell, Level};
use pmuboot_hal::bus::Physical;
use pmuboot_hal::gic;
use pmuboot_hal::plan::{Entry, Plan};
use pmuboot_kernel_formats::HEADER_BYTES;
use pmuboot_loader::edits::Edits;
use pmuboot_loader::kernel::{self, Layout};
use pmuboot_tree::{Error, Outline, Tree};

/// QEMU's default, for when no tree says more.
const ASSUMED_RAM_BYTES: u64 = 128 << 20;
/// Where the command line waits to be put in the tree. Linux itself takes 2 KiB.
const COMMAND_LINE: Region = Region::new(MONITOR.tree_room.end(), 64 << 10);

/// Fills in the plan, which has no entry if nothing can be started.
pub fn prepare(image: &Image, plan: &mut Plan, fw_cfg: usize, ram_base: u64) {
    if let (Doorbell::Gic(gic), Level::Armv7, None) = (MONITOR.doorbell, MONITOR.level, image.declined)
        && gic::is_v3(BUS, gic)
    {
        return say!("an ARMv7 monitor needs a GICv2: give QEMU gic-version=2, and 8 cores at most");
    }
    if image.block.is_some_and(|block| !checksums::is_firmware_whole(block.firmware, empty())) {
        // No OS starts here without the monitor, and nothing is lost by making the image again.
        return say!("{}; make it again", checksums::DAMAGED);
    }
    let device = &FwCfg { bus: BUS, base: fw_cfg };
    let carried = checksums::carried(image, "trying -kernel");

    let cpus = device.number(Key::Cpus) as usize;
    plan.cores = cpus.clamp(1, MONITOR.cores);
    if cpus > MONITOR.cores {
        say!("{cpus} cores, of which only the first {} can start", MONITOR.cores);
    }

    // SAFETY: QEMU puts the tree at the start of RAM, and it is not read once its edited copy takes its place.
    let tree = unsafe { memory::tree(ram_base as usize, |_| {}) }.and_then(|words| {
        let is_whole = memory::region_of(words).end() <= MONITOR.loader_ram.base;
        if is_whole { Tree::new(words) } else { Err(Error::NoRoom) }
    });
    let outline = tree.as_ref().map(Outline::of).map_err(|error| *error);
    let ram_end = match &outline {
        Ok(outline) if !outline.ram.is_empty() => outline.ram.end,
        _ => ram_base + ASSUMED_RAM_BYTES,
    };
    let ram = Region::new(ram_base, ram_end.min(usize::MAX as u64).saturating_sub(ram_base));
    plan.ram[0] = ram;

    let layout = match lay_out(device, carried, ram) {
        Ok(layout) => layout,
        Err(error) => return say!("{error}"),
    };
    plan.tree = ram_base as usize;
    match outline.and_then(|outline| edit_tree(image, device, &outline, layout.initrd)) {
        Ok(edited) => {
            plan.tree = layout.tree as usize;
            let place = Region::new(layout.tree, size_of_val(edited) as u64);
            // SAFETY: the layout has room there, or else the board has, below the loader's memory.
            memory::copy(unsafe { memory::room(place) }, edited);
        }
        Err(error) => say!("{error}: passing it on unedited"),
    }

    // SAFETY: `place` put both in RAM, apart, and above the loader's stack. The tree has left that memory.
    let (kernel, initrd) = unsafe { (memory::room(layout.kernel), memory::room(layout.initrd)) };
    if read_kernel(device, carried, kernel) && device.read(Key::InitrdData, initrd) {
        plan.entry = Entry::At(layout.kernel.base as usize);
    } else {
        say!("fw_cfg could not load the kernel or initrd");
    }
}

fn lay_out(device: &FwCfg<Physical>, carried: Option<&[u8]>, ram: Region) -> Result<Layout, kernel::Error> {
    let bytes = carried.map_or_else(|| device.number(Key::KernelSize) as usize, <[u8]>::len);
    let mut header = [0; HEADER_BYTES];
    let header = header.get_mut(..bytes.min(HEADER_BYTES)).unwrap_or_default();
    if !read_kernel(device, carried, header) {
        return Err(kernel::Error::Missing);
    }
    kernel::place(header, bytes as u64, device.number(Key::InitrdSize).into(), ram, BOARD.core.is_armv8())
}

/// Fills `buffer`, which is no longer than the kernel, from the kernel's start.
fn read_kernel(device: &FwCfg<Physical>, carried: Option<&[u8]>, buffer: &mut [u8]) -> bool {
    match carried {
        Some(kernel) => {
            memory::copy(buffer, kernel);
            true
        }
        None => device.read(Key::KernelData, buffer),
    }
}

/// Returns the edited tree, which lies where the kernel will go.
fn edit_tree(
    image: &Image,
    device: &FwCfg<Physical>,
    outline: &Outline<'_>,
    initrd: Region,
) -> Result<&'static [u32], Error> {
    let edits = Edits {
        add_psci: true,
        // Linux 5.10 takes the monitor's Secure RAM for its own, disabled or not.
        drop_disabled_memory: true,
        command_line: command_line(device),
        initrd,
        ..image.edits()
    };
    // SAFETY: the board's RAM for this purpose.
    let room = unsafe { memory::room(MONITOR.tree_room) };
    let words = edits.write(outline, room)?;
    room.get(..words).ok_or(Error::NoRoom)
}

/// With its terminator. Without `-append` there is none, and the tree's own line stays.
fn command_line(device: &FwCfg<Physical>) -> Option<&'static [u8]> {
    let bytes = device.number(Key::CommandLineSize).into();
    if bytes > COMMAND_LINE.bytes {
        say!("the command line is longer than {} KiB: leaving it out", COMMAND_LINE.bytes >> 10);
        return None;
    }
    // SAFETY: RAM that nothing uses until the kernel is loaded.
    let line = unsafe { memory::room(Region::new(COMMAND_LINE.base, bytes)) };
    (bytes > 1 && device.read(Key::CommandLineData, line)).then_some(line)
}
