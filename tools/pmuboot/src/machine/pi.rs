//! The work of a Raspberry Pi's GPU: it loads everything, and tells the stub where that is.

mod soc;
mod tree;

use anyhow::{Context, Result, ensure};
use pmuboot_image::files::MIB;
use pmuboot_image::firmware::Firmware;
use pmuboot_kernel_formats::Arm64Header;

use self::soc::{Controller, Soc};
use super::guest::Guest;
use crate::qemu::Qemu;

const STUB_WORDS: usize = 0xf0;
const FLAT_ADDRESS: u64 = 0x8_0000;
const KERNEL_BASE: u64 = 2 * MIB;
const DEVICE_TREE: u64 = 128 * MIB;
const PIN_SETTER: u64 = 131 * MIB;
const INITRD: u64 = 132 * MIB;

pub fn load(qemu: &mut Qemu, firmware: &Firmware, guest: &Guest) -> Result<()> {
    let soc = &Soc::of(firmware.board).context("`run` has no device tree for this chip")?;
    let file_bytes = guest.kernel.len() as u64;
    let (entry, kernel_bytes) = match Arm64Header::parse(&guest.kernel) {
        Some(header) => (KERNEL_BASE + header.text_offset, header.memory_bytes(file_bytes)),
        None => (FLAT_ADDRESS, file_bytes),
    };
    ensure!(kernel_bytes <= DEVICE_TREE - entry, "the kernel is too large: it takes {kernel_bytes} bytes");

    let mut stub = firmware.to_bytes();
    let words = [0, 0, DEVICE_TREE as u32, entry as u32].map(u32::to_le_bytes);
    stub[STUB_WORDS..][..size_of_val(&words)].copy_from_slice(words.as_flattened());

    if let Controller::Gic { .. } = soc.controller {
        // The chip's GIC has them, and the stub hands its interrupts over to Linux.
        qemu.args(["-global", "arm_gic.has-security-extensions=on"]);
    }
    let setter = qemu.path_to(&pin_setter(soc))?;
    qemu.args(["-device", &format!("loader,file={setter},addr={PIN_SETTER:#x},force-raw=on,cpu-num=0")]);
    qemu.load(&stub, 0)?;
    qemu.load(&guest.kernel, entry)?;
    qemu.load(&tree::make(soc, firmware.board, guest, INITRD)?, DEVICE_TREE)?;
    guest.initrd.iter().try_for_each(|initrd| qemu.load(initrd, INITRD))
}

/// Gives the header's pins to the PL011, so that the firmware prints there, then enters the stub. It is a program
/// because QEMU's reset undoes a plain write.
fn pin_setter(soc: &Soc) -> Vec<u8> {
    let gpio = soc.peripherals + 0x20_0000;
    let code = [
        0xd2a0_0001 | gpio >> 16 << 5, // mov x1, #GPIO
        0x5288_0002,                   // mov w2, #ALT0 for pin 14
        0xb900_0422,                   // str w2, [x1, #GPFSEL1]
        0xd61f_03e0,                   // br xzr
    ];
    code.map(u32::to_le_bytes).concat()
}
