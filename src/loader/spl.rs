//! An image that U-Boot's SPL loaded in U-Boot's place. The U-Boot that it carries is already where it runs.

use crate::checksums;
use crate::console::say;
use crate::image::Image;
use core::iter::empty;
use pmuboot_hal::plan::{Entry, Plan};

/// Fills in the plan; false if the monitor cannot stay.
pub fn prepare(image: &Image, plan: &mut Plan, u_boot: u64) -> bool {
    // There is nothing else to boot.
    checksums::carried(image, "starting it, as the SPL alone would");
    plan.entry = Entry::At(image.block.map_or(u_boot as usize, |block| block.next.entry as usize));
    let is_whole = image.block.is_none_or(|block| checksums::is_firmware_whole(block.firmware, empty()));
    if !is_whole {
        say!("{}: no monitor, and the PMU is left alone", checksums::DAMAGED);
    }
    is_whole
}
