//! Tells CoreSight blocks apart by their ID registers, which answer even while the core is off.

use super::bus::{Bus, Error};

const DEVAFF0: u64 = 0xFA8;
const DEVAFF1: u64 = 0xFAC;
const DEVARCH: u64 = 0xFBC;
const DEVTYPE: u64 = 0xFCC;
const CIDR0: u64 = 0xFF0;

const CIDR_ROM_TABLE: u32 = 0xB105_100D;
const CIDR_CORESIGHT: u32 = 0xB105_900D;
/// DEVARCH without the revision and version fields.
const DEVARCH_MASK: u32 = 0xFFF0_0FFF;
/// MPIDR's four affinity fields.
const AFFINITY_MASK: u64 = 0xFF_00FF_FFFF;

pub(super) const BLOCK_BYTES: u64 = 0x1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    RomTable,
    Debug,
    Pmu,
    Other,
}

pub(super) fn kind(bus: &mut impl Bus, base: u64) -> Result<Kind, Error> {
    if !base.is_multiple_of(BLOCK_BYTES) {
        return Err(Error::Misaligned(base));
    }
    let mut cidr = 0;
    for byte in 0..4 {
        cidr |= (bus.read(base + CIDR0 + 4 * byte)? & 0xFF) << (8 * byte);
    }
    let (kind, devarch) = match cidr {
        CIDR_ROM_TABLE => return Ok(Kind::RomTable),
        CIDR_CORESIGHT => match bus.read(base + DEVTYPE)? & 0xFF {
            0x15 => (Kind::Debug, 0x4770_0A15),
            0x16 => (Kind::Pmu, 0x4770_0A16),
            _ => return Ok(Kind::Other),
        },
        _ => return Ok(Kind::Other),
    };
    // ARMv7 blocks have the same DEVTYPE but another register map.
    let armv8 = bus.read(base + DEVARCH)? & DEVARCH_MASK == devarch;
    Ok(if armv8 { kind } else { Kind::Other })
}

/// The MPIDR affinity of the core that a debug block or PMU belongs to.
pub(super) fn affinity(bus: &mut impl Bus, base: u64) -> Result<u64, Error> {
    let (low, high) = (bus.read(base + DEVAFF0)?, bus.read(base + DEVAFF1)?);
    Ok((u64::from(high) << 32 | u64::from(low)) & AFFINITY_MASK)
}
