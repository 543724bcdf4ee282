//! `pmuctl read --mmio`: finds each CPU's memory-mapped PMU.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_counters::mmio::{self, Blocks, Remote};

use super::devmem::DevMem;
use super::snapshot::Snapshot;
use crate::cores;
use crate::cpus::SYSFS;
use crate::events;
use crate::wrong_call::WrongCall;
use pmuboot_system::tree::Tree;

const MAX_CORES: usize = 256;
const BLOCK_BYTES: u64 = 4096;

#[derive(clap::Args)]
#[group(multiple = false, requires = "mmio")]
pub struct Addresses {
    /// The physical address of the cores' CoreSight ROM table (ZynqMP needs none)
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    rom: Option<u64>,
    /// The physical addresses of one core's debug block and PMU; repeat it for each core
    #[arg(long, value_name = "DEBUG:PMU", value_parser = blocks, value_delimiter = ',')]
    blocks: Vec<Blocks>,
}

/// The `0x` is required, because a guess at the base could name quite another device.
fn address(text: &str) -> Result<u64> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let address = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
    let address = address.context("an address looks like 0xFEC00000")?;
    ensure!(address.is_multiple_of(BLOCK_BYTES), mmio::Error::Misaligned(address));
    Ok(address)
}

fn blocks(text: &str) -> Result<Blocks> {
    let (debug, pmu) = text.split_once(':').context("a pair looks like 0xFEC10000:0xFEC30000")?;
    Ok(Blocks { debug: address(debug)?, pmu: address(pmu)? })
}

/// The cores whose blocks have been verified.
pub struct Cluster {
    bus: DevMem,
    cores: Vec<Remote>,
}

impl Cluster {
    pub fn open(addresses: &Addresses) -> Result<Self> {
        let zynqmp = || Tree::now().is_some_and(|tree| tree.boards().any(|board| board.name == "zynqmp"));
        if addresses.rom.is_none() && addresses.blocks.is_empty() && !zynqmp() {
            bail!(WrongCall(
                "only ZynqMP's addresses are built in: give --rom or --blocks from the SoC's manual".into()
            ));
        }
        let mut bus = DevMem::open().context("--mmio needs root and /dev/mem")?;
        let blocks = match addresses.rom {
            Some(rom) => mmio::discover(&mut bus, rom, &mut [Blocks::default(); MAX_CORES])?.to_vec(),
            // The smaller parts have two cores, and nothing behind the other addresses.
            None if addresses.blocks.is_empty() => (0..mmio::ZYNQMP_CORES)
                .filter(|&cpu| affinity(cpu).is_some())
                .map(|core| mmio::zynqmp(&mut bus, core))
                .collect::<Result<_, _>>()?,
            None => addresses.blocks.clone(),
        };
        let cores =
            blocks.into_iter().map(|blocks| Remote::attach(&mut bus, blocks)).collect::<Result<_, _>>()?;
        Ok(Self { bus, cores })
    }

    pub fn snapshot(&mut self, cpu: usize) -> Result<Snapshot> {
        let affinity = affinity(cpu).context("the device tree does not give its MPIDR")?;
        let core = self.cores.iter().find(|core| core.affinity() == affinity);
        let snapshot =
            core.context("none of the PMUs at those addresses is this core's")?.snapshot(&mut self.bus)?;
        let model = cores::model(cpu);
        let event = |&(event, count): &(_, u32)| (Some(events::name(model, event)), Some(count.into()));
        Ok(Snapshot {
            running: snapshot.running,
            cycles: snapshot.cycles.saturating_mul(snapshot.divider.into()),
            events: snapshot.events().iter().map(event).collect(),
        })
    }
}

/// The affinity fields of a CPU's MPIDR: one or two big-endian cells.
fn affinity(cpu: usize) -> Option<u64> {
    let reg = fs::read(format!("{SYSFS}/cpu{cpu}/of_node/reg")).ok()?;
    Some(reg.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_taken_as_manuals_print_them_and_never_guessed() {
        assert_eq!(
            blocks("0XFEC1_0000 : 0xfec30000").unwrap(),
            Blocks { debug: 0xfec1_0000, pmu: 0xfec3_0000 }
        );
        for (text, cause) in [("40030000", "looks like"), ("0x", "looks like"), ("0x40030004", "4 KiB")] {
            assert!(address(text).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert!(blocks("0x1000").is_err());
    }
}
