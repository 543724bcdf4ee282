//! OMAP3 and AM335x: wraps the file that MLO loads, and keeps the original beside it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::Board;
use pmuboot_boards::stage::{self, Container};
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::ti::{original_crc, wrap_in};
use pmuboot_image::uboot::application::Application;
use pmuboot_image::uboot::check_container;
use pmuboot_image::uboot::fit::Fit;
use pmuboot_image::uboot::legacy::Legacy;

use crate::chain::{Chain, Layout, Outcome};
use crate::folder::Folder;
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::Record;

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

    fn find(folder: &Folder) -> Result<Self> {
        Self::in_folder(folder)?.with_context(|| format!(
            "{} has neither {U_BOOT} nor StarterWare's {APPLICATION}: name the folder that holds MLO. For a card \
             with U-Boot in raw sectors, such as BeagleBoard.org's, see docs/boards/am335x.md",
            folder.root().display()
        ))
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

pub struct Ti;

impl Layout for Ti {
    fn name(&self) -> &'static str {
        "MLO"
    }

    fn serves(&self, board: &Board) -> bool {
        board.ti().is_some()
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot/uboot", "/boot/firmware", "/boot"]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        Payload::find(folder).map(drop)
    }
}

impl Chain for Ti {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        install(job, job.site.board.ti().context("it is not one of TI's boards")?, plan)?;
        Ok(Outcome::lasting(format!("rename {U_BOOT}{KEPT} to {U_BOOT} on its card")))
    }

    fn withdraw(&self, site: &Site, _record: &Record, plan: &mut Plan) -> Result<()> {
        withdraw(&site.folder, plan)
    }
}

fn install(job: &Job, soc: &stage::Ti, plan: &mut Plan) -> Result<()> {
    let (folder, board) = (&job.site.folder, job.site.board.name);
    let firmware = job.firmware()?;
    let payload = Payload::find(folder)?;
    check_mlo(folder, soc, board)?;
    let original = payload.unwrapped().map_or_else(|| payload.original(), Ok)?;
    // This folder's MLO is known to load the format that is there, which need not be the stock one's.
    let container = match original {
        _ if Fit::is(original) => Container::Fit,
        _ if Legacy::is(original) => Container::Legacy,
        _ if payload.name == APPLICATION => Container::GpHeader,
        _ => soc.mlo_loads,
    };
    let image = wrap_in(container, firmware, soc, original)
        .with_context(|| format!("cannot wrap {}", payload.path.display()))?;

    if payload.kept.as_deref().is_some_and(|kept| kept != original) {
        plan.note(format!(
            "{} has changed since the last install; the new one is kept from now on",
            payload.name
        ));
    }
    plan.write(payload.kept_path.clone(), original.to_vec());
    plan.write(payload.path.clone(), image);
    if payload.name == U_BOOT && !plan.is_empty() {
        plan.note(format!(
            "Linux needs overlays/{board}.dtbo to leave the counters on: see docs/boards/{board}.md"
        ));
    }
    Ok(())
}

fn withdraw(folder: &Folder, plan: &mut Plan) -> Result<()> {
    let Some(payload) = Payload::in_folder(folder)? else { return Ok(()) };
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

/// Another SoC's stage would abort at its first register. A folder may lack MLO, which can lie in raw sectors.
fn check_mlo(folder: &Folder, soc: &stage::Ti, board: &str) -> Result<()> {
    let Some(path) = folder.find("MLO")? else { return Ok(()) };
    let Some(address) = Application::gp_address(&files::read(&path, IMAGE_LIMIT)?) else { return Ok(()) };
    let runs_on = |soc: &stage::Ti| soc.mlo_starts.contains(address.into());
    if runs_on(soc) || !ANY_TI_SRAM.contains(&address) {
        return Ok(());
    }
    let other = pmuboot_boards::ALL.iter().find(|other| other.ti().is_some_and(runs_on));
    let other = other.map_or("another chip, such as an OMAP4, AM437x, AM57xx or DRA7", |other| other.name);
    bail!("{} is for {other}, not for {board}: it loads at {address:#x}", path.display())
}
