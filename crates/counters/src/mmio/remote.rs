//! One core's memory-mapped PMU.

use super::bus::{Blocks, Bus, Error};
use super::identity::{self, Kind};
use crate::bank::Control;
use crate::counter::Counter;
use crate::events::Event;

const EDPRCR: u64 = 0x310;
const EDPRSR: u64 = 0x314;
const EDLAR: u64 = 0xFB0;
const EDLSR: u64 = 0xFB4;

const EDPRCR_CORENPDRQ: u32 = 1 << 0;
const EDPRCR_COREPURQ: u32 = 1 << 3;
const EDPRSR_PU: u32 = 1 << 0;
const EDPRSR_R: u32 = 1 << 2;
const EDPRSR_OSLK: u32 = 1 << 5;
const EDPRSR_DLK: u32 = 1 << 6;
const EDPRSR_EPMAD: u32 = 1 << 9;
const EDLAR_KEY: u32 = 0xC5AC_CE55;
const EDLSR_SLK: u32 = 1 << 1;

const PMEVCNTR0: u64 = 0x000;
const PMCCNTR_LOW: u64 = 0x0F8;
const PMCCNTR_HIGH: u64 = 0x0FC;
const PMEVTYPER0: u64 = 0x400;
const PMCNTENSET: u64 = 0xC00;
const PMCFGR: u64 = 0xE00;
const PMCR: u64 = 0xE04;

/// The cycle counter has a divider. A core without AArch32 has none, yet may keep PMCR.D.
const PMCFGR_CCD: u32 = 1 << 15;

/// A carry spoils one attempt; only a core that keeps writing its counter spoils more.
const ATTEMPTS: usize = 4;

/// A core whose blocks have been verified by their IDs.
#[derive(Clone, Copy, Debug)]
pub struct Remote {
    blocks: Blocks,
    affinity: u64,
}

/// One core's counters. They are read one after another, not at a single instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The affinity fields of the core's MPIDR.
    pub affinity: u64,
    /// The cycle counter as it stands, not scaled.
    pub cycles: u64,
    /// Cycles for each step of `cycles`: 1 or 64.
    pub divider: u32,
    /// Whether the cycle counter is enabled.
    pub running: bool,
    counters: usize,
    events: [(Event, u32); Counter::LIMIT],
}

impl Snapshot {
    /// What each event counter counts, and its value.
    pub fn events(&self) -> &[(Event, u32)] {
        &self.events[..self.counters]
    }
}

impl Remote {
    /// Checks that `blocks` are the debug block and the PMU of one ARMv8 core, which may be off.
    pub fn attach(bus: &mut impl Bus, blocks: Blocks) -> Result<Self, Error> {
        if identity::kind(bus, blocks.debug)? != Kind::Debug {
            return Err(Error::NotDebug(blocks.debug));
        }
        if identity::kind(bus, blocks.pmu)? != Kind::Pmu {
            return Err(Error::NotPmu(blocks.pmu));
        }
        let affinity = identity::affinity(bus, blocks.debug)?;
        if identity::affinity(bus, blocks.pmu)? != affinity {
            return Err(Error::DifferentCores);
        }
        Ok(Self { blocks, affinity })
    }

    /// The affinity fields of the core's MPIDR.
    pub fn affinity(&self) -> u64 {
        self.affinity
    }

    /// Reads every counter. The core is neither halted, interrupted nor woken.
    pub fn snapshot(&self, bus: &mut impl Bus) -> Result<Snapshot, Error> {
        self.check_access(bus)?;
        let debug = self.blocks.debug;
        let locked = bus.read(debug + EDLSR)? & EDLSR_SLK != 0;
        if locked {
            bus.write(debug + EDLAR, EDLAR_KEY)?;
        }
        let snapshot = self.read_while_powered(bus);
        if locked {
            bus.write(debug + EDLAR, 0)?;
        }
        snapshot
    }

    /// An idle core could power down between the check and the reads, so this asks it not to.
    fn read_while_powered(&self, bus: &mut impl Bus) -> Result<Snapshot, Error> {
        let edprcr = self.blocks.debug + EDPRCR;
        // The bit between these two requests a reset.
        let requests = bus.read(edprcr)? & (EDPRCR_CORENPDRQ | EDPRCR_COREPURQ);
        bus.write(edprcr, requests | EDPRCR_CORENPDRQ)?;
        let snapshot = self.check_access(bus).and_then(|()| self.read(bus));
        bus.write(edprcr, requests)?;
        snapshot
    }

    /// In the manual's order: each status bit is UNKNOWN while an earlier condition holds.
    fn check_access(&self, bus: &mut impl Bus) -> Result<(), Error> {
        match bus.read(self.blocks.debug + EDPRSR)? {
            status if status & EDPRSR_PU == 0 => Err(Error::PoweredDown),
            status if status & EDPRSR_DLK != 0 => Err(Error::DoubleLocked),
            status if status & EDPRSR_R != 0 => Err(Error::PoweredDown),
            status if status & EDPRSR_OSLK != 0 => Err(Error::OsLocked),
            status if status & EDPRSR_EPMAD != 0 => Err(Error::Forbidden),
            _ => Ok(()),
        }
    }

    fn read(&self, bus: &mut impl Bus) -> Result<Snapshot, Error> {
        let pmu = self.blocks.pmu;
        let control = Control::architected(bus.read(pmu + PMCR)?, bus.read(pmu + PMCNTENSET)?);
        let configuration = bus.read(pmu + PMCFGR)?;
        let counters = usize::from(configuration as u8).min(Counter::LIMIT);
        let cycles = self.cycles(bus)?;
        let mut events = [(Event::default(), 0); Counter::LIMIT];
        for (n, slot) in (0..).zip(&mut events[..counters]) {
            let event = Event::from_pmevtyper(bus.read(pmu + PMEVTYPER0 + 4 * n)?);
            *slot = (event, bus.read(pmu + PMEVCNTR0 + 8 * n)?);
        }
        Ok(Snapshot {
            affinity: self.affinity,
            cycles,
            divider: if configuration & PMCFGR_CCD == 0 { 1 } else { control.divider },
            running: control.runs(0),
            counters,
            events,
        })
    }

    fn cycles(&self, bus: &mut impl Bus) -> Result<u64, Error> {
        let pmu = self.blocks.pmu;
        for _ in 0..ATTEMPTS {
            let high = bus.read(pmu + PMCCNTR_HIGH)?;
            let low = bus.read(pmu + PMCCNTR_LOW)?;
            if bus.read(pmu + PMCCNTR_HIGH)? == high {
                return Ok(u64::from(high) << 32 | u64::from(low));
            }
        }
        Err(Error::Unstable)
    }
}
