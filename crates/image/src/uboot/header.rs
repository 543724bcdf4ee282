//! The header of U-Boot's legacy image ("uImage"), whatever its data is.

use anyhow::{Context, Result, ensure};
use zerocopy::big_endian::U32;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout};

pub const MAGIC: u32 = 0x2705_1956;

pub const OS_LINUX: u8 = 5;
pub const OS_U_BOOT: u8 = 17;
pub const ARCH_ARM: u8 = 2;
pub const ARCH_ARM64: u8 = 22;
pub const TYPE_STANDALONE: u8 = 1;
pub const TYPE_KERNEL: u8 = 2;
pub const TYPE_FIRMWARE: u8 = 5;
pub const TYPE_SCRIPT: u8 = 6;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    magic: U32,
    header_crc: U32,
    pub time: U32,
    data_bytes: U32,
    pub load: U32,
    pub entry: U32,
    data_crc: U32,
    pub os: u8,
    pub arch: u8,
    pub kind: u8,
    pub compression: u8,
    name: [u8; 32],
}

impl Header {
    /// One for 32-bit ARM, with the name cut to 32 bytes. U-Boot runs such a script on any core.
    pub fn new(os: u8, kind: u8, name: &str) -> Self {
        let mut header = Self { magic: MAGIC.into(), os, arch: ARCH_ARM, kind, ..Self::new_zeroed() };
        let name = &name[..name.floor_char_boundary(header.name.len())];
        header.name[..name.len()].copy_from_slice(name.as_bytes());
        header
    }

    /// Checks the header that `image` starts with, and gives what follows it too.
    pub fn parse(image: &[u8]) -> Result<(Self, &[u8])> {
        ensure!(image.starts_with(&MAGIC.to_be_bytes()), "it is not a legacy U-Boot image");
        let (header, rest) =
            Self::read_from_prefix(image).ok().context("it is truncated: it ends inside its header")?;
        ensure!(header.header_crc == header.checksum(), "it is corrupt: its header has the wrong checksum");
        Ok((header, rest))
    }

    /// Checks the data that `rest` starts with, and gives it without any padding.
    pub fn data<'a>(&self, rest: &'a [u8]) -> Result<&'a [u8]> {
        let size = self.data_bytes.get();
        let data = rest
            .get(..size as usize)
            .with_context(|| format!("it is truncated: it has {} of {size} bytes of data", rest.len()))?;
        ensure!(self.data_crc == crc32fast::hash(data), "it is corrupt: its data has the wrong checksum");
        Ok(data)
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.name).split('\0').next().unwrap_or_default().into()
    }

    /// The image that has this header and `data`.
    pub fn seal(mut self, data: &[u8]) -> Result<Vec<u8>> {
        self.data_bytes.set(data.len().try_into().context("it is too large for a legacy image")?);
        self.data_crc.set(crc32fast::hash(data));
        self.header_crc.set(self.checksum());
        Ok([self.as_bytes(), data].concat())
    }

    fn checksum(&self) -> u32 {
        crc32fast::hash(Self { header_crc: U32::ZERO, ..*self }.as_bytes())
    }
}
