//! The running kernel.

use crate::root::Root;

/// The kernel that a system runs.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// As `uname -r`; empty if the system does not run.
    pub release: String,
    /// As `uname -m`; empty unless this program runs on it.
    pub machine: String,
    /// It has KVM, which shows that it was started at EL2.
    pub kvm: bool,
}

impl Kernel {
    /// The one under this program.
    pub fn now() -> Self {
        Self::of(&Root::default())
    }

    pub(crate) fn of(root: &Root) -> Self {
        let (release, machine) = if root.is_running() {
            let names = rustix::system::uname();
            (names.release().to_string_lossy().into(), names.machine().to_string_lossy().into())
        } else {
            (root.line("/proc/sys/kernel/osrelease").unwrap_or_default(), String::new())
        };
        Self { release, machine, kvm: root.has("/sys/class/misc/kvm") }
    }

    /// Under `linux32`, an arm64 kernel calls itself armv8l.
    pub fn is_64_bit(&self) -> bool {
        self.machine.starts_with("aarch64") || self.machine.starts_with("armv8")
    }

    /// Whether it is known to be an ARM kernel of 32 bits.
    pub fn is_32_bit(&self) -> bool {
        self.machine.starts_with("arm") && !self.is_64_bit()
    }
}
