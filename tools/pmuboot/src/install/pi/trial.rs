//! `--try`: after `reboot '0 tryboot'`, the firmware reads `tryboot.txt` in place of `config.txt`, once.

use anyhow::{Result, bail, ensure};
use memchr::memmem;
use pmuboot_image::files::{self, IMAGE_LIMIT};

use super::config;
use super::section::Section;
use super::start::Card;
use crate::install::folder::Folder;
use crate::install::job::Job;
use crate::install::marks;
use crate::install::plan::Plan;

const FILE: &str = "tryboot.txt";
/// Tells our file from the system's own, even if that was copied from a `config.txt` with our lines.
const SIGN: &str = "# pmuboot: a copy of config.txt, made by install --try\n";

fn has(bytes: &[u8], text: &str) -> bool {
    memmem::find(bytes, text.as_bytes()).is_some()
}

/// Writes `text` as the configuration of a trial, unless no trial can be made of `card`.
pub fn write(job: &Job, card: &Card, text: Vec<u8>, plan: &mut Plan) -> Result<()> {
    let path = job.folder.place(FILE)?;
    ensure!(
        marks::read(&path)?.is_none_or(|old| has(&old, SIGN)),
        "{} is the system's own, and --try would replace it",
        path.display()
    );
    let autoboot = marks::read(&job.folder.place("autoboot.txt")?)?.unwrap_or_default();
    let mut autoboot = marks::lines(&autoboot).into_iter().map(config::content);
    ensure!(
        !card.config.uses_tryboot
            && !autoboot.any(|line| !line.starts_with('#') && line.to_ascii_lowercase().contains("tryboot")),
        "this system tries its own updates with the tryboot flag (see autoboot.txt and config.txt), so --try cannot use it"
    );
    for name in card.models.firmware {
        if let Some(firmware) = job.folder.find(name)? {
            let code = files::read(&firmware, IMAGE_LIMIT)?;
            let is_too_old = has(&code, "config.txt") && !has(&code, FILE);
            ensure!(
                !is_too_old,
                "{} is too old to read {FILE}: --try needs firmware of 2021 or later",
                firmware.display()
            );
        }
    }
    for (way, kernel) in card.kernels() {
        // A kernel that unpacks itself tells nothing.
        if pmuboot_image::kernel::read(&kernel.path)
            .is_ok_and(|code| has(&code, "Linux version ") && !has(&code, "tryboot"))
        {
            let cause = format!(
                "{} cannot pass the tryboot flag to the firmware, as Raspberry Pi's own kernels do",
                way.wanted
            );
            if job.system.is_some() {
                bail!(
                    "{cause}, so --try cannot work. Without it, docs/install.md says \
                     how to undo an install from another computer"
                );
            }
            plan.note(format!("{cause}: only a reboot from one of those starts the trial"));
        }
    }
    plan.write(path, [text, SIGN.into()].concat());
    Ok(())
}

/// Removes the file of this board's trial.
pub fn remove(folder: &Folder, section: &Section, plan: &mut Plan) -> Result<()> {
    let path = folder.place(FILE)?;
    match marks::read(&path)? {
        Some(text) if has(&text, SIGN) && has(&text, &section.marks.begin) => plan.remove(path),
        _ => {}
    }
    Ok(())
}
