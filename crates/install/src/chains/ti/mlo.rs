//! The file that MLO loads from a FAT partition: it is wrapped in the stage, and the original is kept beside it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::stage::{Container, Ti};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::ti::{original_crc, wrap_in};
use pmuboot_image::uboot::application::Application;
use pmuboot_image::uboot::check_container;

use crate::folder::Folder;
use crate::job::{Job, Site, has, is_u_boot};
use crate::plan::Plan;

/// Where systems mount a FAT partition that comes before the one with `/boot`.
pub const FAT_MOUNTS: [&str; 2] = ["/boot/firmware", "/boot/uboot"];
const U_BOOT: &str = "u-boot.img";
/// What StarterWare's MLO loads.
const APPLICATION: &str = "app";
const KEPT: &str = ".before-pmuboot";
/// Where TI's chips have the RAM that their ROM loads MLO into. With any other address it has no GP header.
const ANY_TI_SRAM: Range<u32> = 0x4020_0000..0x4050_0000;

/// The file that MLO loads and the kept original; either may be missing.
struct Payload {
    name: &'static str,
    path: PathBuf,
    bytes: Option<Vec<u8>>,
    kept_path: PathBuf,
    kept: Option<Vec<u8>>,
}

impl Payload {
    fn in_folder(folder: &Folder) -> Result<Option<Self>> {
        let read = |path: &Path| path.exists().then(|| files::read(path, IMAGE_LIMIT)).transpose();
        for name in [U_BOOT, APPLICATION] {
            let (path, kept_path) = (folder.place(name)?, folder.place(&format!("{name}{KEPT}"))?);
            if path.is_file() || kept_path.is_file() {
                return Ok(Some(Self {
                    name,
                    bytes: read(&path)?,
                    path,
                    kept: read(&kept_path)?,
                    kept_path,
                }));
            }
        }
        Ok(None)
    }

    fn at(site: &Site) -> Result<Option<Self>> {
        Ok(partition(site)?.map(|folder| Self::in_folder(&folder)).transpose()?.flatten())
    }

    /// The file, if it is the user's own and not one of ours.
    fn unwrapped(&self) -> Option<&[u8]> {
        self.bytes.as_deref().filter(|bytes| !Firmware::is_in(bytes))
    }

    /// The kept file, once it is known to be what the wrapped one was made from.
    fn original(&self) -> Result<&[u8]> {
        let (path, kept_path) = (self.path.display(), self.kept_path.display());
        let kept = self.kept.as_deref().with_context(|| {
            format!("{path} is already wrapped in a pmuboot image, and {kept_path} is missing: put the original back")
        })?;
        // A wrapped file that is damaged or gone can tell nothing, and the kept one is the only way back.
        let expected = self.bytes.as_deref().and_then(original_crc);
        ensure!(
            expected.is_none_or(|crc| crc == crc32fast::hash(kept)),
            "{kept_path} is damaged, or is not the file that {path} was made from: put the original back"
        );
        Ok(kept)
    }
}

pub fn is_in(folder: &Folder) -> Result<bool> {
    for name in [U_BOOT, APPLICATION] {
        if folder.find(name)?.or(folder.find(&format!("{name}{KEPT}"))?).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The boot folder if the file is there, or else the system's FAT partition that has it.
fn partition(site: &Site) -> Result<Option<Folder>> {
    let mounts = site.root().into_iter().flat_map(|root| FAT_MOUNTS.map(|name| root.path(name)));
    for path in [site.folder.root().to_owned()].into_iter().chain(mounts).filter(|path| path.is_dir()) {
        let folder = Folder::open(&path, site.root())?;
        if is_in(&folder)? {
            return Ok(Some(folder));
        }
    }
    Ok(None)
}

pub fn is_in_reach(site: &Site) -> Result<bool> {
    Ok(partition(site)?.is_some())
}

/// Gives the way to undo it by hand.
pub fn wrap(job: &Job, plan: &mut Plan) -> Result<String> {
    let soc = job.site.board.ti().context("it is not one of TI's boards")?;
    let payload = Payload::at(job.site)?.context("MLO has nothing to load")?;
    let (name, original) = (payload.name, payload.unwrapped().map_or_else(|| payload.original(), Ok)?);
    let otherwise = if name == APPLICATION { Container::GpHeader } else { soc.mlo_loads };
    let image = wrap_in(otherwise, job.firmware()?, soc, original)
        .with_context(|| format!("cannot wrap {}", payload.path.display()))?;

    if payload.kept.as_deref().is_some_and(|kept| kept != original) {
        plan.note(format!("{name} has changed since the last install; the new one is kept from now on"));
    }
    plan.write(payload.kept_path.clone(), original.to_vec());
    plan.write(payload.path.clone(), image);
    Ok(format!("rename {name}{KEPT} to {name} on its card"))
}

pub fn unwrap(site: &Site, plan: &mut Plan) -> Result<()> {
    let Some(payload) = Payload::at(site)? else { return Ok(()) };
    let own = payload.unwrapped().filter(|own| payload.kept.is_none() || !is_stump(own));
    match (own, &payload.kept) {
        (None, _) => {
            payload.original()?;
            plan.rename(payload.kept_path, payload.path);
        }
        (Some(own), Some(kept)) if own == kept => plan.remove(payload.kept_path),
        (Some(_), Some(_)) => plan.note(format!(
            "{} was replaced after the install, so it stays; the earlier one is still in {}",
            payload.path.display(),
            payload.kept_path.display()
        )),
        (Some(_), None) => {}
    }
    Ok(())
}

/// Whether a file may be one of ours that was cut off before the options block.
fn is_stump(bytes: &[u8]) -> bool {
    bytes.is_empty() || bytes.len() < 0x4000 && check_container(bytes).is_err()
}

/// Refuses a U-Boot whose way to Linux is unknown: with the stage alone, Linux would stop the counters.
pub fn check_starts_no_linux(site: &Site) -> Result<()> {
    ensure!(
        u_boot(site)?.is_none(),
        "{} has U-Boot, but no extlinux.conf, boot.scr or uEnv.txt with uname_r to add Linux's overlay to. If they \
         are on another partition, mount the whole card and name it with --root. For the stage alone, use \
         `pmuboot image --next {U_BOOT}`",
        site.folder.root().display()
    );
    Ok(())
}

/// Refuses a U-Boot that was built without `fdt apply`, if it is in a file.
pub fn check_applies_overlays(site: &Site) -> Result<()> {
    ensure!(
        u_boot(site)?.is_none_or(|program| has(&program, "fdt_overlay_apply")),
        "this card's {U_BOOT} cannot apply overlays: it needs one built with CONFIG_OF_LIBFDT_OVERLAY"
    );
    Ok(())
}

fn u_boot(site: &Site) -> Result<Option<Vec<u8>>> {
    Ok(Payload::at(site)?.and_then(|payload| payload.bytes.or(payload.kept)).filter(|bytes| is_u_boot(bytes)))
}

/// Another SoC's stage would abort at its first register. A card may lack MLO, which can lie in raw sectors.
pub fn check_chip(site: &Site) -> Result<()> {
    let Some(path) = partition(site)?.map(|folder| folder.find("MLO")).transpose()?.flatten() else {
        return Ok(());
    };
    let Some(address) = Application::gp_address(&files::read(&path, IMAGE_LIMIT)?) else { return Ok(()) };
    let runs_on = |soc: &Ti| soc.mlo_starts.contains(address.into());
    if site.board.ti().is_some_and(runs_on) || !ANY_TI_SRAM.contains(&address) {
        return Ok(());
    }
    let other = pmuboot_boards::ALL.iter().find(|other| other.ti().is_some_and(runs_on));
    let other = other.map_or("another chip, such as an OMAP4, AM437x, AM57xx or DRA7", |other| other.name);
    bail!("{} is for {other}, not for {}: it loads at {address:#x}", path.display(), site.board.name)
}
