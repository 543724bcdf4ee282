//! Why a core does not count as it should. What was observed is stated; the rest are possible causes.

use pmuboot_abi::Access;
use pmuboot_system::System;

use super::facts::{CoreFacts, Facts};
use super::remedies;
use crate::confinement::Confinement;
use crate::debug_clock;
use crate::isolate::Failure;
use crate::module::hexadecimal;
use crate::probe::{Probe, UserAccess};
use crate::refusal::{self, Refusal};

/// A cause and its remedy.
pub type Trouble = (String, String);

pub fn trouble(facts: &Facts, core: &CoreFacts) -> Option<Trouble> {
    Some(match &core.probe {
        Some(_) if facts.confinement == Some(Confinement::Emulator) => stated(refusal::emulated()),
        Some(Ok(probe)) => return trouble_in(facts, core, probe),
        Some(Err(Failure::Fault)) => {
            ("the core has no PMU, or a hypervisor hides it".into(), refusal::ADD_PMU.into())
        }
        Some(Err(failure @ Failure::Unreachable(_))) => (failure.to_string(), remedies::REACH_CORE.into()),
        None => ("the core is offline".into(), remedies::bring_online(core.cpu)),
    })
}

fn stated(Refusal { cause, remedy }: Refusal) -> Trouble {
    (cause, remedy)
}

fn trouble_in(facts: &Facts, core: &CoreFacts, probe: &Probe) -> Option<Trouble> {
    Some(if probe.access == UserAccess::Off {
        closed(facts, core, probe)
    } else if let Some(rivals) = facts.rivals(probe) {
        let cause =
            format!("{rivals} holds a perf event: unless that is a software one, perf is using the PMU");
        (cause, format!("stop perf, then {}", restart(facts, probe)))
    } else if probe.lent.as_ref().is_some_and(|lent| lent.cycles_filtered) {
        let cause = "perf holds the cycle counter with settings of its own, which raw reads follow meanwhile";
        (cause.into(), "let the program that uses perf end".into())
    } else if !probe.ticking {
        stopped(facts, probe)
    } else if !probe.leftovers.is_empty() {
        (probe.leftovers.join("; "), remedies::RESTART.into())
    } else if probe.event_counters == Some(0) {
        let cause = "no event counter is visible: a hypervisor or firmware keeps them all (HPMN is 0)";
        (cause.into(), remedies::ADD_COUNTERS.into())
    } else if probe.events_counting == Some(false) {
        events_prohibited(facts, core)
    } else {
        return None;
    })
}

fn perhaps(observed: &str, causes: &[impl AsRef<str>]) -> String {
    let causes: Vec<&str> = causes.iter().map(AsRef::as_ref).collect();
    format!("{observed}. Possible cause{}: {}", if causes.len() == 1 { "" } else { "s" }, causes.join("; "))
}

fn closed(facts: &Facts, core: &CoreFacts, probe: &Probe) -> Trouble {
    let options = facts.system.firmware.options();
    let unlisted =
        facts.system.tree.as_ref().is_some_and(|tree| tree.pmu.is_none()) && facts.perf.driver.is_none();
    let never_open = facts.module.is_none() && facts.answers().all(|probe| probe.access == UserAccess::Off);
    let without = |option| {
        let now = if facts.is_locked() { String::new() } else { format!(", or {}", remedies::reopen(facts)) };
        let cause = format!("user access is off: the image has `{option}`");
        (cause, format!("install or make the image again without that option{now}"))
    };
    if let (Some(Err(error)), true) = (facts.system.firmware.image, facts.has_monitor()) {
        (format!("user access is off and locked, because {error}"), remedies::REMAKE.into())
    } else if options.is_some_and(|options| options.access == Access::Off)
        && (never_open || facts.is_locked())
    {
        without("--access off")
    } else if options.is_some_and(|options| !options.latch)
        && never_open
        && facts.system.kernel.is_64_bit()
        && !facts.shares()
    {
        // arm64 Linux then closes access as each core starts.
        without("--latch off")
    } else if may_be_guest_without_pmu(facts) {
        stated(refusal::no_pmu(facts.system.is_virtual))
    } else if never_open && unlisted && (facts.system.kernel.is_64_bit() || facts.has_monitor()) {
        let cause = "user access is off, and the device tree lists no PMU: the core may have no PMU";
        let other = if facts.has_monitor() { "reboot".into() } else { remedies::install(facts) };
        (cause.into(), format!("{}; if it has one, {other}", refusal::ADD_PMU))
    } else if facts.was_opened() {
        closed_again(facts, core, probe)
    } else if let Some(reason) = &facts.system.firmware.declined {
        let cause = format!("user access is off: pmuboot started the kernel without its monitor: {reason}");
        (
            cause,
            format!(
                "see to that and reboot, or run `sudo pmuboot uninstall`. With no monitor, you can {}",
                remedies::LOAD_MODULE
            ),
        )
    } else if facts.confinement == Some(Confinement::Container) {
        (
            "user access is off, which only the container's host can change".into(),
            remedies::ON_THE_HOST.into(),
        )
    } else {
        unseen(facts)
    }
}

/// QEMU lists no PMU for a 32-bit core that has one, so only a 64-bit kernel's word counts.
fn may_be_guest_without_pmu(facts: &Facts) -> bool {
    let System { is_virtual, kernel, tree, .. } = &facts.system;
    let unlisted = tree.as_ref().is_none_or(|tree| tree.pmu.is_none()) && facts.perf.driver.is_none();
    *is_virtual != Some(false) && kernel.is_64_bit() && unlisted && !facts.was_opened()
}

fn unseen(facts: &Facts) -> Trouble {
    let kexec = facts.system.tree.as_ref().is_some_and(|tree| tree.kexec);
    let boot = if kexec { "this kernel, which kexec started" } else { "this boot" };
    let observed = format!("user access is off, and there is no sign of pmuboot in {boot}");
    let Some(folder) = facts.system.firmware.installed_in else {
        return (observed, remedies::install(facts));
    };
    let causes = [
        "it was installed after this boot began",
        "its one boot under `--try` is over",
        "the stock entry was started, by choice, by kexec or after a kernel hook failed",
        "the loader could not edit the device tree",
    ];
    (perhaps(&format!("{observed}, though {folder} has its files"), &causes), remedies::INSTALL_AGAIN.into())
}

/// Access was open once.
fn closed_again(facts: &Facts, core: &CoreFacts, probe: &Probe) -> Trouble {
    const SYSCTL: &str = "0 was written to kernel.perf_user_access, which closes every core";
    let arm64 = facts.system.kernel.is_64_bit();
    let rivals = facts.rivals(probe).filter(|_| arm64);
    let driver = arm64 && facts.rival_driver().is_some();
    let sysctl = facts.perf.user_access == Some(false);
    // The monitor prepares each core that it starts, and a kexec never stops the boot core.
    let kexec = arm64 && (facts.has_monitor() || facts.perf.blind) && core.cpu == 0;
    let observed_kexec = facts.system.tree.as_ref().is_some_and(|tree| tree.kexec);
    let causes = [
        (rivals.is_some(), &*format!("perf is using the PMU, in {}", rivals.as_deref().unwrap_or_default())),
        (kexec && observed_kexec, "kexec started this kernel, which closed its boot core"),
        (facts.module.is_some(), "access was set to off"),
        (
            facts.has_monitor() && facts.system.firmware.image.is_none(),
            "the image, which does not tell its options, has `--access off` or `--latch off`",
        ),
        (driver && rivals.is_none(), "a perf event ran on the core"),
        (sysctl, SYSCTL),
        (driver && facts.system.kernel.kvm, "a KVM guest with a PMU ran on the core"),
        (kexec && !observed_kexec, "kexec or kdump started this kernel, which then closes its boot core"),
        (true, "another kernel module closed it"),
    ]
    .map(|(applies, cause)| applies.then(|| cause.to_owned()));
    let observed = if facts.is_locked() { "user access is off, and locked" } else { "user access is off" };

    let mut remedy = remedies::reboot_or_reopen(facts);
    if rivals.is_some() {
        remedy = format!("stop perf, then {remedy}");
    }
    if facts.shares() && sysctl {
        remedy =
            format!("{}, or {remedy}. To make it last, {}", remedies::WAKE_SHARING, remedies::KEEP_SYSCTL);
    } else if driver {
        remedy = format!("{remedy}. To make it last, {}", remedies::keep_driver_away(facts));
    }
    (perhaps(observed, &Vec::from_iter(causes.into_iter().flatten())), remedy)
}

fn restart(facts: &Facts, probe: &Probe) -> String {
    if probe.access == UserAccess::Full {
        remedies::RESTART.into()
    } else {
        remedies::restart_read_only(facts)
    }
}

fn stopped(facts: &Facts, probe: &Probe) -> Trouble {
    const PROGRAM: &str = "a program stopped them, as many benchmarks do when they end";
    let remedy = restart(facts, probe);
    if probe.enabled == Some(true) && probe.access == UserAccess::Full {
        if !probe.leftovers.is_empty() {
            return (probe.leftovers.join("; "), remedy);
        }
        if facts.has_debug_clock() {
            return stated(debug_clock::blame("the cycle counter is enabled but stands still"));
        }
        let causes =
            ["firmware below Linux prohibits it (MDCR_EL3.SCCD, MDCR_EL2.HCCD)", "an emulator lacks it"];
        return (
            perhaps("the cycle counter is enabled but stands still", &causes),
            remedies::UNFREEZE.into(),
        );
    }
    let observed = match probe.enabled {
        Some(false) => "the counters are stopped",
        _ => "the cycle counter stands still",
    };
    if facts.rival_driver().is_none() {
        return (perhaps(observed, &[PROGRAM]), remedy);
    }
    let causes = ["the kernel's PMU driver stopped them, as it does at boot and after perf", PROGRAM];
    (perhaps(observed, &causes), format!("{remedy}. To make it last, {}", remedies::keep_driver_away(facts)))
}

/// Cycles ignore the debug authentication signals; events obey them.
fn events_prohibited(facts: &Facts, core: &CoreFacts) -> Trouble {
    const OBSERVED: &str = "cycles count but events do not";
    const NON_SECURE_NON_INVASIVE: u32 = 0b11 << 2;
    const SECURE: &str = "Linux runs in Secure state, where they are prohibited (SDER.SUNIDEN is clear)";
    let status = facts.module.as_ref().and_then(|module| module.dbgauthstatus.as_deref());
    let allowed = status.and_then(hexadecimal).map(|bits| !bits & NON_SECURE_NON_INVASIVE == 0);
    let non_secure =
        facts.has_monitor() || facts.system.tree.as_ref().is_some_and(|tree| tree.psci.is_some());
    if core.model.is_armv8() || allowed == Some(true) {
        (perhaps(OBSERVED, &["a hypervisor or an emulator withholds them"]), remedies::ADD_COUNTERS.into())
    } else if allowed == Some(false) {
        (format!("{OBSERVED}: NIDEN is low although the debug domain is awake"), remedies::RAISE_NIDEN.into())
    } else if facts.has_debug_clock() {
        stated(debug_clock::blame(OBSERVED))
    } else if non_secure {
        (perhaps(OBSERVED, &["NIDEN is low"]), remedies::RAISE_NIDEN.into())
    } else if facts.is_board(|_| true) {
        (perhaps(OBSERVED, &[SECURE]), remedies::firmware(facts))
    } else {
        (perhaps(OBSERVED, &[SECURE, "NIDEN is low"]), remedies::LEAVE_SECURE_STATE.into())
    }
}
