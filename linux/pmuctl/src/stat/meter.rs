//! What a source of counts does for each run.

use std::time::Duration;
use std::{fmt, mem};

use anyhow::{Context, Result, ensure};
use pmuboot_counters::{Error, Event, Model, Modes, Status};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_setaffinity};
use serde::{Deserialize, Serialize};

use crate::cpus::{self, CpuList};

/// The cores that the command runs on, which are all of one kind.
#[derive(Clone)]
pub struct Cores {
    pub list: CpuList,
    pub first: usize,
    pub model: Model,
}

impl Cores {
    /// Moves the calling thread, and all that it starts from now on, to these cores.
    pub fn enter(&self) -> Result<()> {
        let mut set = CpuSet::new();
        self.list.iter().for_each(|cpu| set.set(cpu));
        sched_setaffinity(None, &set).with_context(|| format!("cannot run on cpu{}", self.list))?;
        ensure!(self.hold(None), "cannot run on all of cpu{}: see this process's cpuset", self.list);
        Ok(())
    }

    /// Whether a process may run on just these cores. Linux changes that when one goes offline.
    pub fn hold(&self, process: Option<Pid>) -> bool {
        cpus::allowed_for(process).is_ok_and(|allowed| allowed == self.list)
    }
}

/// Baselines from before there was a choice name no source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Registers,
    Perf,
}

impl Source {
    pub fn name(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Perf => "perf",
        }
    }

    /// What its counts cover.
    pub fn scope(self) -> &'static str {
        match self {
            Self::Registers => "core",
            Self::Perf => "command",
        }
    }
}

/// One run's counts, summed over its cores.
#[derive(Debug, Default)]
pub struct Counts {
    pub cycles: u64,
    pub events: Vec<u64>,
    /// Whether they hold other tasks' work, if that can be told.
    pub disturbed: Option<bool>,
}

/// Why a run is in no statistic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejection {
    Counters(Error),
    Disturbed,
    Multiplexed,
    Uncounted,
    Frozen,
}

impl Rejection {
    /// Whether the cause lies outside the command, so that another try may fare better.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Disturbed | Self::Multiplexed)
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Counters(error) => return error.fmt(f),
            Self::Disturbed => "disturbed: other tasks ran on the core, and their work is in the counts",
            Self::Multiplexed => "multiplexed: perf had no counters for the command during part of the run",
            Self::Uncounted => "uncounted: perf missed most of the command, as it does a set-user-ID program",
            Self::Frozen => "frozen: perf counted no cycle",
        })
    }
}

pub type Reading = Result<Counts, Rejection>;

pub trait Meter {
    fn source(&self) -> Source;
    /// The modes that it may count: all of them, or user mode alone.
    fn modes(&self) -> Modes;
    /// The state of the registers, if it reads them.
    fn status(&self) -> Option<Status>;
    /// Fails unless it can count this event, which the user calls `name`.
    fn check(&self, event: Event, name: &str) -> Result<()>;
    /// How many of these events, from the first, it can count together beside cycles. At least one.
    fn room(&self, events: &[Event]) -> Result<usize>;

    /// The caller starts the command next.
    fn start(&mut self, events: &[Event]) -> Result<()>;
    /// The command has ended, and is not reaped yet.
    fn stop(&mut self, command: Pid) -> Result<()>;
    /// The command is reaped, and has left `strays` running. Fails if no run of it can be trusted.
    fn read(&mut self, strays: &[Pid]) -> Result<Reading>;
}

/// Processor time so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub user: Duration,
    pub total: Duration,
}

impl Usage {
    pub fn of_reaped_children() -> Self {
        Self::of(libc::RUSAGE_CHILDREN)
    }

    pub fn of_pmuctl() -> Self {
        Self::of(libc::RUSAGE_SELF)
    }

    fn of(whom: libc::c_int) -> Self {
        // SAFETY: zero is a valid `rusage`, and the call writes nothing else.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            libc::getrusage(whom, &mut usage);
            usage
        };
        let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        let user = duration(usage.ru_utime);
        Self { user, total: user + duration(usage.ru_stime) }
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { user: self.user.saturating_sub(earlier.user), total: self.total.saturating_sub(earlier.total) }
    }
}
