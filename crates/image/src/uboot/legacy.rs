//! U-Boot's legacy image ("uImage"): a big-endian header of 64 bytes, then the data.

use anyhow::{Context, Result, bail, ensure};

/// The size of the header.
pub const HEADER_BYTES: usize = 64;
const MAGIC: u32 = 0x2705_1956;

const OS_LINUX: u8 = 5;
const OS_U_BOOT: u8 = 17;
const ARCH_ARM: u8 = 2;
const ARCH_ARM64: u8 = 22;
const TYPE_STANDALONE: u8 = 1;
const TYPE_KERNEL: u8 = 2;
const TYPE_FIRMWARE: u8 = 5;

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
        ensure!(Self::is(bytes), "it is not a legacy U-Boot image");
        let (header, rest) =
            bytes.split_first_chunk().context("it is truncated: it ends inside its header")?;
        let [_, header_crc, time, size, load, entry, data_crc, kind] =
            std::array::from_fn(|index| u32::from_be_bytes(header.as_chunks().0[index]));
        ensure!(header_crc == checksum(*header), "it is corrupt: its header has the wrong checksum");

        let [os, arch, kind, compression] = kind.to_be_bytes();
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

        let data = rest
            .get(..size as usize)
            .with_context(|| format!("it is truncated: it has {} of {size} bytes of data", rest.len()))?;
        ensure!(data_crc == crc32fast::hash(data), "it is corrupt: its data has the wrong checksum");
        ensure!(!data.is_empty(), "it is empty after its header");
        let name = String::from_utf8_lossy(&header[32..]).split('\0').next().unwrap_or_default().into();
        // U-Boot's own makefiles long left the entry at 0, where the SPLs of their day never looked.
        let entry = if entry == 0 { load } else { entry };
        Ok(Self { name, time, load, entry, data })
    }

    /// The image, marked as U-Boot firmware: what an SPL calls with no more ado.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let size = self.data.len().try_into().context("it is too large for a legacy image")?;
        let kind = u32::from_be_bytes([OS_U_BOOT, ARCH_ARM, TYPE_FIRMWARE, 0]);
        let words = [MAGIC, 0, self.time, size, self.load, self.entry, crc32fast::hash(self.data), kind];
        let name = &self.name[..self.name.floor_char_boundary(32)];

        let mut header = [0; HEADER_BYTES];
        header[..32].copy_from_slice(words.map(u32::to_be_bytes).as_flattened());
        header[32..][..name.len()].copy_from_slice(name.as_bytes());
        let crc = checksum(header);
        header[4..8].copy_from_slice(&crc.to_be_bytes());
        Ok([&header, self.data].concat())
    }
}

fn checksum(mut header: [u8; HEADER_BYTES]) -> u32 {
    header[4..8].fill(0);
    crc32fast::hash(&header)
}
