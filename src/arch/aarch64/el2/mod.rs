//! The monitor at EL2, between the OS and the board's own firmware.
//!
//! It traps no PMU access. With the latch on it hides the PMU's version, and the kernel leaves the PMU alone.

mod boot;
mod exceptions;

pub(super) use boot::{resume, start};
pub(super) use exceptions::{smc, trap};

use crate::arch::machine::ThisCore;
use crate::monitor::machine::FirmwareBelow;
use aarch64_cpu::registers::TPIDR_EL2;
use core::arch::asm;
use tock_registers::interfaces::Readable;

/// This core's number.
#[inline(always)]
pub fn number() -> usize {
    TPIDR_EL2.get() as usize
}

/// The filter that counts the whole OS, and not the monitor.
pub fn filter() -> Option<u32> {
    Some(0)
}

/// Never.
pub fn pmu_trapped() -> bool {
    false
}

/// Not used at this level.
pub fn trap_pmu(_: bool) {}

impl FirmwareBelow for ThisCore {
    fn smc(self, x: &mut [usize; 18]) {
        // SAFETY: SMCCC has the firmware preserve x18 and up. The monitor's memory is not among the arguments.
        unsafe {
            asm!(
                "smc #0",
                inout("x0") x[0], inout("x1") x[1], inout("x2") x[2], inout("x3") x[3], inout("x4") x[4],
                inout("x5") x[5], inout("x6") x[6], inout("x7") x[7], inout("x8") x[8], inout("x9") x[9],
                inout("x10") x[10], inout("x11") x[11], inout("x12") x[12], inout("x13") x[13],
                inout("x14") x[14], inout("x15") x[15], inout("x16") x[16], inout("x17") x[17],
                options(nostack),
            );
        }
    }

    fn warm_entry(self) -> usize {
        unsafe extern "C" {
            fn warm_entry();
        }
        warm_entry as *const () as usize
    }
}
