//! The real [`Platform`]: the board's data and the architecture's registers behind the monitor's traits.

use crate::board::{BOARD, MONITOR};
use crate::level::Level;
use crate::memory;
use pmuboot_boards::Core;
use pmuboot_boards::monitor::Doorbell;
use pmuboot_hal::cpu;
use pmuboot_service::cell::Word;
use pmuboot_service::memory::{Record, Span, Start, System};
use pmuboot_service::platform::{Platform, PmuRegister};

/// Makes the clock coarse enough for seconds of a 1 GHz timer to fit in 31 bits.
const TICK_SHIFT: u32 = 8;

/// The core that runs this code.
#[derive(Clone, Copy)]
pub struct ThisCore<L>(pub L);

impl<L: Level> Platform for ThisCore<L> {
    const PMUV3: bool = BOARD.core.is_armv8();
    const SECURE: bool = L::SECURE;
    const CORES_DIFFER: bool = matches!(BOARD.core, Core::AnyArmv8);
    const REACHES_CORES: bool = MONITOR.cores == 1 || !matches!(MONITOR.doorbell, Doorbell::None);
    const STOPS_CORES: bool = memory::STOPS_CORES;
    const TRAPS_PMU: bool = L::TRAPS_PMU;
    const LENDS: bool = cfg!(feature = "share");
    const MAX_CORES: usize = MONITOR.cores;
    const MAX_COUNTERS: u32 = memory::COUNTERS as u32;

    #[inline(always)]
    fn system(self) -> &'static System {
        &memory::SYSTEM
    }

    #[inline(always)]
    fn ram(self) -> &'static [Span] {
        if Self::STOPS_CORES { &memory::RAM } else { &[] }
    }

    #[inline(always)]
    fn record(self, number: usize) -> &'static Record {
        L::record(number)
    }

    #[inline(always)]
    fn events(self, number: usize) -> &'static [Word] {
        L::events(number)
    }

    #[inline(always)]
    fn start(self, number: usize) -> &'static Start {
        L::start(number)
    }

    #[inline(always)]
    fn number_of(self, affinity: usize) -> Option<usize> {
        L::number_of(affinity).filter(|number| *number < self.core_count())
    }

    #[inline(always)]
    fn number(self) -> usize {
        L::number() % MONITOR.cores
    }

    #[inline(always)]
    fn me(self) -> &'static Record {
        L::me()
    }

    #[inline(always)]
    fn ring(self, core: usize) {
        // The request must be in memory before the interrupt can be taken.
        cpu::dsb();
        L::ring(core);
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
        (cpu::timer_count() >> TICK_SHIFT) as u32
    }

    #[inline(always)]
    fn ticks_a_second(self) -> u32 {
        (if MONITOR.timer_hz == 0 { cpu::timer_hz() } else { MONITOR.timer_hz }) >> TICK_SHIFT
    }

    #[inline(always)]
    fn event_counters(self) -> Option<u32> {
        cpu::event_counters()
    }

    #[inline(always)]
    fn has_divider(self) -> bool {
        cpu::has_divider()
    }

    #[inline(always)]
    fn filter(self) -> Option<u32> {
        L::filter()
    }

    #[inline(always)]
    fn read(self, register: PmuRegister) -> u64 {
        L::read(register)
    }

    #[inline(always)]
    fn write(self, register: PmuRegister, value: u64) {
        L::write(register, value);
    }

    #[inline(always)]
    fn pmu_trapped(self) -> bool {
        L::pmu_trapped()
    }

    #[inline(always)]
    fn trap_pmu(self, trapped: bool) {
        L::trap_pmu(trapped);
    }
}
