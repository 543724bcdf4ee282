//! Whether other tasks used the command's cores during a run, by the scheduler's accounts.
//!
//! Each thread's account is exact, but misses threads that come and go, or that a container hides. The core's
//! account misses nothing, but differs a little from the sum of its threads'. Both are consulted.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use pmuboot_system::files::entries;
use rustix::process::{Pid, getpid};

use crate::cpus::CpuList;
use crate::stat::meter::Usage;

/// Other tasks may have one part in this many of the command's time in user mode.
const PARTS: u32 = 200;
/// How far a core's account may be out over a short run.
const NOISE: Duration = Duration::from_micros(500);
/// Of /proc/stat.
const TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    Alone,
    Shared,
    /// The command worked longer than its cores did, so some of it ran on another.
    Elsewhere,
}

/// The accounts before a run.
pub struct Before {
    threads: HashMap<PathBuf, Duration>,
    command: Usage,
    totals: Totals,
}

pub struct Totals {
    pmuctl: Usage,
    /// `None` without CONFIG_SCHEDSTATS.
    cores: Option<Duration>,
    interrupts: Duration,
}

/// Processor time during a run.
#[derive(Default)]
struct Spent {
    command: Usage,
    pmuctl: Duration,
    cores: Option<Duration>,
    /// In interrupts and the kernel's own threads, which the counts are said to include.
    kernel: Duration,
    others: Duration,
    /// Whether /proc shows every thread, as it does if it shows the kernel's.
    complete: bool,
}

impl Before {
    /// `None` without /proc. `leave` lets another thread run on each core, as [`Totals::now`] needs.
    pub fn now(cpus: &CpuList, leave: impl FnOnce() -> Result<()>) -> Result<Option<Self>> {
        let threads: HashMap<_, _> = threads(&[]).collect();
        let command = Usage::of_reaped_children();
        leave()?;
        Ok((!threads.is_empty()).then(|| Self { threads, command, totals: Totals::now(cpus) }))
    }

    /// `after` is from the command's end. It has been reaped since, and has left `strays` running.
    pub fn load(&self, after: &Totals, cpus: &CpuList, strays: &[Pid]) -> Load {
        let before = &self.totals;
        let mut spent = Spent {
            command: Usage::of_reaped_children().since(self.command),
            pmuctl: after.pmuctl.since(before.pmuctl).total,
            cores: after.cores.zip(before.cores).map(|(after, before)| after.saturating_sub(before)),
            kernel: after.interrupts.saturating_sub(before.interrupts),
            complete: place(Path::new("/proc/2")).is_some_and(|place| place.in_kernel),
            ..Spent::default()
        };
        for (thread, time) in threads(&[getpid()]) {
            let earlier = self.threads.get(&thread);
            let ran = time.saturating_sub(earlier.copied().unwrap_or_default());
            let Some(place) = (!ran.is_zero()).then(|| place(&thread)).flatten() else { continue };
            let is_stray = |pid: &Pid| thread.starts_with(format!("/proc/{}", pid.as_raw_pid()));
            if !cpus.contains(place.cpu) {
                continue;
            } else if place.in_kernel {
                spent.kernel += ran;
            } else if earlier.is_none() && strays.iter().any(is_stray) {
                spent.command.total += ran;
            } else {
                spent.others += ran;
            }
        }
        spent.load()
    }
}

impl Spent {
    fn load(&self) -> Load {
        let explained = self.command.total + self.pmuctl + self.kernel + self.others;
        let cores = self.cores.unwrap_or(explained);
        // On a slow core the accounts are further out, and starting a command takes longer too.
        let error = |parts| NOISE.max(self.pmuctl).max(cores / parts);
        // Threads that end take some of their time with them, so a little is put down to others only on evidence,
        // or where there can be none.
        let unexplained = match (self.complete, self.others.is_zero()) {
            (true, true) => error(10),
            (true, false) => error(100),
            (false, _) => (self.command.user / 100).max(self.pmuctl / 16),
        };
        if self.command.total > cores + error(10) {
            Load::Elsewhere
        } else if self.others > self.command.user / PARTS || cores > explained + unexplained {
            Load::Shared
        } else {
            Load::Alone
        }
    }
}

impl Totals {
    /// A core's account gains a thread's time only when that thread leaves it, so the caller has just been away.
    pub fn now(cpus: &CpuList) -> Self {
        /// In /proc/schedstat.
        const RUNNING: &[usize] = &[6];
        /// In /proc/stat, with the time that a hypervisor took.
        const INTERRUPTS: &[usize] = &[5, 6, 7];
        let sum = |file, columns| sum_of(&fs::read_to_string(file).ok()?, cpus, columns);
        Self {
            pmuctl: Usage::of_pmuctl(),
            cores: sum("/proc/schedstat", RUNNING).map(Duration::from_nanos),
            interrupts: TICK.mul_f64(sum("/proc/stat", INTERRUPTS).unwrap_or(0) as f64),
        }
    }
}

/// Adds up some columns of the lines that begin with these CPUs' names.
fn sum_of(text: &str, cpus: &CpuList, columns: &[usize]) -> Option<u64> {
    let of_cpu = |cpu| {
        let name = format!("cpu{cpu} ");
        let line = text.lines().find_map(|line| line.strip_prefix(&name))?;
        columns
            .iter()
            .map(|&column| line.split_whitespace().nth(column)?.parse::<u64>().ok())
            .sum::<Option<u64>>()
    };
    cpus.iter().map(of_cpu).sum()
}

/// Each thread's folder in /proc, with its processor time so far.
fn threads(except: &[Pid]) -> impl Iterator<Item = (PathBuf, Duration)> {
    let wanted = move |process: &fs::DirEntry| {
        let pid = process.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
        pid.is_some_and(|pid| !except.contains(&pid))
    };
    entries("/proc").filter(wanted).flat_map(|process| entries(process.path().join("task"))).filter_map(
        |thread| {
            let schedstat = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.path(), Duration::from_nanos(schedstat.split(' ').next()?.parse().ok()?)))
        },
    )
}

#[derive(Debug, PartialEq)]
struct Place {
    /// Where it last ran.
    cpu: usize,
    in_kernel: bool,
}

fn place(thread: &Path) -> Option<Place> {
    place_in(&String::from_utf8_lossy(&fs::read(thread.join("stat")).ok()?))
}

fn place_in(stat: &str) -> Option<Place> {
    const PF_KTHREAD: u64 = 0x0020_0000;
    // proc(5) numbers the fields from 1, and the second is a name that may hold any byte.
    let field = |number: usize| stat.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse::<u64>().ok();
    // The init of `pmuboot exec` runs only to serve the command's own system calls, the same way every time.
    let is_supervisor = stat.starts_with("1 (pmuboot-exec) ");
    Some(Place { cpu: field(39)? as usize, in_kernel: is_supervisor || field(9)? & PF_KTHREAD != 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cores_lines_are_found_and_added() {
        let text = "version 15\ncpu10 0 5 6\ncpu1 0 1500 60\ndomain0 f 0\n";
        let sum = |cpus: &str, columns| sum_of(text, &cpus.parse().unwrap(), columns);
        assert_eq!([sum("1", &[1]), sum("1,10", &[1, 2])], [Some(1500), Some(1571)]);
        assert_eq!([sum("0-1", &[1]), sum("1", &[3])], [None; 2]);
    }

    #[test]
    fn a_thread_cannot_hide_behind_its_name() {
        let stat = |flags| format!("7 (a) S 1) S 2 0 0 0 -1 {flags} {}3 0 0\n", "0 ".repeat(29));
        assert_eq!(place_in(&stat(0x0420_8040)), Some(Place { cpu: 3, in_kernel: true }));
        assert_eq!(place_in(&stat(0x0040_0000)), Some(Place { cpu: 3, in_kernel: false }));
    }

    #[test]
    fn any_real_share_counts_however_short_the_run() {
        let load = |complete, microseconds: [u64; 4]| {
            let [cores, command, kernel, others] = microseconds.map(Duration::from_micros);
            let command = Usage { user: command, total: command };
            Spent { cores: Some(cores), command, kernel, others, complete, ..Spent::default() }.load()
        };
        for alone in [[503, 500, 0, 0], [40_000, 20_000, 20_000, 0], [40_100, 40_000, 0, 100]] {
            assert_eq!([load(true, alone), load(false, alone)], [Load::Alone; 2], "{alone:?}");
        }
        for shared in [[510, 500, 0, 10], [40_000, 20_000, 0, 0], [42_000, 40_000, 0, 100]] {
            assert_eq!(load(true, shared), Load::Shared, "{shared:?}");
        }
        for hidden in [[42_000, 40_000, 0, 0], [550, 500, 0, 0]] {
            assert_eq!([load(true, hidden), load(false, hidden)], [Load::Alone, Load::Shared]);
        }
        assert_eq!(load(true, [2000, 20_000, 0, 0]), Load::Elsewhere);
    }
}
