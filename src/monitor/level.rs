//! What differs between the places where a monitor can run.

use crate::board::MONITOR;
use crate::memory;
use pmuboot_hal::cpu;
use pmuboot_registers::pmu as registers;
use pmuboot_service::cell::Word;
use pmuboot_service::memory::{Record, Start};
use pmuboot_service::platform::PmuRegister;
use tock_registers::interfaces::{Readable, Writeable};

/// Runs `$body` with `$name` as the register. PMXEVTYPER is taken whole, with any threshold in its upper half.
macro_rules! with_register {
    ($register:expr, $name:ident => $body:expr) => {
        with_register!($register, $name => $body;
            PMCR PMCNTENSET PMCNTENCLR PMOVSCLR PMOVSSET PMSELR PMCCNTR PMXEVCNTR PMUSERENR PMINTENCLR)
    };
    ($register:expr, $name:ident => $body:expr; $($each:ident)*) => {
        match $register {
            $(PmuRegister::$each => {
                let $name = registers::$each;
                $body
            })*
            PmuRegister::PMXEVTYPER => {
                let $name = registers::PMXEVTYPER_WIDE;
                $body
            }
        }
    };
}

/// EL3, EL2 or ARMv7's Monitor mode.
pub trait Level: Copy {
    /// It is in the Secure world.
    const SECURE: bool;
    /// Its latch works by trapping the PMU.
    const TRAPS_PMU: bool = false;

    /// This core's number.
    fn number() -> usize;

    /// This core's record.
    #[inline(always)]
    fn me() -> &'static Record {
        Self::record(Self::number())
    }

    // Callers pass checked numbers; the remainders only prove to the compiler that nothing can panic.

    /// A core's record.
    #[inline(always)]
    fn record(number: usize) -> &'static Record {
        &memory::RECORDS[number % MONITOR.cores]
    }

    /// Its policy's events.
    #[inline(always)]
    fn events(number: usize) -> &'static [Word] {
        &memory::EVENTS[number % MONITOR.cores]
    }

    /// Where it next enters the OS.
    #[inline(always)]
    fn start(number: usize) -> &'static Start {
        &memory::STARTS[number % MONITOR.cores]
    }

    /// The number that a core with this MPIDR affinity has, if it exists.
    #[inline(always)]
    fn number_of(affinity: usize) -> Option<usize> {
        Some(affinity)
    }

    /// Interrupts another core, if the board has a doorbell.
    fn ring(core: usize);

    /// The filter bits that count the whole OS; `None` if the PMU has no filters.
    fn filter() -> Option<u32>;

    /// Reads a register of the PMU that user mode sees.
    #[inline(always)]
    fn read(register: PmuRegister) -> u64 {
        with_register!(register, register => register.get() as u64)
    }

    /// Writes one; a write to PMSELR takes effect at once.
    #[inline(always)]
    fn write(register: PmuRegister, value: u64) {
        with_register!(register, register => register.set(value as _));
        if register == PmuRegister::PMSELR {
            cpu::isb();
        }
    }

    /// Whether the latch's trap is armed.
    #[inline(always)]
    fn pmu_trapped() -> bool {
        false
    }

    /// Arms or releases that trap. The return to the OS puts it in force.
    #[inline(always)]
    fn trap_pmu(_trapped: bool) {}
}
