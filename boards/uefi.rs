//! Any ARMv8 machine whose UEFI firmware starts Linux at EL2.

use crate::armv8_el2;
use crate::board::{Board, Checked, Kind, Qemu};
use crate::monitor::{Handoff, Monitor};

pub const BOARD: Board = Board {
    name: "uefi",
    runs_as: "EL2 monitor in an EFI application",
    started_by: "GRUB or systemd-boot",
    checked: Checked::Emulated("QEMU virt with EDK2 and U-Boot"),
    qemu: Some(Qemu { machine: "virt,virtualization=on", cpu: Some("cortex-a72") }),
    kind: Kind::Monitor(Monitor { handoff: Handoff::Efi, ..armv8_el2::MONITOR }),
    ..armv8_el2::BOARD
};
