//! Raspberry Pi 3 and Zero 2 W (BCM2837) in 64-bit mode.

use crate::board::{Board, Checked, Core, Kind, Qemu, Uart};
use crate::monitor::{Chip, Doorbell, Handoff, Level, Monitor, Power};
use crate::pi::PI_3;
use crate::region::Region;

const LOCAL: usize = 0x4000_0000;

pub const BOARD: Board = Board {
    name: "rpi3",
    runs_as: "EL3 monitor, spin table",
    started_by: "armstub= in config.txt",
    checked: Checked::Emulated("QEMU raspi3b"),
    compatibles: &["brcm,bcm2837"],
    qemu: Some(Qemu { machine: "raspi3b", cpu: None }),
    pi: Some(PI_3),
    core: Core::CortexA53,
    console: Some(Uart::Bcm2837(0x3f00_0000)),
    latch: true,
    kind: Kind::Monitor(Monitor {
        level: Level::El3,
        cores: 4,
        stack_bytes: 304,
        timer_hz: 19_200_000,
        // All below 0x80000, the lowest address that a kernel is loaded at.
        image: Region::new(0, 0xe000),
        loader_offset: 0x2000,
        secure_ram: None,
        // The one page that stock device trees reserve.
        resident_limit: 4096,
        loader_ram: Region::new(0xe000, 0x8000),
        tree_room: Region::new(0x1_6000, 0x6_a000),
        chip: Chip::Bcm2837 { local: LOCAL },
        doorbell: Doorbell::Bcm2836Mailbox(LOCAL),
        power: Power::SpinTable,
        handoff: Handoff::RaspberryPi,
    }),
};
