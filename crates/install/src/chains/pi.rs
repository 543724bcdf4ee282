//! A Raspberry Pi's boot folder: pmuboot as the `armstub`, or around the card's kernel.

mod choice;
mod config;
mod fitness;
mod generator;
mod in_place;
mod lines;
mod section;
mod start;
#[cfg(test)]
mod tests;
mod trial;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::Board;

use self::config::INITRAMFS;
use self::lines::{CONFIG, Lines};
use self::section::NO_AUTO_INITRAMFS;
use self::start::Card;
use crate::chain::{Chain, Layout, Outcome, Update};
use crate::error::refuse;
use crate::folder::{self, Folder};
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::{Entry, Record};

pub struct RaspberryPi;

/// What a Pi's firmware starts from a card.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Started {
    Linux,
    UBoot {
        by_our_stub: bool,
    },
    /// A stub that is a whole boot loader.
    Loader,
}

/// What cannot be read passes for Linux: it is for `install` to report.
pub fn started(site: &Site) -> Started {
    let look = || -> Result<Started> {
        let lines = Lines::read(site)?;
        let card = Card::read(&site.folder, &lines.users, lines.models, &lines.models.groups[0])?;
        Ok(if fitness::boot_loader_stub(&card)?.is_some() {
            Started::Loader
        } else if card.kernels().iter().any(|(_, kernel)| kernel.is_u_boot()) {
            Started::UBoot { by_our_stub: lines.are_there() }
        } else {
            Started::Linux
        })
    };
    look().unwrap_or(Started::Linux)
}

impl Layout for RaspberryPi {
    fn name(&self) -> &'static str {
        CONFIG
    }

    fn serves(&self, board: &Board) -> bool {
        board.pi.is_some()
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot/firmware", "/boot/efi", "/boot"]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        // Raspberry Pi OS mounts the partition at /boot/firmware, and leaves a placeholder in /boot.
        if let (Some(real), None) = (folder.find("firmware/config.txt")?, folder.find("bootcode.bin")?) {
            bail!("the boot partition is the folder of {}: name that one", real.display());
        }
        let path = folder.find(CONFIG)?.with_context(|| {
            format!("{} has no {CONFIG}, so it is not a Raspberry Pi's boot folder", folder.root().display())
        })?;
        ensure!(
            !String::from_utf8_lossy(&folder::head(&path, 256)?).contains("has moved to /boot/firmware"),
            "{} is a placeholder: mount the boot partition at /boot/firmware, and name that",
            path.display()
        );
        Ok(())
    }

    fn admit(&self, site: &Site, share: bool) -> Result<()> {
        cards(site, &Lines::read(site)?, share, &mut Plan::default()).map(drop)
    }

    fn trial(&self) -> Option<&'static str> {
        Some("which this starts: sudo reboot '0 tryboot'")
    }
}

impl Chain for RaspberryPi {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let lines = Lines::read(job.site)?;
        let lasts = job.record.options.as_ref().is_some_and(|options| !options.contains("--try"));
        ensure!(
            !job.once || !lines.are_there() && !lasts,
            "{} is installed to stay, so a power cycle would not undo it: uninstall before you --try",
            job.site.board.name
        );
        let cards = cards(job.site, &lines, job.share, plan)?;
        match (wraps(job.site, job.share), job.once) {
            (false, _) => add_stub(job, &lines, &cards, plan),
            (true, false) => wrap_kernels(job, &lines, &cards, plan),
            (true, true) => try_a_copy(job, &lines, &cards, plan),
        }
    }

    fn withdraw(&self, site: &Site, record: &Record, plan: &mut Plan) -> Result<()> {
        Lines::read(site)?.remove(plan)?;
        in_place::restore_all(site, record, &[], plan)
    }

    /// A kernel that is wrapped in place cannot go stale. It makes way for a new one, which may need the room.
    fn pause(&self, site: &Site, record: &Record, update: Update, plan: &mut Plan) -> Result<()> {
        if update == Update::Kernel {
            return self.withdraw(site, record, plan);
        }
        trial::remove(&site.folder, &Lines::read(site)?.section, plan)
    }
}

fn wraps(site: &Site, share: bool) -> bool {
    share || site.board.can_share()
}

/// The card as each group of models reads it that can be served.
fn cards<'a>(site: &'a Site, lines: &Lines, share: bool, plan: &mut Plan) -> Result<Vec<Card<'a>>> {
    config::check(&lines.path, &lines.users)?;
    choice::cards(site, lines.models, &lines.users, plan, |card| {
        if wraps(site, share) { fitness::check_kernels(card) } else { fitness::check_stub(card, site) }
    })
}

fn add_stub(job: &Job, lines: &Lines, cards: &[Card], plan: &mut Plan) -> Result<Outcome> {
    let stub = &lines.section.stub;
    let body = lines.body(cards, |card| Ok(vec![format!("armstub={}", card.name_at_root(stub))]))?;
    in_place::restore_all(job.site, job.record, &[], plan)?;
    plan.write(lines.place_own(stub)?, job.firmware()?.to_bytes());
    if job.once {
        trial::write(job.site, &cards[0], lines.text_with(&body, plan), plan)?;
    } else {
        lines.select(cards, &body, plan)?;
    }
    lines.remove_own(&lines.section.kernel, plan)?;
    Ok(Outcome::lasting(format!("delete pmuboot's lines from {CONFIG} on its card")))
}

fn wrap_kernels(job: &Job, lines: &Lines, cards: &[Card], plan: &mut Plan) -> Result<Outcome> {
    let mut kernels: Vec<_> =
        cards.iter().flat_map(Card::kernels).map(|(_, kernel)| kernel.path.clone()).collect();
    kernels.sort();
    kernels.dedup();
    lines.remove(plan)?;
    in_place::restore_all(job.site, job.record, &kernels, plan)?;
    let fits = |wrapped: &[u8]| cards.iter().try_for_each(|card| fitness::check_wrapped(card, wrapped));
    in_place::wrap_all(job, &kernels, fits, plan)
}

/// A trial must leave the stock kernel where it is, so it has a copy under another name.
fn try_a_copy(job: &Job, lines: &Lines, cards: &[Card], plan: &mut Plan) -> Result<Outcome> {
    let (card, copy) = (&cards[0], &lines.section.kernel);
    let [(way, kernel)] = card.kernels()[..] else {
        refuse!(Lasting, "this card chooses among several kernels as it boots, and a trial has one");
    };
    let wrapped = job.wrap(pmuboot_image::kernel::read(&kernel.path)?, &kernel.path)?;
    fitness::check_wrapped(card, &wrapped)?;
    let body = lines.body(&cards[..1], |card| {
        let mut settings = vec![format!("kernel={}", card.name_at_root(copy))];
        if let Some(file) = card.automatic_initramfs(way)? {
            settings.extend([NO_AUTO_INITRAMFS.into(), format!("{INITRAMFS} {file} followkernel")]);
        }
        Ok(settings)
    })?;
    plan.write(lines.place_own(copy)?, wrapped);
    trial::write(job.site, card, lines.text_with(&body, plan), plan)?;
    lines.remove_own(&lines.section.stub, plan)?;
    Ok(Outcome::following("cut the power", vec![Entry::file(copy.clone())?]))
}
