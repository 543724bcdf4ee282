//! OMAP3 and AM335x: a stage that starts the counters, and an overlay that keeps Linux from stopping them.
//!
//! Each way in which U-Boot can find Linux is a file in `ti/`. None writes a raw sector.

mod commands;
mod menu;
mod mlo;
mod script;
mod trees;
mod uenv;

use anyhow::{Result, bail, ensure};
use pmuboot_boards::Board;
use pmuboot_boards::stage::Overlay;
use pmuboot_image::files;

use self::mlo::FAT_MOUNTS;
use super::extlinux;
use super::script::file::SCRIPT;
use crate::chain::{Chain, Layout, Outcome, Update};
use crate::folder::Folder;
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::Record;

pub struct Ti;

/// What starts the operating system, in the order in which U-Boot looks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Menu,
    Script,
    Uenv,
    /// The file that MLO loads, which is of no use to Linux unless one of the others follows it.
    Mlo,
}

impl Way {
    fn of(folder: &Folder) -> Result<Self> {
        Ok(if folder.find(extlinux::FILE)?.is_some() {
            Self::Menu
        } else if folder.find(SCRIPT)?.is_some() {
            Self::Script
        } else if uenv::is_in(folder)? {
            Self::Uenv
        } else if mlo::is_in(folder)? {
            Self::Mlo
        } else {
            bail!(
                "{} has no {}, no {SCRIPT}, no uEnv.txt that sets uname_r, and no u-boot.img or app for MLO",
                folder.root().display(),
                extlinux::FILE
            )
        })
    }
}

impl Layout for Ti {
    fn name(&self) -> &'static str {
        "TI's MLO"
    }

    fn serves(&self, board: &Board) -> bool {
        board.ti().is_some()
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot", FAT_MOUNTS[0], FAT_MOUNTS[1]]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        Way::of(folder).map(drop)
    }

    fn admit(&self, site: &Site, _share: bool) -> Result<()> {
        survey(site).map(drop)
    }

    fn trial(&self) -> Option<&'static str> {
        Some("in the next boot only: reboot to start it")
    }
}

impl Chain for Ti {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let site = job.site;
        let (way, Some(overlay)) = survey(site)? else {
            commands::refuse_trial(job)?;
            return Ok(Outcome::lasting(mlo::wrap(job, plan)?));
        };
        let outcome = match way {
            Way::Menu => menu::install(job, overlay, plan),
            Way::Script => script::install(job, overlay, plan),
            Way::Uenv | Way::Mlo => uenv::install(job, overlay, plan),
        }?;
        withdraw_lines(site, Some(way), plan)?;
        if way != Way::Menu {
            mlo::unwrap(site, plan)?;
        }
        Ok(outcome)
    }

    fn withdraw(&self, site: &Site, _record: &Record, plan: &mut Plan) -> Result<()> {
        withdraw_lines(site, None, plan)?;
        mlo::unwrap(site, plan)?;
        commands::remove_files(site, plan)
    }

    fn pause(&self, site: &Site, _record: &Record, _update: Update, plan: &mut Plan) -> Result<()> {
        extlinux::remove_lines(site, plan)
    }
}

/// Refuses what cannot be served in full. It gives the overlay that fits, unless no Linux is started.
fn survey(site: &Site) -> Result<(Way, Option<&'static Overlay>)> {
    let way = Way::of(&site.folder)?;
    mlo::check_chip(site)?;
    let trees = match way {
        Way::Menu => menu::trees(site),
        Way::Script => script::trees(site),
        Way::Uenv => uenv::trees(site),
        Way::Mlo => return mlo::check_starts_no_linux(site).map(|()| (way, None)),
    }?;
    mlo::check_applies_overlays(site)?;
    for folder in earlier_folders(site)? {
        let shadows = matches!(Way::of(&folder), Ok(Way::Menu | Way::Script))
            || way == Way::Uenv && uenv::has_own_command(&folder)?;
        ensure!(
            !shadows,
            "U-Boot boots by the files in {} before it looks in {}: name that folder, or remove them if they are left over",
            folder.root().display(),
            site.folder.root().display()
        );
    }
    Ok((way, Some(trees::overlay_for(site, &trees)?)))
}

/// The system's other folders that U-Boot looks in, and before `/boot`.
fn earlier_folders(site: &Site) -> Result<Vec<Folder>> {
    let Some(root) = site.root() else { return Ok(Vec::new()) };
    let paths = FAT_MOUNTS.into_iter().chain(["/"]).map(|name| root.path(name));
    paths
        .filter(|path| path.is_dir() && !files::same(path, site.folder.root()))
        .map(|path| Folder::open(&path, Some(root)))
        .collect()
}

fn withdraw_lines(site: &Site, but: Option<Way>, plan: &mut Plan) -> Result<()> {
    type Withdraw = fn(&Site, &mut Plan) -> Result<()>;
    let all: [(Way, Withdraw); 3] =
        [(Way::Menu, menu::withdraw), (Way::Script, script::withdraw), (Way::Uenv, uenv::withdraw)];
    all.into_iter().filter(|(way, _)| Some(*way) != but).try_for_each(|(_, withdraw)| withdraw(site, plan))
}
