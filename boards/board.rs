//! What every board has.

use crate::monitor::{Level, Monitor};
use crate::pi::Pi;
use crate::stage::{Stage, Ti};
use pmuboot_abi::Options;

/// A board.
#[derive(Clone, Copy, Debug)]
pub struct Board {
    /// What `--board` takes: 16 bytes at most.
    pub name: &'static str,
    /// What pmuboot is on it, in a few words.
    pub runs_as: &'static str,
    /// What starts pmuboot, in a few words.
    pub started_by: &'static str,
    /// How its support was checked.
    pub checked: Checked,
    /// How the root of a device tree names its SoC; empty if it serves any machine.
    pub compatibles: &'static [&'static str],
    /// The QEMU machine that boots and counts as it does, for `pmuboot run`.
    pub qemu: Option<Qemu>,
    /// How config.txt selects it, if it is a Raspberry Pi.
    pub pi: Option<Pi>,
    /// Its processor.
    pub core: Core,
    /// Where the firmware prints.
    pub console: Option<Uart>,
    /// The default of `--latch`.
    pub latch: bool,
    /// What runs on it.
    pub kind: Kind,
}

impl Board {
    /// The options of an image made with none given.
    pub const fn default_options(&self) -> Options {
        Options { latch: self.latch, ..Options::DEFAULT }
    }

    /// Its monitor, if it has one.
    pub const fn monitor(&self) -> Option<&Monitor> {
        match &self.kind {
            Kind::Monitor(monitor) => Some(monitor),
            Kind::Stage(_) | Kind::Library => None,
        }
    }

    /// Its SoC, if it has a stage for one of TI's.
    pub const fn ti(&self) -> Option<&Ti> {
        match &self.kind {
            Kind::Stage(stage) => stage.ti.as_ref(),
            Kind::Monitor(_) | Kind::Library => None,
        }
    }

    /// Whether it also has a monitor that lends counters to perf. Only EL2 has the trap for that.
    pub const fn can_share(&self) -> bool {
        matches!(self.monitor(), Some(Monitor { level: Level::El2, .. }))
    }
}

/// An emulated machine.
#[derive(Clone, Copy, Debug)]
pub struct Qemu {
    /// What `-M` takes.
    pub machine: &'static str,
    /// What `-cpu` takes, if the machine leaves a choice.
    pub cpu: Option<&'static str>,
}

/// What runs on a board.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// A loader, then a monitor that stays.
    Monitor(Monitor),
    /// A stage that runs once.
    Stage(Stage),
    /// No firmware: the application links the counter library.
    Library,
}

/// How a board's support was checked, and on what. No board has been tried.
#[derive(Clone, Copy, Debug)]
pub enum Checked {
    /// The image runs on this emulated machine.
    Emulated(&'static str),
    /// The image runs on this model of the registers that it uses.
    RegisterModel(&'static str),
    /// It builds.
    NotRun,
}

/// A processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    /// Whichever ARMv8-A core is there; event names are the Cortex-A53's.
    AnyArmv8,
    /// Cortex-A53.
    CortexA53,
    /// Cortex-A72.
    CortexA72,
    /// Cortex-A76.
    CortexA76,
    /// Cortex-A15, or a Cortex-A7 in its place.
    CortexA15,
    /// Cortex-A8.
    CortexA8,
    /// Cortex-R4.
    CortexR4,
    /// ARM1176.
    Arm1176,
}

impl Core {
    /// Whether its firmware is AArch64.
    pub const fn is_armv8(self) -> bool {
        match self {
            Self::AnyArmv8 | Self::CortexA53 | Self::CortexA72 | Self::CortexA76 => true,
            Self::CortexA15 | Self::CortexA8 | Self::CortexR4 | Self::Arm1176 => false,
        }
    }

    /// The most event counters that it can have.
    pub const fn event_counters(self) -> usize {
        match self {
            Self::AnyArmv8 => pmuboot_abi::pmu::MAX_EVENT_COUNTERS,
            Self::CortexA53 | Self::CortexA72 | Self::CortexA76 | Self::CortexA15 => 6,
            Self::CortexA8 => 4,
            Self::CortexR4 => 3,
            Self::Arm1176 => 2,
        }
    }

    /// Its Rust target: always soft-float, so that no trap can disturb the OS's FP and SIMD registers.
    pub const fn target(self) -> &'static str {
        match self {
            Self::AnyArmv8 | Self::CortexA53 | Self::CortexA72 | Self::CortexA76 => {
                "aarch64-unknown-none-softfloat"
            }
            Self::CortexA15 | Self::CortexA8 => "armv7a-none-eabi",
            Self::CortexR4 => "armv7r-none-eabi",
            Self::Arm1176 => "armv6-none-eabi",
        }
    }
}

/// A UART, by kind and base address. Its pins, clock and baud rate are left as the stage before set them.
#[derive(Clone, Copy, Debug)]
pub enum Uart {
    /// Arm PL011.
    Pl011(usize),
    /// A 16550 with registers 4 bytes apart; the Raspberry Pi's mini UART transmits like one.
    Ns16550(usize),
    /// Whichever of a Raspberry Pi 3's two UARTs is on the header, given the peripherals' base.
    Bcm2837(usize),
    /// Cadence, as in ZynqMP.
    Cadence(usize),
}
