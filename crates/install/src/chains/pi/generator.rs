//! What writes `config.txt` anew at an update, and the files in which our lines outlive that.

use anyhow::Result;

use super::section::Section;
use crate::job::Site;
use crate::marked;
use crate::plan::Plan;

/// Debian's hook writes `config.txt` anew for each kernel and initramfs, and ends it with this file.
const DEBIANS_HOOK: &str = "/etc/kernel/postinst.d/z50-raspi-firmware";
const DEBIANS_CUSTOM: &str = "/etc/default/raspi-firmware-custom";
/// Alpine's updates replace `config.txt`, which includes this file.
pub const USERS_FILE: &str = "usercfg.txt";

pub struct Generator<'a> {
    site: &'a Site<'a>,
    /// The comments that `config.txt` starts with, in lower case.
    header: String,
}

impl<'a> Generator<'a> {
    pub fn of(site: &'a Site, config: &[u8]) -> Self {
        let lines =
            marked::lines(config).into_iter().map(|line| String::from_utf8_lossy(line).to_lowercase());
        let is_comment =
            |line: &String| line.trim().is_empty() || line.trim_start_matches('\u{feff}').starts_with('#');
        Self { site, header: lines.take_while(is_comment).collect() }
    }

    /// Whether it is Debian's hook, and within reach. Raspberry Pi OS has one of the same name, which leaves
    /// `config.txt` alone.
    fn is_debians_hook(&self) -> bool {
        self.site.root().is_some_and(|root| {
            let hook = root.fact(DEBIANS_HOOK).unwrap_or_default();
            String::from_utf8_lossy(&hook).contains(DEBIANS_CUSTOM) || self.header.contains(DEBIANS_CUSTOM)
        })
    }

    fn has_users_file(&self) -> bool {
        self.header.contains(USERS_FILE)
    }

    /// Sets the section's lines in each of the two files that this system uses, and takes them out of the other.
    pub fn set(&self, section: &Section, body: Option<&[String]>, plan: &mut Plan) -> Result<()> {
        let for_debian = body.filter(|_| self.is_debians_hook());
        let custom = self.site.root().map(|root| (root.path(DEBIANS_CUSTOM), for_debian));
        let users_file = (self.site.folder.place(USERS_FILE)?, body.filter(|_| self.has_users_file()));
        for (path, body) in custom.into_iter().chain([users_file]) {
            let old = marked::read(&path)?;
            let rest = old.as_deref().map(|text| section.remove_from(text));
            if rest.as_ref().zip(body).is_some_and(|(rest, body)| rest.bodies == [body]) {
                continue;
            }
            let rest = rest.and_then(|rest| rest.text);
            let new = body.map(|body| section.marks.append(rest.as_deref(), body)).or(rest);
            plan.edit(path, old, new);
        }
        Ok(())
    }

    pub fn note_if_lines_will_go(&self, plan: &mut Plan) {
        const SIGNS: [&str; 4] = ["generated", "overwritten", "do not edit", "do not modify"];
        if self.is_debians_hook() || self.has_users_file() {
            return;
        }
        if self.header.contains(DEBIANS_CUSTOM) {
            plan.note(format!(
                "config.txt is generated anew at each kernel update, which drops these lines. Lasting ones go in \
                 {DEBIANS_CUSTOM}: --root puts them there, and so does `pmuboot install` on the Pi"
            ));
        } else if SIGNS.iter().any(|sign| self.header.contains(sign)) {
            plan.note(
                "config.txt says that it is generated, so an update may drop these lines: install again then",
            );
        }
    }

    /// For an `uninstall` that has only the card.
    pub fn note_if_out_of_reach(&self, plan: &mut Plan) {
        if self.site.system.is_none() && self.header.contains(DEBIANS_CUSTOM) {
            plan.note(format!(
                "if {DEBIANS_CUSTOM} has pmuboot's lines too, they now do nothing: `pmuboot uninstall` on the Pi \
                 removes them"
            ));
        }
    }
}
