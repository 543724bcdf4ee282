//! QEMU's `virt` machine with `secure=on` and a Cortex-A15 or Cortex-A7.

use crate::board::{Board, Core, Kind, Qemu};
use crate::monitor::{Level, Monitor};
use crate::qemu_a53;

pub const BOARD: Board = Board {
    name: "qemu-a15",
    runs_as: "ARMv7 Secure monitor, PSCI",
    qemu: Some(Qemu { machine: "virt,secure=on,virtualization=on", cpu: Some("cortex-a15") }),
    core: Core::CortexA15,
    kind: Kind::Monitor(Monitor { level: Level::Armv7, stack_bytes: 384, ..qemu_a53::MONITOR }),
    ..qemu_a53::BOARD
};
