//! Raspberry Pi 4, 400 and Compute Module 4 (BCM2711) in 64-bit mode.

use crate::board::{Board, Checked, Core, Kind, Qemu, Uart};
use crate::monitor::{Chip, Doorbell, Gic, Monitor};
use crate::pi::PI_4;
use crate::rpi3;

pub const BOARD: Board = Board {
    name: "rpi4",
    checked: Checked::Emulated("QEMU raspi4b"),
    compatibles: &["brcm,bcm2711"],
    qemu: Some(Qemu { machine: "raspi4b", cpu: None }),
    pi: Some(PI_4),
    core: Core::CortexA72,
    console: Some(Uart::Bcm2837(0xfe00_0000)),
    kind: Kind::Monitor(Monitor {
        timer_hz: 54_000_000,
        // Where they are unless config.txt has arm_peri_high.
        chip: Chip::Bcm2711 {
            local: 0xff80_0000,
            gic: Gic { distributor: 0xff84_1000, cpu_interface: 0xff84_2000, redistributors: None },
        },
        // So the OS finds every interrupt as the stock stub leaves it.
        doorbell: Doorbell::None,
        ..*rpi3::BOARD.monitor().unwrap()
    }),
    ..rpi3::BOARD
};
