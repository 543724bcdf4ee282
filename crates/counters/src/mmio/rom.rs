//! Walks CoreSight ROM tables.

use super::bus::{Blocks, Bus, Error, MAX_DEPTH, MAX_ENTRIES};
use super::identity::{self, BLOCK_BYTES, Kind};

/// A table's entries end here, whether or not a zero marks it.
const END_OF_ENTRIES: u64 = 0xF00;
const PRESENT: u32 = 1 << 0;
const FORMAT_32_BIT: u32 = 1 << 1;
const POWERIDVALID: u32 = 1 << 2;

/// Finds each core that has both a debug block and a PMU under the ROM table at `rom`.
///
/// Fills the start of `cores`, in the order of the table, and returns that part. Entries that name
/// a power domain of their own are passed over, since even their ID registers may be unpowered.
pub fn discover<'a, B: Bus>(bus: &mut B, rom: u64, cores: &'a mut [Blocks]) -> Result<&'a [Blocks], Error> {
    if identity::kind(bus, rom)? != Kind::RomTable {
        return Err(Error::NotRomTable(rom));
    }
    // Two passes, since nothing says that a core's debug block is listed before its PMU.
    let mut listed = 0;
    walk(bus, rom, Kind::Debug, &mut |_, debug| {
        if cores.iter().take(listed).all(|core| core.debug != debug) {
            *cores.get_mut(listed).ok_or(Error::TooManyCores)? = Blocks { debug, pmu: debug };
            listed += 1;
        }
        Ok(())
    })?;
    let cores = &mut cores[..listed];
    walk(bus, rom, Kind::Pmu, &mut |bus, pmu| {
        let affinity = identity::affinity(bus, pmu)?;
        for core in cores.iter_mut().filter(|core| !has_pmu(core)) {
            if identity::affinity(bus, core.debug)? == affinity {
                core.pmu = pmu;
                break;
            }
        }
        Ok(())
    })?;
    let mut paired = 0;
    for index in 0..listed {
        if has_pmu(&cores[index]) {
            cores.swap(paired, index);
            paired += 1;
        }
    }
    Ok(&cores[..paired])
}

fn has_pmu(core: &Blocks) -> bool {
    core.pmu != core.debug
}

/// Calls `visit` with the address of each block of the `wanted` kind, depth first.
fn walk<B: Bus>(
    bus: &mut B,
    rom: u64,
    wanted: Kind,
    visit: &mut dyn FnMut(&mut B, u64) -> Result<(), Error>,
) -> Result<(), Error> {
    // The address of the next entry of each open table.
    let mut next = [rom; MAX_DEPTH];
    let mut depth = 0;
    for _ in 0..MAX_ENTRIES {
        let at = next[depth];
        let offset = at % BLOCK_BYTES;
        let entry = if offset < END_OF_ENTRIES { bus.read(at)? } else { 0 };
        next[depth] += 4;
        if entry == 0 {
            let Some(parent) = depth.checked_sub(1) else { return Ok(()) };
            depth = parent;
        } else if let Some(base) = target(at, entry)? {
            match identity::kind(bus, base)? {
                Kind::RomTable => {
                    depth += 1;
                    *next.get_mut(depth).ok_or(Error::TableTooLarge)? = base;
                }
                kind if kind == wanted => visit(bus, base)?,
                _ => {}
            }
        }
    }
    Err(Error::TableTooLarge)
}

/// The block that the entry read from `at` points to, if it is one that may be touched.
fn target(at: u64, entry: u32) -> Result<Option<u64>, Error> {
    if entry & (PRESENT | POWERIDVALID) != PRESENT {
        return Ok(None);
    }
    let table = at - at % BLOCK_BYTES;
    let offset = (entry & !0xFFF).cast_signed();
    match table.checked_add_signed(offset.into()) {
        Some(base) if entry & FORMAT_32_BIT != 0 => Ok(Some(base)),
        _ => Err(Error::BadEntry(at)),
    }
}
