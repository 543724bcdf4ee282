//! TI Hercules RM46 (Cortex-R4F). It has no boot stage and no Secure state: the application links the library.

use crate::board::{Board, Checked, Core, Kind};

pub const BOARD: Board = Board {
    name: "rm46",
    runs_as: "library linked into the application",
    started_by: "one privileged call",
    checked: Checked::Emulated("QEMU Cortex-R5"),
    compatibles: &[],
    qemu: None,
    pi: None,
    core: Core::CortexR4,
    console: None,
    latch: false,
    kind: Kind::Library,
};
