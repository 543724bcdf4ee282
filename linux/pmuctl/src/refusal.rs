//! Why the kernel will not count for us, and the command that mends it.

use std::path::Path;
use std::{fmt, io};

use pmuboot_counters::perf::{self, Errno};
use pmuboot_system::System;
use pmuboot_system::files::value;
use serde::{Deserialize, Serialize};

use crate::confinement::{self, Confinement};

const GRANT: &str = "start the container with `--cap-add PERFMON --cap-add SYS_PTRACE` (Docker), or with \
                     `--security-opt seccomp=unconfined` (Podman)";
pub const ADD_PMU: &str = "in a virtual machine, give the guest a PMU if its host can (QEMU: `-cpu MODEL,pmu=on`), or count \
                           instructions with `pmuboot exec --count` (docs/guide/ci.md)";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub cause: String,
    pub remedy: String,
}

impl Refusal {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }

    /// For a call that has no usual reason to fail.
    pub fn unexpected(what: &str, error: impl fmt::Display) -> Self {
        Self::new(
            format!("cannot {what}: {error}"),
            "if it happens again, file the output of `pmuctl report`",
        )
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nremedy: {}", self.cause, self.remedy)
    }
}

impl std::error::Error for Refusal {}

/// Why perf would not open an event, or read it.
pub fn explain(errno: Errno) -> Refusal {
    let paranoid = setting("perf_event_paranoid").unwrap_or(-1);
    // At 2 an event must leave the kernel out, which not every core can do.
    let enough = if paranoid > 2 && perf::units().all(|unit| unit.model().has_modes()) { 2 } else { 1 };
    let confined = Confinement::now();
    match errno.0 {
        _ if confined == Some(Confinement::Emulator) => emulated(),
        libc::EACCES if paranoid > enough => {
            let sysctl = format!("run `sudo sysctl kernel.perf_event_paranoid={enough}`");
            let rest = if confined.is_some() { " on the host" } else { ", or run this command under `sudo`" };
            Refusal::new(
                format!(
                    "kernel.perf_event_paranoid is {paranoid}, which keeps these counts from ordinary users"
                ),
                sysctl + rest,
            )
        }
        libc::EPERM | libc::EACCES | libc::ENOSYS if confinement::has_seccomp_filter() => {
            Refusal::new("a seccomp filter, such as a container's, forbids perf_event_open", GRANT)
        }
        libc::EPERM | libc::EACCES => Refusal::new(
            "a security policy, such as SELinux's, forbids perf_event_open",
            "run this command under `sudo`",
        ),
        libc::ENOSYS => Refusal::new(
            "this kernel was built without perf (CONFIG_PERF_EVENTS)",
            "run `sudo pmuboot install`, which needs no perf",
        ),
        libc::EBUSY => Refusal::new(
            "perf withheld a counter, because pinned events of other programs hold it",
            "stop those programs; if it is the kernel's watchdog, run `sudo sysctl kernel.nmi_watchdog=0`",
        ),
        libc::EMFILE => Refusal::new(
            "each counter of each thread takes an open file, and there are too many",
            "raise the limit that `ulimit -Hn` shows",
        ),
        libc::ENOENT | libc::ENODEV => no_driver(),
        _ => Refusal::unexpected("open a perf event", errno),
    }
}

/// Why perf lists no PMU of the cores.
pub fn no_driver() -> Refusal {
    if Confinement::now() == Some(Confinement::Emulator) {
        emulated()
    } else if !Path::new("/sys/devices").exists() {
        Refusal::new(
            "/sys is not mounted, so perf's PMU cannot be found",
            "run `sudo mount -t sysfs none /sys`",
        )
    } else {
        no_pmu(System::now().is_virtual)
    }
}

/// Linux has no driver for the counters. A guest cannot install its way round that.
pub fn no_pmu(is_virtual: Option<bool>) -> Refusal {
    let on_a_board = match is_virtual {
        Some(true) => "",
        _ => "; on a board, run `sudo pmuboot install`, which needs no driver",
    };
    Refusal::new(
        "perf has no hardware events: the kernel found no PMU, or has no driver for it",
        format!("{ADD_PMU}{on_a_board}"),
    )
}

pub fn emulated() -> Refusal {
    Refusal::new(
        "this is a user-mode emulator, such as qemu-user, which has no PMU",
        "on the host, run `pmuboot exec PROGRAM`, which emulates a whole machine",
    )
}

/// Why a process of ours may not trace this one.
pub fn not_traceable(error: &io::Error) -> Refusal {
    const UNDER_YAMA: &str = "run `sudo sysctl kernel.yama.ptrace_scope=1`";
    let yama = |scope| format!("kernel.yama.ptrace_scope is {scope}, which forbids ptrace");
    match (confinement::tracer(), setting("yama/ptrace_scope")) {
        (Some(_), _) => Refusal::new(
            "a debugger or strace is tracing this process, which can have only one tracer",
            "run it without that",
        ),
        (_, Some(3)) => Refusal::new(
            yama(3),
            "put `kernel.yama.ptrace_scope=1` in /etc/sysctl.d in its place, and reboot: nothing else undoes 3",
        ),
        (_, Some(2)) => Refusal::new(yama(2), format!("{UNDER_YAMA}, or run this command under `sudo`")),
        _ if confinement::has_seccomp_filter() => {
            Refusal::new("a seccomp filter, such as a container's, forbids ptrace", GRANT)
        }
        _ => Refusal::new(format!("ptrace is forbidden: {error}"), "run this command under `sudo`"),
    }
}

fn setting(name: &str) -> Option<i32> {
    value(format!("/proc/sys/kernel/{name}"))
}
