//! The monitor's memory, sized for the board. At EL2, each core's part lies elsewhere.

use crate::board::{BOARD, MONITOR};
use pmuboot_boards::monitor::Power;
use pmuboot_service::cell::Word;
use pmuboot_service::memory::{Record, Span, Start, System};

/// Whether the OS starts and stops cores through the monitor.
pub const STOPS_CORES: bool = match MONITOR.power {
    Power::Psci(_) | Power::Forwarded => true,
    Power::SpinTable | Power::SingleCore => false,
};
/// The most event counters that a core can have.
pub const COUNTERS: usize = BOARD.core.event_counters();

macro_rules! zeroed {
    ($($(#[$attribute:meta])* $name:ident: $type:ty;)*) => {$(
        $(#[$attribute])*
        // SAFETY: these types hold nothing but cells of integers, for which zero is a value.
        pub static $name: $type = unsafe { core::mem::zeroed() };
    )*};
}
#[cfg(level = "el2")]
pub(crate) use zeroed;

zeroed! {
    // In a section of its own, so that the compiler puts no padding between it and the records.
    #[unsafe(link_section = ".bss.system")]
    SYSTEM: System;
    RAM: [Span; 3];
    RECORDS: [Record; MONITOR.cores];
    STARTS: [Start; MONITOR.cores];
    // A Pi's cores read these only as they start, so they need no room in its page.
    #[cfg_attr(spin_table, unsafe(link_section = ".once.data"))]
    EVENTS: [[Word; COUNTERS]; MONITOR.cores];
}
