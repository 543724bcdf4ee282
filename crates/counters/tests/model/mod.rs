//! A core's PMU as the manuals describe it. An access that would raise an exception panics.

use pmuboot_abi::loans::{CYCLES_DISTURBED, EVENTS_DISTURBED, Loans, MARKS};
use pmuboot_counters::hardware::{Changes, Hardware, Place, Register};
use pmuboot_counters::{Access, Error, Model, Pmu};
use std::cell::{RefCell, RefMut};

pub const E: u32 = 1 << 0;
pub const D: u32 = 1 << 3;
pub const DP: u32 = 1 << 5;
pub const LC: u32 = 1 << 6;
pub const LP: u32 = 1 << 7;
pub const FZO: u32 = 1 << 9;
/// Filters: leave out the kernel, leave out user mode, and count EL2.
pub const P: u32 = 1 << 31;
pub const U: u32 = 1 << 30;
pub const NSH: u32 = 1 << 27;
/// The cycle counter's index.
pub const CYCLES: usize = 31;

/// One core for each way in which PMUs differ.
pub const MODELS: [Model; 8] = [
    Model::CortexA53,
    Model::CortexA7,
    Model::CortexA15,
    Model::CortexA8,
    Model::CortexR4,
    Model::Arm1176,
    Model::Armv7,
    Model::Armv8,
];

type Handler = Box<dyn FnMut(&mut PmuModel)>;

/// The core runs at 1 GHz, one instruction a cycle, and a register access is one instruction.
pub struct PmuModel {
    pub model: Model,
    pub has_pmu: bool,
    pub privileged: bool,
    pub has_clock: bool,
    /// What the caller can read of MIDR.
    pub midr: Option<u32>,
    pub pmceid: [u64; 2],
    /// Without it there is no divider, but PMCR keeps the bit.
    pub has_aarch32: bool,
    /// The bits of PMEVTYPER that keep what is written.
    pub type_bits: u32,
    /// Whether `run` runs the kernel, and not user mode.
    pub in_kernel: bool,
    /// The time for which the thread has been switched out.
    away: u64,
    /// What a sharing monitor would answer.
    pub loans: Option<Loans>,
    /// Cortex-A8 erratum 628216, at its worst.
    pub loses_flags: bool,
    /// The monitor's latch: writes are dropped until a counter is read.
    pub latched: bool,
    pub counters: usize,
    pub pmuserenr: u32,
    pub pmcr: u32,
    pub enabled: u32,
    pub flags: u32,
    pub interrupts: u32,
    pub pmselr: u32,
    /// What PMXEVCNTR and PMXEVTYPER use: PMSELR as of the last barrier.
    selected: usize,
    pub counts: [u64; 32],
    pub types: [u32; 32],
    pub place: Place,
    pub time: u64,
    /// Runs before each register access.
    pub interrupt: Option<Handler>,
}

pub struct CoreModel<const AARCH64: bool>(RefCell<PmuModel>, Changes);

pub type Core64 = CoreModel<true>;
pub type Core32 = CoreModel<false>;

impl<const AARCH64: bool> CoreModel<AARCH64> {
    /// As the monitor leaves it: every counter running, and `full` access.
    pub fn new(model: Model) -> Self {
        let mut counts = [0; 32];
        counts[CYCLES] = 1000;
        let state = PmuModel {
            model,
            has_pmu: true,
            privileged: false,
            has_clock: false,
            midr: None,
            pmceid: [1 << 0x11 | 1 << 0x08 | 1, 0],
            has_aarch32: true,
            type_bits: u32::MAX,
            in_kernel: false,
            away: 0,
            loans: None,
            loses_flags: model == Model::CortexA8,
            latched: false,
            counters: model.counters(),
            pmuserenr: Access::Full.pmuserenr(),
            pmcr: if model.is_armv8() { E | LC } else { E },
            enabled: u32::MAX,
            flags: 0,
            interrupts: 0,
            pmselr: 0,
            selected: 0,
            counts,
            types: [0; 32],
            place: Place { core: Some(0), moves: 0, switches: Some(0) },
            time: 0,
            interrupt: None,
        };
        Self(RefCell::new(state), Changes::new())
    }

    pub fn state(&self) -> RefMut<'_, PmuModel> {
        self.0.borrow_mut()
    }

    pub fn run(&self, cycles: u64) {
        self.state().run(cycles);
    }

    /// Opens the PMU and chooses events.
    pub fn open(&self, events: &[&str]) -> Pmu<&Self> {
        let mut pmu = Pmu::with(self).unwrap();
        let events: Vec<_> = events.iter().map(|name| pmu.model().event(name).unwrap()).collect();
        pmu.select(&events).unwrap();
        pmu
    }

    fn access(&self, register: Register, write: bool) -> RefMut<'_, PmuModel> {
        let mut state = self.state();
        if let Some(mut handler) = state.interrupt.take() {
            handler(&mut state);
            state.interrupt = Some(handler);
        }
        assert!(state.allows(register, write), "undefined instruction: {register:?}, write = {write}");
        assert!(AARCH64 || !matches!(register, Register::Pmevcntr(_)));
        state.run(1);
        state
    }
}

impl PmuModel {
    pub fn run(&mut self, cycles: u64) {
        let (before, arm11) = (self.time, self.model == Model::Arm1176);
        self.time += cycles;
        for index in (0..self.counters).chain([CYCLES]) {
            if self.pmcr & E == 0 || !(arm11 || self.enabled >> index & 1 == 1) {
                continue;
            }
            let lent = index != CYCLES && self.loans.is_some_and(|loans| loans.lent >> index & 1 == 1);
            if lent || self.types[index] & if self.in_kernel { P } else { U } != 0 {
                continue;
            }
            let counts_cycles = if arm11 { [0x07, 0xFF] } else { [0x08, 0x11] };
            let (steps, long) = match index {
                CYCLES if self.pmcr & (D | LC) == D && self.has_aarch32 => {
                    (self.time / 64 - before / 64, false)
                }
                CYCLES => (cycles, self.pmcr & LC != 0),
                _ if counts_cycles.contains(&(self.types[index] & 0xFFFF)) => (cycles, self.pmcr & LP != 0),
                _ => continue,
            };
            let old = self.counts[index];
            self.counts[index] += steps;
            if old >> 32 != self.counts[index] >> 32 && !long && !self.loses_flags {
                self.flags |= 1 << index;
            }
        }
    }

    /// Switches the thread out, and gives the core to another task.
    pub fn switch_out(&mut self, cycles: u64) {
        self.run(cycles);
        self.away += cycles;
        self.place.switches = self.place.switches.map(|switches| switches.wrapping_add(1));
    }

    /// A power-down under firmware that does not keep the counts, and the set-up after it.
    pub fn power_down(&mut self) {
        (self.counts, self.flags) = ([0; 32], 0);
        self.select(0);
    }

    /// Lends exactly these counters to perf. The cycle counter is lent with a filter of perf's own.
    pub fn lend(&mut self, counters: u32) {
        let loans = self.loans.get_or_insert_default();
        let events = (loans.lent << 1 != 0) != (counters << 1 != 0);
        let cycles = (loans.lent ^ counters) >> CYCLES != 0;
        *loans = Loans {
            lent: counters,
            events: loans.events + u32::from(events),
            cycles: loans.cycles + u32::from(cycles),
        };
        if self.pmuserenr & 1 == 0 {
            if events && MARKS.contains(&self.pmselr) {
                self.select(EVENTS_DISTURBED);
            }
            if cycles && (MARKS.contains(&self.pmselr) || self.pmselr == EVENTS_DISTURBED) {
                self.select(CYCLES_DISTURBED);
            }
        }
    }

    pub fn select(&mut self, index: u32) {
        (self.pmselr, self.selected) = (index, index as usize);
    }

    fn allows(&self, register: Register, write: bool) -> bool {
        use Register::*;
        let c15 = matches!(register, Pmnc | Ccnt | Pmn(_) | Validation);
        let exists = match register {
            Pmevcntr(index) | Pmn(index) => index < self.counters,
            Pmxevcntr => self.selected < self.counters,
            Pmxevtyper => self.selected < self.counters || (self.selected == CYCLES && self.has_filters()),
            _ => true,
        };
        let read_level = self.model.is_armv8() && self.pmuserenr & 0xC == 0xC;
        let permitted = match register {
            _ if self.privileged => true,
            Pmuserenr => !write,
            Pmintenclr | Validation => false,
            _ if self.pmuserenr & 1 == 1 => true,
            Pmselr => read_level,
            Pmccntr | Pmevcntr(_) | Pmxevcntr => read_level && !write,
            _ => false,
        };
        self.has_pmu && c15 == (self.model == Model::Arm1176) && exists && permitted
    }

    fn has_filters(&self) -> bool {
        !matches!(self.model, Model::CortexA8 | Model::CortexR4)
    }

    fn pmcr(&self) -> u32 {
        let idcode = match self.model {
            Model::CortexA53 => 0x03,
            Model::CortexA7 => 0x07,
            Model::CortexA15 => 0x0F,
            Model::CortexA8 => 0x00,
            Model::CortexR4 => 0x14,
            _ => 0xEE,
        };
        0x41 << 24 | idcode << 16 | (self.counters as u32) << 11 | self.pmcr
    }

    fn pmnc(&self) -> u32 {
        let flags = self.flags & 3 | self.flags >> 31 << 2;
        self.types[0] << 20 | self.types[1] << 12 | flags << 8 | self.interrupts << 4 | self.pmcr
    }
}

impl<const AARCH64: bool> Hardware for &CoreModel<AARCH64> {
    const AARCH64: bool = AARCH64;

    fn read(&self, register: Register) -> u64 {
        let mut state = self.access(register, false);
        state.latched &= register == Register::Pmcr;
        let word = match register {
            Register::Pmccntr if AARCH64 => return state.counts[CYCLES],
            Register::Pmccntr | Register::Ccnt => state.counts[CYCLES] as u32,
            Register::Pmevcntr(index) | Register::Pmn(index) => state.counts[index] as u32,
            Register::Pmxevcntr => state.counts[state.selected] as u32,
            Register::Pmxevtyper => state.types[state.selected],
            Register::Pmcr => state.pmcr(),
            Register::Pmnc => state.pmnc(),
            Register::Pmcntenset => state.enabled,
            Register::Pmovsclr => state.flags,
            Register::Pmselr => state.pmselr,
            Register::Pmuserenr | Register::Validation => state.pmuserenr,
            Register::Pmintenclr => state.interrupts,
        };
        word.into()
    }

    fn write(&self, register: Register, value: u32) {
        let state = &mut *self.access(register, true);
        match register {
            _ if state.latched => {}
            Register::Pmcr | Register::Pmnc => {
                assert_eq!(value & 6, 0, "the library zeroed a counter");
                state.pmcr = value & if state.model.is_armv8() { E | D | DP | LC | LP | FZO } else { E | D };
                if register == Register::Pmnc {
                    state.flags &= !(value >> 8 & 3 | value >> 10 << 31);
                    state.interrupts = value >> 4 & 7;
                    (state.types[0], state.types[1]) = (value >> 20 & 0xFF, value >> 12 & 0xFF);
                }
            }
            Register::Pmxevtyper => {
                assert!(state.has_filters() || value < 0x100, "reserved bits of PMXEVTYPER");
                state.types[state.selected] = value & state.type_bits;
            }
            Register::Pmselr => {
                let exists = (value as usize) < state.counters.max(1) || (value == 31 && state.has_filters());
                assert!(exists || state.model.is_armv8());
                state.pmselr = value;
            }
            Register::Pmcntenset => state.enabled |= value,
            Register::Pmovsclr => state.flags &= !value,
            Register::Pmintenclr => state.interrupts &= !value,
            Register::Pmuserenr | Register::Validation => state.pmuserenr = value,
            _ => panic!("the library wrote {register:?}"),
        }
    }

    fn barrier(&self) {
        let mut state = self.state();
        state.selected = state.pmselr as usize;
    }

    fn spin(&self, turns: usize) {
        self.run(2 * turns as u64);
    }

    fn privileged(&self) -> bool {
        self.state().privileged
    }

    /// User mode knows the architecture alone.
    fn model(&self) -> Model {
        let state = self.state();
        match state.model {
            model if state.privileged || model == Model::Arm1176 => model,
            _ if AARCH64 => Model::Armv8,
            _ => Model::Armv7,
        }
    }

    fn faults(&self, register: Register) -> Result<bool, Error> {
        Ok(!self.state().allows(register, false))
    }

    fn place(&self) -> Place {
        self.state().place
    }

    fn nanoseconds(&self) -> Option<u64> {
        let state = self.state();
        state.has_clock.then_some(state.time)
    }

    fn times(&self) -> [u64; 2] {
        let state = self.state();
        [state.time, state.time - state.away]
    }

    fn changes(&self, _: Option<u32>) -> Option<&Changes> {
        Some(&self.1)
    }

    fn midr(&self) -> Option<u32> {
        self.state().midr
    }

    fn has_aarch32(&self) -> Option<bool> {
        let state = self.state();
        state.privileged.then_some(state.has_aarch32)
    }

    fn common_events(&self) -> Option<[u64; 2]> {
        // PMCEID is as open as PMCR, on the cores that have it.
        let state = self.access(Register::Pmcr, false);
        assert!(state.model.is_armv8(), "undefined instruction: PMCEID");
        Some(state.pmceid)
    }

    /// A read of PMUSERENR traps only while perf is live.
    fn loans(&self, register: Register) -> Option<Loans> {
        self.access(register, false).loans.filter(|loans| register == Register::Pmcr || loans.lent != 0)
    }
}
