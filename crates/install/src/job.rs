//! What one `install` or `uninstall` works on.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use pmuboot_boards::Board;
use pmuboot_boards::monitor::Handoff;
use pmuboot_image::firmware::Firmware;
use pmuboot_system::{Root, System};

use crate::error::refuse;
use crate::folder::Folder;
use crate::marked::Marks;
use crate::record::Record;

/// A board's place in a boot folder.
pub struct Site<'a> {
    pub board: &'static Board,
    pub folder: Folder,
    /// The system that boots from the folder, if it is known.
    pub system: Option<&'a System>,
}

/// An install at a site.
pub struct Job<'a> {
    pub site: &'a Site<'a>,
    /// What the install before this one left; empty if there was none.
    pub record: &'a Record,
    /// With `--share`.
    pub share: bool,
    /// With `--try`.
    pub once: bool,
    /// A hook has asked for it, not the user.
    pub by_hook: bool,
    pub make_firmware: &'a dyn Fn() -> Result<Firmware>,
}

impl Site<'_> {
    /// Waits for any other command in the folder, and keeps the next one out.
    pub fn lock(self) -> Result<Self> {
        Ok(Self { folder: self.folder.lock()?, ..self })
    }

    /// The system's files, if they are within reach.
    pub fn root(&self) -> Option<&Root> {
        self.system.map(|system| &system.root)
    }

    /// The two comments around the board's lines.
    pub fn marks(&self) -> Marks {
        Marks::new(self.board.name)
    }

    /// Refuses a machine on which the board's EL2 monitor could only step aside.
    pub fn admit_at_el2(&self) -> Result<()> {
        self.system.map_or(Ok(()), |system| admit_machine(self.board, system))
    }
}

/// As [`Site::admit_at_el2`]. It reads no boot folder, so any user can be told this much.
pub fn admit_machine(board: &Board, system: &System) -> Result<()> {
    let Some(monitor) = board.monitor() else { return Ok(()) };
    ensure!(system.is_virtual != Some(true), "this is a virtual machine, in which the monitor cannot run");
    ensure!(
        !system.kernel.is_32_bit(),
        "this machine runs a 32-bit kernel, and the monitor takes a 64-bit one"
    );
    if let Some(cores) = system.cores.filter(|cores| *cores > monitor.cores) {
        bail!("this machine has {cores} cores, and the monitor takes {}", monitor.cores);
    }
    if let Handoff::Efi = monitor.handoff {
        ensure!(
            !system.firmware.uefi.is_some_and(|uefi| uefi.secure_boot),
            "Secure Boot is on, so the firmware would skip pmuboot.efi, which is not signed"
        );
        ensure!(
            system.root.line("/sys/firmware/efi/fw_platform_size").is_none_or(|bits| bits != "32"),
            "this machine's UEFI is 32-bit, and pmuboot.efi is not"
        );
    }
    Ok(())
}

impl Job<'_> {
    /// The board's firmware, with the user's options. With `--share`, it is a monitor for EL2 on any board.
    pub fn firmware(&self) -> Result<Firmware> {
        (self.make_firmware)()
    }

    /// The monitor around a kernel, which was unpacked from `path`.
    pub fn wrap(&self, kernel: Vec<u8>, path: &Path) -> Result<Vec<u8>> {
        // It could hand Linux a device tree of its own, which does not reserve the monitor's memory.
        if is_u_boot(&kernel) {
            refuse!(Behind, "{} is U-Boot, not a kernel", path.display());
        }
        pmuboot_image::wrap(self.firmware()?, Some(kernel))
            .with_context(|| format!("cannot wrap {}", path.display()))
    }
}

/// Whether `text` is somewhere in `bytes`.
pub fn has(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// U-Boot can have a kernel's header.
pub fn is_u_boot(program: &[u8]) -> bool {
    has(program, "U-Boot 20") && !has(program, "Linux version ")
}
