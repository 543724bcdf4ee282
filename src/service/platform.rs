//! What the monitor needs from the core that it runs on.

use crate::cell::Word;
use crate::memory::{Kept, Record, Span, Start, System};

/// The PMU registers that the monitor uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, clippy::upper_case_acronyms)]
pub enum PmuRegister {
    PMCR,
    PMCNTENSET,
    PMCNTENCLR,
    PMOVSCLR,
    PMOVSSET,
    PMSELR,
    PMCCNTR,
    PMXEVTYPER,
    PMXEVCNTR,
    PMUSERENR,
    PMINTENCLR,
}

/// One core's view of the machine. On hardware this has no size; the host's tests have a fake.
pub trait Platform: Copy {
    /// The PMU is ARMv8's.
    const PMUV3: bool;
    /// The monitor runs in the Secure world. If not, it runs at EL2.
    const SECURE: bool;
    /// Cores may differ in their number of event counters.
    const CORES_DIFFER: bool;
    /// There is no other core that [`ring`](Self::ring) cannot reach.
    const REACHES_CORES: bool;
    /// The OS can turn cores off. If not, all are on from boot.
    const STOPS_CORES: bool;
    /// The latch works by trapping the PMU.
    const TRAPS_PMU: bool;
    /// Counters are lent to perf. [`read`](Self::read) and [`write`](Self::write) then reach the user's view,
    /// which outlives a loss of power and which the kernel does not reset.
    const LENDS: bool = false;
    /// The most cores that it can serve.
    const MAX_CORES: usize;
    /// The most event counters that a core's policy has room for.
    const MAX_COUNTERS: u32;

    /// What all cores have in common.
    fn system(self) -> &'static System;
    /// Where the OS may have a core start.
    fn ram(self) -> &'static [Span];
    /// A core's record.
    fn record(self, number: usize) -> &'static Record;
    /// The PMEVTYPER values that a core's policy asks for.
    fn events(self, number: usize) -> &'static [Word];
    /// Where a core next enters the OS, if the OS can start cores.
    fn start(self, number: usize) -> &'static Start;
    /// The number of the core with this MPIDR affinity.
    fn number_of(self, affinity: usize) -> Option<usize>;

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
    /// Whether the cycle counter can be divided.
    fn has_divider(self) -> bool;
    /// The filter bits that count the whole OS; `None` if the PMU has no filters.
    fn filter(self) -> Option<u32>;
    /// Reads a PMU register.
    fn read(self, register: PmuRegister) -> u64;
    /// Writes a PMU register; a write to PMSELR takes effect at once.
    fn write(self, register: PmuRegister, value: u64);
    /// Whether the OS's PMU accesses trap to the monitor.
    fn pmu_trapped(self) -> bool;
    /// Sets or clears that trap.
    fn trap_pmu(self, trapped: bool);

    /// How many cores there are.
    #[inline(always)]
    fn core_count(self) -> usize {
        if Self::STOPS_CORES { self.system().cores.get().into() } else { Self::MAX_CORES }
    }

    /// How many event counters a core has.
    #[inline(always)]
    fn counters_of(self, number: usize) -> u32 {
        let counters = if Self::CORES_DIFFER {
            &self.record(number).event_counters
        } else {
            &self.system().event_counters
        };
        counters.get().into()
    }

    /// This core's record.
    #[inline(always)]
    fn me(self) -> &'static Record {
        self.record(self.number())
    }

    /// Whether the OS may be entered at this address. AArch32 marks Thumb code with bit 0.
    #[inline(always)]
    fn is_entry(self, address: usize) -> bool {
        let thumb = cfg!(target_arch = "arm") && address % 2 == 1;
        (thumb || address.is_multiple_of(4)) && self.ram().iter().any(|span| span.contains(address))
    }
}

/// A machine whose monitor serves PSCI.
pub trait PowerControl: Platform {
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
pub trait FirmwareBelow: Platform {
    /// Whether that firmware exists. Above a spin table's stub an SMC may be undefined, or hang.
    fn has_firmware(self) -> bool;
    /// Makes an SMC with these in x0-x3, and gives its x0.
    fn smc(self, call: [usize; 4]) -> usize;
    /// The same for a call that may take this core's power, and with it the OS's timers.
    fn power_down(self, call: [usize; 4]) -> usize;
    /// Where that firmware should start a core, with the core's number as context.
    fn warm_entry(self) -> usize;
    /// Where this core's PMU waits for its power to come back; `None` if a lender keeps it.
    fn kept(self) -> Option<&'static Kept>;
}
