//! `armv8-el2` behind a boot script for U-Boot, such as Armbian's, DietPi's or flash-kernel's.
//!
//! The script loads the stock kernel as it always did, and our lines start the monitor under it. There is no copy
//! of the kernel, so nothing can go stale and no hook is needed.

pub mod file;
pub mod hush;
mod lines;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::{Board, armv8_el2};
use pmuboot_image::arm64;
use pmuboot_image::firmware::Firmware;

use self::file::{SCRIPT, SOURCE, ScriptFile};
use self::lines::{Additions, IMAGE};
use crate::chain::{Chain, Layout, Outcome};
use crate::folder::{Folder, head};
use crate::job::{Job, Site, has};
use crate::marked::{self, Marks};
use crate::plan::Plan;
use crate::record::Record;

/// flash-kernel puts this folder's files into each script that it makes. Ours must come last, since it boots.
const PREBOOT: &str = "/etc/flash-kernel/preboot.d/zzz-pmuboot";
/// Where release 0.1.1 put it.
const FORMER_PREBOOT: &str = "/etc/flash-kernel/preboot.d/pmuboot";

pub struct BootScript;

impl Layout for BootScript {
    fn name(&self) -> &'static str {
        "a boot script for U-Boot"
    }

    fn serves(&self, board: &Board) -> bool {
        board.name == armv8_el2::BOARD.name
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot", "/boot/firmware"]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        ensure!(folder.find(SCRIPT)?.is_some(), "{} has no {SCRIPT}", folder.root().display());
        Ok(())
    }

    fn admit(&self, site: &Site, _share: bool) -> Result<()> {
        site.admit_at_el2()?;
        read(site).map(drop)
    }

    fn loads_own_tree(&self, site: &Site) -> bool {
        read(site).map_or(true, |(.., additions)| additions.loads_tree)
    }
}

impl Chain for BootScript {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let (site, marks) = (job.site, job.site.marks());
        let (script, own, additions) = read(site)?;
        let image = site.folder.place(IMAGE)?;
        ensure!(
            !image.exists() || has_our_image(site)?,
            "{} is in the way, and install did not make it: move it",
            image.display()
        );
        plan.write(image.clone(), arm64::beside_a_kernel(&job.firmware()?)?);

        match (&additions.blocks[..], additions.is_flash_kernels, site.root()) {
            ([(_, body)], true, Some(root)) => {
                let lines = marks.around(body, "", "\n");
                plan.add_to(root, PREBOOT, &lines);
                plan.remove_from(root, FORMER_PREBOOT);
                // flash-kernel may have put them in already, with empty lines around them.
                if !has(script.text(), &lines) {
                    script.change(insert(&marks, &own, &additions), plan)?;
                }
            }
            (_, is_flash_kernels, _) => {
                script.change(insert(&marks, &own, &additions), plan)?;
                if is_flash_kernels {
                    plan.note(
                        "flash-kernel drops these lines at the next update: install with --root to keep them",
                    );
                }
            }
        }

        // Whoever edits the source and compiles it again should keep our lines.
        let source = site.folder.place(SOURCE)?;
        if let Some(old) = marked::read(&source)?
            && let Some(own) = marks.cut(&old)?
        {
            marked::check_length(&source, &own)?;
            let new = lines::additions(&own).map(|additions| insert(&marks, &own, &additions));
            plan.edit(source, Some(old), Some(new.unwrap_or(own)));
        }
        Ok(Outcome::lasting(format!("delete {} from another computer", image.display())))
    }

    fn withdraw(&self, site: &Site, _record: &Record, plan: &mut Plan) -> Result<()> {
        if let Some(root) = site.root() {
            plan.remove_from(root, PREBOOT);
            plan.remove_from(root, FORMER_PREBOOT);
        }
        // First, since the lines do no harm without it, and it makes room to rewrite them.
        if has_our_image(site)? {
            plan.remove(site.folder.place(IMAGE)?);
        }
        file::remove_lines(site, plan)
    }
}

/// The script, its text without our lines, and the lines that it needs.
fn read(site: &Site) -> Result<(ScriptFile, Vec<u8>, Additions)> {
    let path = site.folder.place(SCRIPT)?;
    let script = ScriptFile::read(&path)?;
    let cannot = || format!("cannot use {}", path.display());
    let own = site.marks().cut(script.text()).with_context(cannot)?.unwrap_or_default();
    marked::check_length(&path, &own)?;
    let additions = lines::additions(&own).with_context(cannot)?;
    Ok((script, own, additions))
}

fn insert(marks: &Marks, own: &[u8], additions: &Additions) -> Vec<u8> {
    additions.blocks.iter().rev().fold(own.to_vec(), |text, (at, body)| marks.insert(&text, *at, body))
}

/// One that is too damaged to tell is ours if the script names it.
fn has_our_image(site: &Site) -> Result<bool> {
    let Some(image) = site.folder.find(IMAGE)? else { return Ok(false) };
    let script = marked::read(&site.folder.place(SCRIPT)?)?.unwrap_or_default();
    Ok(Firmware::is_in(&head(&image, 1 << 20)?) || has(&script, &site.marks().begin) && has(&script, IMAGE))
}
