//! Any ARMv8 board whose boot loader starts an arm64 kernel at EL2, above PSCI firmware.

use crate::board::{Board, Checked, Core, Kind, Qemu};
use crate::monitor::{Chip, Doorbell, Handoff, Level, Monitor, Power};
use crate::region::Region;

/// The board.
pub const BOARD: Board = Board {
    name: "armv8-el2",
    runs_as: "EL2 monitor above any PSCI firmware",
    started_by: "U-Boot booti or extlinux",
    checked: Checked::Emulated("QEMU virt with TF-A and U-Boot"),
    compatibles: &[],
    qemu: Some(Qemu { machine: "virt,virtualization=on", cpu: Some("cortex-a53") }),
    pi: None,
    core: Core::AnyArmv8,
    console: None,
    latch: true,
    kind: Kind::Monitor(MONITOR),
};

/// Addresses count from wherever the image was loaded.
pub const MONITOR: Monitor = Monitor {
    level: Level::El2,
    cores: 256,
    stack_bytes: 768,
    timer_hz: 0,
    image: Region::new(0, 512 << 20),
    loader_offset: 128 << 10,
    secure_ram: None,
    // The cores' memory may take the place of the loader's code, which is done by then, but not of its RAM.
    resident_limit: 0xe_0000,
    loader_ram: Region::new(0xe_0000, 0x8000),
    // For a tree with no `no-map` node of ours. One that has it goes after the kernel.
    tree_room: Region::new(0xe_8000, 0x11_8000),
    chip: Chip::Ready,
    doorbell: Doorbell::None,
    power: Power::Forwarded,
    handoff: Handoff::LinuxImage { kernel_offset: 2 << 20 },
};

/// Each core's stack and state. They follow the monitor's code and common data.
pub const CORE_BYTES: u64 = 2560;

/// What must be kept from the OS on a machine with this many cores, in the largest pages that it may use.
pub const fn resident_bytes(with_one_core: u64, cores: usize) -> u64 {
    const PAGE_BYTES: u64 = 64 << 10;
    let others = CORE_BYTES.saturating_mul(cores.saturating_sub(1) as u64);
    with_one_core.saturating_add(others).saturating_add(PAGE_BYTES - 1) & !(PAGE_BYTES - 1)
}

/// Room for the edited device tree, which Linux must not find in the monitor's 2 MiB block: 1 MiB and the edits.
pub const TREE_BYTES: u64 = (1 << 20) + (64 << 10);

/// The `image_size` of a wrapped kernel whose BSS ends this far into the image. The edited tree comes last.
pub const fn memory_bytes(kernel_end: u64) -> u64 {
    (kernel_end.saturating_add(0xfff) & !0xfff).saturating_add(TREE_BYTES)
}
