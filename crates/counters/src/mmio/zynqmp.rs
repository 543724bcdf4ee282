//! Where ZynqMP has its blocks.

use super::bus::{Blocks, Bus, Error};

/// The ROM table of ZynqMP's Cortex-A53 cluster.
pub const ZYNQMP_ROM: u64 = 0xFEC0_0000;
/// The number of Cortex-A53 cores on the largest ZynqMP.
pub const ZYNQMP_CORES: usize = 4;

/// The blocks of a ZynqMP core, once the debug clocks are seen to run: without them an access hangs.
pub fn zynqmp(bus: &mut impl Bus, core: usize) -> Result<Blocks, Error> {
    const DBG_LPD_CTRL: u64 = 0xFF5E_00B0;
    const DBG_FPD_CTRL: u64 = 0xFD1A_0068;
    const CLKACT: u32 = 1 << 24;

    if core >= ZYNQMP_CORES {
        return Err(Error::NoSuchCore);
    }
    if bus.read(DBG_LPD_CTRL)? & bus.read(DBG_FPD_CTRL)? & CLKACT == 0 {
        return Err(Error::Unclocked);
    }
    let base = ZYNQMP_ROM + core as u64 * 0x10_0000;
    Ok(Blocks { debug: base + 0x1_0000, pmu: base + 0x3_0000 })
}
