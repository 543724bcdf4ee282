//! A board's firmware, in the form that the stage before it loads.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::monitor::{Handoff, Monitor};
use pmuboot_boards::stage::Stage;
use pmuboot_boards::{Board, Kind};

use crate::files::{self, IMAGE_LIMIT};
use crate::firmware::{self, Firmware, check_fits};
use crate::{arm64, kernel, sunxi, ti, wrong_call};

/// Where a board's image loads, if its tools want it as an ELF file.
pub fn elf_address(board: &Board) -> Option<u64> {
    let monitor = board.monitor()?;
    matches!(monitor.handoff, Handoff::XilinxTable).then_some(monitor.image.base)
}

/// The image that carries and starts the file `next`.
pub fn make(firmware: Firmware, next: Option<&Path>) -> Result<Vec<u8>> {
    let Some(path) = next else {
        return wrap(firmware, None);
    };
    let handoff = firmware.board.monitor().map(|monitor| monitor.handoff);
    let starts_a_kernel = matches!(handoff, Some(Handoff::FwCfg { .. } | Handoff::LinuxImage { .. }));
    let next = if starts_a_kernel { kernel::read(path)? } else { files::read(path, IMAGE_LIMIT)? };
    wrap(firmware, Some(next)).with_context(|| format!("cannot carry {}", path.display()))
}

/// The image that carries and starts `next`, which is already unpacked.
pub fn wrap(firmware: Firmware, next: Option<Vec<u8>>) -> Result<Vec<u8>> {
    let board = firmware.board;
    if let Some(next) = &next {
        ensure!(!next.is_empty(), "it is empty");
        firmware::refuse_wrapped(next)?;
    }
    match &board.kind {
        Kind::Monitor(monitor) => match monitor.handoff {
            Handoff::FwCfg { .. } => in_flash(firmware, monitor, next),
            Handoff::LinuxImage { kernel_offset } => {
                let kernel = required(board, next, "the kernel Image that it will start")?;
                arm64::around(firmware, monitor, kernel_offset, kernel)
            }
            Handoff::Spl { u_boot, .. } => {
                let next = required(board, next, "your u-boot-sunxi-with-spl.bin, or u-boot.img")?;
                sunxi::wrap(firmware, monitor, u_boot, &next)
            }
            Handoff::RaspberryPi | Handoff::XilinxTable | Handoff::Efi => alone(&firmware, next),
        },
        Kind::Stage(Stage { ti: Some(soc), .. }) => ti::wrap(firmware, soc, next.as_deref()),
        Kind::Stage(Stage { ti: None, .. }) | Kind::Library => alone(&firmware, next),
    }
}

fn required(board: &Board, next: Option<Vec<u8>>, what: &str) -> Result<Vec<u8>> {
    let Some(next) = next else { wrong_call!("{} needs --next: {what}", board.name) };
    Ok(next)
}

fn alone(firmware: &Firmware, next: Option<Vec<u8>>) -> Result<Vec<u8>> {
    if next.is_some() {
        wrong_call!("{} takes no --next: the board's own firmware loads the next stage", firmware.board.name);
    }
    Ok(firmware.to_bytes())
}

/// A flash image, with `next` on the first free page.
fn in_flash(firmware: Firmware, monitor: &Monitor, next: Option<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(next) = next else {
        return Ok(firmware.to_bytes());
    };
    kernel::check(&next, firmware.board.core)?;
    let offset = firmware.code_bytes().next_multiple_of(4096);
    check_fits(monitor, offset as u64, next.len() as u64)?;
    firmware.carrying(next, offset)
}
