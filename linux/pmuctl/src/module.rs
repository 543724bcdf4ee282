//! The kernel module's files in sysfs.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMCR};
use pmuboot_abi::{Access, clean};
use pmuboot_counters::Model;
use rustix::io::Errno;

use crate::cores;
use crate::cpus::CpuList;

const DIRECTORY: &str = "/sys/kernel/pmuboot";

/// What the control registers say, which user mode sees only with `full` access.
#[derive(Clone, Copy, Debug)]
pub struct Control {
    pub enabled: bool,
    pub divider: u32,
    pub event_counters: usize,
}

/// The loaded module.
pub struct Module {
    directory: PathBuf,
    /// `monitor`, `el2-monitor` or `module`.
    pub backend: String,
}

impl Module {
    pub fn find() -> Option<Self> {
        let directory = PathBuf::from(DIRECTORY);
        Some(Self { backend: read(&directory.join("backend")).ok()?, directory })
    }

    pub fn has_monitor(&self) -> bool {
        self.backend != "module"
    }

    pub fn has_el2_monitor(&self) -> bool {
        self.backend == "el2-monitor"
    }

    pub fn is_locked(&self) -> bool {
        read(&self.directory.join("lock")).is_ok_and(|lock| lock == "1")
    }

    /// On TI's parts, DBGAUTHSTATUS or the word `asleep`.
    pub fn dbgauthstatus(&self) -> Option<String> {
        read(&self.directory.join("dbgauthstatus")).ok()
    }

    fn core_file(&self, cpu: usize, name: &str) -> Result<String> {
        read(&self.directory.join(format!("cpu{cpu}/{name}"))).map_err(explain)
    }

    /// A level's name.
    pub fn access(&self, cpu: usize) -> Result<String> {
        self.core_file(cpu, "access")
    }

    pub fn control(&self, cpu: usize) -> Result<Control> {
        let register = |name| {
            let text = self.core_file(cpu, name)?;
            hexadecimal(&text).with_context(|| text.clone())
        };
        let (pmcr, pmcntenset) = (register("pmcr")?, register("pmcntenset")?);
        // The ARM11's PMNC has E and D in the same places, and in LC's an interrupt enable that we never set.
        Ok(Control {
            enabled: PMCR::E.is_set(pmcr) && pmcntenset >> CYCLE_COUNTER == 1,
            divider: if clean::divides(pmcr) && cores::have_divider() { clean::DIVIDER } else { 1 },
            event_counters: match cores::model(cpu) {
                arm11 @ Model::Arm1176 => arm11.counters(),
                _ => PMCR::N.read(pmcr) as usize,
            },
        })
    }

    /// The cycle counter, then each event counter.
    pub fn counters(&self, cpu: usize) -> Result<Vec<u64>> {
        let text = self.core_file(cpu, "counters")?;
        text.split(' ').map(|count| count.parse().with_context(|| text.clone())).collect()
    }

    /// With no list, on every CPU that the machine has or may gain.
    pub fn set_access(&self, level: Access, cpus: Option<&CpuList>) -> Result<()> {
        let cpus = cpus.map(CpuList::to_string).unwrap_or_default();
        fs::write(self.directory.join("access"), format!("{} {cpus}", level.name())).map_err(explain)
    }
}

/// A register's value as the module prints it.
pub fn hexadecimal(text: &str) -> Option<u32> {
    u32::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn read(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_end().to_owned())
}

fn explain(error: io::Error) -> anyhow::Error {
    anyhow!(match Errno::from_io_error(&error) {
        Some(Errno::ACCESS) => "only root may do this",
        Some(Errno::PERM) => "access is locked until the machine is reset",
        Some(Errno::OPNOTSUPP) => "a 32-bit kernel has only the levels `off` and `full`",
        Some(Errno::BUSY) => "perf is using the counters: stop it first",
        Some(Errno::TIMEDOUT) => "a core did not answer the monitor in time",
        Some(Errno::IO) => "the core did not take the setting",
        _ => return error.into(),
    })
}
