//! What the library needs from a core and its OS. [`Native`](crate::Native) is the real one.

pub use crate::changes::Changes;
use crate::error::Error;
use crate::events::Model;
use pmuboot_abi::loans::Loans;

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

/// Where the caller runs, and how often it has left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The core, if the caller can know it.
    pub core: Option<u32>,
    /// A number that changes whenever the caller may have changed core.
    pub moves: u64,
    /// How often the caller has been switched out, if an OS counts that.
    pub switches: Option<u32>,
}

/// A core, as seen from one privilege level.
pub trait Hardware {
    /// Whether the caller runs in AArch64, where the cycle counter reads as 64 bits.
    const AARCH64: bool;

    /// Reads a register.
    fn read(&self, register: Register) -> u64;
    /// Writes a register. The cycle counters and `Pmevcntr` are only ever read, and ignore this.
    fn write(&self, register: Register, value: u32);
    /// An instruction synchronization barrier.
    fn barrier(&self);
    /// Runs a loop whose every turn takes at least one cycle.
    fn spin(&self, turns: usize);

    /// Whether the caller is above user mode, where PMUSERENR does not apply.
    fn privileged(&self) -> bool;
    /// The model, as far as it can be told without touching the PMU.
    fn model(&self) -> Model;
    /// Whether reading `register` would raise an exception. False where that cannot be told.
    fn faults(&self, register: Register) -> Result<bool, Error>;
    /// Where the caller runs now.
    fn place(&self) -> Place;
    /// A clock that does not depend on the PMU.
    fn nanoseconds(&self) -> Option<u64>;

    /// The time, and how much of it the calling thread has run for, in nanoseconds. Zeros if no OS tells.
    fn times(&self) -> [u64; 2] {
        [0; 2]
    }

    /// Where all of the program's samples on `core` note what they change.
    fn changes(&self, _core: Option<u32>) -> Option<&Changes> {
        None
    }

    /// The Main ID Register, if the caller can read it.
    fn midr(&self) -> Option<u32> {
        None
    }

    /// Whether the core has AArch32, if the caller can know it.
    fn has_aarch32(&self) -> Option<bool> {
        None
    }

    /// PMCEID0 and PMCEID1, as wide as the caller's registers. Called only on ARMv8, with `Full` access.
    fn common_events(&self) -> Option<[u64; 2]> {
        None
    }

    /// Asks a sharing monitor what it has lent, by a read of `Pmcr` or `Pmuserenr`.
    fn loans(&self, _: Register) -> Option<Loans> {
        None
    }
}
