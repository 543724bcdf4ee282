//! The two views, and the ways in and out of the states.

use super::register::{Hardware, Register};
use pmuboot_abi::clean;
use pmuboot_abi::loans::Loans;
use pmuboot_abi::pmu::{CYCLE_COUNTER, MAX_EVENT_COUNTERS, PMCR};

/// The cycle counter's bit in a mask of counters.
pub(super) const CYCLES: u32 = 1 << CYCLE_COUNTER;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum State {
    /// The core is off or suspended, and all of the user's view is in memory.
    #[default]
    Asleep = 0,
    /// The hardware is the user's view. Only PMCR traps.
    Open,
    /// Everything traps, and the kernel's counters are stopped.
    Idle,
    /// Everything traps, and the kernel's counters run.
    Live,
}

/// Whose PMU an access goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub(super) enum Side {
    /// That of processes and of the SMC calls.
    User,
    /// perf's.
    Kernel,
}

/// One side's PMU, but for the event counters and the types.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))] // Found with one instruction.
pub(super) struct View {
    /// PMCCNTR, as of the last look at the hardware.
    pub cycles: u64,
    /// PMCR.
    pub control: u32,
    /// PMCNTENSET.
    pub enabled: u32,
    /// PMOVSSET, without any flag that only the hardware has yet.
    pub flags: u32,
    /// PMINTENSET.
    pub interrupts: u32,
    /// PMSELR.
    pub selected: u32,
    /// PMUSERENR: the policy for the user, and for the kernel what it grants to the running task.
    pub access: u32,
    /// The counters that it can use.
    pub present: u32,
    /// Those whose type is in the hardware.
    pub owns: u32,
    /// Those whose count and flag are too. The cycle counter never stops for the user, so the kernel holds it
    /// only while `Live`, and the user's count is worked out from it.
    pub holds: u32,
}

/// A counter as it is for a side that does not own it.
#[derive(Clone, Copy, Default)]
pub(super) struct Spare {
    pub kind: u64,
    pub count: u64,
}

/// One core's two PMUs. Until the core first starts, all of its bytes are zero.
#[repr(C)] // Keeps what every trap uses within reach of one instruction.
pub struct Lender<H> {
    pub(super) views: [View; 2],
    pub(super) state: State,
    pub(super) loans: Loans,
    /// The event counter that stands in for the user's cycle counter, as a mask; 0 if none does.
    pub(super) stand_in: u32,
    /// The counters that a process reads from the kernel's view, because the kernel has granted it access.
    pub(super) shown: u32,
    /// What the cycle counter, or its stand-in, held when the user's `cycles` was right.
    pub(super) mark: u64,
    pub(super) spares: [[Spare; MAX_EVENT_COUNTERS + 1]; 2],
    pub(super) pmu: H,
}

impl<H: Hardware> Lender<H> {
    /// For a core that has not started yet.
    #[cfg(test)]
    pub fn new(pmu: H) -> Self {
        let (views, state, loans, spares) = Default::default();
        Self { views, state, loans, stand_in: 0, shown: 0, mark: 0, spares, pmu }
    }

    /// Takes the user's view out of the hardware, which may be about to lose power.
    #[inline(always)]
    pub fn sleep(&mut self) {
        if self.state != State::Asleep {
            self.close();
            self.pause();
            self.state = State::Asleep;
            self.lend(self.views[Side::Kernel as usize].owns);
        }
    }

    /// Puts it back, so that the user's counts go on. With `from_reset`, the hardware may hold anything.
    #[inline(always)]
    pub fn wake(&mut self, from_reset: bool) {
        let counters = PMCR::N.read(self.pmu.get(Register::PMCR) as u32);
        self.view(Side::User).present = clean::enables(counters);
        self.view(Side::Kernel).present = clean::enables(counters.saturating_sub(1));
        if from_reset {
            self.view(Side::Kernel).control = self.control_for(Side::Kernel) & !PMCR::E::SET.value;
        }
        self.mark = self.pmu.get(Register::PMCCNTR);
        self.pmu.trap_all(true);
        // Whatever runs or may interrupt is the kernel's now, and is stopped as such.
        self.state = State::Live;
        self.settle(true);
    }

    /// Reads the user's view, or writes `value` to it, for an SMC call or the policy.
    #[inline(never)]
    pub fn serve(&mut self, register: Register, reads: bool, mut value: u64) -> u64 {
        self.close();
        self.access(Side::User, register, &mut value, reads);
        value
    }

    /// Carries out any access that trapped. `value` is the instruction's general register.
    #[inline(always)]
    pub(super) fn trap(&mut self, side: Side, register: Register, reads: bool, value: &mut u64) {
        if self.state == State::Open && register == Register::PMCR {
            match (side, reads) {
                (Side::User, true) => return *value = self.pmu.get(Register::PMCR),
                (Side::User, false) => return self.pmu.set(Register::PMCR, *value),
                // A stop reads first, so this ends a reset, whose first write has hit the user's enables.
                // Linux makes one with no PSCI call before it when it hibernates, or gives up a suspend.
                (Side::Kernel, false) => self.pmu.set(Register::PMCNTENSET, u32::MAX.into()),
                (Side::Kernel, true) => {}
            }
        }
        self.close();
        self.access(side, register, value, reads);
        // With nothing to open for, the traps stay, and keep the kernel's writes from PMUSERENR.
        if side == Side::User && self.state == State::Idle && self.view(Side::User).access != 0 {
            self.open();
        }
    }

    /// The hardware's PMCR as a side sees it. The kernel is told of one event counter fewer, so that one is
    /// always free to stand in for the user's cycle counter.
    #[inline(always)]
    pub(super) fn control_for(&self, side: Side) -> u32 {
        let control = self.pmu.get(Register::PMCR) as u32;
        let withheld = side == Side::Kernel && PMCR::N.read(control) != 0;
        control - PMCR::N.val(withheld.into()).value
    }

    #[inline(always)]
    pub(super) fn view(&mut self, side: Side) -> &mut View {
        &mut self.views[side as usize]
    }
}
