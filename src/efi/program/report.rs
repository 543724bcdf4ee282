//! What the program says: on the console, and in the variables that `pmuctl doctor` and the module read.

use super::uefi::Uefi;
use core::fmt::{Display, Write};
use pmuboot_abi::block::{self, Block};
use pmuboot_abi::handover::efi;
use pmuboot_efi::Reason;

/// Prints a line.
pub fn say(mut uefi: Uefi, line: &dyn Display) {
    let _ = write!(uefi, "pmuboot: {line}\r\n");
}

/// Names the image, and leaves the reason that will stand if nothing more happens.
pub fn introduce(uefi: Uefi, slot: &[u8; block::BYTES]) {
    uefi.set_variable(efi::VERSION, env!("CARGO_PKG_VERSION").as_bytes());
    uefi.set_variable(efi::OPTIONS, slot);
    uefi.set_variable(efi::DECLINED, b"pmuboot.efi ran, but did not see Linux's EFI stub start");
}

/// There will be no monitor.
pub fn decline(uefi: Uefi, reason: Reason) {
    say(uefi, &format_args!("{reason}; no monitor, and the PMU is left alone"));
    uefi.set_variable(efi::DECLINED, reason.as_bytes());
}

/// The monitor will stay.
pub fn announce(uefi: Uefi, block: &Block, cores: usize, counters: u32) {
    let (board, options) = (block.board_name(), &block.options);
    uefi.set_variable(efi::DECLINED, &[]);
    uefi.set_variable(efi::BOARD, board.as_bytes());
    let events = options.events.as_slice().len();
    if events > counters as usize {
        say(uefi, &format_args!("{events} events but {counters} event counters: the rest are left out"));
    }
    if !options.quiet {
        let access = options.access.name();
        say(uefi, &format_args!("{board}, Linux starts at EL1, cores {cores}, access {access}"));
    }
}
