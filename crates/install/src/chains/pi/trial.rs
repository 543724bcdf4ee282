//! `--try`: after `reboot '0 tryboot'`, the firmware reads `tryboot.txt` in place of `config.txt`, once.

use std::path::Path;

use anyhow::Result;
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::kernel;

use super::config;
use super::section::Section;
use super::start::Card;
use crate::error::refuse;
use crate::folder::Folder;
use crate::job::{Site, has};
use crate::marked;
use crate::plan::Plan;

const FILE: &str = "tryboot.txt";
/// Tells our file from the system's own, even if that was copied from a `config.txt` with our lines.
const SIGN: &str = "# pmuboot: a copy of config.txt, made by install --try\n";

/// Writes `text` as the configuration of a trial, unless no trial can be made of `card`.
pub fn write(site: &Site, card: &Card, text: Vec<u8>, plan: &mut Plan) -> Result<()> {
    let path = site.folder.place(FILE)?;
    if marked::read(&path)?.is_some_and(|old| !has(&old, SIGN)) {
        refuse!(Lasting, "{} is the system's own, and --try would replace it", path.display());
    }
    let autoboot = marked::read(&site.folder.place("autoboot.txt")?)?.unwrap_or_default();
    let mut autoboot = marked::lines(&autoboot).into_iter().map(config::content);
    if card.config.uses_tryboot
        || autoboot.any(|line| !line.starts_with('#') && line.to_ascii_lowercase().contains("tryboot"))
    {
        refuse!(
            Lasting,
            "this system tries its own updates with the tryboot flag (see autoboot.txt and config.txt), so --try cannot use it"
        );
    }
    for name in card.models.firmware {
        if let Some(firmware) = site.folder.find(name)? {
            let code = files::read(&firmware, IMAGE_LIMIT)?;
            if has(&code, "config.txt") && !has(&code, FILE) {
                refuse!(
                    Lasting,
                    "{} is too old to read {FILE}: --try needs firmware of 2021 or later",
                    firmware.display()
                );
            }
        }
    }
    if let Some(cause) = why_no_flag(site, card) {
        if site.system.is_some() {
            refuse!(Lasting, "{cause}, so --try cannot work");
        }
        plan.note(format!("{cause}: only a reboot from one of those starts the trial"));
    }
    plan.write(path, [text, SIGN.into()].concat());
    Ok(())
}

/// Why the kernel that will be asked to reboot would not start a trial.
fn why_no_flag(site: &Site, card: &Card) -> Option<String> {
    // A kernel that unpacks itself tells nothing.
    let passes_flag = |path: &Path| {
        let code = kernel::read(path).ok().filter(|code| has(code, "Linux version "))?;
        Some(has(&code, "tryboot"))
    };
    let running =
        site.system.map(|system| system.root.path(format!("/boot/vmlinuz-{}", system.kernel.release)));
    card.kernels().into_iter().find_map(|(way, kernel)| {
        let name = &way.wanted;
        let who = if kernel.is_u_boot() {
            let is_known_to = running.as_deref().and_then(passes_flag) == Some(true);
            (!is_known_to).then(|| format!("the kernel behind {name} is not known to"))
        } else {
            (passes_flag(&kernel.path) == Some(false)).then(|| format!("{name} cannot"))
        };
        Some(format!("{} pass the tryboot flag to the firmware, as Raspberry Pi's own kernels do", who?))
    })
}

/// Removes the file of this board's trial.
pub fn remove(folder: &Folder, section: &Section, plan: &mut Plan) -> Result<()> {
    let path = folder.place(FILE)?;
    match marked::read(&path)? {
        Some(text) if has(&text, SIGN) && has(&text, &section.marks.begin) => plan.remove(path),
        _ => {}
    }
    Ok(())
}
