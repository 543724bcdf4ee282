//! The driver's sequences among random accesses from processes: each side must see a PMU of its own.
//!
//! The places marked "Limit" are all that the two may differ in, and docs/reference/share.md lists them.

use super::core::Core;
use super::driver::Driver;
use super::pmu::{CYCLES, E, EL2, LC, LP, NOT_KERNEL, NOT_USER, Pmu, count_of, type_of};
use crate::lending::Register;
use crate::lending::lender::Side;
use pmuboot_abi::Access;
use pmuboot_abi::loans::Loans;
use std::collections::BTreeMap;

const SEEDS: u64 = 120;
const STEPS: usize = 500;
const LEVELS: [Access; 5] = [Access::Off, Access::Read, Access::Full, Access::Full, Access::Full];

struct World {
    core: Core,
    /// What each side would have alone.
    user: Pmu,
    kernel: Pmu,
    /// The counters that perf has events on, and whether the task may read them.
    used: u64,
    grants: bool,
    lent: u64,
    /// The last answer, and whether a limit has since touched the events and the cycles.
    answer: Loans,
    disturbed: [bool; 2],
    seen: BTreeMap<&'static str, u32>,
}

impl Driver for World {
    fn get(&mut self, register: Register) -> u64 {
        let value = self.core.get(register);
        assert_eq!(value, self.kernel.read(register), "the kernel's {register:?}");
        self.after_kernel_access();
        value
    }

    fn put(&mut self, register: Register, value: u64) {
        self.core.put(register, value);
        match register {
            Register::PMSWINC => self.kernel.increment(1, value),
            // Limit: perf does not count EL2.
            Register(96..) => self.kernel.write(register, value & !EL2),
            // Limit: the lock keeps the kernel from granting more than the policy.
            Register::PMUSERENR if self.core.silicon.locked.get() => {
                self.kernel.access = value & self.user.access
            }
            _ => self.kernel.write(register, value),
        }
        self.after_kernel_access();
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let (counters, long) = ([6, 1, 31, 4, 0, 20][seed as usize % 6], seed / 6 % 2 == 1);
        let access = LEVELS[seed as usize / 12 % 5];
        let mut core = Core::new(seed, counters, long, access);
        core.silicon.locked.set(seed.is_multiple_of(7));
        core.serve_write(Register::PMSELR, 31);
        core.reset();
        let whole = Pmu { counters, long, ..Pmu::default() };
        // Limit: the kernel has one event counter fewer.
        let mut kernel = Pmu { counters: counters.saturating_sub(1), ..whole.clone() };
        let (enabled, access) = (whole.present(), access.pmuserenr().into());
        let user = Pmu { control: E | LC, enabled, access, selected: 31, ..whole };
        kernel.write(Register::PMCR, LC | LP);
        let (answer, seen) = Default::default();
        Self { core, user, kernel, used: 0, grants: false, lent: 0, answer, disturbed: [false; 2], seen }
    }

    fn live(&self) -> bool {
        self.kernel.control & E != 0
    }

    fn note(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    fn any_index(&mut self) -> u32 {
        let index = self.core.rng.u32(..self.user.counters + 2);
        if index < self.user.counters { index } else { 31 }
    }

    fn any_of_perfs(&mut self) -> u32 {
        let index = self.any_index();
        if index < self.kernel.counters { index } else { 31 }
    }

    /// Often just short of an overflow, at either width.
    fn any_count(&mut self, index: u32) -> u64 {
        let rng = &mut self.core.rng;
        let near = !rng.u64(..2000);
        [rng.u64(..), near, near >> 32 << 32, near & 0x7_ffff_ffff][rng.usize(..4)] & self.user.width(index)
    }

    fn any_type(&mut self, index: u32) -> u64 {
        let rng = &mut self.core.rng;
        let filter = [0, 0, 0, NOT_KERNEL, NOT_USER, rng.u64(..16) << 28][rng.usize(..6)];
        filter | if index == 31 { 0 } else { rng.u64(..4) }
    }

    fn after_kernel_access(&mut self) {
        self.lent = self.kernel.enabled & if self.live() { u64::MAX } else { self.lent };
        self.mark_disturbance();
        if self.core.rng.bool() {
            self.spend(1);
        }
    }

    fn filters_differ(&self) -> bool {
        self.lent & CYCLES != 0 && self.kernel.types[31] != self.user.types[31]
    }

    /// The counters that the user lacks. Limit: one more stands in for a cycle counter under perf's filter.
    fn missing(&self) -> u64 {
        let free = (0..self.user.counters).find(|index| self.lent >> index & 1 == 0);
        self.lent | free.filter(|_| self.filters_differ()).map_or(0, |index| 1 << index)
    }

    /// Limit: on a core with no event counters, nothing can.
    fn follows_perfs_filter(&self) -> bool {
        self.filters_differ() && self.user.counters == 0
    }

    fn now_disturbed(&self) -> [bool; 2] {
        let granted = self.lent & CYCLES != 0 && self.kernel.access != 0;
        [self.missing() & !CYCLES != 0, granted || self.follows_perfs_filter()]
    }

    fn mark_disturbance(&mut self) {
        let [events, cycles] = self.now_disturbed();
        self.disturbed = [self.disturbed[0] | events, self.disturbed[1] | cycles];
    }

    fn spend(&mut self, level: u32) {
        let cycles = 64 * self.core.rng.u64(1..8);
        self.core.run(level, cycles);
        self.kernel.run(level, cycles);

        let own = self.user.clone();
        // Limit: lent event counters pause, and the others overflow at perf's width.
        self.user.enabled &= !self.missing() | CYCLES;
        if self.lent & !CYCLES != 0 {
            self.user.control = own.control & !LP | self.kernel.control & LP;
        }
        if self.follows_perfs_filter() {
            self.user.types[31] = self.kernel.types[31];
        }
        self.user.run(level, cycles);
        self.user = Pmu { counts: self.user.counts, flags: self.user.flags, ..own };

        // Limit: a counter that is not enabled does not interrupt.
        let expected =
            Pmu { flags: self.kernel.flags & self.kernel.enabled, ..self.kernel.clone() }.interrupting();
        assert_eq!(self.core.silicon.pmu.borrow().interrupting(), expected, "the interrupt");
    }

    /// Start is skipped on a core with no events.
    fn restart(&mut self) {
        if self.used != 0 {
            self.start(self.grants);
        }
    }

    fn reschedule(&mut self) {
        self.stop();
        for index in self.kernel.indices() {
            if self.used >> index & 1 != 0 && self.core.rng.u8(..4) != 0 {
                self.remove(index);
                self.used &= !(1 << index);
            }
        }
        for _ in 0..self.core.rng.u8(..7).saturating_sub(3) {
            let index = self.any_of_perfs();
            let (kind, count) = (self.any_type(index), self.any_count(index));
            self.add(index, kind | EL2, count);
            self.used |= 1 << index;
        }
        self.grants = self.core.rng.u8(..6) == 0;
        self.restart();
    }

    fn take_interrupt(&mut self) {
        self.note("samples");
        let flags = self.get(Register::PMOVSCLR);
        self.put(Register::PMOVSCLR, flags);
        self.stop();
        for index in self.kernel.indices().filter(|index| flags >> index & 1 != 0) {
            self.get(count_of(index));
            let count = self.any_count(index);
            self.put(count_of(index), count);
        }
        self.restart();
    }

    /// What another kernel, or a module, may do with a counter of perf's while the PMU runs.
    fn meddle(&mut self) {
        let index = self.any_index();
        if self.used >> index & 1 == 0 {
            return;
        }
        let (kind, count) = (self.any_type(index), self.any_count(index));
        match self.core.rng.u8(..7) {
            0 => self.put(count_of(index), count),
            1 => self.put(type_of(index), kind),
            2 => self.put(Register::PMOVSSET, 1 << index),
            3 => self.put(Register::PMSWINC, u64::MAX),
            4 => [Register::PMCNTENCLR, Register::PMCNTENSET]
                .into_iter()
                .for_each(|it| self.put(it, 1 << index)),
            _ => {
                self.put(Register::PMSELR, index.into());
                for register in
                    [count_of(index), Register::PMXEVTYPER, Register::PMINTENSET, Register::PMCNTENSET]
                {
                    self.get(register);
                }
            }
        }
    }

    fn suspend(&mut self) {
        let was = self.used;
        let (loses_power, told) = (self.core.rng.bool(), self.core.rng.bool());
        if loses_power || told {
            self.stop();
            self.kernel
                .indices()
                .filter(|index| was >> index & 1 != 0)
                .for_each(|index| _ = self.remove(index));
            self.used = 0;
        }
        self.core.lender.sleep();
        if loses_power {
            self.note("power-downs");
            self.core.power_up();
            self.put(Register::PMUSERENR, 0);
        } else {
            self.core.lender.wake(false);
        }
        if loses_power || told {
            self.reset();
        }
    }

    fn call(&mut self) {
        let index = self.any_index();
        assert_eq!(self.core.serve_read(count_of(index)), self.user.read(count_of(index)), "READ_COUNTER");
        assert_eq!(self.core.serve_read(Register::PMCR), self.user.read(Register::PMCR), "GET_STATE");
        if !self.core.silicon.locked.get() {
            self.user.access = LEVELS[self.core.rng.usize(..5)].pmuserenr().into();
            self.core.serve_write(Register::PMUSERENR, self.user.access);
        }
    }

    fn any_access(&mut self) -> (Register, Option<u64>) {
        let index = self.any_index();
        let (kind, count) = (self.any_type(index), self.any_count(index));
        let (mask, selected) = (self.core.rng.u64(..), self.user.selected);
        // A selection that a loan would take for a mark has a test of its own.
        let selection = if (24..31).contains(&index) { 31 } else { index };
        let choices = [
            (count_of(index), Some(count)),
            (count_of(31), None),
            (count_of(index), None),
            (type_of(index), Some(kind)),
            (Register::PMCR, Some(mask & 0xff | u64::from(mask % 7 != 0))),
            (Register::PMCNTENSET, Some(mask | mask >> 32)),
            (Register::PMCNTENCLR, Some(mask & mask >> 32)),
            (Register::PMOVSSET, Some(mask & mask >> 32)),
            (Register::PMOVSCLR, Some(mask)),
            (Register::PMSELR, Some(selection.into())),
            (Register::PMXEVTYPER, Some(kind & if selected == 31 { !0xffff } else { !0 })),
            (if selected == 31 { Register::PMCEID0 } else { Register::PMXEVCNTR }, None),
            (Register::PMCEID1, None),
            (Register::PMUSERENR, None),
            (Register::PMINTENSET, Some(mask)),
        ];
        match choices.get(self.core.rng.usize(..=choices.len())) {
            Some(&(register, written)) => (register, written.filter(|_| self.core.rng.bool())),
            None => (Register::PMSWINC, Some(mask)),
        }
    }

    fn process(&mut self) {
        let (register, written) = self.any_access();
        let granted = if self.lent == 0 { 0 } else { self.kernel.access };
        let permitted = Pmu::permits(self.user.access | granted, register, written.is_none());
        let (entries, open) = (self.core.entries, !self.core.silicon.traps_all.get());
        let outcome = match written {
            Some(value) => self.core.write(Side::User, register, value).map(|()| value),
            None => self.core.read(Side::User, register),
        };
        assert_eq!(outcome.is_some(), permitted, "the policy, for {register:?}");
        let Some(value) = outcome else { return self.note("faults") };
        self.note(if open {
            "open"
        } else if self.live() {
            "live"
        } else {
            "idle"
        });
        assert!(!open || register == Register::PMCR || self.core.entries == entries);

        match (self.user.resolve(register), written) {
            (Register::PMSWINC, _) => {
                let control = self.user.control;
                if self.lent & !CYCLES != 0 {
                    self.user.control = control & !LP | self.kernel.control & LP;
                }
                self.user.increment(0, value & !self.missing());
                self.user.control = control;
            }
            (_, Some(value)) => self.user.write(register, value),
            // Limit: a task that perf lets read its own counts gets those.
            (Register(number @ 64..96), None)
                if granted != 0 && (self.lent >> (number % 32) & 1 != 0 || self.user.access == 0) =>
            {
                self.note("granted");
                assert_eq!(value, self.kernel.counts[number as usize % 32], "a granted {register:?}");
            }
            _ => assert_eq!(value, self.user.read(register), "the user's {register:?}"),
        }
        self.mark_disturbance();
        assert!(
            self.live() || self.user.access == 0 || !self.core.silicon.traps_all.get(),
            "it stayed closed"
        );
    }

    fn ask(&mut self) {
        let full = self.user.access & 1 != 0;
        let Some(answer) = self.core.ask(if full { Register::PMCR } else { Register::PMUSERENR }) else {
            return assert!(!full && !self.live(), "no answer");
        };
        assert_eq!(u64::from(answer.lent), self.missing());
        let ran = [answer.events_ran_since(&self.answer), answer.cycles_ran_since(&self.answer)];
        assert_eq!(ran, self.disturbed.map(|disturbed| !disturbed), "{answer:?} after {:?}", self.answer);
        self.note(if ran == [true; 2] { "undisturbed" } else { "disturbed" });
        (self.answer, self.disturbed) = (answer, self.now_disturbed());
    }

    fn step(&mut self) {
        match self.core.rng.u8(..40) {
            _ if self.core.silicon.pmu.borrow().interrupting() && self.core.rng.bool() => {
                self.take_interrupt()
            }
            0..4 => self.reschedule(),
            4..7 => self.meddle(),
            7 => self.suspend(),
            8 => self.call(),
            9..12 => self.ask(),
            12..20 => self.spend(0),
            _ => self.process(),
        }
    }
}

#[test]
fn each_side_sees_a_pmu_of_its_own() {
    let mut seen = BTreeMap::new();
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut world = World { seen, ..World::new(seed) };
        (0..STEPS).for_each(|_| world.step());
        seen = world.seen;
    }
    assert!(seen.len() == 9 && seen.values().all(|&times| times >= 100), "too little was reached: {seen:?}");
}
