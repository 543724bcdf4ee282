//! What to tell the user to do on this machine.

use pmuboot_boards::Core;
use pmuboot_install::{Choice, Instead, Refusal, Route};

use super::facts::Facts;

pub const ADD_COUNTERS: &str = "have the hypervisor pass the event counters on (MDCR_EL2.HPMN = PMCR.N)";
pub const REACH_CORE: &str = "stop any real-time task on that core, and try again";
pub const ON_THE_HOST: &str = "use `pmuctl run`, or run `pmuctl doctor` on the host";
pub const RESTART: &str = "run `pmuctl restart`";
pub const UNFREEZE: &str = "change that firmware's settings; on an emulated Cortex-A8, use QEMU 10";
pub const INSTALL_AGAIN: &str =
    "run `sudo pmuboot install`, which mends the install or says why not, and reboot";
const INSTALL: &str = "`sudo pmuboot install` (docs/guide/install.md)";
pub const REMAKE: &str = "install or make the image again, and reboot";
pub const RAISE_NIDEN: &str =
    "NIDEN is a wire: clock the SoC's debug block as its manual says, or attach a JTAG debugger";
pub const LEAVE_SECURE_STATE: &str = "boot Linux Non-secure, or set `secure-reg-access` on the PMU's \
                                      node; if it is Non-secure already, clock the SoC's debug block";
pub const LOAD_MODULE: &str =
    "build and load the module (docs/reference/module.md, then `sudo modprobe pmuboot`)";
/// A monitor that shares opens a core again when perf has run there.
pub const WAKE_SHARING: &str = "run `sudo perf stat -a -e cycles true`";
pub const KEEP_SYSCTL: &str = "take `kernel.perf_user_access=0` out of /etc/sysctl.d";

pub fn bring_online(cpu: usize) -> String {
    format!("to use it, `echo 1 > /sys/devices/system/cpu/cpu{cpu}/online`")
}

/// Gets `full` access back, which also restarts the counters.
pub fn reopen(facts: &Facts) -> String {
    match &facts.module {
        _ if facts.system.firmware.options().is_some_and(|options| options.lock) => {
            "reboot, since the image has `--lock`".into()
        }
        Some(module) if module.locked => {
            "reboot, since access is locked; an image must not have `--lock`".into()
        }
        Some(_) => "run `sudo pmuctl access full`".into(),
        None => format!("{LOAD_MODULE} and run `sudo pmuctl access full`"),
    }
}

/// At the `read` level, `pmuctl restart` may not write.
pub fn restart_read_only(facts: &Facts) -> String {
    let back = if facts.is_locked() { "" } else { ", then `sudo pmuctl access read`" };
    reopen(facts) + back
}

/// A monitor opens every core at each boot, which is less work than building the module.
pub fn reboot_or_reopen(facts: &Facts) -> String {
    if facts.has_monitor() && facts.module.is_none() && !facts.is_locked() {
        format!("reboot, or {}", reopen(facts))
    } else {
        reopen(facts)
    }
}

/// Puts pmuboot's firmware into the boot chain, or loads the module where that cannot be done.
pub fn firmware(facts: &Facts) -> String {
    match &facts.route {
        Some(Route::Install(Choice { board, can_try, cost, .. })) => {
            let trial = if *can_try { ". Add `--try` to have it for one boot" } else { "" };
            let cost = cost
                .as_ref()
                .map(|cost| format!(". After that, {}", cost.trim_end_matches('.')))
                .unwrap_or_default();
            format!("run {INSTALL}, which chooses --board {} by itself, and reboot{trial}{cost}", board.name)
        }
        Some(Route::Refused(Refusal { instead: Instead::Image(board), .. })) => {
            format!("boot with `pmuboot image --board {}` (docs/guide/machines.md)", board.name)
        }
        Some(Route::Refused(Refusal { instead: Instead::Share, cause })) => {
            format!("run `sudo pmuboot install --share` and reboot. A plain install is refused: {cause}")
        }
        Some(Route::Refused(Refusal { cause, .. })) => {
            format!("{LOAD_MODULE}. `pmuboot install` is refused: {cause}")
        }
        Some(Route::NeedsRoot) | None => {
            "you may be able to install the monitor: `sudo pmuctl doctor` can tell".into()
        }
    }
}

/// What works at once, and then what more can be had.
pub fn install(facts: &Facts) -> String {
    let serves = facts.run.as_ref().is_some_and(|run| run.refusal.is_none());
    let now = if serves { "use `pmuctl run`. To" } else { "to" };
    format!(
        "{now} let every process read each core's counters, the kernel's work included, {}",
        firmware(facts)
    )
}

/// How to have perf beside raw reads, if this machine can.
pub fn share(facts: &Facts) -> Option<&'static str> {
    match &facts.sharing_route {
        _ if !facts.system.kernel.is_64_bit() => None,
        Some(Route::Install(_) | Route::NeedsRoot) => Some("`sudo pmuboot install --share`"),
        Some(Route::Refused(_)) | None => {
            facts.has_monitor().then_some("an `armv8-el2` image made with `--share`")
        }
    }
}

pub fn keep_driver_away(facts: &Facts) -> String {
    if facts.system.kernel.is_64_bit() {
        // This holds whichever tree the boot loader passes, and under ACPI.
        let both = share(facts).map(|how| format!(", or keep perf with {how}")).unwrap_or_default();
        return format!("boot Linux with `initcall_blacklist=armv8_pmu_driver_init`{both}");
    }
    let tree = if facts.has_debug_clock() {
        "run `sudo pmuboot install`, which applies pmuboot's device-tree overlay"
    } else if facts.is_board(|board| board.core == Core::CortexA8) {
        "apply pmuboot's device-tree overlay (docs/guide/machines.md)"
    } else {
        "disable the device tree's PMU node"
    };
    if facts.module.is_some() { tree.into() } else { format!("{tree}, or {LOAD_MODULE}") }
}
