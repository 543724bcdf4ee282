//! The core that the program runs on. On other architectures, one with no PMU.

#[cfg_attr(any(target_arch = "aarch64", target_arch = "arm"), path = "native/arm.rs")]
#[cfg_attr(not(any(target_arch = "aarch64", target_arch = "arm")), path = "native/foreign.rs")]
pub(crate) mod cpu;

#[cfg_attr(linux, path = "native/linux.rs")]
#[cfg_attr(not(linux), path = "native/bare.rs")]
mod os;

use crate::changes::Changes;
use crate::error::Error;
use crate::events::Model;
use crate::hardware::{Hardware, Place, Register};
use pmuboot_abi::loans::Loans;

/// The real [`Hardware`].
#[derive(Debug)]
pub struct Native(os::Context);

impl Native {
    /// As seen from user mode.
    pub fn user() -> Self {
        Self(os::Context::default())
    }

    /// As seen from a privileged mode.
    #[cfg(not(linux))]
    pub fn kernel() -> Self {
        Self(os::Context { privileged: true })
    }

    /// Lifts whatever the caller's own exception level puts in the way of counting.
    #[cfg(not(linux))]
    pub(crate) fn allow_counting(&self) {
        os::allow_counting();
    }
}

impl Hardware for Native {
    const AARCH64: bool = cfg!(target_arch = "aarch64");

    #[inline(always)]
    fn read(&self, register: Register) -> u64 {
        cpu::read(register)
    }

    #[inline(always)]
    fn write(&self, register: Register, value: u32) {
        cpu::write(register, value);
    }

    #[inline(always)]
    fn barrier(&self) {
        cpu::isb();
    }

    fn spin(&self, turns: usize) {
        cpu::spin(turns);
    }

    #[inline(always)]
    fn privileged(&self) -> bool {
        self.0.privileged()
    }

    fn model(&self) -> Model {
        self.0.model().unwrap_or(if cfg!(armv6) {
            Model::Arm1176
        } else if cfg!(target_arch = "arm") {
            Model::Armv7
        } else {
            Model::Armv8
        })
    }

    fn faults(&self, register: Register) -> Result<bool, Error> {
        if cpu::IS_ARM { self.0.faults(register) } else { Ok(true) }
    }

    fn place(&self) -> Place {
        self.0.place()
    }

    fn nanoseconds(&self) -> Option<u64> {
        os::nanoseconds()
    }

    fn times(&self) -> [u64; 2] {
        os::times()
    }

    fn changes(&self, core: Option<u32>) -> Option<&Changes> {
        static CHANGES: [Changes; os::CORES] = [const { Changes::new() }; _];
        CHANGES.get(core.unwrap_or(0).checked_rem(CHANGES.len() as u32)? as usize)
    }

    fn midr(&self) -> Option<u32> {
        self.0.midr()
    }

    fn has_aarch32(&self) -> Option<bool> {
        if Self::AARCH64 { self.privileged().then(cpu::has_aarch32) } else { Some(true) }
    }

    fn common_events(&self) -> Option<[u64; 2]> {
        Some(cpu::common_events())
    }

    fn loans(&self, register: Register) -> Option<Loans> {
        cpu::loans(register)
    }
}
