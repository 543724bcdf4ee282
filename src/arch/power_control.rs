//! The real [`PowerControl`], for the monitors that run in the Secure world.

use super::machine::ThisCore;
use super::{BUS, cpu, doorbell, level};
use crate::MONITOR;
use crate::drivers::power;
use crate::monitor::machine::{Machine, PowerControl};
use pmuboot_boards::monitor::Power;

impl PowerControl for ThisCore {
    fn power_on(self, core: usize) -> bool {
        let Power::Psci(controller) = MONITOR.power else { return false };
        cpu::dsb();
        power::power_on(BUS, controller, core, MONITOR.image.base as usize)
    }

    fn wait_for_interrupt(self) -> bool {
        level::wait_for_interrupt();
        doorbell::acknowledge(self.number())
    }

    fn mute_os_interrupts(self) {
        doorbell::mute_os();
    }

    fn enter_os(self, entry: usize, context: usize) -> ! {
        level::enter_os(entry, context)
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
