//! No ARMv7 core has a GICv3's system registers, so no ARMv7 board names redistributors and none of this runs.

pub fn init_core() {}

pub fn ring(_core: usize) {}

pub fn acknowledge() -> bool {
    false
}

pub fn mute_os() {}
