//! What a board with a run-once stage has, and how a TI stage is told what to start.

use crate::region::Region;

/// The most that a stage may take, with its stack and without what it carries.
pub const STAGE_BYTES: u32 = 4096;

/// A stage that runs once and leaves nothing behind.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// Where it is linked, and the most that it may take. It runs at any other multiple of 32 as well.
    pub image: Region,
    /// Its SoC, if that is one of TI's.
    pub ti: Option<Ti>,
}

/// A TI SoC with a Cortex-A8.
#[derive(Clone, Copy, Debug)]
pub struct Ti {
    /// How device trees name it.
    pub compatible: &'static str,
    /// CONTROL_STATUS, which holds the device type.
    pub control_status: usize,
    /// The core's memory-mapped debug registers.
    pub debug: usize,
    /// What must run for NIDEN to be high and the debug registers to answer.
    pub domain: DebugDomain,
    /// On-chip RAM.
    pub sram: Region,
    /// Where in that an MLO for this SoC starts, and none for another of TI's.
    pub mlo_starts: Region,
    /// Where DRAM can be.
    pub dram: Region,
    /// Where DRAM is free while MLO runs: above U-Boot, and above MLO's own heap and stack.
    pub free_dram: u64,
    /// What the stock MLO loads.
    pub mlo_loads: Container,
}

/// The clock domain of the debug logic.
#[derive(Clone, Copy, Debug)]
pub enum DebugDomain {
    /// OMAP3's EMU domain.
    Emu {
        /// CM_CLKSTCTRL_EMU.
        control: usize,
        /// CM_CLKSTST_EMU.
        status: usize,
    },
    /// AM335x's debug subsystem.
    DebugSs {
        /// CM_L3_AON_CLKSTCTRL, for its clock domain.
        l3_aon: usize,
        /// CM_PER_L3_INSTR_CLKCTRL, for the bus that it sits on.
        l3_instr: usize,
        /// CM_WKUP_DEBUGSS_CLKCTRL.
        debugss: usize,
    },
}

/// A kind of file from which an MLO loads the next stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// U-Boot's legacy image.
    Legacy,
    /// U-Boot's flattened image tree.
    Fit,
    /// TI's length and address, as StarterWare's MLO reads them.
    GpHeader,
}

/// What a TI stage starts. It lies outside the options block, so that a damaged block costs no boot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Chain {
    /// Where to go on; 0 to return to the caller, as U-Boot's `go` expects.
    pub entry: u32,
    /// How many [`Segment`]s are listed at [`STAGE_BYTES`] from the stage's start.
    pub segments: u32,
    /// CRC-32 of the whole file that was wrapped, by which `uninstall` knows the original.
    pub original_crc: u32,
}

impl Chain {
    /// Its place in the stage: after the first instruction.
    pub const OFFSET: usize = 4;

    /// Its fields, in their order in memory.
    pub const fn words(self) -> [u32; 3] {
        [self.entry, self.segments, self.original_crc]
    }
}

/// A part of an application, which the stage puts in place once MLO needs no memory any more.
/// All four numbers are multiples of 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Segment {
    /// Where its bytes are, from the stage's start.
    pub offset: u32,
    /// Where they belong.
    pub address: u32,
    /// How many they are.
    pub bytes: u32,
    /// How many zeros follow them.
    pub zeros: u32,
}

impl Segment {
    /// Its fields, in their order in memory.
    pub const fn words(self) -> [u32; 4] {
        [self.offset, self.address, self.bytes, self.zeros]
    }
}

/// A compiled device-tree overlay, without which Linux undoes a stage's work.
#[derive(Debug)]
pub struct Overlay {
    /// The name of the board that it is for.
    pub board: &'static str,
    /// Its file in `boards/overlays`.
    pub name: &'static str,
    /// That file's content.
    pub bytes: &'static [u8],
}

/// The overlays of TI's chips. They are no part of a [`Board`], so that no firmware carries them.
pub const OVERLAYS: &[Overlay] = &[
    Overlay { board: "am335x", name: "am335x.dtbo", bytes: include_bytes!("overlays/am335x.dtbo") },
    Overlay {
        board: "am335x",
        name: "am335x-older.dtbo",
        bytes: include_bytes!("overlays/am335x-older.dtbo"),
    },
    Overlay { board: "omap3", name: "omap3.dtbo", bytes: include_bytes!("overlays/omap3.dtbo") },
];
