//! The PMU as one thread sees it. It starts as a monitor leaves a real one: every counter runs.

use pmuboot_abi::clean;
use pmuboot_abi::pmu::{PMCR, PMEVTYPER};

use super::instruction::{CYCLES, Register};

/// The two events that the PMU makes itself.
const SW_INCR: u16 = 0x00;
const CHAIN: u16 = 0x1e;

/// What a program can learn of the real PMU.
#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub counters: usize,
    pub pmceid: [u64; 2],
    pub pmuv3: bool,
    pub has_divider: bool,
}

/// Why an access has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// It would fault on the real PMU too.
    Undefined,
    /// It goes through PMSELR, which may have been written behind our back.
    SelectionUnknown,
}

#[derive(Clone, Debug)]
pub struct VirtualPmu {
    pmcr: u32,
    enabled: u32,
    overflowed: u32,
    selected: Option<usize>,
    types: [u32; CYCLES + 1],
    counts: [u64; CYCLES + 1],
    /// Cycles that the divider has not yet made a step of.
    remainder: u64,
    /// The program has read or written the cycle counter, whose value can then no longer be chosen.
    cycles_seen: bool,
}

impl VirtualPmu {
    pub fn new(pmuv3: bool) -> Self {
        Self {
            pmcr: clean::control(false, pmuv3),
            enabled: u32::MAX,
            overflowed: 0,
            selected: Some(0),
            types: [0; _],
            counts: [0; _],
            remainder: 0,
            cycles_seen: false,
        }
    }

    /// The event that an event counter needs from the hardware.
    pub fn event(&self, index: usize) -> Option<u16> {
        Some(self.types[index] as u16).filter(|event| ![SW_INCR, CHAIN].contains(event))
    }

    /// Adds what a counter's event has counted in user mode, if that counter runs.
    pub fn advance(&mut self, index: usize, mut events: u64) {
        if !self.runs(index) {
            return;
        }
        if index == CYCLES && clean::divides(self.pmcr) {
            events += self.remainder;
            (events, self.remainder) =
                (events / u64::from(clean::DIVIDER), events % u64::from(clean::DIVIDER));
        }
        let before = self.counts[index];
        let (after, wrapped) = before.overflowing_add(events);
        let long = index == CYCLES && PMCR::LC.is_set(self.pmcr);
        let overflows = if long { wrapped.into() } else { (u64::from(before as u32) + events) >> 32 };
        self.counts[index] = if index == CYCLES { after } else { (after as u32).into() };
        self.overflowed |= u32::from(overflows > 0) << index;
        if index.is_multiple_of(2) && index + 1 < CYCLES && self.types[index + 1] as u16 == CHAIN {
            self.advance(index + 1, overflows);
        }
    }

    fn runs(&self, index: usize) -> bool {
        PMCR::E.is_set(self.pmcr) && self.enabled >> index & 1 == 1 && counts_user(self.types[index])
    }

    /// Whether some counter is set to count the kernel alone, and so stands still here.
    pub fn asks_for_the_kernel_alone(&self) -> bool {
        let counts_kernel = |filter| PMEVTYPER::P.is_set(filter) == PMEVTYPER::NSK.is_set(filter);
        self.types.iter().any(|&filter| !counts_user(filter) && counts_kernel(filter))
    }

    /// Whether the cycle counter follows its event one for one, and no event counter is in use.
    pub fn only_counts_cycles(&self) -> bool {
        let unused = |index: usize| self.types[index] as u16 == SW_INCR && self.counts[index] == 0;
        self.runs(CYCLES) && !clean::divides(self.pmcr) && (0..CYCLES).all(unused)
    }

    /// The cycle counter, or `None` while the program knows nothing of it.
    pub fn known_cycles(&self) -> Option<u64> {
        self.cycles_seen.then_some(self.counts[CYCLES])
    }

    pub fn read_cycles(&mut self) -> u64 {
        self.cycles_seen = true;
        self.counts[CYCLES]
    }

    pub fn write_cycles(&mut self, value: u64) {
        (self.counts[CYCLES], self.remainder, self.cycles_seen) = (value, 0, true);
    }

    /// Gives each counter that has no event the one that it has in `other`.
    pub fn fill_in_events(&mut self, other: &Self) {
        for index in 0..CYCLES {
            if self.types[index] == 0 {
                self.types[index] = other.types[index];
            }
        }
    }

    pub fn forget_selection(&mut self) {
        self.selected = None;
    }

    /// What a new program finds: the set-up stays, as it would in hardware, but nothing is known to it.
    pub fn for_a_new_program(self) -> Self {
        Self { counts: [0; _], selected: self.selected.or(Some(0)), cycles_seen: false, ..self }
    }

    pub fn read(&mut self, register: Register, design: &Design) -> Result<u64, Unanswered> {
        let implemented = clean::enables(design.counters as u32);
        Ok(match self.resolve(register, design)? {
            None => 0,
            Some(Register::Pmcr) => (self.pmcr | PMCR::N.val(design.counters as u32).value).into(),
            Some(Register::Pmcntenset | Register::Pmcntenclr) => (self.enabled & implemented).into(),
            Some(Register::Pmovsset | Register::Pmovsclr) => (self.overflowed & implemented).into(),
            Some(Register::Pmselr) => self.selected.ok_or(Unanswered::SelectionUnknown)? as u64,
            Some(Register::Pmceid(number)) => design.pmceid[number % 2] >> (number / 2 * 32),
            Some(Register::Type(index)) => self.types[index].into(),
            Some(Register::Count(CYCLES)) => self.read_cycles(),
            Some(Register::Count(index)) => self.counts[index],
            Some(_) => return Err(Unanswered::Undefined),
        })
    }

    pub fn write(&mut self, register: Register, value: u64, design: &Design) -> Result<(), Unanswered> {
        let bits = value as u32;
        match self.resolve(register, design)? {
            None => {}
            Some(Register::Pmcr) => self.control(bits, design),
            Some(Register::Pmcntenset) => self.enabled |= bits,
            Some(Register::Pmcntenclr) => self.enabled &= !bits,
            Some(Register::Pmovsset) => self.overflowed |= bits,
            Some(Register::Pmovsclr) => self.overflowed &= !bits,
            Some(Register::Pmselr) => self.selected = Some(bits as usize % (CYCLES + 1)),
            Some(Register::Pmswinc) => {
                for index in (0..design.counters).filter(|index| bits >> index & 1 == 1) {
                    self.advance(index, (self.types[index] as u16 == SW_INCR).into());
                }
            }
            Some(Register::Type(index)) => {
                const FILTER: u32 = 0xfc00_0000;
                let event = match index {
                    CYCLES => 0,
                    _ if design.pmuv3 => 0xffff,
                    _ => 0xff,
                };
                self.types[index] = bits & (FILTER | event);
            }
            Some(Register::Count(CYCLES)) => self.write_cycles(value),
            Some(Register::Count(index)) => self.counts[index] = bits.into(),
            Some(_) => return Err(Unanswered::Undefined),
        }
        Ok(())
    }

    fn control(&mut self, pmcr: u32, design: &Design) {
        let kept = (PMCR::E::SET + PMCR::D::SET + PMCR::X::SET + PMCR::DP::SET + PMCR::LC::SET).value;
        self.pmcr = match (design.pmuv3, design.has_divider) {
            (false, _) => pmcr & kept & !PMCR::LC::SET.value,
            (true, true) => pmcr & kept,
            (true, false) => pmcr & kept & !PMCR::D::SET.value | PMCR::LC::SET.value,
        };
        if PMCR::P.is_set(pmcr) {
            self.counts[..CYCLES].fill(0);
        }
        if PMCR::C.is_set(pmcr) {
            self.write_cycles(0);
        }
    }

    /// Follows PMSELR. `None` is a counter that does not exist, which reads as 0 and ignores writes.
    fn resolve(&self, register: Register, design: &Design) -> Result<Option<Register>, Unanswered> {
        let selected = self.selected.ok_or(Unanswered::SelectionUnknown);
        let exists = |index: usize| index < design.counters;
        Ok(match register {
            Register::Pmxevcntr => Some(selected?).filter(|&index| exists(index)).map(Register::Count),
            Register::Pmxevtyper => {
                Some(selected?).filter(|&index| exists(index) || index == CYCLES).map(Register::Type)
            }
            Register::Count(CYCLES) => Some(register),
            Register::Type(index) | Register::Count(index)
                if !design.pmuv3 || !exists(index) && index != CYCLES =>
            {
                return Err(Unanswered::Undefined);
            }
            _ => Some(register),
        })
    }
}

/// Linux's programs are Non-secure.
fn counts_user(filter: u32) -> bool {
    PMEVTYPER::U.is_set(filter) == PMEVTYPER::NSU.is_set(filter)
}

#[cfg(test)]
mod tests {
    use super::Register::*;
    use super::*;

    const A53: Design = Design { counters: 6, pmceid: [0x7_0002_0101, 0], pmuv3: true, has_divider: true };
    const A7: Design = Design { counters: 4, pmuv3: false, ..A53 };

    fn after(design: &Design, writes: &[(Register, u64)]) -> VirtualPmu {
        let mut pmu = VirtualPmu::new(design.pmuv3);
        writes.iter().for_each(|&(register, value)| pmu.write(register, value, design).unwrap());
        pmu
    }

    fn steps_in_6400_cycles(design: &Design, writes: &[(Register, u64)]) -> u64 {
        let mut pmu = after(design, writes);
        (0..640).for_each(|_| pmu.advance(CYCLES, 10));
        pmu.read_cycles()
    }

    #[test]
    fn cycles_follow_the_enables_the_divider_and_the_filter() {
        for (writes, steps) in [
            (&[][..], 6400),
            (&[(Pmcr, 0)], 0),
            (&[(Pmcntenclr, 1 << 31)], 0),
            (&[(Pmcntenclr, !0), (Pmcntenset, 1 << 31)], 6400),
            (&[(Pmcr, 0x09)], 100),
            (&[(Pmcr, 0x49)], 6400),
            (&[(Type(CYCLES), 1 << 31 | 1 << 27)], 6400),
            (&[(Pmselr, 31), (Pmxevtyper, 1 << 30)], 0),
            (&[(Count(CYCLES), 5)], 6405),
            (&[(Count(CYCLES), 5), (Pmcr, 5)], 6400),
        ] {
            assert_eq!(steps_in_6400_cycles(&A53, writes), steps, "{writes:x?}");
        }
        assert_eq!(steps_in_6400_cycles(&A7, &[(Pmcr, 0x49)]), 100);
        assert_eq!(steps_in_6400_cycles(&Design { has_divider: false, ..A53 }, &[(Pmcr, 0x09)]), 6400);
    }

    #[test]
    fn event_counters_wrap_flag_chain_and_take_software_increments() {
        let chained = [(Type(0), 8), (Type(1), CHAIN.into()), (Count(0), 0xffff_fff0), (Pmswinc, 0b101)];
        let mut pmu = after(&A53, &chained);
        pmu.advance(0, (2 << 32) + 0x11);
        let read = [Count(0), Count(1), Count(2), Pmovsclr].map(|register| pmu.read(register, &A53).unwrap());
        assert_eq!(read, [1, 3, 1, 1]);
        assert_eq!([0, 1, 2].map(|index| pmu.event(index)), [Some(8), None, None]);
        assert!(!pmu.only_counts_cycles());
    }

    #[test]
    fn another_threads_events_displace_none_of_a_threads_own() {
        let mut pmu = after(&A53, &[(Type(0), 3)]);
        pmu.fill_in_events(&after(&A53, &[(Type(0), 8), (Type(1), 8)]));
        assert_eq!([0, 1, 2].map(|index| pmu.event(index)), [Some(3), Some(8), None]);
    }

    #[test]
    fn the_real_pmus_design_shows() {
        let mut pmu = after(&A53, &[(Pmselr, 6), (Pmxevcntr, 9)]);
        let read = [Pmcr, Pmcntenset, Pmceid(2), Pmxevcntr].map(|register| pmu.read(register, &A53));
        assert_eq!(read, [0x3041, 0x8000_003f, 7, 0].map(Ok));
        for (register, design) in [(Count(6), A53), (Pmswinc, A53), (Count(0), A7), (Type(CYCLES), A7)] {
            assert_eq!(pmu.read(register, &design), Err(Unanswered::Undefined), "{register:?}");
        }
        assert_eq!(pmu.write(Pmceid(0), 0, &A53), Err(Unanswered::Undefined));
    }

    #[test]
    fn a_selection_that_may_have_been_missed_is_never_guessed() {
        let mut pmu = after(&A53, &[]);
        pmu.forget_selection();
        assert_eq!(pmu.write(Pmxevtyper, 8, &A53), Err(Unanswered::SelectionUnknown));
        pmu.write(Pmselr, 2, &A53).and_then(|()| pmu.write(Pmxevtyper, 8, &A53)).unwrap();
        assert_eq!(pmu.event(2), Some(8));
    }
}
