//! An ARMv8 core for the tests, whose event counters count only `live_event`.

use std::cell::Cell;

use pmuboot_abi::clean;
use pmuboot_counters::hardware::{Hardware, Place, Register};
use pmuboot_counters::{Error, Model};

#[derive(Default)]
pub struct Fake {
    pub counters: u32,
    pub pmceid0: u64,
    pub live_event: Option<u32>,
    pub pmcr: Cell<u32>,
    pub pmcntenset: Cell<u32>,
    pub pmselr: Cell<u32>,
    pub types: [Cell<u32>; 32],
    pub counts: [Cell<u32>; 32],
}

impl Fake {
    /// A clean PMU that advertises every event.
    pub fn with_counters(counters: u32) -> Self {
        let (pmcr, pmcntenset) = (clean::control(false, true).into(), clean::enables(counters).into());
        Self { counters, pmceid0: u64::MAX, pmcr, pmcntenset, ..Self::default() }
    }
}

impl Hardware for &Fake {
    const AARCH64: bool = true;

    fn read(&self, register: Register) -> u64 {
        let selected = self.pmselr.get() as usize;
        u64::from(match register {
            Register::Pmuserenr => 0xf,
            Register::Pmcr => self.pmcr.get() | self.counters << 11,
            Register::Pmcntenset => self.pmcntenset.get(),
            Register::Pmccntr => self.counts[31].get(),
            Register::Pmselr => self.pmselr.get(),
            Register::Pmxevtyper => self.types[selected].get(),
            Register::Pmxevcntr => self.counts[selected].get(),
            Register::Pmevcntr(index) => self.counts[index].get(),
            _ => 0,
        })
    }

    fn write(&self, register: Register, value: u32) {
        match register {
            Register::Pmselr => self.pmselr.set(value),
            Register::Pmxevtyper => self.types[self.pmselr.get() as usize].set(value),
            Register::Pmxevcntr => self.counts[self.pmselr.get() as usize].set(value),
            Register::Pmcr => self.pmcr.set(value & 0x7ff),
            Register::Pmcntenset => self.pmcntenset.update(|bits| bits | value),
            _ => {}
        }
    }

    fn spin(&self, turns: usize) {
        for (index, (count, event)) in self.counts.iter().zip(&self.types).enumerate() {
            if index == 31 || self.live_event == Some(event.get() & 0xffff) {
                count.update(|count| count + turns as u32 * (self.pmcr.get() & 1));
            }
        }
    }

    fn common_events(&self) -> Option<[u64; 2]> {
        Some([self.pmceid0, 0])
    }

    fn barrier(&self) {}

    fn privileged(&self) -> bool {
        false
    }

    fn model(&self) -> Model {
        Model::CortexA53
    }

    fn faults(&self, _: Register) -> Result<bool, Error> {
        Ok(false)
    }

    fn place(&self) -> Place {
        Place::default()
    }

    fn nanoseconds(&self) -> Option<u64> {
        None
    }
}
