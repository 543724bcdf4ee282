//! The real [`PowerControl`], for the monitors that run in the Secure world.

use super::doorbell;
use super::level::Secure;
use crate::board::{BUS, MONITOR};
use crate::platform::ThisCore;
use pmuboot_boards::monitor::Power;
use pmuboot_hal::{cpu, power};
use pmuboot_service::platform::{Platform, PowerControl};

impl<L: Secure> PowerControl for ThisCore<L> {
    fn power_on(self, core: usize) -> bool {
        let Power::Psci(controller) = MONITOR.power else { return false };
        cpu::dsb();
        power::power_on(BUS, controller, core, MONITOR.image.base as usize)
    }

    fn wait_for_interrupt(self) -> bool {
        L::wait_for_interrupt();
        doorbell::acknowledge::<L>(self.number())
    }

    fn mute_os_interrupts(self) {
        doorbell::mute_os::<L>();
    }

    fn enter_os(self, entry: usize, context: usize) -> ! {
        L::enter_os(entry, context)
    }

    fn system_off(self) -> ! {
        if let Power::Psci(controller) = MONITOR.power {
            power::system_off(BUS, controller);
        }
        cpu::halt()
    }

    fn system_reset(self) -> ! {
        if let Power::Psci(controller) = MONITOR.power {
            power::system_reset(BUS, controller);
        }
        cpu::halt()
    }
}
