//! Reads that do not trap: the kernel lets a thread read the cycle counter itself, while that shows the right value.

use std::fs;
use std::ops::Range;

use pmuboot_abi::pmu::{CYCLE_COUNTER, PMUSERENR};
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_counters::perf::{Page, Target};
use pmuboot_counters::{Modes, Native};
use pmuboot_system::files::value;
use rustix::process::geteuid;
use rustix::thread::sched_getcpu;

use super::gauge::Gauge;
use super::ptrace::Tracee;
use super::source::Source;
use crate::cpus;

const SYSCTL: &str = "/proc/sys/kernel/perf_user_access";

/// The values that the hardware can be made to show. perf starts a counter at minus its period, which is below 2^63,
/// and starts it anew when it overflows.
pub const VALUES: Range<u64> = (1 << 63) + 1..0b11 << 62;

/// What direct reads change on the machine, and putting that back.
#[derive(Default)]
pub struct Permission {
    switched_on: bool,
    cores_left_open: bool,
    writes_trap: Option<bool>,
}

impl Permission {
    /// Why no read can be direct here, as a clause.
    pub fn obstacle(source: &Source) -> Option<&'static str> {
        match sysctl() {
            None => Some("only an arm64 kernel from 5.17 on allows direct reads"),
            _ if source.only_unit().is_none() => Some("this machine has several kinds of core"),
            Some(false) if !geteuid().is_root() => {
                Some("direct reads need `sudo`, or `sudo sysctl kernel.perf_user_access=1`")
            }
            Some(_) => None,
        }
    }

    /// Two runs need no lock: if one switches the sysctl off, the other's next read traps, and it comes here again.
    pub fn obtain(&mut self, source: &Source) -> Result<(), &'static str> {
        if sysctl() == Some(false) {
            fs::write(SYSCTL, "1").map_err(|_| "kernel.perf_user_access cannot be switched on")?;
            self.switched_on = true;
        }
        self.cores_left_open = true;
        match self.writes_trap.get_or_insert_with(|| writes_trap(source)) {
            true => Ok(()),
            false => Err("the kernel would let the program's writes to the PMU pass unseen"),
        }
    }

    /// The kernel leaves a core open when a direct reader leaves it, and the next raw reader would get a frozen count.
    pub fn give_back(&mut self, source: &Source) {
        let Self { switched_on, cores_left_open, .. } = std::mem::take(self);
        // This closes every core too.
        if switched_on && fs::write(SYSCTL, "0").is_ok() || !cores_left_open {
            return;
        }
        // The kernel closes a core whenever it starts an ordinary event there.
        let _event = source.cycles(Target::THIS_THREAD);
        for cpu in cpus::allowed().unwrap_or_default().iter() {
            let _ = cpus::pin(cpu);
        }
        cpus::unpin();
    }
}

/// From PMUv3p9 on, the kernel also sets PMUSERENR.UEN, under which most writes are ignored and do not trap.
fn writes_trap(source: &Source) -> bool {
    let reads = (PMUSERENR::CR::SET + PMUSERENR::ER::SET).value;
    let ours = Seat::take(source, Target::THIS_THREAD, VALUES.start);
    ours.is_some() && Native::user().read(Register::Pmuserenr) & !u64::from(reads) == 0
}

fn sysctl() -> Option<bool> {
    value::<u32>(SYSCTL).map(|setting| setting != 0)
}

/// Tells whether a thread's direct event is still on the cycle counter.
pub struct Seat {
    page: Page,
    sequence: u32,
}

impl Seat {
    /// An event whose counter starts at `value`, one of [`VALUES`].
    pub fn take(source: &Source, target: Target, value: u64) -> Option<(Self, Gauge)> {
        let event =
            source.only_unit()?.cycles().in_modes(Modes::User).long().direct().period(value.wrapping_neg());
        let gauge = Gauge::open([event].into_iter(), target).ok()?;
        let page = gauge.first().map().ok()?;
        Some((Self { sequence: page.sequence(), page }, gauge))
    }

    /// From PMUv3p5 on, perf moves the event to another counter if a core's own pinned event wants this one.
    pub fn is_lost(&mut self, tracee: Tracee, source: &Source) -> bool {
        let has_run = std::mem::replace(&mut self.sequence, self.page.sequence()) != self.sequence;
        // The page names a counter only while the thread runs. If we have its core, we would get what it gets.
        let ours = || {
            (has_run && last_core(tracee)? == sched_getcpu()).then_some(())?;
            Self::take(source, Target::THIS_THREAD, VALUES.start)?.0.page.counter()
        };
        self.page.counter().or_else(ours).is_some_and(|counter| counter != CYCLE_COUNTER)
    }
}

fn last_core(tracee: Tracee) -> Option<usize> {
    /// Counted from the state, which follows the name.
    const PROCESSOR: usize = 36;
    let stat = fs::read(format!("/proc/{0}/task/{0}/stat", tracee.0)).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(PROCESSOR)?.parse().ok()
}
