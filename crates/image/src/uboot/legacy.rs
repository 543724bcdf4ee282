//! U-Boot's legacy image ("uImage"): a big-endian header of 64 bytes, then the data.

use anyhow::{Result, bail, ensure};

use super::header::{
    ARCH_ARM, ARCH_ARM64, Header, MAGIC, OS_LINUX, OS_U_BOOT, TYPE_FIRMWARE, TYPE_KERNEL, TYPE_STANDALONE,
};

/// The size of the header.
pub const HEADER_BYTES: usize = size_of::<Header>();

/// An uncompressed program for 32-bit ARM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Legacy<'a> {
    /// Cut to 32 bytes when written.
    pub name: String,
    /// Seconds since 1970.
    pub time: u32,
    /// Where the data belongs.
    pub load: u32,
    /// Where it starts.
    pub entry: u32,
    /// What follows the header.
    pub data: &'a [u8],
}

impl<'a> Legacy<'a> {
    /// Whether `bytes` claim to be such an image.
    pub fn is(bytes: &[u8]) -> bool {
        bytes.starts_with(&MAGIC.to_be_bytes())
    }

    /// Checks and reads an image. Padding after the data is ignored.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (header, rest) = Header::parse(bytes)?;
        let Header { os, arch, kind, compression, .. } = header;
        match arch {
            ARCH_ARM => {}
            ARCH_ARM64 => bail!("it is for the wrong architecture: arm64, not 32-bit ARM"),
            _ => bail!("it is for the wrong architecture: U-Boot's number {arch}, not 32-bit ARM"),
        }
        ensure!(
            matches!(kind, TYPE_STANDALONE | TYPE_KERNEL | TYPE_FIRMWARE),
            "it is not a program: its image type is {kind}"
        );
        ensure!(
            (os, kind) != (OS_LINUX, TYPE_KERNEL),
            "it is a Linux kernel, which needs U-Boot to start it: name u-boot.img"
        );
        ensure!(compression == 0, "it is compressed, and nothing at this point of the boot can unpack it");

        let data = header.data(rest)?;
        ensure!(!data.is_empty(), "it is empty after its header");
        // U-Boot's own makefiles long left the entry at 0, where the SPLs of their day never looked.
        let entry = if header.entry == 0 { header.load } else { header.entry };
        Ok(Self {
            name: header.name(),
            time: header.time.get(),
            load: header.load.get(),
            entry: entry.get(),
            data,
        })
    }

    /// The image, marked as U-Boot firmware: what an SPL calls with no more ado.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.marked_as(TYPE_FIRMWARE)
    }

    /// The image, marked as a standalone program: what U-Boot's `bootm` calls, and goes on after.
    pub fn to_standalone(&self) -> Result<Vec<u8>> {
        self.marked_as(TYPE_STANDALONE)
    }

    fn marked_as(&self, kind: u8) -> Result<Vec<u8>> {
        let mut header = Header::new(OS_U_BOOT, kind, &self.name);
        (header.time, header.load, header.entry) = (self.time.into(), self.load.into(), self.entry.into());
        header.seal(self.data)
    }
}
