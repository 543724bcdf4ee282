//! What the library needs from a core and its OS. [`Native`](crate::Native) is the real one.

use crate::{Error, Family};

/// The registers that the library uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are Arm's")]
pub enum Register {
    Pmcr,
    Pmcntenset,
    Pmovsclr,
    Pmselr,
    Pmccntr,
    Pmxevtyper,
    Pmxevcntr,
    Pmuserenr,
    Pmintenclr,
    Pmceid0,
    /// AArch64's direct view of an event counter below [`MAX_EVENTS`](crate::MAX_EVENTS).
    Pmevcntr(usize),
    /// ARM11's control register.
    Pmnc,
    /// ARM11's cycle counter.
    Ccnt,
    /// ARM11's event counter 0 or 1.
    Pmn(usize),
    /// ARM1176's Access Validation Control Register.
    Validation,
}

/// Where the caller runs. Two equal values mean that it stayed there in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The core, if the caller can know it.
    pub core: Option<u32>,
    /// A number that changes whenever the caller may have changed core.
    pub moves: u64,
}

/// A core, as seen from one privilege level.
pub trait Machine {
    /// Whether the caller runs in AArch64, where the cycle counter reads as 64 bits.
    const AARCH64: bool;

    /// Reads a register.
    fn read(&self, register: Register) -> u64;
    /// Writes a register. The cycle counters, `Pmevcntr` and `Pmceid0` are only ever read, and ignore this.
    fn write(&self, register: Register, value: u32);
    /// An instruction synchronization barrier.
    fn barrier(&self);
    /// Runs a loop whose every turn takes at least one cycle.
    fn spin(&self, turns: usize);

    /// Whether the caller is above user mode, where PMUSERENR does not apply.
    fn privileged(&self) -> bool;
    /// The family, as far as it can be told without touching the PMU.
    fn family(&self) -> Family;
    /// Whether reading `register` would raise an exception. False where that cannot be told.
    fn faults(&self, register: Register) -> Result<bool, Error>;
    /// Where the caller runs now.
    fn place(&self) -> Place;
    /// A clock that does not depend on the PMU.
    fn nanoseconds(&self) -> Option<u64>;
}
