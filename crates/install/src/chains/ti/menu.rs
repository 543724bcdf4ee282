//! `extlinux.conf`, which can name the overlay but runs no command. So the stage must start before it is read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_boards::stage::Overlay;
use pmuboot_image::uboot::script;

use super::{commands, mlo};
use crate::chain::Outcome;
use crate::chains::extlinux::{self, Menu};
use crate::job::{Job, Site, has};
use crate::marked;
use crate::plan::Plan;

/// On a partition, U-Boot runs this before it looks in `/boot`, and goes on when it ends.
const EARLY_SCRIPT: &str = "/boot.scr.uimg";

/// Where the default entry finds its tree. It refuses a menu or a card that we cannot add to.
pub fn trees(site: &Site) -> Result<Vec<String>> {
    let menu = Menu::read(site)?;
    ensure!(
        menu.value(&["fdtoverlays", "devicetree-overlay"]).is_none(),
        "the default entry of {} has overlays of its own, and U-Boot takes only one such line",
        extlinux::FILE
    );
    if !mlo::is_in_reach(site)? {
        early_script(site, &menu)?;
    }
    let place = menu.value(&["fdt", "devicetree"]).or_else(|| menu.value(&["fdtdir", "devicetreedir"]));
    let place = place.with_context(|| {
        format!("the default entry of {} names no device tree, so U-Boot applies no overlay", extlinux::FILE)
    })?;
    let is_beside_menu = !place.starts_with('/') && !place.starts_with("..");
    Ok(vec![if is_beside_menu { format!("extlinux/{place}") } else { place.into() }])
}

fn early_script(site: &Site, menu: &Menu) -> Result<PathBuf> {
    let root = site.root().filter(|_| menu.as_named("") == "/boot/").context(
        "extlinux.conf cannot start the stage. That needs u-boot.img on a mounted FAT partition, or /boot on the \
         root partition of a system that runs or that --root names",
    )?;
    let path = root.path(EARLY_SCRIPT);
    ensure!(
        !path.exists() || is_ours(site, &path)?,
        "{} is in the way, and install did not make it",
        path.display()
    );
    Ok(path)
}

fn is_ours(site: &Site, path: &Path) -> Result<bool> {
    Ok(marked::read(path)?.is_some_and(|file| has(&file, &site.marks().begin)))
}

pub fn install(job: &Job, overlay: &'static Overlay, plan: &mut Plan) -> Result<Outcome> {
    commands::refuse_trial(job)?;
    let (site, menu) = (job.site, Menu::read(job.site)?);
    commands::add_overlays(site, plan)?;
    let recovery = if mlo::is_in_reach(site)? {
        let recovery = mlo::wrap(job, plan)?;
        remove_early_script(site, plan)?;
        plan.remove(site.folder.place(&commands::stage_name(site.board))?);
        recovery
    } else {
        commands::add_stage(job, plan)?;
        let start = commands::start_stage(site.board, "${devtype} ${devnum}:${distro_bootpart}", "/boot/");
        let text = site.marks().around(&[start], "", "\n");
        plan.write(early_script(site, &menu)?, script::make("pmuboot", &[text.as_bytes()])?);
        commands::recovery(site)
    };
    menu.add(format!("fdtoverlays {}", menu.as_named(&commands::overlay_name(overlay))), plan);
    Ok(Outcome::following(recovery, Vec::new()))
}

pub fn withdraw(site: &Site, plan: &mut Plan) -> Result<()> {
    extlinux::remove_lines(site, plan)?;
    remove_early_script(site, plan)
}

fn remove_early_script(site: &Site, plan: &mut Plan) -> Result<()> {
    if let Some(path) = site.root().map(|root| root.path(EARLY_SCRIPT))
        && is_ours(site, &path)?
    {
        plan.remove(path);
    }
    Ok(())
}
