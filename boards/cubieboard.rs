//! Cubieboard (Allwinner A10), between U-Boot's SPL and U-Boot.

use crate::board::{Board, Checked, Core, Kind, Uart};
use crate::monitor::{Chip, Doorbell, Handoff, Level, Monitor, Power};
use crate::region::Region;

const U_BOOT: u64 = 0x4a00_0000;
/// Just below U-Boot, so that the SPL loads both at once and nothing has to move U-Boot.
const IMAGE: u64 = U_BOOT - 0x6000;

pub const BOARD: Board = Board {
    name: "cubieboard",
    runs_as: "ARMv7 Secure monitor",
    started_by: "U-Boot's SPL",
    checked: Checked::Emulated("QEMU cubieboard"),
    compatibles: &["allwinner,sun4i-a10"],
    qemu: None,
    pi: None,
    core: Core::CortexA8,
    console: Some(Uart::Ns16550(0x01c2_8000)),
    latch: true,
    kind: Kind::Monitor(Monitor {
        level: Level::Armv7,
        cores: 1,
        stack_bytes: 256,
        timer_hz: 0,
        image: Region::new(IMAGE, 16 << 20),
        loader_offset: 0x1000,
        secure_ram: None,
        // U-Boot starts with its heap and stack at the other end of SRAM A2.
        resident_limit: 4 << 10,
        loader_ram: Region::new(IMAGE - 0x8000, 0x8000),
        // There is no device tree yet.
        tree_room: Region::new(0, 0),
        chip: Chip::Ready,
        doorbell: Doorbell::None,
        power: Power::SingleCore,
        handoff: Handoff::Spl { sram: 0x4000, u_boot: U_BOOT },
    }),
};
