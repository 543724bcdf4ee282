//! What is worth knowing about the whole machine, whether or not it counts.

use super::facts::Facts;
use super::remedies;
use crate::probe::UserAccess;
use pmuboot_system::firmware::EFI_VARIABLES;

pub fn all(facts: &Facts) -> Vec<String> {
    let stale = facts.stale.iter().map(|stale| format!("{stale}. Run `sudo pmuboot install`, and reboot."));
    let rest =
        [trial(facts), traps(facts), about_perf(facts), declined(facts), unseen_efi(facts), cpuset(facts)];
    stale.chain(rest.into_iter().flatten()).collect()
}

fn trial(facts: &Facts) -> Option<String> {
    const TEXT: &str = "This boot is a trial. After a plain install, the monitor stays by itself. After `--try`, run \
                        `sudo pmuboot install` to keep it.";
    facts.system.firmware.is_trial().then(|| TEXT.into())
}

fn about_perf(facts: &Facts) -> Option<String> {
    let readable = facts.answers().any(|probe| probe.access != UserAccess::Off);
    match &facts.perf.driver {
        Some(driver) if facts.shares() => Some(sharing(facts, driver)),
        Some(driver) => readable.then(|| rival_driver(facts, driver)),
        None if facts.shares() => Some(
            "The image has `--share`, but the kernel's PMU driver is not bound, so perf has no hardware \
             events. The device tree or ACPI must list the PMU, and the kernel must have the driver."
                .into(),
        ),
        None => readable.then(|| no_driver(facts)).flatten(),
    }
}

fn sharing(facts: &Facts, driver: &str) -> String {
    // Such a monitor answers whenever PMCR is read.
    if facts.answers().any(|probe| probe.access == UserAccess::Full && probe.lent.is_none()) {
        return "The image has `--share`, but its monitor is not woken (MDCR_EL2.TPMCR), so perf will take \
                the PMU from raw reads. QEMU needs version 10.0.13 for that."
            .into();
    }
    let users = match facts.perf.users.join(", ") {
        none if none.is_empty() => none,
        users => format!(
            " Perf events are open in {users}; one that follows a task holds counters only while that runs."
        ),
    };
    format!(
        "The monitor lends counters to perf ({driver}) when it asks, and raw reads go on meanwhile.{users}"
    )
}

fn rival_driver(facts: &Facts, driver: &str) -> String {
    let sysctl = facts.perf.user_access.map(|_| " Writing 0 to kernel.perf_user_access closes every core.");
    let kvm = facts.system.kernel.kvm.then_some(" A KVM guest with a PMU closes the core that it runs on.");
    let blind = facts
        .perf
        .blind
        .then_some(" It sees no named event, as under pmuboot's latch, so perf refuses those.");
    format!(
        "The kernel's PMU driver ({driver}) is loaded too: a perf event, even a raw one, takes the PMU on \
         the core where it runs.{}{} To prevent that, {}.{}",
        sysctl.unwrap_or_default(),
        kvm.unwrap_or_default(),
        remedies::keep_driver_away(facts),
        blind.unwrap_or_default()
    )
}

fn no_driver(facts: &Facts) -> Option<String> {
    const LOSS: &str = "perf has no hardware events (\"not supported\", ENOENT)";
    if facts.has_monitor() && facts.system.firmware.options().is_none_or(|options| options.latch) {
        let both = remedies::share(facts).map(|how| format!(" For both, use {how}.")).unwrap_or_default();
        let cost = if facts.system.kernel.is_64_bit() { ", and loses raw reads" } else { "" };
        return Some(format!(
            "pmuboot keeps the PMU from the kernel, so {LOSS}.{both} An image made with `--latch off` \
             leaves the PMU to perf{cost}."
        ));
    }
    (facts.system.tree.as_ref()?.pmu == Some(false))
        .then(|| format!("The device tree's PMU node is disabled, so {LOSS}."))
}

/// The module may hide that the firmware did nothing.
fn declined(facts: &Facts) -> Option<String> {
    let reason = facts.system.firmware.declined.as_ref().filter(|_| facts.module.is_some())?;
    Some(format!("pmuboot started the kernel without its monitor: {reason}."))
}

fn unseen_efi(facts: &Facts) -> Option<String> {
    let (firmware, on_the_host) = (&facts.system.firmware, facts.confinement.is_none());
    (!firmware.uefi?.variables_mounted && firmware.board.is_none() && on_the_host).then(|| {
        format!(
            "What pmuboot.efi did, if it ran, cannot be seen until `sudo mount -t efivarfs none \
             {EFI_VARIABLES}`."
        )
    })
}

fn traps(facts: &Facts) -> Option<String> {
    let reason = facts.run.as_ref().filter(|run| run.refusal.is_none())?.trapped_because.as_ref()?;
    Some(format!("Under `pmuctl run` each read traps, which takes microseconds: {reason}."))
}

fn cpuset(facts: &Facts) -> Option<String> {
    Some(format!("Only cpu{} could be examined: this process's cpuset has no other.", facts.cpuset.as_ref()?))
}
