//! The headers of Linux's own formats.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The first bytes of an arm64 `Image`, as Linux's booting.rst lays them out.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ImageHeader {
    /// The first two instructions.
    pub code: [U32; 2],
    /// See [`Arm64Header::text_offset`].
    pub text_offset: U64,
    /// See [`Arm64Header::image_size`].
    pub image_size: U64,
    /// Byte order, page size and placement.
    pub flags: U64,
    /// Reserved in a kernel. A boot script passes the kernel's address here to an image that carries none.
    pub res2: U64,
    res3: U64,
    res4: U64,
    /// "ARM\x64".
    pub magic: [u8; 4],
    res5: U32,
}

impl ImageHeader {
    /// The header that `image` starts with, if it has one.
    pub fn of(image: &[u8]) -> Option<&Self> {
        Some(Self::ref_from_prefix(image).ok()?.0).filter(|header| header.is_one())
    }

    /// The same, to rewrite.
    pub fn of_mut(image: &mut [u8]) -> Option<&mut Self> {
        Some(Self::mut_from_prefix(image).ok()?.0).filter(|header| header.is_one())
    }

    fn is_one(&self) -> bool {
        self.magic == *b"ARM\x64"
    }
}

/// What the header of an arm64 `Image` asks of its loader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arm64Header {
    /// How far above a multiple of [`Self::ALIGNMENT`] the kernel must lie.
    pub text_offset: u64,
    /// The memory that it takes, with its BSS; 0 before Linux 3.17.
    pub image_size: u64,
}

impl Arm64Header {
    /// The header's length.
    pub const BYTES: usize = size_of::<ImageHeader>();
    /// What `text_offset` counts from.
    pub const ALIGNMENT: u64 = 2 << 20;

    /// The header that `kernel` starts with, if it has one.
    pub fn parse(kernel: &[u8]) -> Option<Self> {
        let header = ImageHeader::of(kernel)?;
        Some(Self { text_offset: header.text_offset.get(), image_size: header.image_size.get() })
    }

    /// The memory that a file of `file_bytes` with this header takes.
    pub fn memory_bytes(self, file_bytes: u64) -> u64 {
        self.image_size.max(file_bytes)
    }
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct ZbootHeader {
    magic: [u8; 8],
    payload_offset: U32,
    payload_bytes: U32,
}

/// Where an EFI zboot file holds its compressed `Image`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Zboot {
    /// From the file's start.
    pub payload_offset: u32,
    /// Without the unpacked size that follows some payloads.
    pub payload_bytes: u32,
}

impl Zboot {
    pub(crate) fn parse(kernel: &[u8]) -> Option<Self> {
        let (header, _) = ZbootHeader::ref_from_prefix(kernel).ok()?;
        (header.magic == *b"MZ\0\0zimg").then_some(Self {
            payload_offset: header.payload_offset.get(),
            payload_bytes: header.payload_bytes.get(),
        })
    }
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct ZImageHeader {
    _code: [U32; 9],
    magic: U32,
    start: U32,
    end: U32,
}

pub(crate) fn zimage_bytes(kernel: &[u8]) -> Option<u32> {
    let (header, _) = ZImageHeader::ref_from_prefix(kernel).ok()?;
    (header.magic == 0x016f_2818).then_some(header.end.get().saturating_sub(header.start.get()))
}
