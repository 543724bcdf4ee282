//! Raspberry Pi 5, 500 and Compute Module 5 (BCM2712), whose boot loader brings its own PSCI firmware.

use crate::armv8_el2;
use crate::board::{Board, Checked, Core, Qemu};
use crate::pi::PI_5;

pub const BOARD: Board = Board {
    name: "rpi5",
    runs_as: "EL2 monitor around the card's kernel",
    started_by: "kernel= in config.txt",
    checked: Checked::Emulated("its device tree on QEMU virt; no emulator has the board"),
    compatibles: &["brcm,bcm2712"],
    qemu: Some(Qemu { machine: "virt,virtualization=on", cpu: Some("cortex-a76") }),
    pi: Some(PI_5),
    core: Core::CortexA76,
    ..armv8_el2::BOARD
};
