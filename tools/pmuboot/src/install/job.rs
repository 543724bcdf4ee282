//! What one `install` or `uninstall` works on.

use std::path::Path;

use anyhow::{Result, ensure};
use memchr::memmem;
use pmuboot_boards::Board;

use super::folder::Folder;
use super::system::System;
use crate::options::OptionArgs;

/// The way out of every refusal.
pub const MODULE: &str = "The pmuboot module needs no change to the boot chain: see docs/module.md";

pub struct Job<'a> {
    pub board: &'static Board,
    pub options: &'a OptionArgs,
    pub folder: Folder,
    /// The system that boots from the folder, if it is known.
    pub system: Option<&'a System>,
    /// For one boot only.
    pub once: bool,
    /// The kernel whose package is being installed, as the system names it.
    pub arrived: Option<&'a str>,
}

impl Job<'_> {
    /// The board's EL2 monitor around the kernel at `path`.
    pub fn wrap(&self, path: &Path) -> Result<Vec<u8>> {
        let image = pmuboot_image::make(crate::firmware::at_el2(self.board, self.options)?, Some(path))?;
        // It could hand Linux a device tree of its own, which does not reserve the monitor's memory.
        ensure!(
            !is_u_boot(&image),
            "{} is U-Boot, not a kernel: install behind it, with --board uefi or --board armv8-el2",
            path.display()
        );
        Ok(image)
    }

    /// Refuses a system under a hypervisor, where a monitor for EL2 could only step aside.
    pub fn check_has_el2(&self) -> Result<()> {
        let is_virtual = self.system.is_some_and(System::is_virtual);
        ensure!(!is_virtual, "this is a virtual machine, which has no EL2 for the monitor. {MODULE}");
        Ok(())
    }
}

/// U-Boot can have a kernel's header.
pub fn is_u_boot(program: &[u8]) -> bool {
    let has = |text: &str| memmem::find(program, text.as_bytes()).is_some();
    has("U-Boot 20") && !has("Linux version ")
}
