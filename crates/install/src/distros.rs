//! The hooks that tell pmuboot of updates. Each package manager's are one file here, and a name in [`ALL`].

mod apk;
mod dpkg;
mod hooks;
mod kernel;
mod pacman;
mod systemd;
mod u_boot_menu;

use pmuboot_system::Root;

use self::hooks::Hooks;
use crate::chain::Upkeep;
use crate::plan::Plan;

const ALL: [Hooks; 5] = [kernel::HOOKS, dpkg::HOOKS, u_boot_menu::HOOKS, pacman::HOOKS, apk::HOOKS];

/// What every hook calls.
const SCRIPT: (&str, &str) = ("/etc/pmuboot/hook", include_str!("distros/hook.sh"));

/// Adds what this system needs for that upkeep.
pub fn add(root: &Root, upkeep: Upkeep, plan: &mut Plan) {
    plan.add_to(root, SCRIPT.0, SCRIPT.1);
    if upkeep == Upkeep::Confirmation {
        return systemd::CONFIRM.add(root, plan);
    }
    for hooks in ALL.iter().filter(|hooks| root.has(hooks.sign)) {
        hooks.files.iter().for_each(|(name, text)| plan.add_to(root, name, text));
    }
    systemd::RENEW.add(root, plan);
    if !has_command(root) {
        plan.note(
            "the hooks need the system's own pmuboot: install the package there, or copy the command to \
             /usr/local/bin. Without it, an update leaves the stock kernel to boot",
        );
    }
}

/// Removes every hook, in the reverse order: the first file in a folder knows whether pmuboot made that.
pub fn remove(root: &Root, plan: &mut Plan) {
    systemd::CONFIRM.remove(root, plan);
    systemd::RENEW.remove(root, plan);
    let files = [SCRIPT].into_iter().chain(ALL.iter().flat_map(|hooks| hooks.files).copied());
    files.rev().for_each(|(name, _)| plan.remove_from(root, name));
}

/// Whether the system can run pmuboot once it has booted.
pub fn can_confirm(root: &Root) -> bool {
    systemd::is_init(root) && has_command(root)
}

fn has_command(root: &Root) -> bool {
    ["bin", "sbin", "local/bin", "local/sbin"]
        .iter()
        .any(|folder| root.has(&format!("/usr/{folder}/pmuboot")))
}
