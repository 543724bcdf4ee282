//! What each register does in one side's view, while everything traps.
//!
//! A counter that the core lacks is held by neither side, so no index from the OS reaches the hardware.
//! Registers of versions that the monitor hides read as zero and ignore writes.

use super::lender::{CYCLES, Lender, Side};
use super::register::{Hardware, Part, Register};
use pmuboot_abi::Access;
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMCR, PMEVTYPER, PMUSERENR};

/// The bits of PMCR that are not its ID.
const CONTROLS: u32 = (1 << PMCR::N.shift) - 1;
/// The event that makes a counter the upper half of the one before. A carry may arrive after a trap has begun.
const CHAIN: u32 = 0x1e;

impl<H: Hardware> Lender<H> {
    /// Reads a register into `value`, or writes it from there.
    ///
    /// For the user, [`close`](Self::close) comes before any access but the read of a count.
    #[inline(never)]
    pub(super) fn access(&mut self, side: Side, register: Register, value: &mut u64, reads: bool) {
        // Nearly half of a sample's accesses.
        if register == Register::PMCR {
            return if reads {
                *value = self.view(side).control.into()
            } else {
                self.write_control(side, *value as u32)
            };
        }
        let Some((part, index)) = register.counter(self.view(side).selected) else {
            return if reads {
                *value = self.read(side, register)
            } else {
                self.write(side, register, *value as u32)
            };
        };
        match (part, reads) {
            (Part::Count, true) => self.read_count(side, index, value),
            (Part::Count, false) => self.set_count(side, index, *value),
            (Part::Type, true) => *value = self.kind(side, index),
            (Part::Type, false) => self.set_kind(side, index, *value),
        }
    }

    #[inline(always)]
    fn read(&mut self, side: Side, register: Register) -> u64 {
        self.rewind();
        let (pmu, view) = (self.pmu, &self.views[side as usize]);
        match register {
            Register::PMCNTENSET | Register::PMCNTENCLR => view.enabled.into(),
            Register::PMOVSSET | Register::PMOVSCLR => {
                (view.flags | pmu.get(Register::PMOVSCLR) as u32 & view.holds).into()
            }
            Register::PMINTENSET | Register::PMINTENCLR => view.interrupts.into(),
            Register::PMSELR => view.selected.into(),
            Register::PMUSERENR => view.access.into(),
            Register::PMCEID0 => pmu.get(Register::PMCEID0),
            Register::PMCEID1 => pmu.get(Register::PMCEID1),
            Register::PMCEID2 => pmu.get(Register::PMCEID0) >> 32,
            Register::PMCEID3 => pmu.get(Register::PMCEID1) >> 32,
            Register::PMMIR => pmu.get(Register::PMMIR),
            _ => 0,
        }
    }

    /// The view in which a process reads a count.
    #[inline(always)]
    pub(super) fn shown_view(&self, index: u32) -> Side {
        if self.shown >> index & 1 != 0 { Side::Kernel } else { Side::User }
    }

    #[inline(never)]
    pub(super) fn read_count(&mut self, side: Side, index: u32, value: &mut u64) {
        if (side, index) == (Side::User, CYCLE_COUNTER) {
            *value = self.user_cycles().0;
            // A board may give the PMU no interrupt.
            return self.rewind();
        }
        let view = &self.views[side as usize];
        *value = match (index, view.holds >> index & 1 != 0) {
            (CYCLE_COUNTER, true) => self.pmu.get(Register::PMCCNTR),
            (CYCLE_COUNTER, false) => view.cycles,
            (_, true) => {
                self.pmu.set(Register::PMSELR, index.into());
                self.pmu.get(Register::PMXEVCNTR)
            }
            (_, false) => self.spares[side as usize][index as usize % 32].count,
        };
    }

    #[inline(always)]
    pub(super) fn kind(&self, side: Side, index: u32) -> u64 {
        if self.views[side as usize].owns >> index & 1 == 0 {
            return self.spares[side as usize][index as usize].kind;
        }
        self.pmu.set(Register::PMSELR, index.into());
        self.pmu.get(Register::PMXEVTYPER)
    }

    #[inline(always)]
    fn write(&mut self, side: Side, register: Register, word: u32) {
        let (pmu, view) = (self.pmu, &mut self.views[side as usize]);
        let counters = word & view.present;
        match register {
            Register::PMCNTENSET => view.enabled |= counters,
            Register::PMCNTENCLR => view.enabled &= !counters,
            Register::PMINTENSET => view.interrupts |= counters,
            Register::PMINTENCLR => view.interrupts &= !counters,
            Register::PMOVSSET => view.flags |= counters,
            Register::PMOVSCLR => {
                view.flags &= !counters;
                return pmu.set(Register::PMOVSCLR, (counters & view.holds).into());
            }
            Register::PMSELR => return view.selected = word % 32,
            Register::PMUSERENR if word != view.access => return self.set_access(side, word),
            Register::PMSWINC => return self.increment(side, counters),
            _ => return,
        }
        self.settle(side == Side::User);
    }

    #[inline(always)]
    fn write_control(&mut self, side: Side, value: u32) {
        let view = self.view(side);
        let changed = (value ^ view.control) & CONTROLS;
        if changed & !PMCR::E::SET.value != 0 {
            return self.reconfigure(side, value);
        }
        view.control ^= changed;
        self.settle(side == Side::User);
    }

    /// A write to PMCR that does more than stop or start.
    #[inline(never)]
    fn reconfigure(&mut self, side: Side, value: u32) {
        // Only the hardware knows which bits it has.
        self.pmu.set(Register::PMCR, (value & !(PMCR::P::SET + PMCR::C::SET).value).into());
        self.view(side).control = self.control_for(side);
        let events = if PMCR::P.is_set(value) { self.view(side).present & !CYCLES } else { 0 };
        let mut zeroed = events | PMCR::C.read(value) << CYCLE_COUNTER;
        while zeroed != 0 {
            self.set_count(side, zeroed.trailing_zeros(), 0);
            zeroed &= zeroed - 1;
        }
        self.settle(true);
    }

    #[inline(always)]
    fn set_access(&mut self, side: Side, value: u32) {
        // The kernel may grant reading alone, and under the lock nothing beyond the policy.
        let refused = !PMUSERENR::ER.is_set(value) || self.pmu.locked() && self.view(Side::User).access == 0;
        self.view(side).access = match side {
            Side::User => value,
            Side::Kernel if refused => 0,
            Side::Kernel => Access::Read.pmuserenr(),
        };
        self.settle(true);
    }

    #[inline(never)]
    fn set_count(&mut self, side: Side, index: u32, value: u64) {
        let index = index % 32;
        let held = self.view(side).holds >> index & 1 != 0;
        if index == CYCLE_COUNTER {
            self.view(side).cycles = value;
            if held {
                self.load_cycles();
            }
        } else if held {
            self.pmu.set(Register::PMSELR, index.into());
            self.pmu.set(Register::PMXEVCNTR, value);
        } else {
            self.spares[side as usize][index as usize].count = value;
        }
    }

    #[inline(always)]
    fn set_kind(&mut self, side: Side, index: u32, mut value: u64) {
        // perf asks for EL2 by default, and would then count the monitor's work on its behalf.
        if side == Side::Kernel && PMEVTYPER::EVENT.read(value as u32) != CHAIN {
            value &= !u64::from(PMEVTYPER::NSH::SET.value);
        }
        if self.view(side).owns >> index & 1 != 0 {
            self.pmu.set(Register::PMSELR, index.into());
            self.pmu.set(Register::PMXEVTYPER, value);
        } else {
            self.spares[side as usize][index as usize].kind = value;
        }
        // The two filters of a lent cycle counter may have come to differ, or to agree.
        self.settle((self.loans.lent & 1 << index) == CYCLES);
    }

    /// PMSWINC. From EL2 it would miss a counter that does not count there, so each is made to for a moment.
    #[inline(always)]
    fn increment(&mut self, side: Side, counters: u32) {
        let (pmu, view) = (self.pmu, self.view(side));
        let mut counters = counters & view.holds & !CYCLES;
        while counters != 0 {
            let index = counters.trailing_zeros();
            counters &= counters - 1;
            pmu.set(Register::PMSELR, index.into());
            let kind = pmu.get(Register::PMXEVTYPER);
            // The kernel's bits, P and NSK, are each one above the user's.
            let filter = kind as u32 >> side as u32;
            if PMEVTYPER::EVENT.read(kind as u32) == 0
                && PMEVTYPER::U.read(filter) == PMEVTYPER::NSU.read(filter)
            {
                pmu.set(Register::PMXEVTYPER, PMEVTYPER::NSH::SET.value.into());
                pmu.synchronize();
                pmu.set(Register::PMSWINC, 1 << index);
                pmu.synchronize();
                pmu.set(Register::PMXEVTYPER, kind);
            }
        }
    }
}
