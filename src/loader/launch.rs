//! The first code to run in an image that poses as an arm64 kernel. It decides whether the monitor runs at all.
//!
//! An image that carries a kernel starts its monitor where it lies. One that a boot script has loaded beside the
//! stock kernel lies in scratch memory of unknown size. It stays within its file's bytes until it has found room
//! in RAM, and then starts a copy of itself there.

use crate::board::MONITOR;
use crate::entry::{self, LAUNCH_STACK_BYTES, clean_and_invalidate};
use crate::image::Image;
use crate::{checksums, linux_image, memory};
use aarch64_cpu::registers::{CurrentEL, HCR_EL2, SCTLR_EL1, SCTLR_EL2};
use core::iter::once;
use pmuboot_abi::block::Extent;
use pmuboot_boards::Region;
use pmuboot_hal::cpu;
use pmuboot_kernel_formats::ImageHeader;
use pmuboot_loader::{features, placement};
use pmuboot_registers::registers;
use pmuboot_tree::{Outline, Tree};
use tock_registers::interfaces::{ReadWriteable, Readable, Writeable};

registers! {
    u64;
    ID_AA64PFR2_EL1 = "S3_0_C0_C4_2" [];
    ID_AA64MMFR4_EL1 = "S3_0_C0_C7_4" [];
}

/// The header's second instruction, which `pmuboot` has made a branch to the monitor.
const MONITOR_ENTRY: usize = 4;

/// Starts the monitor, or the kernel; or says why the loader must start the kernel without the monitor.
pub fn launch(tree: usize, kernel: u64) -> &'static str {
    let at_el2 = CurrentEL.read(CurrentEL::EL) == 2;
    // Fetching every instruction from memory would hold up the boot for seconds.
    cpu::invalidate_instruction_cache();
    if at_el2 {
        SCTLR_EL2.modify(SCTLR_EL2::I::SET);
    } else {
        SCTLR_EL1.modify(SCTLR_EL1::I::SET);
    }
    cpu::isb();

    let Some(block) = Image::read(None).block else { return "the options block is damaged" };
    if block.next.bytes == 0 && kernel != 0 {
        move_in(block.firmware, tree, kernel)
    }
    let stack = MONITOR.loader_offset - LAUNCH_STACK_BYTES..MONITOR.loader_offset;
    let written = once(stack).chain(entry::pointers().map(|at| at..at + 8));
    if !checksums::is_firmware_whole(block.firmware, written) {
        return checksums::DAMAGED;
    }
    if !at_el2 {
        return entry::WRONG_LEVEL;
    }
    if let Err(reason) =
        features::check(ID_AA64PFR2_EL1.get(), ID_AA64MMFR4_EL1.get()).and_then(|()| clear_e2h())
    {
        return reason;
    }
    // SAFETY: the monitor has the right checksum, and the boot loader or `move_in` has cleaned it from the caches.
    unsafe { entry::jump(entry::image() + MONITOR_ENTRY, tree) }
}

/// Some cores have it set for good, and no ID register that says so.
fn clear_e2h() -> Result<(), &'static str> {
    HCR_EL2.set(HCR_EL2::RW::SET.value);
    cpu::isb();
    if HCR_EL2.is_set(HCR_EL2::E2H) { Err(features::E2H_IS_SET) } else { Ok(()) }
}

/// Aligns the kernel that lies at `loaded`, and starts a copy of this image above it. With no room for one, it
/// starts the kernel.
fn move_in(firmware: Extent, tree: usize, loaded: u64) -> ! {
    let own = Region::new(entry::image() as u64, firmware.bytes.into());
    // SAFETY: the boot protocol gives the tree's address, and `place` keeps all that is written clear of it.
    let words = unsafe { memory::tree(tree, clean_and_invalidate) }.unwrap_or_default();
    let parsed = Tree::new(words);
    let outline = parsed.as_ref().map(Outline::of).ok();
    let described = outline.as_ref().map(|outline| (outline, memory::region_of(words)));

    // The boot loader has cleaned only what it took for the kernel.
    clean_and_invalidate(Region::new(loaded, size_of::<ImageHeader>() as u64));
    let Some(header) = linux_image::header(loaded) else { cpu::halt() };
    let places = placement::place(loaded, header, own, described);
    clean_and_invalidate(Region::new(loaded, header.image_size));
    if places.kernel.base != loaded {
        clean_and_invalidate(places.kernel);
        // SAFETY: both are RAM, and `place` has kept the target clear of this image and its stack.
        unsafe { memory::move_up(loaded, places.kernel) };
    }

    let mut next = places.kernel.base;
    if let Some(home) = places.home {
        clean_and_invalidate(home);
        // SAFETY: `place` has found this RAM unused. The source is this image, of which only the stack changes,
        // and no reference is made to that: `copy_from` takes pointers.
        let copy = unsafe {
            (home.base as *mut u8).copy_from_nonoverlapping(own.base as *const u8, own.bytes as usize);
            memory::room(Region::new(home.base, own.bytes))
        };
        if let Some(header) = ImageHeader::of_mut(copy) {
            header.text_offset.set(places.kernel.base);
            header.image_size.set(home.bytes);
            next = home.base;
        }
    }
    // SAFETY: it is the kernel or this image, written with the caches off after their lines were dropped.
    unsafe { entry::jump(next as usize, tree) }
}
