//! TI AM335x with the console on UART0, such as the BeagleBone.

use crate::board::{Board, Checked, Core, Kind, Uart};
use crate::region::Region;
use crate::stage::{Container, DebugDomain, STAGE_BYTES, Stage, Ti};

pub const BOARD: Board = Board {
    name: "am335x",
    runs_as: "run-once stage",
    started_by: "MLO, or U-Boot",
    checked: Checked::RegisterModel("Debian's BeagleBone MLO in Unicorn"),
    compatibles: &["ti,am33xx"],
    qemu: None,
    pi: None,
    core: Core::CortexA8,
    console: Some(Uart::Ns16550(0x44e0_9000)),
    latch: true,
    kind: Kind::Stage(Stage {
        image: Region::new(0x8200_0000, STAGE_BYTES as u64),
        ti: Some(Ti {
            compatible: "ti,am33xx",
            control_status: 0x44e1_0040,
            debug: 0x4b14_1000,
            domain: DebugDomain::DebugSs { l3_aon: 0x44e0_0418, l3_instr: 0x44e0_00dc, debugss: 0x44e0_0414 },
            sram: Region::new(0x402f_0400, 0x1_fc00),
            // The AM437x's MLO starts at 0x402f4000, and the OMAP4's and DRA7's from 0x40300000.
            mlo_starts: Region::new(0x402f_0400, 0x3c00),
            dram: Region::new(0x8000_0000, 0x4000_0000),
            free_dram: 0x8200_0000,
            mlo_loads: Container::Fit,
        }),
    }),
};
