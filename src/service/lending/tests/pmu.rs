//! An ARMv8 PMU, after the architecture. One stands for the hardware, and one for what each side should see.

use crate::lending::Register;
use fastrand::Rng;

pub const E: u64 = 1;
pub const P: u64 = 2;
pub const C: u64 = 4;
pub const D: u64 = 8;
pub const LC: u64 = 0x40;
pub const LP: u64 = 0x80;

pub const CYCLES: u64 = 1 << 31;
pub const WORD: u64 = u32::MAX as u64;
pub const NOT_KERNEL: u64 = 1 << 31;
pub const NOT_USER: u64 = 1 << 30;
pub const EL2: u64 = 1 << 27;
pub const EVENTS: [u64; 2] = [0x1122_3344_5566_7788, 0x99aa_bbcc_ddee_ff00];
pub const MACHINE: u64 = 0x0cc4_0204;

pub fn count_of(index: u32) -> Register {
    if index == 31 { Register::PMCCNTR } else { Register(64 + index) }
}

pub fn type_of(index: u32) -> Register {
    Register(96 + index)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pmu {
    pub counters: u32,
    /// Event counters have 64 bits.
    pub long: bool,
    pub control: u64,
    pub enabled: u64,
    pub flags: u64,
    pub interrupts: u64,
    pub selected: u32,
    pub access: u64,
    pub types: [u64; 32],
    pub counts: [u64; 32],
    /// Cycles towards the divider's next step.
    pub phase: u64,
}

impl Pmu {
    pub fn present(&self) -> u64 {
        CYCLES | ((1 << self.counters) - 1)
    }

    pub fn indices(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.counters).chain([31])
    }

    pub fn width(&self, index: u32) -> u64 {
        if self.long || index == 31 { u64::MAX } else { WORD }
    }

    /// A reset clears PMCR.E and leaves all else unknown.
    pub fn lose_power(&mut self, rng: &mut Rng) {
        for index in self.indices() {
            self.write(count_of(index), rng.u64(..));
            self.write(type_of(index), rng.u64(..));
        }
        [self.enabled, self.flags, self.interrupts] = [(); 3].map(|()| rng.u64(..) & self.present());
        (self.selected, self.access) = (rng.u32(..32), rng.u64(..16));
        self.write(Register::PMCR, rng.u64(..) & !(E | P | C));
    }

    pub fn interrupting(&self) -> bool {
        self.control & E != 0 && self.flags & self.interrupts != 0
    }

    /// The counter's own register, for one that is reached through PMSELR.
    pub fn resolve(&self, register: Register) -> Register {
        let register = match register {
            Register::PMCCNTR => Register(64 + 31),
            Register::PMXEVCNTR if self.selected == 31 => panic!("PMXEVCNTR has no counter 31"),
            Register::PMXEVCNTR => Register(64 + self.selected),
            Register::PMXEVTYPER => type_of(self.selected),
            _ => register,
        };
        assert!(register.0 < 64 || self.present() >> (register.0 % 32) & 1 != 0, "no such counter");
        register
    }

    pub fn read(&self, register: Register) -> u64 {
        match self.resolve(register) {
            Register::PMCR => 0x4103_0000 | u64::from(self.counters) << 11 | self.control,
            Register::PMCNTENSET | Register::PMCNTENCLR => self.enabled,
            Register::PMOVSSET | Register::PMOVSCLR => self.flags,
            Register::PMINTENSET | Register::PMINTENCLR => self.interrupts,
            Register::PMSELR => self.selected.into(),
            Register::PMUSERENR => self.access,
            Register::PMCEID0 => EVENTS[0],
            Register::PMCEID1 => EVENTS[1],
            Register::PMCEID2 => EVENTS[0] >> 32,
            Register::PMCEID3 => EVENTS[1] >> 32,
            Register::PMMIR => MACHINE,
            Register(number @ 64..96) => self.counts[number as usize % 32],
            Register(number @ 96..) => self.types[number as usize % 32],
            other => panic!("{other:?} cannot be read"),
        }
    }

    pub fn write(&mut self, register: Register, value: u64) {
        let counters = value & self.present();
        match self.resolve(register) {
            Register::PMCR => {
                self.control = value & (E | D | LC | if self.long { LP } else { 0 });
                for index in self.indices() {
                    if value & if index == 31 { C } else { P } != 0 {
                        self.counts[index as usize] = 0;
                    }
                }
            }
            Register::PMCNTENSET => self.enabled |= counters,
            Register::PMCNTENCLR => self.enabled &= !counters,
            Register::PMOVSSET => self.flags |= counters,
            Register::PMOVSCLR => self.flags &= !counters,
            Register::PMINTENSET => self.interrupts |= counters,
            Register::PMINTENCLR => self.interrupts &= !counters,
            Register::PMSELR => self.selected = value as u32 % 32,
            Register::PMUSERENR => self.access = value & 0xf,
            Register(number @ 64..96) => self.counts[number as usize % 32] = value & self.width(number % 32),
            Register(127) => self.types[31] = value & 0xf800_0000,
            Register(number @ 96..) => self.types[number as usize % 32] = value & 0xf800_ffff,
            other => panic!("{other:?} cannot be written"),
        }
    }

    fn counts_at(&self, index: u32, level: u32) -> bool {
        let bit = |number: u32| self.types[index as usize] >> number & 1;
        let admitted = if level == 2 { bit(27) == 1 } else { bit(30 + level) == bit(28 + level) };
        self.control & E != 0 && self.enabled >> index & 1 != 0 && admitted
    }

    fn add(&mut self, index: u32, steps: u64) {
        let long = self.control & if index == 31 { LC } else { LP } != 0;
        let (before, overflows_at) = (self.counts[index as usize], if long { u64::MAX } else { WORD });
        self.counts[index as usize] = before.wrapping_add(steps) & self.width(index);
        self.flags |= u64::from(steps > !before & overflows_at) << index;
    }

    /// Spends cycles at an exception level. Event `n` happens `n` times in each, but for CPU_CYCLES.
    pub fn run(&mut self, level: u32, cycles: u64) {
        for index in self.indices() {
            let steps = match index {
                _ if !self.counts_at(index, level) => continue,
                31 if self.control & (D | LC) == D => {
                    let all = self.phase + cycles;
                    self.phase = all % 64;
                    all / 64
                }
                31 => cycles,
                _ if self.types[index as usize] & 0xffff == 0x11 => cycles,
                _ => cycles * (self.types[index as usize] & 0xffff),
            };
            self.add(index, steps);
        }
    }

    /// A write to PMSWINC from an exception level.
    pub fn increment(&mut self, level: u32, counters: u64) {
        for index in 0..self.counters {
            if counters >> index & 1 != 0
                && self.types[index as usize] & 0xffff == 0
                && self.counts_at(index, level)
            {
                self.add(index, 1);
            }
        }
    }

    /// Whether this PMUSERENR lets EL0 make an access.
    pub fn permits(access: u64, register: Register, reads: bool) -> bool {
        let needs = match (register, reads) {
            (Register::PMUSERENR, true) => return true,
            (Register::PMUSERENR | Register::PMINTENSET | Register::PMINTENCLR | Register::PMMIR, _) => {
                return false;
            }
            (Register::PMSWINC, _) => 0b0011,
            (Register::PMCCNTR, true) => 0b0101,
            (Register::PMSELR, _) | (Register::PMXEVCNTR | Register(64..96), true) => 0b1001,
            _ => 0b0001,
        };
        access & needs != 0
    }
}
