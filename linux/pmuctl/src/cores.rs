//! What each core is, and how it idles.

use pmuboot_counters::Model;
use pmuboot_system::cores::midr;
use pmuboot_system::files::value;
use pmuboot_system::kernel::Kernel;

use crate::cpus::SYSFS;

/// A CPU's name and event table.
pub fn model(cpu: usize) -> Model {
    midr(cpu).and_then(Model::from_midr).unwrap_or_else(|| match Kernel::now().machine {
        machine if machine.starts_with("armv6") => Model::Arm1176,
        machine if machine.starts_with("armv7") => Model::Armv7,
        _ => Model::Armv8,
    })
}

/// Whether the cycle counter has its divider, which comes with AArch32.
pub fn have_divider() -> bool {
    const ASK: libc::c_ulong = 0xffff_ffff;
    const PER_LINUX32: libc::c_ulong = 8;
    // SAFETY: takes no pointer. An arm64 kernel refuses this personality where no core has AArch32.
    unsafe {
        let before = libc::personality(ASK);
        let granted = libc::personality(PER_LINUX32) >= 0;
        libc::personality(before as _);
        granted || cfg!(target_arch = "arm")
    }
}

/// How often a CPU has entered an idle state that may power it down. State 0 is a plain WFI.
pub fn deep_idles(cpu: usize) -> u64 {
    (1..).map_while(|state| value::<u64>(format!("{SYSFS}/cpu{cpu}/cpuidle/state{state}/usage"))).sum()
}

/// The frequency that Linux has asked of a CPU.
pub fn kilohertz(cpu: usize) -> Option<u64> {
    value(format!("{SYSFS}/cpu{cpu}/cpufreq/scaling_cur_freq"))
}
