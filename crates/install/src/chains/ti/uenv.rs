//! BeagleBoard.org's U-Boot, which takes its settings from `/boot/uEnv.txt`.
//!
//! It runs no command from there, but the file can redefine `loadfdt`, which runs between the loads of the kernel
//! and of the capes' overlays. A kernel upgrade changes only `uname_r`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::stage::Overlay;

use super::commands::{self, TRIAL};
use crate::chain::Outcome;
use crate::folder::Folder;
use crate::job::{Job, Site, has};
use crate::marked;
use crate::plan::Plan;

const FILE: &str = "uEnv.txt";
/// Where their newer images mount the card's first partition.
const FAT_MOUNT: &str = "/boot/firmware";

/// A setting, as U-Boot's `env import` reads it: the last line counts, and an empty value is none.
fn value(text: &[u8], name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(text);
    let value = text
        .lines()
        .filter_map(|line| line.trim_start().strip_prefix(name)?.strip_prefix('='))
        .next_back()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn sets(folder: &Folder, name: &str) -> Result<bool> {
    let text = folder.find(FILE)?.map(|path| marked::read(&path)).transpose()?.flatten();
    Ok(text.is_some_and(|text| value(&text, name).is_some()))
}

pub fn is_in(folder: &Folder) -> Result<bool> {
    sets(folder, "uname_r")
}

/// Whether a partition's own uEnv.txt boots in a way of its own.
pub fn has_own_command(folder: &Folder) -> Result<bool> {
    sets(folder, "uenvcmd")
}

/// Where U-Boot seeks the tree, in order. It refuses a file that we cannot add to.
pub fn trees(site: &Site) -> Result<Vec<String>> {
    let path = site.folder.place(FILE)?;
    let own = site.marks().cut(&marked::read(&path)?.unwrap_or_default());
    let own = own.with_context(|| format!("cannot edit {}", path.display()))?.unwrap_or_default();
    let path = path.display();
    ensure!(
        !has(&own, "\r\n"),
        "{path} has DOS line ends, which U-Boot takes for a part of each value: remove them"
    );
    for name in ["loadfdt", "uname_boot"] {
        ensure!(value(&own, name).is_none(), "{path} has a {name} of its own, and install needs U-Boot's");
    }
    let (version, file) =
        (value(&own, "uname_r").unwrap_or_default(), value(&own, "dtb").unwrap_or_default());
    let folders = [
        format!("/boot/dtbs/{version}"),
        format!("/usr/lib/linux-image-{version}"),
        format!("/lib/firmware/{version}/device-tree"),
        format!("/boot/dtb-{version}"),
    ];
    let folders = folders.into_iter().chain(["/boot/dtbs", "/boot/dtb", "/boot"].map(String::from));
    Ok(folders.map(|folder| format!("{folder}/{file}")).collect())
}

pub fn install(job: &Job, overlay: &'static Overlay, plan: &mut Plan) -> Result<Outcome> {
    let (site, trial) = (job.site, trial_file(job.site));
    if trial.is_none() {
        commands::refuse_trial(job)?;
    }
    commands::add_stage(job, plan)?;
    commands::add_overlays(site, plan)?;

    let once = job.once.then(|| format!("${{devtype}} ${{mmcdev}}:1 /{TRIAL}"));
    let call = commands::call("${fdtaddr}", &["${loadaddr}"], once.as_deref());
    // An older U-Boot on the eMMC may be the one that boots the card, and have no `devtype`.
    let load = |kind| format!("load {kind} ${{bootpart}} ${{fdtaddr}} ${{fdtdir}}/${{fdtfile}}");
    let loadfdt = format!(
        "echo loading ${{fdtdir}}/${{fdtfile}} ...; if {} || {}; then \
         setenv pmuboot_disk ${{devtype}} ${{bootpart}}; setenv pmuboot_folder /boot/; {call}; true; else false; fi",
        load("${devtype}"),
        load("mmc")
    );
    let variables = commands::variables(site.board, overlay).into_iter().chain([("loadfdt", loadfdt)]);
    let lines: Vec<_> = variables.map(|(name, command)| format!("{name}={command}")).collect();
    site.marks().set(site.folder.place(FILE)?, Some(&lines), plan)?;
    match trial {
        Some(path) if job.once => plan.write(path, Vec::new()),
        Some(path) => plan.remove(path),
        None => {}
    }
    Ok(Outcome::lasting(commands::recovery(site)))
}

pub fn withdraw(site: &Site, plan: &mut Plan) -> Result<()> {
    let path = site.folder.place(FILE)?;
    if marked::read(&path)?.is_some_and(|text| has(&text, &site.marks().begin)) {
        trial_file(site).into_iter().for_each(|file| plan.remove(file));
    }
    site.marks().set(path, None, plan)
}

/// U-Boot will not write to their ext4, so a trial needs the FAT partition, mounted.
fn trial_file(site: &Site) -> Option<PathBuf> {
    let root = site.root()?;
    let table = String::from_utf8(root.fact("/etc/fstab")?).ok()?;
    let is_fat = |line: &str| {
        line.split_whitespace().skip(1).take(2).eq([FAT_MOUNT, "vfat"]) && !line.starts_with('#')
    };
    let is_mounted = pmuboot_system::files::entries(root.path(FAT_MOUNT)).next().is_some();
    (is_mounted && table.lines().any(is_fat)).then(|| root.path(FAT_MOUNT).join(TRIAL))
}
