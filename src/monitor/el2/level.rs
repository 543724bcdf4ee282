//! EL2 behind the monitor's traits.

#[cfg(feature = "share")]
use super::sharing;
use super::{extensions, identity, per_core, roster};
use crate::level::Level;
use crate::platform::ThisCore;
use aarch64_cpu::registers::{ELR_EL2, SPSR_EL2};
use pmuboot_service::cell::Word;
use pmuboot_service::memory::{Kept, Record, Start};
use pmuboot_service::platform::FirmwareBelow;
#[cfg(feature = "share")]
use pmuboot_service::platform::PmuRegister;
use tock_registers::interfaces::{Readable, Writeable};

#[derive(Clone, Copy)]
pub struct El2;

pub const CORE: ThisCore<El2> = ThisCore(El2);

impl Level for El2 {
    const SECURE: bool = false;

    #[inline(always)]
    fn number() -> usize {
        identity::number()
    }

    #[inline(always)]
    fn me() -> &'static Record {
        &per_core::own().record
    }

    #[inline(always)]
    fn record(number: usize) -> &'static Record {
        &per_core::of(number).record
    }

    #[inline(always)]
    fn events(number: usize) -> &'static [Word] {
        &per_core::of(number).events
    }

    #[inline(always)]
    fn start(number: usize) -> &'static Start {
        &per_core::of(number).start
    }

    #[inline(always)]
    fn number_of(affinity: usize) -> Option<usize> {
        roster::number_of(affinity)
    }

    /// Interrupts belong to the OS.
    fn ring(_core: usize) {}

    /// The OS runs below EL2, and the monitor is not counted.
    fn filter() -> Option<u32> {
        Some(pmuboot_abi::clean::filter(false))
    }

    #[cfg(feature = "share")]
    #[inline(always)]
    fn read(register: PmuRegister) -> u64 {
        sharing::serve(register.into(), true, 0)
    }

    #[cfg(feature = "share")]
    #[inline(always)]
    fn write(register: PmuRegister, value: u64) {
        sharing::serve(register.into(), false, value);
    }
}

impl FirmwareBelow for ThisCore<El2> {
    #[inline(always)]
    fn has_firmware(self) -> bool {
        identity::has_firmware()
    }

    fn smc(self, call: [usize; 4]) -> usize {
        // The firmware may use this level's return state while a core is suspended.
        let (address, status) = (ELR_EL2.get(), SPSR_EL2.get());
        let [outcome, _] = extensions::smc(call);
        ELR_EL2.set(address);
        SPSR_EL2.set(status);
        outcome
    }

    #[inline(always)]
    fn power_down(self, call: [usize; 4]) -> usize {
        #[cfg(feature = "share")]
        sharing::sleep();
        let outcome = per_core::own().timers.keep_during(|| self.smc(call));
        #[cfg(feature = "share")]
        sharing::wake(false);
        outcome
    }

    fn warm_entry(self) -> usize {
        unsafe extern "C" {
            fn warm_entry(number: usize) -> !;
        }
        warm_entry as *const () as usize
    }

    #[inline(always)]
    fn kept(self) -> Option<&'static Kept> {
        #[cfg(feature = "share")]
        return None;
        #[cfg(not(feature = "share"))]
        Some(&per_core::own().kept)
    }
}
