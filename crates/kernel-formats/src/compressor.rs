//! What kernels and initrds are compressed with.

use crate::magic::has;
use zerocopy::little_endian::{I64, U32};
use zerocopy::{FromBytes, Immutable, KnownLayout};

/// A compressed format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compressor {
    /// What people call it.
    pub name: &'static str,
    /// A command that unpacks it.
    pub unpacker: &'static str,
}

impl Compressor {
    /// gzip.
    pub const GZIP: Self = Self { name: "gzip", unpacker: "gunzip" };
    /// Zstandard.
    pub const ZSTD: Self = Self { name: "zstd", unpacker: "unzstd" };
    const LZ4: Self = Self { name: "lz4", unpacker: "unlz4" };
    const LZMA: Self = Self { name: "lzma", unpacker: "unlzma" };

    const MAGICS: [(usize, &[u8], Self); 7] = [
        (0, b"\x1f\x8b\x08", Self::GZIP),
        (0, b"\x28\xb5\x2f\xfd", Self::ZSTD),
        (0, b"\xfd7zXZ\0", Self { name: "xz", unpacker: "unxz" }),
        (4, b"1AY&SY", Self { name: "bzip2", unpacker: "bunzip2" }),
        (0, b"\x02\x21\x4c\x18", Self::LZ4),
        (0, b"\x04\x22\x4d\x18", Self::LZ4),
        (0, b"\x89LZO\0", Self { name: "lzop", unpacker: "lzop -d" }),
    ];

    /// What a file that starts with `header` is compressed with, if it is.
    pub fn of(header: &[u8]) -> Option<Self> {
        match Self::MAGICS.iter().find(|(at, magic, _)| has(header, *at, magic)) {
            Some((.., compressor)) => Some(*compressor),
            None => is_lzma(header).then_some(Self::LZMA),
        }
    }
}

#[derive(FromBytes, Immutable, KnownLayout)]
#[repr(C)]
struct LzmaHeader {
    settings: u8,
    dictionary_bytes: U32,
    /// Or -1.
    unpacked_bytes: I64,
    first_of_data: u8,
}

/// LZMA has no magic, but no branch instruction gives a dictionary of 2^n or 3 * 2^n bytes.
fn is_lzma(file: &[u8]) -> bool {
    LzmaHeader::ref_from_prefix(file).is_ok_and(|(header, _)| {
        let dictionary = header.dictionary_bytes.get();
        matches!((header.settings, header.first_of_data), (..=224, 0))
            && dictionary >= 4096
            && matches!(dictionary >> dictionary.trailing_zeros(), 1 | 3)
            && matches!(header.unpacked_bytes.get(), -1 | 1..=0xffff_ffff)
    })
}
