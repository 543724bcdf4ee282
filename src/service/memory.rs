//! All that the monitor stores. Each of these starts as zeros, and the platform finds it a place.

use crate::cell::{Byte, Half, Wide, Word};

/// Values of [`Record::power`].
pub mod power {
    /// Parked, or still in reset.
    pub const OFF: u8 = 0;
    /// Between CPU_ON and the core's start.
    pub const PENDING: u8 = 1;
    /// Running the OS, or suspended.
    pub const ON: u8 = 2;
}

/// What all cores have in common.
#[derive(Default)]
pub struct System {
    /// INFO's flags. After boot only LOCK changes them.
    pub features: Byte,
    /// How many cores there are.
    pub cores: Half,
    /// How many event counters the boot core has.
    pub event_counters: Byte,
    /// Whether the cycle counter counts one cycle in 64.
    pub divider: Byte,
}

impl System {
    /// Whether a [`feature`](pmuboot_abi::smc::feature) flag is set.
    #[inline(always)]
    pub fn has(&self, flag: u32) -> bool {
        u32::from(self.features.get()) & flag != 0
    }
}

/// One core's record.
#[derive(Default)]
#[repr(C, align(32))]
pub struct Record {
    /// The access level that the policy asks for, by its number.
    pub access: Byte,
    /// See [`power`].
    pub power: Byte,
    /// The [`Task`](crate::request::Task) that this core has yet to carry out; 0 if none.
    pub request: Byte,
    /// Where cores differ, how many event counters it has: the boot core's number until it first starts.
    pub event_counters: Byte,
    /// The task's w1-w3: its arguments, then its results.
    pub words: [Word; 3],
    /// This core's place in the queue for the lock.
    pub ticket: Word,
    /// When this core's present wait gives up.
    pub deadline: Word,
    /// Traps and other cores' requests served.
    pub entries: Word,
    /// Whether it has ever entered the OS. From then on its counts are kept.
    pub started: Byte,
}

impl Record {
    /// Counts a trap or request. Only the core itself calls this.
    #[inline(always)]
    pub fn count_entry(&self) {
        self.entries.set(self.entries.get().wrapping_add(1));
    }
}

/// Where a core next enters the OS.
#[derive(Default)]
pub struct Start {
    /// The address.
    pub entry: Wide,
    /// What it hands over there.
    pub context: Wide,
}

/// A run of RAM.
#[derive(Default)]
pub struct Span {
    first: Wide,
    bytes: Wide,
}

impl Span {
    /// Makes it the addresses from `first` up to `end`, as far as a pointer reaches.
    #[inline(always)]
    pub fn set(&self, first: u64, end: u64) {
        self.first.set(first as usize);
        self.bytes.set(end.min(usize::MAX as u64).saturating_sub(first) as usize);
    }

    /// Whether `address` is in it.
    #[inline(always)]
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.first.get()) < self.bytes.get()
    }
}

/// User mode's PMU, while the core may be without power.
#[derive(Default)]
pub struct Kept {
    /// Each event counter's PMEVTYPER and count, and last PMCCFILTR and PMCCNTR.
    pub counters: [[Wide; 2]; 32],
    /// PMCR.
    pub control: Word,
    /// PMCNTENSET.
    pub enabled: Word,
    /// PMOVSSET.
    pub flags: Word,
    /// PMSELR.
    pub selected: Word,
    /// PMUSERENR.
    pub access: Word,
}
