//! Images of the EL2 monitor, which a boot loader takes for an arm64 kernel.

use std::mem::offset_of;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::armv8_el2;
use pmuboot_boards::monitor::Monitor;
use pmuboot_kernel_formats::{Arm64Header, ImageHeader};
use zerocopy::IntoBytes;

use crate::firmware::{Firmware, check_fits};
use crate::kernel;
use crate::uboot::script;

/// In [`beside_a_kernel`], where the firmware starts. Its code needs the start of a page.
const FIRMWARE_OFFSET: usize = 4096;
/// Where the header for `booti` waits, until it takes the place of the one for `source`.
const HEADER_OFFSET: usize = FIRMWARE_OFFSET - Arm64Header::BYTES;

/// An image that carries the real kernel, and leaves it where it can run.
pub(crate) fn around(
    firmware: Firmware,
    monitor: &Monitor,
    kernel_offset: u64,
    kernel: Vec<u8>,
) -> Result<Vec<u8>> {
    kernel::check(&kernel, firmware.board.core)?;
    let header = Arm64Header::parse(&kernel).context("it is not an arm64 kernel: it has no Image header")?;
    let (offset, memory_bytes) =
        (kernel_offset + header.text_offset, header.memory_bytes(kernel.len() as u64));
    check_fits(monitor, offset, memory_bytes)?;
    let mut image = firmware.carrying(kernel, offset as usize)?;
    pose(&mut image, monitor, Some(offset + memory_bytes))?;
    Ok(image)
}

/// Rewrites the header of the firmware in `image`, whose kernel ends with its BSS at `kernel_end`, if it has one.
///
/// The first instruction leads to the loader's checks, and they go on at the second, which leads to the monitor.
pub fn pose(image: &mut [u8], monitor: &Monitor, kernel_end: Option<u64>) -> Result<()> {
    let header = ImageHeader::of_mut(image).context("this firmware cannot pose as a kernel")?;
    // A branch counts its distance in instructions.
    header.code = [branch(monitor.loader_offset as usize + 4).into(), header.code[0] - 1];
    header.image_size.set(kernel_end.map_or(0, armv8_el2::memory_bytes));
    Ok(())
}

/// A file for U-Boot's `source` that starts the monitor under a kernel which is in memory already.
///
/// These variables must be set: `pmuboot_at` to the file's address, `pmuboot_kernel` to the kernel's, and
/// `pmuboot_rest` to `booti`'s other arguments. It returns if the kernel cannot be started so.
pub fn beside_a_kernel(firmware: &Firmware) -> Result<Vec<u8>> {
    let monitor = firmware.board.monitor().context("this board has no monitor")?;
    let mut code = firmware.to_bytes();
    pose(&mut code, monitor, None)?;

    let mut header = *ImageHeader::of(&code).context("the firmware has no header")?;
    let load_x1 = 0x5800_0001 | (offset_of!(ImageHeader, res2) as u32 / 4) << 5;
    header.code = [load_x1.into(), branch(FIRMWARE_OFFSET - 4).into()];
    header.image_size.set((FIRMWARE_OFFSET + code.len()) as u64);

    let text = commands();
    let text_end = script::first_offset(2) + text.len().next_multiple_of(4);
    ensure!(text_end <= HEADER_OFFSET, "the commands run into the header");
    let rest = [&vec![0; HEADER_OFFSET - text_end], header.as_bytes(), &code].concat();
    script::make("pmuboot", &[text.as_bytes(), &rest])
}

/// Rockchip's U-Boots and many others have neither `setexpr` nor `itest`, so `base` adds and `cmp` compares.
///
/// - `booti` leaves an image where it is if `text_offset` is its address. The second `cmp` checks its alignment.
/// - `booti` does not know of the real kernel, so it must not move the initrd.
/// - A gzipped kernel is unpacked as `booti` would, for the next copy of this file to start.
fn commands() -> String {
    let (text_offset, kernel) = (offset_of!(ImageHeader, text_offset), offset_of!(ImageHeader, res2));
    let (magic, bytes) = (offset_of!(ImageHeader, magic), Arm64Header::BYTES);
    let (own_magic, zero) = (HEADER_OFFSET + magic, HEADER_OFFSET + text_offset);
    format!(
        r#"cp.b ${{pmuboot_kernel}} ${{pmuboot_at}} {bytes:#x}
base ${{pmuboot_at}}
if cmp.l {magic:#x} {own_magic:#x} 1; then
  if cp.b {HEADER_OFFSET:#x} 0 {bytes:#x} && mw.q {text_offset:#x} ${{pmuboot_at}} && mw.q {kernel:#x} ${{pmuboot_kernel}} && cmp.w {text_offset:#x} {zero:#x} 1; then
    base 0
    setenv pmuboot_saved ${{initrd_high}}
    setenv initrd_high 0xffffffffffffffff
    booti ${{pmuboot_at}} ${{pmuboot_rest}}
    setenv initrd_high ${{pmuboot_saved}}
  fi
  base 0
else
  base 0
  setenv pmuboot_saved ${{filesize}}
  if test -n "${{kernel_comp_addr_r}}" && unzip ${{pmuboot_kernel}} ${{kernel_comp_addr_r}}; then
    cp.b ${{kernel_comp_addr_r}} ${{pmuboot_kernel}} ${{filesize}}
  fi
  setenv filesize ${{pmuboot_saved}}
fi
"#
    )
}

/// `b`, to this many bytes further on.
fn branch(distance: usize) -> u32 {
    0x1400_0000 | (distance / 4) as u32
}
