//! Lists of CPUs as Linux writes them, and pinning.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::wrong_call::WrongCall;

pub const SYSFS: &str = "/sys/devices/system/cpu";
const LIMIT: usize = CpuSet::MAX_CPU;

/// CPUs by Linux's numbers, written like `0,2-3`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList(BTreeSet<usize>);

impl CpuList {
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        self.0.iter().copied()
    }

    pub fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }
}

impl FromIterator<usize> for CpuList {
    fn from_iter<I: IntoIterator<Item = usize>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect())
    }
}

/// One CPU's number.
pub fn number(text: &str) -> Result<usize> {
    match text.trim().parse() {
        Ok(cpu) if cpu < LIMIT => Ok(cpu),
        Ok(_) => bail!("CPU numbers end at {}", LIMIT - 1),
        Err(_) => bail!("{:?} is not a CPU number", text.trim()),
    }
}

impl FromStr for CpuList {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut cpus = BTreeSet::new();
        for range in text.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (number(first)?, number(last)?);
            ensure!(first <= last, "the range {first}-{last} runs backwards");
            cpus.extend(first..=last);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<usize> = self.iter().collect();
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.pad(&ranges.collect::<Vec<_>>().join(","))
    }
}

/// The machine's CPUs, or in a cpuset only those of that set.
pub struct Cpus {
    pub present: CpuList,
    pub online: CpuList,
}

impl Cpus {
    /// Not from sysfs alone: an early initramfs may lack it, and lxcfs numbers a container's CPUs from 0.
    pub fn now() -> Result<Self> {
        let online = reachable()?;
        let present = listed("present").filter(|_| listed("online").as_ref() == Some(&online));
        Ok(Self { present: present.unwrap_or_else(|| online.clone()), online })
    }

    /// Whether a cpuset keeps this process from some of the machine's CPUs.
    pub fn are_confined(&self) -> bool {
        listed("present").is_some_and(|present| present != self.present)
    }

    /// The CPUs that the user named, which must exist, or else all.
    pub fn choose(&self, named: Option<CpuList>) -> Result<CpuList> {
        let chosen = named.unwrap_or_else(|| self.present.clone());
        if let Some(cpu) = chosen.iter().find(|&cpu| !self.present.contains(cpu)) {
            let is_elsewhere = listed("present").is_some_and(|all| all.contains(cpu));
            let whole = if is_elsewhere { "this process's cpuset" } else { "this machine" };
            bail!(WrongCall(format!("there is no cpu{cpu}: {whole} has only cpu{}", self.present)));
        }
        Ok(chosen)
    }
}

fn listed(name: &str) -> Option<CpuList> {
    fs::read_to_string(format!("{SYSFS}/{name}")).ok()?.parse().ok()
}

/// The CPUs that this process could move to.
fn reachable() -> Result<CpuList> {
    let before = sched_getaffinity(None).context("cannot list the CPUs")?;
    unpin();
    let reachable = allowed();
    // This fails only where `unpin` has failed too.
    let _ = sched_setaffinity(None, &before);
    reachable
}

/// Lets this process run on every CPU of its cpuset.
pub fn unpin() {
    let mut all = CpuSet::new();
    (0..LIMIT).for_each(|cpu| all.set(cpu));
    let _ = sched_setaffinity(None, &all);
}

/// The CPUs that this process may run on.
pub fn allowed() -> Result<CpuList> {
    allowed_for(None)
}

/// The CPUs that a process may run on.
pub fn allowed_for(process: Option<Pid>) -> Result<CpuList> {
    let set = sched_getaffinity(process).context("cannot list the CPUs")?;
    Ok((0..LIMIT).filter(|&cpu| set.is_set(cpu)).collect())
}

/// Whether a process may run on `cpu` alone. Linux unpins it when that CPU goes offline.
pub fn is_pinned(process: Option<Pid>, cpu: usize) -> bool {
    allowed_for(process).is_ok_and(|allowed| allowed == CpuList::from_iter([cpu]))
}

/// Moves this process, and the children that it starts from now on, to one CPU.
pub fn pin(cpu: usize) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(None, &set)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_read_as_people_type_them_and_written_as_linux_does() {
        for (typed, clean) in
            [("0", "0"), (" 3 , 0 - 1\r\n", "0-1,3"), ("2,2,1-2", "1-2"), ("0-1023", "0-1023")]
        {
            assert_eq!(typed.parse::<CpuList>().unwrap().to_string(), clean);
        }
    }

    #[test]
    fn malformed_lists_are_refused_with_the_cause() {
        let cases = [
            ("", "not a CPU number"),
            ("1,", "not a CPU number"),
            ("-1", "not a CPU number"),
            ("1-2-3", "\"2-3\" is not"),
            ("one", "\"one\" is not"),
            ("3-1", "backwards"),
            ("0-4000000000", "end at 1023"),
        ];
        for (typed, cause) in cases {
            let error = typed.parse::<CpuList>().unwrap_err().to_string();
            assert!(error.contains(cause), "{typed}: {error}");
        }
    }

    #[test]
    fn an_offline_cpu_may_be_named_but_not_a_missing_one() {
        let cpus = Cpus { present: (0..4).collect(), online: (0..2).collect() };
        assert_eq!(cpus.choose(None).unwrap(), cpus.present);
        assert!(cpus.choose("3".parse().ok()).is_ok());
        let error = cpus.choose("3,1000".parse().ok()).unwrap_err();
        assert_eq!(error.to_string(), "there is no cpu1000: this machine has only cpu0-3");
    }
}
