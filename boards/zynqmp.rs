//! Zynq UltraScale+ MPSoC, for bare-metal programs and RTOSes.

use crate::board::{Board, Checked, Core, Kind, Qemu, Uart};
use crate::monitor::{Chip, Doorbell, Gic, Handoff, Level, Monitor, Power, PowerController};
use crate::region::Region;

pub const BOARD: Board = Board {
    name: "zynqmp",
    runs_as: "EL3 monitor, PSCI; for bare metal and RTOSes",
    started_by: "FSBL or SPL, in BL31's place",
    checked: Checked::Emulated("QEMU xlnx-zcu102"),
    compatibles: &["xlnx,zynqmp"],
    qemu: Some(Qemu { machine: "xlnx-zcu102,secure=on,virtualization=on", cpu: None }),
    pi: None,
    core: Core::CortexA53,
    console: Some(Uart::Cadence(0xff00_0000)),
    latch: false,
    kind: Kind::Monitor(Monitor {
        level: Level::El3,
        cores: 4,
        stack_bytes: 768,
        timer_hz: 0,
        // BL31's part of the on-chip memory.
        image: Region::new(0xfffe_a000, 0xc000),
        loader_offset: 0x4000,
        secure_ram: None,
        resident_limit: 16 << 10,
        loader_ram: Region::new(0xffff_6000, 0x4000),
        // No device tree is edited.
        tree_room: Region::new(0xffff_a000, 0),
        chip: Chip::Zynqmp,
        doorbell: Doorbell::Gic(Gic {
            distributor: 0xf901_0000,
            cpu_interface: 0xf902_0000,
            redistributors: None,
        }),
        power: Power::Psci(PowerController::Zynqmp),
        handoff: Handoff::XilinxTable,
    }),
};
