//! EL1's timers across a loss of power.
//!
//! Firmware that expects the kernel at EL2 need keep only the timer which a kernel takes there. At EL1 it takes the
//! virtual one.

use aarch64_cpu::registers::{CNTHP_CTL_EL2, CNTP_CTL_EL0, CNTP_CVAL_EL0, CNTV_CTL_EL0, CNTV_CVAL_EL0};
use pmuboot_registers::registers;
use pmuboot_service::cell::Wide;
use tock_registers::interfaces::{Readable, Writeable};

registers! {
    u64;
    CNTHP_CVAL_EL2 = "cnthp_cval_el2";
}

/// Each timer's deadline and controls.
pub struct Timers {
    virtual_timer: [Wide; 2],
    physical_timer: [Wide; 2],
}

impl Timers {
    /// Makes a call that may take the core's power.
    #[inline(always)]
    pub fn keep_during<T>(&self, call: impl FnOnce() -> T) -> T {
        let (deadline, control) = (CNTV_CVAL_EL0.get(), CNTV_CTL_EL0.get());
        self.virtual_timer[0].set(deadline as usize);
        self.virtual_timer[1].set(control as usize);
        self.physical_timer[0].set(CNTP_CVAL_EL0.get() as usize);
        self.physical_timer[1].set(CNTP_CTL_EL0.get() as usize);
        // Such firmware may look at EL2's timer to learn when to wake the core. The OS never enables its interrupt.
        CNTHP_CVAL_EL2.set(deadline);
        CNTHP_CTL_EL2.set(control);
        let outcome = call();
        CNTHP_CTL_EL2.set(0);
        outcome
    }

    /// Sets the timers as they were at that call.
    #[inline(always)]
    pub fn restore(&self) {
        CNTV_CVAL_EL0.set(self.virtual_timer[0].get() as u64);
        CNTV_CTL_EL0.set(self.virtual_timer[1].get() as u64);
        CNTP_CVAL_EL0.set(self.physical_timer[0].get() as u64);
        CNTP_CTL_EL0.set(self.physical_timer[1].get() as u64);
    }
}
