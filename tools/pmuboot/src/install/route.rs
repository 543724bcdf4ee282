//! The ways into a boot chain, and what is common to them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use pmuboot_boards::Board;
use pmuboot_boards::pi::Pi;
use pmuboot_boards::stage::Ti;
use pmuboot_image::wrong_call;

use super::folder::Folder;
use super::job::{Job, MODULE};
use super::plan::Plan;
use super::system::System;
use super::{hooks, pi, ti, u_boot, uefi};

#[derive(Clone, Copy)]
pub enum Route {
    /// `armstub=` or `kernel=` in `config.txt`.
    Pi(&'static Pi),
    /// The file that MLO loads.
    Ti(&'static Ti),
    /// U-Boot's menu or boot script.
    UBoot,
    /// GRUB or systemd-boot.
    Uefi,
}

impl Route {
    pub fn of(board: &'static Board) -> Result<Self> {
        let by_name = [(u_boot::BOARD, Self::UBoot), (uefi::BOARD, Self::Uefi)];
        let by_name = by_name.into_iter().find_map(|(name, route)| (name == board.name).then_some(route));
        match board.pi.as_ref().map(Self::Pi).or(board.ti().map(Self::Ti)).or(by_name) {
            Some(route) => Ok(route),
            None => wrong_call!(
                "{} has no boot folder to install in: it is started by {}. See docs/boards/{0}.md",
                board.name,
                board.started_by
            ),
        }
    }

    /// Every install that a folder can hold. TI's boards wrap the same file, so one of them stands for all.
    pub fn all() -> Vec<(&'static Board, Self)> {
        let mut all: Vec<_> =
            pmuboot_boards::ALL.iter().filter_map(|board| Some((board, Self::of(board).ok()?))).collect();
        all.dedup_by(|a, b| matches!((a.1, b.1), (Self::Ti(_), Self::Ti(_))));
        all
    }

    /// Refuses a folder that is not laid out for this route.
    pub fn check(self, folder: &Folder) -> Result<()> {
        match self {
            Self::Pi(_) => pi::check(folder),
            Self::Ti(_) => ti::check(folder),
            Self::UBoot => u_boot::check(folder),
            Self::Uefi => uefi::check(folder),
        }
    }

    /// Where distributions mount the boot folder.
    fn places(self) -> &'static [&'static str] {
        match self {
            Self::Pi(_) => &["/boot/firmware", "/boot/efi", "/boot"],
            Self::Ti(_) => &["/boot/uboot", "/boot/firmware", "/boot"],
            Self::UBoot => &["/boot", "/boot/firmware"],
            Self::Uefi => &["/boot/efi", "/efi", "/boot", "/boot/firmware"],
        }
    }

    /// The folders of `system` that are laid out for this route, the likeliest first.
    pub fn own_folders(self, system: &System) -> Vec<PathBuf> {
        let mut folders: Vec<_> = self.places().iter().map(|place| system.path(place)).collect();
        folders.retain(|path| match Folder::open(path).and_then(|folder| self.check(&folder)) {
            // One that only root may read must be reported as that, not as missing.
            Err(error) => error.is::<std::io::Error>(),
            Ok(()) => true,
        });
        folders.dedup();
        folders
    }

    pub fn own_folder(self, system: &System) -> Result<PathBuf> {
        self.own_folders(system).into_iter().next().with_context(|| {
            let places = self.places().join(", ");
            format!("found no boot folder for this board in {places}: mount it, or name it. {MODULE}")
        })
    }

    pub fn install(self, job: &Job) -> Result<Plan> {
        let name = job.board.name;
        if job.once && matches!(self, Self::Ti(_) | Self::UBoot) {
            wrong_call!(
                "{name} has no --try: nothing in its boot chain could undo an install after one boot"
            );
        }
        self.check(&job.folder)?;
        let mut plan = Plan::in_folder(&job.folder);
        match self {
            Self::Pi(models) => pi::install(job, models, &mut plan),
            Self::Ti(soc) => ti::install(job, soc, &mut plan),
            Self::UBoot => u_boot::install(job, &mut plan),
            Self::Uefi => uefi::install(job, &mut plan),
        }?;
        if job.board.monitor().is_some() {
            plan.note(cost(job)?);
        }
        Ok(plan)
    }

    /// How a trial is started.
    pub fn trial(self) -> &'static str {
        match self {
            Self::Pi(_) => "which this starts: sudo reboot '0 tryboot'",
            Self::Ti(_) | Self::UBoot | Self::Uefi => "in the next boot only",
        }
    }

    /// Leaves the folder to its stock boot chain, until the next kernel hook runs.
    pub fn withdraw(self, job: &Job, plan: &mut Plan) -> Result<()> {
        match self {
            Self::Pi(models) => pi::withdraw(job, models, plan),
            Self::Ti(_) => ti::withdraw(&job.folder, plan),
            Self::UBoot => u_boot::withdraw(job, plan),
            Self::Uefi => uefi::withdraw(job, plan),
        }
    }

    pub fn uninstall(self, job: &Job) -> Result<Plan> {
        let mut plan = Plan::in_folder(&job.folder);
        self.withdraw(job, &mut plan)?;
        hooks::remove(job, &mut plan)?;
        Ok(plan)
    }
}

/// What a monitor takes from Linux.
fn cost(job: &Job) -> Result<String> {
    let share = job.options.share;
    let at_el2 = share || job.board.can_share();
    let kvm = if at_el2 { "Linux will run at EL1, so there is no KVM" } else { "KVM keeps working" };
    let perf = if share {
        "perf keeps working"
    } else if !job.options.resolve(job.board)?.latch {
        "perf keeps the PMU, and closes it to raw reads"
    } else if at_el2 {
        "perf has no hardware events, unless you install with --share"
    } else {
        "perf has no hardware events; --share keeps perf and gives up KVM"
    };
    Ok(format!("{kvm}, and {perf}"))
}
