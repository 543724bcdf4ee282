//! Stands in for the registers on other architectures, where opening the PMU fails before any is used.

use crate::machine::Register;

pub const IS_ARM: bool = false;

pub fn read(_: Register) -> u64 {
    0
}

pub fn write(_: Register, _: u32) {}

pub fn isb() {}

pub fn spin(_: usize) {}

pub fn midr() -> u32 {
    0
}
