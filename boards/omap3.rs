//! TI OMAP34xx, 35xx, 36xx and DM37xx with the console on UART3, such as the BeagleBoard.

use crate::board::{Board, Checked, Core, Kind, Uart};
use crate::region::Region;
use crate::stage::{Container, DebugDomain, STAGE_BYTES, Stage, Ti};

pub const BOARD: Board = Board {
    name: "omap3",
    runs_as: "run-once stage",
    started_by: "MLO, or U-Boot",
    checked: Checked::RegisterModel("Debian's BeagleBoard MLO in Unicorn"),
    compatibles: &["ti,omap3", "ti,omap3430", "ti,omap34xx", "ti,omap3630", "ti,omap36xx"],
    qemu: None,
    pi: None,
    core: Core::CortexA8,
    console: Some(Uart::Ns16550(0x4902_0000)),
    latch: true,
    kind: Kind::Stage(Stage {
        image: Region::new(0x8200_0000, STAGE_BYTES as u64),
        ti: Some(Ti {
            compatible: "ti,omap3",
            control_status: 0x4800_22f0,
            debug: 0x5401_1000,
            domain: DebugDomain::Emu { control: 0x4800_5148, status: 0x4800_514c },
            sram: Region::new(0x4020_0000, 0x1_0000),
            mlo_starts: Region::new(0x4020_0000, 0x1_0000),
            dram: Region::new(0x8000_0000, 0x4000_0000),
            free_dram: 0x8200_0000,
            mlo_loads: Container::Legacy,
        }),
    }),
};
