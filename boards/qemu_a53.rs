//! QEMU's `virt` machine with `secure=on` and any ARMv8 core.

use crate::board::{Board, Checked, Core, Kind, Qemu, Uart};
use crate::monitor::{Chip, Doorbell, Gic, Handoff, Level, Monitor, Power, PowerController};
use crate::region::Region;

pub const BOARD: Board = Board {
    name: "qemu-a53",
    runs_as: "EL3 monitor, PSCI",
    started_by: "-M virt,secure=on -bios",
    checked: Checked::Emulated("QEMU virt"),
    compatibles: &["linux,dummy-virt"],
    qemu: Some(Qemu { machine: "virt,secure=on,virtualization=on", cpu: Some("cortex-a53") }),
    pi: None,
    core: Core::AnyArmv8,
    console: Some(Uart::Pl011(0x0900_0000)),
    latch: true,
    kind: Kind::Monitor(MONITOR),
};

pub const MONITOR: Monitor = Monitor {
    level: Level::El3,
    cores: 8,
    stack_bytes: 640,
    timer_hz: 0,
    // Flash and RAM that only the Secure world can reach.
    image: Region::new(0, 64 << 20),
    loader_offset: 0x3000,
    secure_ram: Some(Region::new(0x0e00_0000, 16 << 20)),
    resident_limit: 16 << 10,
    // Between the device tree and the kernel.
    loader_ram: Region::new(0x401e_0000, 128 << 10),
    // Where the kernel goes, once the tree is back at the start of RAM. It has as much room there.
    tree_room: Region::new(0x4020_0000, 0x1e_0000),
    chip: Chip::Ready,
    doorbell: Doorbell::Gic(Gic {
        distributor: 0x0800_0000,
        cpu_interface: 0x0801_0000,
        redistributors: Some(0x080a_0000),
    }),
    power: Power::Psci(PowerController::Pl061(0x090b_0000)),
    handoff: Handoff::FwCfg { base: 0x0902_0000, ram: 0x4000_0000 },
};
