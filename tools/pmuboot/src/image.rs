//! `pmuboot image`: a board's firmware, in the form that the stage before it loads.

mod elf;
pub mod kernel;
pub mod sunxi;
pub mod ti;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::Kind;
use pmuboot_boards::monitor::{Handoff, Monitor};

use self::kernel::Arm64Header;
use crate::cli::ImageArgs;
use crate::files::{self, IMAGE_LIMIT, MIB};
use crate::firmware::Firmware;
use crate::wrong_call;

pub use self::elf::executable;

pub fn command(args: &ImageArgs) -> Result<()> {
    let ImageArgs { target, next, output } = args;
    let firmware = Firmware::new(target.board, &target.options)?;
    if next.as_ref().is_some_and(|next| files::same(next, output)) {
        wrong_call!(
            "{} is both --next and the output, and would be lost: name another output",
            output.display()
        );
    }
    let mut image = make(firmware, next.as_deref())?;
    if let Some(monitor) = target.board.monitor()
        && matches!(monitor.handoff, Handoff::XilinxTable)
        && output.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("elf"))
    {
        image = executable(&image, monitor.image.base)?;
    }
    files::write(output, &image)?;
    eprintln!("{}: {} image, {} bytes", output.display(), target.board.name, image.len());
    Ok(())
}

/// The image that carries and starts the file `next`.
pub fn make(firmware: Firmware, next: Option<&Path>) -> Result<Vec<u8>> {
    let Some(path) = next else {
        return wrap(firmware, None);
    };
    let next = read_stage(path)?;
    wrap(firmware, Some(&next)).with_context(|| format!("cannot carry {}", path.display()))
}

/// Reads something for the firmware to start.
pub fn read_stage(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read(path, IMAGE_LIMIT)?;
    ensure!(!bytes.is_empty(), "{} is empty", path.display());
    refuse_wrapped(&bytes).with_context(|| format!("cannot use {}", path.display()))?;
    Ok(bytes)
}

fn refuse_wrapped(bytes: &[u8]) -> Result<()> {
    ensure!(!Firmware::is_in(bytes), "it is already wrapped in a pmuboot image: name the original");
    Ok(())
}

/// The image that carries and starts `next`.
pub fn wrap(firmware: Firmware, next: Option<&[u8]>) -> Result<Vec<u8>> {
    let board = firmware.board;
    if let Some(soc) = board.ti() {
        return ti::wrap(firmware, soc, next);
    }
    match (&board.kind, next) {
        (Kind::Monitor(monitor @ Monitor { handoff: Handoff::FwCfg { .. }, .. }), Some(next)) => {
            in_flash(firmware, monitor, next)
        }
        (Kind::Monitor(monitor @ Monitor { handoff: Handoff::LinuxImage { kernel_offset }, .. }), next) => {
            let Some(next) = next else {
                wrong_call!("{} needs --next: the kernel Image that it will start", board.name);
            };
            as_kernel(firmware, monitor, *kernel_offset, next)
        }
        (Kind::Monitor(monitor @ Monitor { handoff: Handoff::Spl { u_boot, .. }, .. }), next) => {
            let Some(next) = next else {
                wrong_call!("{} needs --next: your u-boot-sunxi-with-spl.bin, or u-boot.img", board.name);
            };
            sunxi::wrap(firmware, monitor, *u_boot, next)
        }
        (_, None) => Ok(firmware.to_bytes()),
        (_, Some(_)) => {
            wrong_call!("{} takes no --next: the board's own firmware loads the next stage", board.name)
        }
    }
}

/// A flash image, with `next` on the first free page.
fn in_flash(firmware: Firmware, monitor: &Monitor, next: &[u8]) -> Result<Vec<u8>> {
    kernel::check_flat(next, firmware.board.core)?;
    let offset = firmware.len().next_multiple_of(4096);
    check_fits(monitor, offset as u64, next.len() as u64)?;
    firmware.carrying(next, offset)
}

/// An image that a boot loader takes for an arm64 kernel, and that leaves the real one where it can run.
fn as_kernel(firmware: Firmware, monitor: &Monitor, kernel_offset: u64, kernel: &[u8]) -> Result<Vec<u8>> {
    let kernel = kernel::gunzip(kernel)?;
    refuse_wrapped(&kernel)?;
    kernel::check_flat(&kernel, firmware.board.core)?;
    let header = Arm64Header::parse(&kernel).context("it is not an arm64 kernel: it has no Image header")?;
    let offset = kernel_offset + header.text_offset;
    check_fits(monitor, offset, header.memory_bytes)?;
    let mut image = firmware.carrying(&kernel, offset as usize)?;
    Arm64Header::set_image_size(&mut image, offset + header.memory_bytes);
    Ok(image)
}

fn check_fits(monitor: &Monitor, offset: u64, bytes: u64) -> Result<()> {
    let room = monitor.image.bytes.saturating_sub(offset);
    ensure!(
        bytes <= room,
        "it is too large: it takes {bytes} bytes, and an image of {} MiB has room for {room}",
        monitor.image.bytes / MIB
    );
    Ok(())
}
