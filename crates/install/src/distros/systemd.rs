//! The units that run the hook at shutdown, and after a trial boot.

use std::process::Command;

use pmuboot_system::Root;

use crate::disk::Content;
use crate::job::has;
use crate::plan::Plan;

const UNITS: &str = "/etc/systemd/system";
/// A link can hold no comment, so its unit says this.
const MADE_FOLDER: &str = "# pmuboot made the folder of this unit's link.\n";

pub struct Unit {
    name: &'static str,
    wanted_by: &'static str,
    text: &'static str,
    /// It does its work as it stops, so it must be running in this boot too.
    runs_now: bool,
}

/// Catches what no other hook has seen: rpm, `rpi-update`, and a kernel or a menu changed by hand.
pub const RENEW: Unit = Unit {
    name: "pmuboot-renew.service",
    wanted_by: "sysinit.target",
    text: "\
[Unit]
Description=Keep pmuboot around the kernel that boots next
DefaultDependencies=no
RequiresMountsFor=/boot /boot/firmware
After=local-fs.target
Conflicts=shutdown.target
Before=shutdown.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStop=-/etc/pmuboot/hook after
TimeoutStopSec=5min
",
    runs_now: true,
};

pub const CONFIRM: Unit = Unit {
    name: "pmuboot-confirm.service",
    wanted_by: "multi-user.target",
    text: "\
[Unit]
Description=Keep pmuboot, now that a boot has gone well with it
After=multi-user.target

[Service]
Type=oneshot
ExecStart=/etc/pmuboot/hook after
",
    runs_now: false,
};

pub fn is_init(root: &Root) -> bool {
    let signs: &[_] = if root.is_running() {
        &["/run/systemd/system"]
    } else {
        &["/lib/systemd/systemd", "/usr/lib/systemd/systemd"]
    };
    signs.iter().any(|sign| root.has(sign))
}

impl Unit {
    pub fn add(&self, root: &Root, plan: &mut Plan) {
        let Self { name, wanted_by, text, .. } = self;
        let remark = if self.made_folder(root) || !root.has(&self.links()) { MADE_FOLDER } else { "" };
        let text =
            format!("# Written by `pmuboot install`.\n{text}\n[Install]\nWantedBy={wanted_by}\n{remark}");
        plan.add_to(root, &self.file(), &text);
        plan.put(root.path(self.links()).join(name), Content::Link(format!("../{name}")));
        if !root.has(&self.file()) {
            self.tell_systemd(root, "start", plan);
        }
    }

    pub fn remove(&self, root: &Root, plan: &mut Plan) {
        plan.remove_with_folders(root.path(self.links()).join(self.name), self.made_folder(root).into());
        plan.remove_from(root, &self.file());
        if root.has(&self.file()) {
            self.tell_systemd(root, "stop", plan);
        }
    }

    fn file(&self) -> String {
        format!("{UNITS}/{}", self.name)
    }

    fn links(&self) -> String {
        format!("{UNITS}/{}.wants", self.wanted_by)
    }

    fn made_folder(&self, root: &Root) -> bool {
        root.fact(&self.file()).is_some_and(|text| has(&text, MADE_FOLDER))
    }

    fn tell_systemd(&self, root: &Root, verb: &'static str, plan: &mut Plan) {
        if self.runs_now && root.is_running() && is_init(root) {
            // To wait would be to wait for the hook, which wants the lock that we hold.
            let words = ["--no-block", verb, self.name];
            plan.run(format!("{verb} {}", self.name), move || {
                // It says what went wrong itself, and the next boot mends that.
                Command::new("systemctl").args(words).status().ok();
                Ok(())
            });
        }
    }
}
