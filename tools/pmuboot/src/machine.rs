//! The QEMU machine that stands for a board, with the board's image in it.

mod emulator;
mod guest;
mod pi;
mod uefi;
mod zynqmp;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_abi::block::Mode;
use pmuboot_boards::Board;
use pmuboot_boards::monitor::{Handoff, Monitor};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::wrong_call;

pub use self::emulator::{cache, qemu_version};
pub use self::guest::Guest;
use crate::qemu::Qemu;

pub struct EmulatedBoard {
    firmware: Firmware,
    monitor: &'static Monitor,
    qemu: Qemu,
}

impl EmulatedBoard {
    pub fn new(firmware: Firmware) -> Result<Self> {
        Self::on(&Self::program(&firmware)?, firmware)
    }

    /// A QEMU that can run `firmware`.
    pub fn program(firmware: &Firmware) -> Result<PathBuf> {
        let (emulated, _) = emulated(firmware.board)?;
        emulator::choose(firmware.board.core, emulated.machine, firmware.mode.has(Mode::SHARE))
    }

    pub fn on(program: &Path, firmware: Firmware) -> Result<Self> {
        let (emulated, monitor) = emulated(firmware.board)?;
        let mut qemu = Qemu::new(program, emulated.machine);
        qemu.args(emulated.cpu.into_iter().flat_map(|cpu| ["-cpu", cpu]));
        Ok(Self { firmware, monitor, qemu })
    }

    /// Whether it starts bare-metal programs alone, which may be ELF files.
    pub fn is_bare_metal(&self) -> bool {
        matches!(self.monitor.handoff, Handoff::XilinxTable)
    }

    /// A Pi's Linux powers off through a driver that is a module in Debian, and halts without it.
    pub fn can_power_off(&self) -> bool {
        !matches!(self.monitor.handoff, Handoff::RaspberryPi)
    }

    /// QEMU, set to start the image and then `guest`.
    pub fn booting(self, guest: Guest) -> Result<Qemu> {
        let Self { firmware, monitor, mut qemu } = self;
        match monitor.handoff {
            Handoff::FwCfg { .. } => {
                qemu.args(VIRT);
                hand_over(&mut qemu, &guest)?;
                qemu.file("-bios", &firmware.to_bytes())?;
                qemu.file("-kernel", &guest.kernel)?;
            }
            // Above QEMU's own PSCI.
            Handoff::LinuxImage { .. } => {
                qemu.args(VIRT);
                hand_over(&mut qemu, &guest)?;
                let image =
                    pmuboot_image::wrap(firmware, Some(guest.kernel)).context("cannot use the kernel")?;
                qemu.file("-kernel", &image)?;
            }
            Handoff::Efi => {
                qemu.args(VIRT);
                uefi::load(&mut qemu, &firmware, &guest)?;
            }
            Handoff::RaspberryPi => pi::load(&mut qemu, &firmware, &guest)?,
            Handoff::XilinxTable | Handoff::Spl { .. } => {
                wrong_call!("`run` boots no kernel on {}", firmware.board.name)
            }
        }
        Ok(qemu)
    }

    /// QEMU with the devices that [`Self::booting`] gives `virt`, for a saved machine.
    pub fn resuming(mut self) -> Result<Qemu> {
        if let Handoff::FwCfg { .. } = self.monitor.handoff {
            self.qemu.file("-bios", &self.firmware.to_bytes())?;
        }
        Ok(self.qemu)
    }

    /// QEMU, set to start the image and then the bare-metal program at `path`.
    pub fn starting(mut self, path: &Path) -> Result<Qemu> {
        zynqmp::load(&mut self.qemu, &self.firmware, self.monitor, path)?;
        Ok(self.qemu)
    }
}

fn emulated(board: &'static Board) -> Result<(pmuboot_boards::Qemu, &'static Monitor)> {
    let (Some(emulated), Some(monitor)) = (board.qemu, board.monitor()) else {
        wrong_call!(
            "`run` has no QEMU machine that boots and counts as {0} does. Try --board qemu-a15 for a 32-bit \
             monitor; docs/evidence.md says how {0} is checked",
            board.name
        );
    };
    Ok((emulated, monitor))
}

/// `virt` has no size of its own.
const VIRT: [&str; 4] = ["-smp", "4", "-m", "1G"];

/// Gives `virt` all but the kernel.
fn hand_over(qemu: &mut Qemu, guest: &Guest) -> Result<()> {
    qemu.args(["-append", &guest.command_line]);
    for (option, file) in [("-initrd", &guest.initrd), ("-dtb", &guest.device_tree)] {
        if let Some(file) = file {
            qemu.file(option, file)?;
        }
    }
    Ok(())
}
