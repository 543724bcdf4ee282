//! The first step, which the boot loader runs.

use super::hook::{self, Waiting};
use super::uefi::Uefi;
use super::{memory, report};
use core::ops::Range;
use core::{mem, slice};
use pmuboot_abi::block::{Block, Mode};
use pmuboot_abi::handover::efi::TRY_MARKER;
use pmuboot_efi::image::{self, DAMAGED};
use pmuboot_efi::names::{LINUX_MEMRESERVE, VENDOR};
use pmuboot_efi::translation::Use;
use pmuboot_efi::{Reason, placement};
use pmuboot_hal::{cache, cpu};
use r_efi::efi::{self, Guid, Handle, Status};
use r_efi::protocols::loaded_image;

static WATCHED: Guid = LINUX_MEMRESERVE;

/// The image's entry point.
///
/// # Safety
/// Only the firmware may call it, as it starts an image.
pub unsafe extern "efiapi" fn start(handle: Handle, system: *mut efi::SystemTable) -> Status {
    // SAFETY: an image starts during boot services, and `hook` stops using this when they end.
    let uefi = unsafe { Uefi::new(system) };
    let Some(loaded) = uefi.loaded_image(handle) else { return Status::SUCCESS };
    if uefi.table(VENDOR).is_some() {
        report::say(uefi, &"started twice; the first start stands");
    } else {
        report::introduce(uefi, &memory::slot());
        install(uefi, &loaded).unwrap_or_else(|reason| report::decline(uefi, reason));
    }
    // An error from an application would hold up GRUB. A driver that returns this one is unloaded in silence,
    // and systemd-boot does not reconnect every device for it.
    if loaded.image_code_type == efi::BOOT_SERVICES_CODE { Status::ABORTED } else { Status::SUCCESS }
}

fn install(uefi: Uefi, loaded: &loaded_image::Protocol) -> Result<(), Reason> {
    let block = memory::block()?;
    // Before anything that could hang.
    if Mode::of(&memory::slot()).has(Mode::ONCE) {
        uefi.delete(loaded.device_handle, TRY_MARKER).map_err(|status| match status {
            Status::NOT_FOUND => "the one boot of --try is over: `pmuboot install` makes it last",
            _ => "the marker of --try cannot be deleted, so a second try could not be prevented",
        })?;
    }
    let regime = memory::regime()?;
    let counters = cpu::event_counters().ok_or("this core has no PMU")?;

    let is_writable = |pages| regime.allows(pages, Use::Write);
    let copy = copy_image(uefi, loaded, &block, is_writable)?;
    let distance = copy.start.wrapping_sub(memory::image() as u64);
    let code = copy.start..memory::code().end.wrapping_add(distance);
    cache::clean_and_invalidate(copy);
    cpu::invalidate_instruction_cache();
    uefi.make_code(code.clone());
    if !regime.allows(code, Use::Execute) {
        return Err("the firmware gives no memory that code may run in");
    }

    let home = uefi
        .with_memory_map(|map, stride| placement::choose(map, stride, hook::HOME_BYTES as u64))
        // Linux neither uses nor maps this kind.
        .and_then(|at| uefi.allocate(efi::RESERVED_MEMORY_TYPE, Some(at), hook::HOME_BYTES, is_writable))
        .ok_or("the firmware gives no memory for the monitor")?;
    uefi.add_table(VENDOR, home.as_ptr() as u64).ok_or("the firmware takes no more configuration tables")?;

    let in_copy = |original: *const ()| (original as u64).wrapping_add(distance);
    // SAFETY: the copy has the same layout, so each address is that of the same item, with its type and alignment.
    // It is relocated, executable and never freed. Nothing runs in it before the event, which is made last.
    unsafe {
        (in_copy((&raw const hook::WAITING).cast()) as *mut Waiting)
            .write(Waiting::new(uefi, home, counters));
        let notify = mem::transmute::<u64, efi::EventNotify>(in_copy(hook::linux_starts as *const ()));
        uefi.watch_table(in_copy((&raw const WATCHED).cast()) as *const Guid, notify)
    }
    .ok_or("the firmware cannot tell when Linux starts")
}

/// Copies this image to memory that lasts as long as boot services, and checks it.
fn copy_image(
    uefi: Uefi,
    loaded: &loaded_image::Protocol,
    block: &Block,
    is_writable: impl Fn(Range<u64>) -> bool,
) -> Result<Range<u64>, Reason> {
    let bytes = block.firmware.bytes as usize;
    if bytes as u64 > loaded.image_size {
        return Err(DAMAGED);
    }
    let copy = uefi.allocate(efi::BOOT_SERVICES_CODE, None, bytes, is_writable);
    let copy = copy.ok_or("the firmware gives no memory for pmuboot.efi")?;
    // SAFETY: the firmware loaded that much, and nothing changes it meanwhile.
    copy.copy_from_slice(unsafe { slice::from_raw_parts(memory::image(), bytes) });
    let place = memory::addresses(copy);
    image::settle(copy, &memory::layout(), &block.firmware, place.start)?;
    Ok(place)
}
