//! The work of Xilinx's FSBL, for a bare-metal program.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::{Architecture, Object};
use pmuboot_boards::monitor::Monitor;
use pmuboot_image::firmware::{Firmware, refuse_wrapped};
use pmuboot_image::kernel;

use crate::qemu::Qemu;

const FLAT_ADDRESS: u64 = 0x0800_0000;
/// Where SPL builds it, and so where the loader looks on QEMU, which lacks the register that points to it.
const TABLE_ADDRESS: u64 = 0xfffc_0000;

pub fn load(qemu: &mut Qemu, firmware: &Firmware, monitor: &Monitor, path: &Path) -> Result<()> {
    qemu.args(["-m", "1G", "-device", &format!("loader,addr={:#x},cpu-num=0", monitor.image.base)]);
    qemu.load(&firmware.to_bytes(), monitor.image.base)?;

    let program = kernel::read(path)?;
    let mut load = || {
        refuse_wrapped(&program)?;
        if !program.starts_with(&object::elf::ELFMAG) {
            kernel::check(&program, firmware.board.core)?;
            return qemu.load(&program, FLAT_ADDRESS).map(|()| FLAT_ADDRESS);
        }
        let elf = object::File::parse(&*program).context("it is a damaged ELF file")?;
        ensure!(elf.architecture() == Architecture::Aarch64, "it is not AArch64: wrong architecture");
        let file = qemu.path_to(&program)?;
        qemu.args(["-device", &format!("loader,file={file}")]);
        Ok(elf.entry())
    };
    let entry = load().with_context(|| format!("cannot use {}", path.display()))?;
    qemu.load(&handoff_table(entry), TABLE_ADDRESS)
}

/// FSBL's table, with one Non-secure AArch64 program for core 0.
fn handoff_table(entry: u64) -> Vec<u8> {
    const AT_EL2: u64 = 2 << 3;
    [b"XLNX", &1u32.to_le_bytes()[..], &entry.to_le_bytes(), &AT_EL2.to_le_bytes()].concat()
}
