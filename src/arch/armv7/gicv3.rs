//! No ARMv7 core has a GICv3's system registers, so nothing calls past [`present`].

pub fn present() -> bool {
    false
}

pub fn init_core() {}

pub fn ring(_core: usize) {}

pub fn acknowledge() -> bool {
    false
}

pub fn mute_os() {}
