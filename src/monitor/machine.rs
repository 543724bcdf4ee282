//! What the monitor needs from the core that it runs on.

use super::state::{Core, State};

/// The PMU registers that the monitor uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, clippy::upper_case_acronyms)]
pub enum PmuRegister {
    PMCR,
    PMCNTENSET,
    PMCNTENCLR,
    PMOVSCLR,
    PMSELR,
    PMCCNTR,
    PMXEVTYPER,
    PMXEVCNTR,
    PMUSERENR,
    PMINTENCLR,
}

/// One core's view of the machine. On hardware this has no size; the host's tests have a fake.
pub trait Machine: Copy {
    /// The PMU is ARMv8's.
    const PMUV3: bool;
    /// [`ring`](Self::ring) can reach every other core.
    const REACHES_CORES: bool;
    /// The OS can turn cores off. If not, all are on from boot.
    const STOPS_CORES: bool;
    /// The latch works by trapping the PMU.
    const TRAPS_PMU: bool;

    /// The memory that all cores share.
    fn state(self) -> State;
    /// This core's number.
    fn number(self) -> usize;
    /// Interrupts another core, which then serves its requests.
    fn ring(self, core: usize);
    /// Orders memory accesses before it against those after it, as other cores see them.
    fn barrier(self);
    /// Hints that this core is spinning.
    fn relax(self);
    /// A clock, which wraps.
    fn ticks(self) -> u32;
    /// Its rate, below 2^28.
    fn ticks_a_second(self) -> u32;

    /// The number of event counters; `None` without a PMU.
    fn event_counters(self) -> Option<u32>;
    /// The filter bits that count the whole OS; `None` if the PMU has no filters.
    fn filter(self) -> Option<u32>;
    /// Reads a PMU register.
    fn read(self, register: PmuRegister) -> u64;
    /// Writes a PMU register; a write to PMSELR takes effect at once.
    fn write(self, register: PmuRegister, value: u32);
    /// Whether the OS's PMU accesses trap to the monitor.
    fn pmu_trapped(self) -> bool;
    /// Sets or clears that trap.
    fn trap_pmu(self, trapped: bool);

    /// How many cores there are.
    #[inline(always)]
    fn core_count(self) -> usize {
        if Self::STOPS_CORES { self.state().core_count() } else { self.state().max_cores() }
    }

    /// This core's record.
    #[inline(always)]
    fn me(self) -> &'static Core {
        self.state().core(self.number())
    }
}

/// A machine whose monitor serves PSCI.
pub trait PowerControl: Machine {
    /// Takes a core out of reset, if it is still held there; false if it would not come.
    fn power_on(self, core: usize) -> bool;
    /// Sleeps until any interrupt is pending; true if it was the doorbell, which is then cleared.
    fn wait_for_interrupt(self) -> bool;
    /// Keeps the OS's interrupts from waking this core, until the OS sets them up again.
    fn mute_os_interrupts(self);
    /// Starts the OS on this core as from reset, with `context` in its first register.
    fn enter_os(self, entry: usize, context: usize) -> !;
    /// Powers the machine off.
    fn system_off(self) -> !;
    /// Resets the machine.
    fn system_reset(self) -> !;
}

/// A machine whose monitor stands between the OS and other firmware.
pub trait FirmwareBelow: Machine {
    /// Makes an SMC with x0-x17 as arguments and results.
    fn smc(self, registers: &mut [usize; 18]);
    /// Where that firmware should start a core, with the core's number as context.
    fn warm_entry(self) -> usize;
}
