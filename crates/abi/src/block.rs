//! The options block: the one part of an image that the host command rewrites.
//!
//! Version 1 is 144 bytes, little-endian, at a multiple of 8 bytes from the firmware's start:
//!
//! | Offset | Content |
//! |---|---|
//! | 0 | [`MAGIC`] |
//! | 8 | u32 version |
//! | 12 | board name, padded with zeros to 16 bytes |
//! | 28 | u32 access level |
//! | 32 | u32 flags: bit 0 latch, 1 secure counting, 2 divider, 3 lock, 4 quiet; from bit 5, the [`Mode`] |
//! | 36 | u16 number of events, then 31 u16 event numbers |
//! | 100 | the four u32 of [`Extent`] |
//! | 116 | the five u32 of [`Next`], then a zero u32 |
//! | 140 | u32 CRC-32 of all before it |

use crate::pmu::MAX_EVENT_COUNTERS;
use crate::{Access, Events, Options};
use core::array;
use crc::{CRC_32_ISO_HDLC, Crc, NoTable};

/// The first bytes of a block. An image's block is the first place that has them.
pub const MAGIC: [u8; 8] = *b"\x7fPMUBOOT";
/// The format version that this crate writes.
pub const VERSION: u32 = 1;
/// The size of a block.
pub const BYTES: usize = 144;

const FLAG_LATCH: u32 = 1 << 0;
const FLAG_SECURE_COUNTING: u32 = 1 << 1;
const FLAG_DIVIDER: u32 = 1 << 2;
const FLAG_LOCK: u32 = 1 << 3;
const FLAG_QUIET: u32 = 1 << 4;

const AT_VERSION: usize = 8;
const AT_BOARD: usize = 12;
const AT_ACCESS: usize = 28;
const AT_FLAGS: usize = 32;
const AT_EVENT_COUNT: usize = 36;
const AT_EVENTS: usize = 38;
const AT_FIRMWARE: usize = 100;
const AT_NEXT: usize = 116;
const AT_CRC: usize = 140;

/// How an image works, beyond its [`Options`]. Images from before these flags have them clear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode(u32);

impl Mode {
    /// No flag.
    pub const PLAIN: Self = Self(0);
    /// The monitor lends counters to perf: `--share`.
    pub const SHARE: Self = Self(1 << 5);
    /// The EFI program serves one boot: `install --try`.
    pub const ONCE: Self = Self(1 << 6);

    /// The flags of a block that [`Block::decode`] has accepted.
    #[inline]
    pub fn of(bytes: &[u8; BYTES]) -> Self {
        Self(word(bytes, AT_FLAGS) & (Self::SHARE.0 | Self::ONCE.0))
    }

    /// These flags and those of `other`.
    #[must_use]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether every flag of `other` is set.
    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// The extent and checksum of the firmware that a block sits in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// Where the block is, from the firmware's first byte.
    pub block_offset: u32,
    /// The firmware's length, without what it carries.
    pub bytes: u32,
    /// CRC-32 of the firmware from [`Extent::UNCHECKED`] on, leaving out the block.
    pub crc: u32,
    /// Code, data and stacks that stay while the OS runs; at EL2, with one core.
    pub resident_bytes: u32,
}

impl Extent {
    /// Leading bytes that the CRC leaves out: an arm64 Image header's size field depends on the kernel carried.
    pub const UNCHECKED: usize = 24;

    /// The two runs of `image`, which starts with the firmware, that the CRC covers.
    ///
    /// In a PE file it leaves out all before the block: the headers, which signing and loading change.
    pub fn checked_parts<'a>(&self, image: &'a [u8]) -> Option<[&'a [u8]; 2]> {
        let block = self.block_offset as usize;
        let first = if image.starts_with(b"MZ") { block } else { Self::UNCHECKED.min(block) };
        Some([image.get(first..block)?, image.get(block.checked_add(BYTES)?..self.bytes as usize)?])
    }
}

/// The stage that an image carries; all zero if there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Next {
    /// Where it is, from the firmware's first byte; 0 if a container holds it apart from the firmware.
    pub offset: u32,
    /// Its length.
    pub bytes: u32,
    /// Its CRC-32.
    pub crc: u32,
    /// The address that it belongs at; 0 if the board decides.
    pub load: u32,
    /// The address that it starts at; 0 if the board decides.
    pub entry: u32,
}

impl Next {
    /// What a block says, even a damaged one. Trust it only if the bytes that it points to have its CRC.
    #[inline]
    pub fn unchecked(bytes: &[u8; BYTES]) -> Self {
        let field = |index: usize| word(bytes, AT_NEXT + 4 * index);
        Self { offset: field(0), bytes: field(1), crc: field(2), load: field(3), entry: field(4) }
    }
}

/// Why a block was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The checksum is wrong.
    Checksum,
    /// The block has this version, which this crate does not know.
    Version(u32),
    /// A field is out of range.
    Field,
}

impl core::fmt::Display for Error {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        match self {
            Self::Checksum => f.write_str("the options block is damaged: wrong checksum"),
            Self::Version(version) => {
                write!(f, "the options block has version {version}; this pmuboot reads {VERSION}")
            }
            Self::Field => f.write_str("the options block is damaged: a field is out of range"),
        }
    }
}

impl core::error::Error for Error {}

/// A block's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// The board's name, padded with zeros.
    pub board: [u8; 16],
    /// The user's choices.
    pub options: Options,
    /// The firmware around the block.
    pub firmware: Extent,
    /// The stage carried.
    pub next: Next,
}

impl Block {
    /// A block for the named board, which carries nothing.
    ///
    /// # Panics
    /// If the name is longer than 16 bytes.
    pub fn new(board: &str, options: Options, firmware: Extent) -> Self {
        let mut name = [0; 16];
        name[..board.len()].copy_from_slice(board.as_bytes());
        Self { board: name, options, firmware, next: Next::default() }
    }

    /// The board's name, or "" if it is not text.
    pub fn board_name(&self) -> &str {
        str::from_utf8(&self.board).unwrap_or("").trim_end_matches('\0')
    }

    /// Where the block of `image` starts.
    pub fn find(image: &[u8]) -> Option<usize> {
        image.windows(MAGIC.len()).position(|window| window == MAGIC)
    }

    /// Checks and reads a block. The checksum covers the magic, so firmware holds no second copy of it.
    #[inline]
    pub fn decode(bytes: &[u8; BYTES]) -> Result<Self, Error> {
        // Nothing here may panic: a run-once stage that could does not link.
        let word = |at| word(bytes, at);
        let half = |at: usize| bytes.as_chunks().0.get(at / 2).map_or(0, |half| u16::from_le_bytes(*half));
        // Before the checksum, which a later version may keep elsewhere.
        if word(AT_VERSION) != VERSION {
            return Err(Error::Version(word(AT_VERSION)));
        }
        if word(AT_CRC) != checksum(bytes) {
            return Err(Error::Checksum);
        }
        let count = half(AT_EVENT_COUNT);
        if usize::from(count) > MAX_EVENT_COUNTERS {
            return Err(Error::Field);
        }
        let numbers = array::from_fn(|i| if i < count.into() { half(AT_EVENTS + 2 * i) } else { 0 });
        let events = Events { count, numbers };
        let flag = |bit| word(AT_FLAGS) & bit != 0;
        Ok(Self {
            board: array::from_fn(|i| bytes[AT_BOARD + i]),
            options: Options {
                access: Access::from_number(word(AT_ACCESS)).ok_or(Error::Field)?,
                latch: flag(FLAG_LATCH),
                secure_counting: flag(FLAG_SECURE_COUNTING),
                divider: flag(FLAG_DIVIDER),
                lock: flag(FLAG_LOCK),
                quiet: flag(FLAG_QUIET),
                events,
            },
            firmware: Extent {
                block_offset: word(AT_FIRMWARE),
                bytes: word(AT_FIRMWARE + 4),
                crc: word(AT_FIRMWARE + 8),
                resident_bytes: word(AT_FIRMWARE + 12),
            },
            next: Next::unchecked(bytes),
        })
    }

    /// The block as an image holds it.
    pub fn encode(&self) -> [u8; BYTES] {
        self.encode_with(Mode::PLAIN)
    }

    /// The same, for an image that works in `mode`.
    pub fn encode_with(&self, mode: Mode) -> [u8; BYTES] {
        let Self { board, options, firmware, next } = self;
        let flags = [
            (options.latch, FLAG_LATCH),
            (options.secure_counting, FLAG_SECURE_COUNTING),
            (options.divider, FLAG_DIVIDER),
            (options.lock, FLAG_LOCK),
            (options.quiet, FLAG_QUIET),
        ];
        let flags: u32 = flags.iter().filter(|(set, _)| *set).map(|(_, bit)| bit).sum();
        let firmware = [firmware.block_offset, firmware.bytes, firmware.crc, firmware.resident_bytes];
        let next = [next.offset, next.bytes, next.crc, next.load, next.entry];

        let mut bytes = [0; BYTES];
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        put(0, &MAGIC);
        put(AT_VERSION, &VERSION.to_le_bytes());
        put(AT_BOARD, board);
        put(AT_ACCESS, &(options.access as u32).to_le_bytes());
        put(AT_FLAGS, &(flags | mode.0).to_le_bytes());
        put(AT_EVENT_COUNT, &options.events.count.to_le_bytes());
        put(AT_EVENTS, options.events.numbers.map(u16::to_le_bytes).as_flattened());
        put(AT_FIRMWARE, firmware.map(u32::to_le_bytes).as_flattened());
        put(AT_NEXT, next.map(u32::to_le_bytes).as_flattened());
        let crc = checksum(&bytes);
        bytes[AT_CRC..].copy_from_slice(&crc.to_le_bytes());
        bytes
    }
}

/// The block of a firmware program. The linker script places it; `tools/build` fills it in.
#[repr(C, align(8))]
pub struct Slot(pub [u8; BYTES]);

impl Slot {
    /// Only the magic. Read the filled slot with a volatile load, or the compiler will assume this value.
    pub const EMPTY: Self = {
        let mut bytes = [0; BYTES];
        *bytes.first_chunk_mut().unwrap() = MAGIC;
        Self(bytes)
    };
}

#[inline]
fn word(bytes: &[u8; BYTES], at: usize) -> u32 {
    bytes.as_chunks().0.get(at / 4).map_or(0, |word| u32::from_le_bytes(*word))
}

// No table: it would take a quarter of a run-once stage.
fn checksum(bytes: &[u8; BYTES]) -> u32 {
    const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);
    CRC.checksum(&bytes[..AT_CRC])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Block {
        let events = Events::new(&[8, 0x4011]).unwrap();
        let options = Options { access: Access::Read, lock: true, events, ..Options::DEFAULT };
        let firmware = Extent { block_offset: 64, bytes: 300, crc: 7, resident_bytes: 9 };
        let next = Next { offset: 1, bytes: 2, crc: 3, load: 4, entry: 5 };
        Block { next, ..Block::new("qemu-a53", options, firmware) }
    }

    #[test]
    fn version_1_keeps_its_layout() {
        let bytes = sample().encode();
        assert_eq!(bytes[..20], *b"\x7fPMUBOOT\x01\0\0\0qemu-a53");
        assert_eq!(bytes[28..42], [1, 0, 0, 0, 0b1011, 0, 0, 0, 2, 0, 8, 0, 0x11, 0x40]);
        let words = bytes[100..140].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        assert_eq!(words.collect::<Vec<_>>(), [64, 300, 7, 9, 1, 2, 3, 4, 5, 0]);
        assert_eq!(Block::decode(&bytes), Ok(sample()));
        assert_eq!(sample().board_name(), "qemu-a53");
    }

    #[test]
    fn a_mode_leaves_the_options_as_they_are() {
        let bytes = sample().encode_with(Mode::SHARE.with(Mode::ONCE));
        assert_eq!(bytes[32], 0b110_1011);
        assert_eq!(Block::decode(&bytes), Ok(sample()));
        assert!(Mode::of(&bytes).has(Mode::SHARE) && Mode::of(&bytes).has(Mode::ONCE));
        assert_eq!(Mode::of(&sample().encode()), Mode::PLAIN);
    }

    #[test]
    fn every_flipped_bit_is_noticed() {
        for bit in 0..BYTES * 8 {
            let mut bytes = sample().encode();
            bytes[bit / 8] ^= 1 << (bit % 8);
            assert!(Block::decode(&bytes).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_field_out_of_range_is_refused_under_a_good_checksum() {
        for (at, value) in [(AT_ACCESS, 3), (AT_EVENT_COUNT, 32)] {
            let mut bytes = sample().encode();
            bytes[at] = value;
            let crc = checksum(&bytes);
            bytes[AT_CRC..].copy_from_slice(&crc.to_le_bytes());
            assert_eq!(Block::decode(&bytes), Err(Error::Field));
        }
    }

    #[test]
    fn the_firmware_checksum_leaves_out_the_block() {
        let firmware = sample().firmware;
        let [before, after] = firmware.checked_parts(&[0; 400]).unwrap();
        assert_eq!((before.len(), after.len()), (64 - 24, 300 - 64 - BYTES));
        assert_eq!(firmware.checked_parts(&[0; 299]), None);
    }

    #[test]
    fn the_firmware_checksum_leaves_out_the_headers_of_a_pe_file() {
        let image = [&b"MZ"[..], &[0; 398]].concat();
        let [before, after] = sample().firmware.checked_parts(&image).unwrap();
        assert_eq!((before.len(), after.len()), (0, 300 - 64 - BYTES));
    }
}
