//! Which combinations of a board's facts the firmware has code for.

use crate::board::{Board, Core, Kind};
use crate::monitor::{Chip, Doorbell, Handoff, Level, Monitor, Power};

impl Board {
    /// What it asks for that no code does. Such a board fails to build.
    pub const fn unsupported(&self) -> Option<&'static str> {
        match &self.kind {
            Kind::Monitor(monitor) => monitor_lacks(monitor, self.core),
            Kind::Stage(stage) => match self.core {
                Core::Arm1176 if stage.ti.is_none() => None,
                Core::CortexA8 if stage.ti.is_some() => None,
                Core::Arm1176
                | Core::CortexA8
                | Core::AnyArmv8
                | Core::CortexA53
                | Core::CortexA72
                | Core::CortexA76
                | Core::CortexA15
                | Core::CortexR4 => Some("a stage runs on the Pi's ARM1176 or on TI's Cortex-A8"),
            },
            Kind::Library => None,
        }
    }
}

const fn monitor_lacks(monitor: &Monitor, core: Core) -> Option<&'static str> {
    let Monitor { level, chip, doorbell, handoff, cores, .. } = *monitor;
    let on_its_core = match level {
        Level::El3 | Level::El2 => core.is_armv8(),
        Level::Armv7 => matches!(core, Core::CortexA15 | Core::CortexA8),
    };
    let started = match handoff {
        Handoff::FwCfg { .. } => !matches!(level, Level::El2),
        Handoff::RaspberryPi | Handoff::XilinxTable => matches!(level, Level::El3),
        Handoff::LinuxImage { .. } | Handoff::Efi => matches!(level, Level::El2),
        Handoff::Spl { .. } => matches!(level, Level::Armv7),
    };
    let starts_cores = match monitor.power {
        Power::Psci(_) => !matches!(level, Level::El2) && matches!(doorbell, Doorbell::Gic(_)),
        Power::SpinTable => matches!(handoff, Handoff::RaspberryPi),
        Power::Forwarded => matches!((level, doorbell), (Level::El2, Doorbell::None)),
        Power::SingleCore => !matches!(level, Level::El2) && cores == 1,
    };
    let sets_up_chip = match chip {
        Chip::Ready => !matches!(handoff, Handoff::RaspberryPi | Handoff::XilinxTable),
        Chip::Bcm2837 { .. } => matches!(handoff, Handoff::RaspberryPi),
        Chip::Bcm2711 { .. } => matches!((handoff, doorbell), (Handoff::RaspberryPi, Doorbell::None)),
        Chip::Zynqmp => matches!(handoff, Handoff::XilinxTable),
    };
    if !on_its_core {
        Some("its core has no such level")
    } else if !started {
        Some("its hand-off does not start a monitor at that level")
    } else if !starts_cores {
        Some("its way to start cores does not go with its level, doorbell or hand-off")
    } else if !sets_up_chip {
        Some("its chip's set-up does not go with its hand-off or doorbell")
    } else if !cores.is_power_of_two() {
        Some("the entry code masks a core's number, so `cores` must be a power of two")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{armv8_el2, qemu_a53, rpi1};

    #[test]
    fn every_board_is_supported() {
        for board in crate::ALL {
            assert_eq!(board.unsupported(), None, "{}", board.name);
        }
    }

    #[test]
    fn a_combination_without_code_is_refused_with_its_cause() {
        let with = |monitor| Board { kind: Kind::Monitor(monitor), ..qemu_a53::BOARD };
        for (board, cause) in [
            (Board { core: Core::CortexA15, ..qemu_a53::BOARD }, "no such level"),
            (Board { core: Core::CortexR4, ..rpi1::BOARD }, "a stage runs on"),
            (with(Monitor { handoff: Handoff::Efi, ..qemu_a53::MONITOR }), "hand-off does not start"),
            (with(Monitor { doorbell: Doorbell::None, ..qemu_a53::MONITOR }), "way to start cores"),
            (with(Monitor { power: Power::SpinTable, ..armv8_el2::MONITOR }), "way to start cores"),
            (with(Monitor { chip: Chip::Zynqmp, ..qemu_a53::MONITOR }), "chip's set-up"),
            (with(Monitor { cores: 6, ..qemu_a53::MONITOR }), "power of two"),
        ] {
            assert!(board.unsupported().is_some_and(|reason| reason.contains(cause)), "{cause}");
        }
    }
}
