//! `pmuboot.efi`: a UEFI application or driver that wraps no kernel. It works in three steps.
//!
//! 1. [`install`](program::install) runs from the boot loader. It reserves the monitor's memory, leaves a copy of
//!    itself behind and returns.
//! 2. When Linux's stub is about to leave boot services, the copy [checks the cores](program::hook), which are final by
//!    then, and says what it decided.
//! 3. It returns from ExitBootServices at EL1, above the monitor.
//!
//! Any other OS never meets it.

#![no_std]
#![no_main]

mod program {
    pub mod crossing;
    pub mod entry;
    pub mod hook;
    pub mod install;
    pub mod memory;
    pub mod report;
    pub mod uefi;
}
