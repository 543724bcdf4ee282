//! What an emulated machine boots.

use std::path::Path;

use anyhow::{Context, Result};
use pmuboot_boards::Core;
use pmuboot_image::{firmware, kernel};

use crate::debian;

#[derive(Clone)]
pub struct Guest {
    /// Unpacked, and checked against the core.
    pub kernel: Vec<u8>,
    pub initrd: Option<Vec<u8>>,
    pub device_tree: Option<Vec<u8>>,
    pub command_line: String,
}

impl Guest {
    /// The kernel at `path`, or else Debian's, with nothing else.
    pub fn of_kernel(path: Option<&Path>, core: Core) -> Result<Self> {
        let path = path.map_or_else(|| debian::kernel(core), |path| Ok(path.into()))?;
        let kernel = kernel::read(&path)?;
        let checked = firmware::refuse_wrapped(&kernel).and_then(|()| kernel::check(&kernel, core));
        checked.with_context(|| format!("cannot boot {}", path.display()))?;
        Ok(Self { kernel, initrd: None, device_tree: None, command_line: String::new() })
    }
}
