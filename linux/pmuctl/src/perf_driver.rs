//! The kernel's own claim on the PMU, seen without opening an event, which would take it.

use std::fs;
use std::path::Path;

use pmuboot_system::files::{entries, printable, value};
use pmuboot_system::kernel::Kernel;

#[derive(Clone, Debug, Default)]
pub struct Perf {
    /// The name of the PMU's driver, if it is bound.
    pub driver: Option<String>,
    /// The driver found none of the common events, which is how the latch looks from above.
    pub blind: bool,
    /// `kernel.perf_user_access`, where the kernel has it.
    pub user_access: Option<bool>,
    /// The processes that we may look at and that hold a perf event, of any kind.
    pub users: Vec<String>,
}

impl Perf {
    pub fn now() -> Self {
        let driver =
            entries("/sys/bus/event_source/devices").find(|source| source.path().join("cpus").exists());
        Self {
            users: driver.iter().flat_map(|_| entries("/proc").filter_map(perf_user)).collect(),
            blind: driver
                .as_ref()
                .is_some_and(|source| entries(source.path().join("events")).next().is_none()),
            driver: driver.map(|source| source.file_name().to_string_lossy().into_owned()),
            user_access: value::<u32>("/proc/sys/kernel/perf_user_access").map(|setting| setting != 0),
        }
    }

    /// A 32-bit kernel leaves user access open while perf counts, and our writes would spoil its counts.
    pub fn is_exposed(&self, kernel: &Kernel) -> bool {
        !self.users.is_empty() && !kernel.is_64_bit()
    }

    /// [`is_exposed`](Self::is_exposed), without a search of /proc where the answer is known.
    pub fn is_exposed_now() -> bool {
        let kernel = Kernel::now();
        !kernel.is_64_bit() && Self::now().is_exposed(&kernel)
    }
}

fn perf_user(process: fs::DirEntry) -> Option<String> {
    let pid: u32 = process.file_name().to_str()?.parse().ok()?;
    let mut open_files = entries(process.path().join("fd")).filter_map(|fd| fs::read_link(fd.path()).ok());
    open_files.find(|file| file == Path::new("anon_inode:[perf_event]"))?;
    Some(format!("{} (pid {pid})", printable(&fs::read(process.path().join("comm")).ok()?)))
}
