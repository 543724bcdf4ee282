//! What the driver reaches the blocks through, and why it cannot.

use core::fmt;

/// How deep ROM tables may nest. SoCs use two or three levels.
pub const MAX_DEPTH: usize = 8;
/// How many entries one walk may read, over all tables.
pub const MAX_ENTRIES: usize = 4096;

/// Aligned 32-bit accesses to physical addresses, as Device memory and in program order.
pub trait Bus {
    /// Reads a word. Fails with [`Error::Unmapped`] if the address cannot be reached.
    fn read(&mut self, address: u64) -> Result<u32, Error>;
    /// Writes a word. The driver writes only a debug block's EDLAR and EDPRCR, and restores both.
    fn write(&mut self, address: u64, value: u32) -> Result<(), Error>;
}

/// The physical addresses of one core's two 4 KiB blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    /// The external debug block, which says whether the PMU may be touched.
    pub debug: u64,
    /// The PMU.
    pub pmu: u64,
}

/// Why another core's counters cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The [`Bus`] cannot reach this address.
    Unmapped(u64),
    /// This address is not a multiple of 4 KiB.
    Misaligned(u64),
    /// The block at this address is not a ROM table.
    NotRomTable(u64),
    /// The block at this address is not an ARMv8 debug block.
    NotDebug(u64),
    /// The block at this address is not an ARMv8 PMU.
    NotPmu(u64),
    /// The debug block and the PMU belong to different cores.
    DifferentCores,
    /// The ROM table's entry at this address is malformed or points outside the address space.
    BadEntry(u64),
    /// The ROM tables loop, or pass [`MAX_DEPTH`] or [`MAX_ENTRIES`].
    TableTooLarge,
    /// The ROM tables list more cores than the caller made room for.
    TooManyCores,
    /// The SoC has no core of that number.
    NoSuchCore,
    /// The SoC's debug clocks are gated.
    Unclocked,
    /// The core is powered down or held in reset.
    PoweredDown,
    /// The OS double lock is set.
    DoubleLocked,
    /// The OS lock is set.
    OsLocked,
    /// Secure firmware or the authentication signals forbid external access to the PMU.
    Forbidden,
    /// The cycle counter's upper half changed during every attempt to read it.
    Unstable,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unmapped(at) => write!(f, "cannot reach physical address {at:#x}"),
            Self::Misaligned(at) => write!(f, "{at:#x} is not a multiple of 4 KiB"),
            Self::NotRomTable(at) => write!(f, "no CoreSight ROM table at {at:#x}"),
            Self::NotDebug(at) => write!(f, "no ARMv8 debug block at {at:#x}"),
            Self::NotPmu(at) => write!(f, "no ARMv8 PMU at {at:#x}"),
            Self::DifferentCores => f.write_str("the debug block and the PMU belong to different cores"),
            Self::BadEntry(at) => write!(f, "the ROM table entry at {at:#x} is malformed"),
            Self::TableTooLarge => write!(
                f,
                "the ROM tables loop, nest deeper than {MAX_DEPTH} or hold over {MAX_ENTRIES} entries"
            ),
            Self::TooManyCores => f.write_str("the ROM tables list too many cores"),
            Self::NoSuchCore => f.write_str("the SoC has no such core"),
            Self::Unclocked => {
                f.write_str("the debug clocks are off (on Linux, boot with clk_ignore_unused)")
            }
            Self::PoweredDown => f.write_str("the core is powered down or in reset"),
            Self::DoubleLocked => f.write_str("the core is about to power down (OS double lock)"),
            Self::OsLocked => f.write_str("the core's OS lock is set (clear OSLAR_EL1 on that core)"),
            Self::Forbidden => f.write_str("external access to the PMU is disabled (EDPRSR.EPMAD)"),
            Self::Unstable => f.write_str("the cycle counter kept changing in its upper half"),
        }
    }
}

impl core::error::Error for Error {}
