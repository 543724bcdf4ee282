//! Raspberry Pi 1 and Zero (BCM2835).

use crate::board::{Board, Checked, Core, Kind, Uart};
use crate::pi::PI_1;
use crate::region::Region;
use crate::stage::{STAGE_BYTES, Stage};

pub const BOARD: Board = Board {
    name: "rpi1",
    runs_as: "run-once stage",
    started_by: "armstub= in config.txt",
    checked: Checked::RegisterModel("its c15 registers in Unicorn; boots on QEMU raspi0"),
    compatibles: &["brcm,bcm2835"],
    qemu: None,
    pi: Some(PI_1),
    core: Core::Arm1176,
    // The BCM2835 has the same two UARTs, and a Zero W puts the mini UART on its pins.
    console: Some(Uart::Bcm2837(0x2000_0000)),
    latch: true,
    kind: Kind::Stage(Stage { image: Region::new(0, STAGE_BYTES as u64), ti: None }),
};
