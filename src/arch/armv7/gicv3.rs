//! No ARMv7 core has a GICv3's system registers, and the loader refuses a machine with one.

pub fn init_core() {}

pub fn ring(_core: usize) {}

pub fn acknowledge() -> bool {
    false
}

pub fn mute_os() {}
