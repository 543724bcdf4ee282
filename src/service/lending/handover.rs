//! Moving counters between the two views and the hardware.
//!
//! A counter is lent from when the kernel first runs it until the kernel disables it, or a process finds the
//! kernel's PMU stopped. So the stop and start around each of perf's samples move nothing.
//!
//! The kernel's counters never count at EL2, so they stand still while any of this runs.
//!
//! The cycle counter has one filter. While it is lent under another than the user's, the lowest event counter
//! that the kernel is not using stands in for it, and counts cycles under the user's filter.

use super::lender::{CYCLES, Lender, Side, State};
use super::register::{Hardware, Register};
use crate::pmu::ALL;
use core::mem::replace;
use pmuboot_abi::loans::{CYCLES_DISTURBED, EVENTS_DISTURBED, MARKS};
use pmuboot_abi::pmu::{CPU_CYCLES, CYCLE_COUNTER, PMCR, PMEVTYPER, PMUSERENR};
use pmuboot_abi::{Access, clean};

/// Where a stand-in starts. It may have only 32 bits, so half-way through those it overflows, at either width.
/// The kernel's handler then finds nothing of its own, but its look at the flags lets the monitor start it again.
const STAND_IN_START: u64 = i32::MIN as u64;

impl<H: Hardware> Lender<H> {
    /// Brings the user's view in memory up to date. From `Open` that leads to `Idle`.
    #[inline(never)]
    pub(super) fn close(&mut self) {
        if self.state != State::Open {
            return self.catch_up();
        }
        let pmu = self.pmu;
        self.mark = pmu.get(Register::PMCCNTR);
        let user = &mut self.views[Side::User as usize];
        user.cycles = self.mark;
        user.control = pmu.get(Register::PMCR) as u32;
        user.enabled = pmu.get(Register::PMCNTENSET) as u32;
        user.flags = pmu.get(Register::PMOVSCLR) as u32;
        user.selected = pmu.get(Register::PMSELR) as u32;
        pmu.trap_all(true);
        self.state = State::Idle;
        self.lend(0);
    }

    /// From `Idle` to `Open`.
    #[inline(always)]
    pub(super) fn open(&mut self) {
        self.lend(0);
        let (pmu, user) = (self.pmu, *self.view(Side::User));
        pmu.set(Register::PMCR, user.control.into());
        pmu.set(Register::PMCNTENCLR, (!user.enabled).into());
        pmu.set(Register::PMCNTENSET, user.enabled.into());
        pmu.set(Register::PMCCNTR, user.cycles);
        pmu.set(Register::PMOVSCLR, CYCLES.into());
        pmu.set(Register::PMOVSSET, user.flags.into());
        pmu.set(Register::PMSELR, user.selected.into());
        pmu.set(Register::PMUSERENR, user.access.into());
        pmu.trap_all(false);
        self.state = State::Open;
    }

    /// Makes the hardware follow a write to a view. `changed` if more than the kernel's enables may differ.
    #[inline(never)]
    pub(super) fn settle(&mut self, changed: bool) {
        if self.state == State::Live {
            self.pause();
        }
        let kernel = *self.view(Side::Kernel);
        let runs = PMCR::E.is_set(kernel.control);
        let wanted = if runs { kernel.enabled } else { kernel.enabled & kernel.owns };
        if changed || wanted != kernel.owns {
            self.lend(wanted);
        }
        if runs {
            self.resume();
        }
    }

    /// Stops the kernel's counters, and their interrupts with them.
    #[inline(never)]
    pub(super) fn pause(&mut self) {
        let (pmu, kernel) = (self.pmu, self.view(Side::Kernel));
        if kernel.holds & CYCLES != 0 {
            kernel.cycles = pmu.get(Register::PMCCNTR);
        }
        kernel.flags |= pmu.get(Register::PMOVSCLR) as u32 & kernel.holds;
        kernel.holds &= !CYCLES;
        pmu.set(Register::PMCNTENCLR, kernel.holds.into());
        pmu.set(Register::PMINTENCLR, ALL);
        self.state = State::Idle;
    }

    /// From `Idle` to `Live`.
    #[inline(always)]
    fn resume(&mut self) {
        let (pmu, lent, stand_in) = (self.pmu, self.view(Side::Kernel).owns, self.stand_in);
        if lent & CYCLES != 0 {
            self.load_cycles();
        }
        let kernel = self.view(Side::Kernel);
        kernel.holds = lent;
        pmu.set(Register::PMOVSCLR, lent.into());
        pmu.set(Register::PMOVSSET, (kernel.flags & lent).into());
        pmu.set(Register::PMINTENSET, (kernel.interrupts & lent | stand_in).into());
        pmu.set(Register::PMCNTENSET, lent.into());
        self.state = State::Live;
    }

    /// Puts the kernel's count into the cycle counter. The mark moves with it, so the user's goes on.
    #[inline(always)]
    pub(super) fn load_cycles(&mut self) {
        let cycles = self.view(Side::Kernel).cycles;
        if self.stand_in == 0 {
            self.mark = self.mark.wrapping_sub(self.pmu.get(Register::PMCCNTR)).wrapping_add(cycles);
        }
        self.pmu.set(Register::PMCCNTR, cycles);
    }

    /// With the kernel's counters stopped, gives it these counters and the user all others, and runs the user's.
    #[inline(never)]
    pub(super) fn lend(&mut self, lent: u32) {
        self.catch_up();
        let (pmu, asleep) = (self.pmu, self.state == State::Asleep);
        // Cycles that the user's divider has yet to make a step of.
        let remainder = self.clock().wrapping_sub(self.mark);
        pmu.set(Register::PMCNTENCLR, (!CYCLES).into());
        let user = self.view(Side::User);
        user.flags |= pmu.get(Register::PMOVSCLR) as u32 & user.holds;
        pmu.set(Register::PMOVSCLR, ALL);

        let free = if asleep { 0 } else { user.present & !lent };
        let filter = self.cycle_filter(Side::User);
        let filtered = lent & CYCLES != 0 && filter != self.cycle_filter(Side::Kernel);
        self.stand_in = if filtered { free & free.wrapping_neg() } else { 0 };
        self.loans.lent = lent | self.stand_in;
        self.transfer([free & !self.stand_in, lent]);
        if self.stand_in != 0 {
            pmu.set(Register::PMSELR, self.stand_in.trailing_zeros().into());
            pmu.set(Register::PMXEVTYPER, (filter | CPU_CYCLES).into());
            pmu.set(Register::PMXEVCNTR, STAND_IN_START);
        }
        self.mark = self.clock().wrapping_sub(remainder);
        let [user, kernel] = &self.views;

        // There is one LP for all event counters. The user's divider is applied in software.
        let long_events = if kernel.holds != 0 { kernel.control } else { user.control } & PMCR::LP::SET.value;
        let long_cycles = kernel.control & PMCR::LC::SET.value;
        pmu.set(Register::PMCR, (PMCR::E::SET.value | long_events | long_cycles).into());
        let running = if PMCR::E.is_set(user.control) { user.enabled & user.holds } else { 0 };
        pmu.set(Register::PMCNTENSET, (running | self.stand_in | CYCLES).into());
        // Linux leaves its grant standing when a task's last event goes, and the next task must not inherit it.
        let granted = if lent == 0 { 0 } else { kernel.access };
        // EN alone, because QEMU lets what the other bits allow pass the monitor's trap.
        pmu.set(Register::PMUSERENR, PMUSERENR::EN.val((user.access | granted != 0).into()).value.into());
        // Linux zeroes the counters that it does not use before it grants access, so as to give nothing away.
        self.shown = match (granted, user.access) {
            (0, _) => 0,
            (_, 0) => u32::MAX,
            _ => lent,
        };
        if !asleep {
            // Only a core with no event counters at all has no stand-in to give.
            self.stamp(filtered && self.stand_in == 0);
        }
    }

    /// A side's PMCCFILTR, without what it may have written where an event counter has its event.
    #[inline(always)]
    fn cycle_filter(&self, side: Side) -> u32 {
        self.kind(side, CYCLE_COUNTER) as u32 & !PMEVTYPER::EVENT::SET.value
    }

    /// Puts each side's new counters into the hardware, and those that it no longer owns into memory.
    #[inline(always)]
    fn transfer(&mut self, owns: [u32; 2]) {
        let Self { views: [user, kernel], spares, pmu, .. } = self;
        let mut moving = (user.owns ^ owns[0]) | (kernel.owns ^ owns[1]);
        while moving != 0 {
            let index = moving.trailing_zeros();
            moving &= moving - 1;
            let owner = |[user, kernel]: [u32; 2]| {
                ((user | kernel) >> index & 1 != 0).then_some((kernel >> index & 1) as usize)
            };
            pmu.set(Register::PMSELR, index.into());
            if let Some(side) = owner([user.owns, kernel.owns]) {
                let spare = &mut spares[side][index as usize % 32];
                spare.kind = pmu.get(Register::PMXEVTYPER);
                if index != CYCLE_COUNTER {
                    spare.count = pmu.get(Register::PMXEVCNTR);
                }
            }
            if let Some(side) = owner(owns) {
                let spare = spares[side][index as usize % 32];
                pmu.set(Register::PMXEVTYPER, spare.kind);
                if index != CYCLE_COUNTER {
                    pmu.set(Register::PMXEVCNTR, spare.count);
                }
            }
        }
        [user.owns, kernel.owns] = owns;
        (user.holds, kernel.holds) = (user.owns & !CYCLES, kernel.owns & !CYCLES);
    }

    /// Records which of the user's counters the loans now disturb.
    #[inline(always)]
    fn stamp(&mut self, filtered: bool) {
        let Self { views: [user, _], loans, .. } = self;
        let cycles = (loans.lent & CYCLES != 0) & (filtered | (self.shown != 0));

        // True from the change that begins a disturbance up to the one that ends it.
        let advance = |stamp: &mut u32, disturbed: bool| {
            let before = *stamp;
            *stamp = before.wrapping_add((before ^ u32::from(disturbed)) & 1);
            (before | *stamp) & 1 != 0
        };
        let events = advance(&mut loans.events, loans.lent & !CYCLES != 0);
        let cycles = advance(&mut loans.cycles, cycles);
        let marked = (*MARKS.start()..=EVENTS_DISTURBED).contains(&user.selected);
        if user.access == Access::Read.pmuserenr() && marked && (events || cycles) {
            user.selected = if cycles { CYCLES_DISTURBED } else { EVENTS_DISTURBED };
        }
    }

    /// What the user's cycle count is worked out from.
    #[inline(always)]
    fn clock(&self) -> u64 {
        let Some(index) = self.stand_in.checked_ilog2() else { return self.pmu.get(Register::PMCCNTR) };
        self.pmu.set(Register::PMSELR, index.into());
        self.pmu.get(Register::PMXEVCNTR) as i32 as u64
    }

    /// Starts the stand-in again if it has overflowed.
    #[inline(always)]
    pub(super) fn rewind(&mut self) {
        if self.pmu.get(Register::PMOVSCLR) as u32 & self.stand_in != 0 {
            self.settle(true);
        }
    }

    /// The user's cycle count now, and the mark that goes with it.
    #[inline(always)]
    pub(super) fn user_cycles(&self) -> (u64, u64) {
        let user = &self.views[Side::User as usize];
        let shift = if clean::divides(user.control) { clean::DIVIDER.ilog2() } else { 0 };
        let steps = self.clock().wrapping_sub(self.mark) >> shift;
        let runs = PMCR::E.is_set(user.control & user.enabled >> CYCLE_COUNTER);
        (user.cycles.wrapping_add(if runs { steps } else { 0 }), self.mark.wrapping_add(steps << shift))
    }

    /// Brings the user's cycle count and its flag up to date. Comes before any change to what they depend on.
    #[inline(never)]
    pub(super) fn catch_up(&mut self) {
        let cycles;
        (cycles, self.mark) = self.user_cycles();
        let user = self.view(Side::User);
        let before = replace(&mut user.cycles, cycles);
        if cycles < before || !PMCR::LC.is_set(user.control) && cycles >> 32 != before >> 32 {
            user.flags |= CYCLES;
        }
    }
}
