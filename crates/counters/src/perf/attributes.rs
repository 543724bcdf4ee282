//! What an event counts, and whose work.

use super::descriptor::Descriptor;
use crate::events::Modes;
use crate::system_calls::{Errno, File};
use core::ffi::c_ulong;

// Names and values are those of <linux/perf_event.h>.
const PERF_TYPE_SOFTWARE: u32 = 1;
const PERF_COUNT_SW_CONTEXT_SWITCHES: u64 = 3;
const PERF_COUNT_SW_CPU_MIGRATIONS: u64 = 4;
const PERF_FORMAT_TOTAL_TIME_ENABLED: u64 = 1 << 0;
const PERF_FORMAT_TOTAL_TIME_RUNNING: u64 = 1 << 1;
const PERF_FORMAT_GROUP: u64 = 1 << 3;
const PERF_FLAG_FD_CLOEXEC: c_ulong = 1 << 3;

const DISABLED: u64 = 1 << 0;
const INHERIT: u64 = 1 << 1;
const PINNED: u64 = 1 << 2;
const EXCLUDE_USER: u64 = 1 << 4;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const EXCLUDE_HV: u64 = 1 << 6;
const ENABLE_ON_EXEC: u64 = 1 << 12;

// The bits of `config1` that the PMUv3 driver calls `long` and `rdpmc`.
const LONG: u64 = 1 << 0;
const RDPMC: u64 = 1 << 1;

/// Whose work an event counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// A thread, 0 for the caller, or -1 for all that run on `cpu`.
    pub pid: libc::pid_t,
    /// A core, or -1 for wherever `pid` runs.
    pub cpu: i32,
}

impl Target {
    /// The calling thread, on any core.
    pub const THIS_THREAD: Self = Self::thread(0);

    /// One thread, on any core.
    pub const fn thread(pid: libc::pid_t) -> Self {
        Self { pid, cpu: -1 }
    }

    /// Everything that runs on one core.
    pub const fn core(cpu: i32) -> Self {
        Self { pid: -1, cpu }
    }
}

/// `perf_event_attr` in its first size, which every kernel takes. [`Unit`](super::Unit) makes the PMU's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sample_period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    wakeup_events: u32,
    bp_type: u32,
    config1: u64,
}

impl Attributes {
    /// Event `config` of the source whose `type` is `kind`. It counts in every mode, from when it is opened.
    pub fn new(kind: u32, config: u64) -> Self {
        let read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        Self { kind, size: size_of::<Self>() as u32, config, read_format, ..Self::default() }
    }

    /// Context switches. They happen in the kernel, so [`Modes::User`] sees none.
    pub fn switches() -> Self {
        Self::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES)
    }

    /// Moves to another core. They happen in the kernel, so [`Modes::User`] sees none.
    pub fn migrations() -> Self {
        Self::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS)
    }

    /// Counts in these modes only. With `perf_event_paranoid` at 2, an ordinary user may ask for `User` alone.
    pub fn in_modes(self, modes: Modes) -> Self {
        let excluded = match modes {
            Modes::All => 0,
            Modes::User => EXCLUDE_KERNEL | EXCLUDE_HV,
            Modes::Kernel => EXCLUDE_USER,
        };
        Self { flags: self.flags & !(EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV) | excluded, ..self }
    }

    /// Waits for [`Descriptor::enable`].
    pub fn disabled(self) -> Self {
        self.with(DISABLED)
    }

    /// Waits until the thread executes a program.
    pub fn enable_on_exec(self) -> Self {
        self.with(DISABLED | ENABLE_ON_EXEC)
    }

    /// Adds the threads and children that the target starts later. Direct reads are then wrong.
    pub fn inherit(self) -> Self {
        self.with(INHERIT)
    }

    /// For a leader: its group never takes turns with others. If it finds no room, reads give `EBUSY`.
    pub fn pinned(self) -> Self {
        self.with(PINNED)
    }

    /// For a leader: it is read by [`Descriptor::read_group`], and not by [`Descriptor::read`].
    pub fn group(self) -> Self {
        Self { read_format: self.read_format | PERF_FORMAT_GROUP, ..self }
    }

    /// Asks that a thread may read its counter itself. [`Header::counter`](super::Header::counter) has the answer.
    pub fn direct(self) -> Self {
        Self { config1: self.config1 | RDPMC, ..self }
    }

    /// Asks for a 64-bit counter. Before PMUv3p5, only the cycle counter can be both this and direct.
    pub fn long(self) -> Self {
        Self { config1: self.config1 | LONG, ..self }
    }

    /// Interrupts after this many events. The counter starts that far below zero.
    pub fn period(self, events: u64) -> Self {
        Self { sample_period: events, ..self }
    }

    fn with(self, flags: u64) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    /// Opens the event, alone or in `leader`'s group. Its descriptor is closed on `exec`.
    pub fn open(mut self, target: Target, leader: Option<&Descriptor>) -> Result<Descriptor, Errno> {
        let leader = leader.map_or(-1, Descriptor::raw);
        // SAFETY: the kernel reads `size` bytes of the attributes, and may write that field.
        let file = Errno::check(unsafe {
            let Target { pid, cpu } = target;
            libc::syscall(libc::SYS_perf_event_open, &raw mut self, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC)
        })?;
        Ok(Descriptor(File(file as _)))
    }
}
