//! What stands between this process and the machine: a container, a filter, a debugger or an emulator.

use std::fs;
use std::path::Path;

use rustix::io::Errno;

/// Where this process runs, if not on the machine itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// It may hide the firmware's marks, and keep us from some cores.
    Container,
    /// qemu-user or its like: /proc and /sys describe the host, and there is no PMU behind the registers.
    Emulator,
}

impl Confinement {
    pub fn now() -> Option<Self> {
        /// Of Docker, Podman, and all that systemd knows, such as LXC.
        const MARKS: [&str; 3] = ["/.dockerenv", "/run/.containerenv", "/run/systemd/container"];
        const VARIABLES: [&str; 2] = ["container", "KUBERNETES_SERVICE_HOST"];
        if is_emulated() {
            return Some(Self::Emulator);
        }
        let marked = MARKS.iter().any(|path| Path::new(path).exists())
            || VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        marked.then_some(Self::Container)
    }
}

/// Every kernel has `ptrace` and `set_robust_list`, and a container may forbid only the first. qemu-user has neither.
fn is_emulated() -> bool {
    [libc::SYS_ptrace, libc::SYS_set_robust_list].into_iter().all(|call| {
        // SAFETY: both calls refuse these arguments, and so change nothing.
        let failed = unsafe { libc::syscall(call, -1 as libc::c_long, 0_usize, 0_usize, 0_usize) } < 0;
        failed && Errno::from_io_error(&std::io::Error::last_os_error()) == Some(Errno::NOSYS)
    })
}

pub fn has_seccomp_filter() -> bool {
    status("Seccomp") == Some(2)
}

/// The name of the process that traces this one.
pub fn tracer() -> Option<String> {
    let pid = status("TracerPid").filter(|&pid| pid != 0)?;
    let name = fs::read_to_string(format!("/proc/{pid}/comm"));
    Some(
        name.map_or_else(|_| format!("process {pid}"), |name| name.trim_end().replace(char::is_control, "?")),
    )
}

fn status(field: &str) -> Option<u32> {
    let text = fs::read("/proc/self/status").ok()?;
    let text = String::from_utf8_lossy(&text);
    text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.trim().parse().ok())
}
