//! Stands in for the registers on other architectures, where opening the PMU fails before any is used.

use crate::hardware::Register;
use pmuboot_abi::loans::Loans;

pub const IS_ARM: bool = false;

pub fn read(_: Register) -> u64 {
    0
}

pub fn write(_: Register, _: u32) {}

pub fn isb() {}

pub fn spin(_: usize) {}

pub fn has_aarch32() -> bool {
    false
}

pub fn common_events() -> [u64; 2] {
    [0; 2]
}

pub fn loans(_: Register) -> Option<Loans> {
    None
}

pub fn midr() -> u32 {
    0
}
