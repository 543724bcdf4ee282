//! `uefi`: has `pmuboot.efi` run before any kernel. No update touches the places that start it.

mod grub;
mod program;
mod sys_prep;
mod systemd_boot;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use pmuboot_abi::block::Mode;
use pmuboot_abi::handover::efi::TRY_MARKER;
use pmuboot_boards::Board;
use pmuboot_image::files::{self, IMAGE_LIMIT};
use pmuboot_image::firmware;

use self::program::{APPLICATION, DRIVER};
use crate::chain::{Chain, Layout, Outcome, Upkeep};
use crate::distros;
use crate::folder::Folder;
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::Record;

pub struct Uefi;

impl Layout for Uefi {
    fn name(&self) -> &'static str {
        "UEFI"
    }

    fn serves(&self, board: &Board) -> bool {
        board.name == "uefi"
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot/efi", "/efi", "/boot", "/boot/firmware"]
    }

    /// A /boot with the partition mounted at `efi` has such a folder too, but with another one in it.
    fn check(&self, folder: &Folder) -> Result<()> {
        ensure!(
            !folder.list("EFI")?.is_empty() && !folder.place("EFI/EFI")?.is_dir(),
            "{} is not an EFI system partition, which has the folder EFI: it is usually mounted at /boot/efi",
            folder.root().display()
        );
        Ok(())
    }

    fn admit(&self, site: &Site, _share: bool) -> Result<()> {
        site.admit_at_el2()?;
        starters(site).map(drop)
    }

    fn trial(&self) -> Option<&'static str> {
        Some("in the next boot only: reboot to start it")
    }
}

/// What starts the program.
struct Starters {
    grubs: Vec<PathBuf>,
    systemd_boot: bool,
    sys_prep: Option<sys_prep::Partition>,
}

fn starters(site: &Site) -> Result<Starters> {
    let (grubs, systemd_boot) = (grub::find(site)?, systemd_boot::loads_drivers(&site.folder)?);
    let has_loader = !grubs.is_empty() || systemd_boot;
    let sys_prep = if has_loader { None } else { sys_prep::find(site)? };
    if !has_loader && sys_prep.is_none() {
        let hint = if site.system.is_none() { " (--root finds GRUB's own folder, /boot/grub)" } else { "" };
        bail!(
            "found neither a grub.cfg that reads custom.cfg{hint}, nor systemd-boot {} or later, nor firmware that \
             runs SysPrep programs",
            systemd_boot::WITH_DRIVERS
        );
    }
    Ok(Starters { grubs, systemd_boot, sys_prep })
}

/// For how long the program starts the monitor.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Term {
    /// The next boot, as `--try` asks.
    Once,
    /// The next boot, which makes it last if it goes well.
    OnTrial,
    /// A trial has not gone well, or has not begun: all stays as it is.
    Unconfirmed,
    Lasting,
}

fn term(job: &Job, has_marker: bool) -> Result<Term> {
    let site = job.site;
    let mut images = Vec::new();
    for name in [APPLICATION, DRIVER] {
        images.extend(site.folder.find(name)?.map(|path| files::read(&path, IMAGE_LIMIT)).transpose()?);
    }
    let lasts = images.iter().any(|image| firmware::mode_of(image).is_ok_and(|mode| !mode.has(Mode::ONCE)));
    if job.once {
        ensure!(
            !lasts,
            "uefi is installed to stay, so a power cycle would not undo it: uninstall before you --try"
        );
        return Ok(Term::Once);
    }
    let Some(system) = site.system else { return Ok(Term::Lasting) };
    let (runs, declined) =
        (system.firmware.board.as_deref() == Some(site.board.name), system.firmware.declined.is_some());
    // Other options or another release make another program, of which earlier boots prove nothing.
    let is_in_place = images.contains(&program(job, !lasts)?);
    Ok(match job.by_hook {
        true if lasts || runs && !has_marker => Term::Lasting,
        // The program ran and left its marker, so this firmware can carry no trial.
        true if has_marker && declined => Term::Lasting,
        true => Term::Unconfirmed,
        false if is_in_place && lasts => Term::Lasting,
        // The trial is this boot, even if the firmware had no room for the variables that say so.
        false if is_in_place && system.root.is_running() && !has_marker && !declined => Term::Lasting,
        false if distros::can_confirm(&system.root) => Term::OnTrial,
        false => Term::Lasting,
    })
}

fn program(job: &Job, is_trial: bool) -> Result<Vec<u8>> {
    let mut firmware = job.firmware()?;
    if is_trial {
        firmware.mode = firmware.mode.with(Mode::ONCE);
    }
    Ok(firmware.to_bytes())
}

impl Chain for Uefi {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let (site, folder) = (job.site, &job.site.folder);
        let marker = folder.place(&TRY_MARKER.replace('\\', "/"))?;
        let (starters, term) = (starters(site)?, term(job, marker.exists())?);
        let names =
            if starters.systemd_boot { format!("{DRIVER} and {APPLICATION}") } else { APPLICATION.into() };
        let mut outcome = Outcome::lasting(format!("delete {names} from its EFI system partition"));
        if matches!(term, Term::OnTrial | Term::Unconfirmed) {
            outcome.upkeep = Upkeep::Confirmation;
            plan.note(
                "the next boot is a trial. If it hangs, cut the power, and the machine boots without pmuboot. If it \
                 goes well, pmuboot stays",
            );
        }
        if term == Term::Unconfirmed {
            return Ok(outcome);
        }

        let image = program(job, term != Term::Lasting)?;
        plan.write(folder.place(APPLICATION)?, image.clone());
        systemd_boot::set(folder, starters.systemd_boot.then_some(image), plan)?;
        starters.grubs.iter().try_for_each(|place| grub::add(site, place, plan))?;
        if let Some(partition) = starters.sys_prep {
            partition.add(site, plan);
        }
        if term == Term::Lasting {
            plan.remove(marker);
        } else {
            plan.write(marker, b"pmuboot.efi deletes this file, and starts its monitor that once.\n".into());
        }
        if site.system.is_none_or(|system| !system.firmware.uefi.is_some_and(|uefi| uefi.variables_mounted)) {
            plan.note("if Secure Boot is on, the firmware will skip pmuboot.efi, which is not signed: use `pmuctl run` then");
        }
        Ok(outcome)
    }

    fn withdraw(&self, site: &Site, _record: &Record, plan: &mut Plan) -> Result<()> {
        let folder = &site.folder;
        systemd_boot::set(folder, None, plan)?;
        plan.remove_with_folders(folder.place(&TRY_MARKER.replace('\\', "/"))?, 1);
        plan.remove_with_folders(folder.place(APPLICATION)?, 1);
        grub::remove(site, plan)?;
        sys_prep::remove(site, plan);
        Ok(())
    }
}
