//! The real [`Machine`]: the board's data and the architecture's registers behind the monitor's traits.

use super::{cpu, level};
use crate::monitor::machine::{Machine, PmuRegister};
use crate::monitor::state::{Span, State, Storage};
use crate::{BOARD, MONITOR};
use pmuboot_boards::monitor::{Level, Power};
use pmuboot_counters::registers;
use tock_registers::interfaces::{Readable, Writeable};

const HAS_PSCI: bool = matches!(MONITOR.power, Power::Psci(_) | Power::Forwarded);
/// Makes the clock coarse enough for seconds of a 1 GHz timer to fit in 31 bits.
const TICK_SHIFT: u32 = 8;

static STORAGE: Storage<
    { MONITOR.cores },
    { BOARD.core.event_counters() },
    { HAS_PSCI as usize * MONITOR.cores },
> = Storage::new();
static RAM: [Span; 3 * HAS_PSCI as usize] = [const { Span::new() }; _];

/// The core that runs this code.
#[derive(Clone, Copy)]
pub struct ThisCore;

macro_rules! with_register {
    ($register:expr, $name:ident => $body:expr) => {
        with_register!($register, $name => $body;
            PMCR PMCNTENSET PMCNTENCLR PMOVSCLR PMSELR PMCCNTR PMXEVTYPER PMXEVCNTR PMUSERENR PMINTENCLR)
    };
    ($register:expr, $name:ident => $body:expr; $($each:ident)*) => {
        match $register {
            $(PmuRegister::$each => {
                let $name = registers::$each;
                $body
            })*
        }
    };
}

impl Machine for ThisCore {
    const PMUV3: bool = BOARD.core.is_armv8();
    const REACHES_CORES: bool = !matches!(MONITOR.level, Level::El2);
    const STOPS_CORES: bool = HAS_PSCI;
    const TRAPS_PMU: bool = matches!(MONITOR.level, Level::El3);

    #[inline(always)]
    fn state(self) -> State {
        STORAGE.view(&RAM)
    }

    #[inline(always)]
    fn number(self) -> usize {
        level::number() % MONITOR.cores
    }

    #[cfg(level = "el3")]
    #[inline(always)]
    fn me(self) -> &'static crate::monitor::state::Core {
        level::record()
    }

    #[inline(always)]
    fn ring(self, _core: usize) {
        // The request must be in memory before the interrupt can be taken.
        cpu::dsb();
        #[cfg(not(level = "el2"))]
        super::doorbell::ring(_core);
    }

    #[inline(always)]
    fn barrier(self) {
        cpu::dmb();
    }

    #[inline(always)]
    fn relax(self) {
        cpu::relax();
    }

    #[inline(always)]
    fn ticks(self) -> u32 {
        (cpu::timer().0 >> TICK_SHIFT) as u32
    }

    #[inline(always)]
    fn ticks_a_second(self) -> u32 {
        (if MONITOR.timer_hz == 0 { cpu::timer().1 } else { MONITOR.timer_hz }) >> TICK_SHIFT
    }

    #[inline(always)]
    fn event_counters(self) -> Option<u32> {
        cpu::event_counters()
    }

    #[inline(always)]
    fn filter(self) -> Option<u32> {
        level::filter()
    }

    #[inline(always)]
    fn read(self, register: PmuRegister) -> u64 {
        with_register!(register, register => register.get() as u64)
    }

    #[inline(always)]
    fn write(self, register: PmuRegister, value: u32) {
        with_register!(register, register => register.set(value as _));
        if register == PmuRegister::PMSELR {
            cpu::isb();
        }
    }

    #[inline(always)]
    fn pmu_trapped(self) -> bool {
        level::pmu_trapped()
    }

    #[inline(always)]
    fn trap_pmu(self, trapped: bool) {
        level::trap_pmu(trapped);
    }
}
