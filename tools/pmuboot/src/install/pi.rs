//! A Raspberry Pi's boot folder: pmuboot as the `armstub`, or around the card's kernel.

mod choice;
mod config;
mod fitness;
mod generator;
mod section;
mod start;
#[cfg(test)]
mod tests;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::Board;
use pmuboot_boards::pi::Pi;
use pmuboot_image::files::MIB;
use pmuboot_image::firmware::Firmware;

use self::config::{Config, INITRAMFS};
use self::generator::{Generator, USERS_FILE};
use self::section::{ARM_64BIT, NO_AUTO_INITRAMFS, Section};
use self::start::Card;
use super::folder::{self, Folder};
use super::job::{Job, MODULE, is_u_boot};
use super::plan::Plan;
use super::{hooks, marks};

const CONFIG: &str = "config.txt";
/// Booting from the network, and old firmware, read no more of `config.txt` than this.
const SAFE_LENGTH: usize = 4096;

pub fn check(folder: &Folder) -> Result<()> {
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

/// Whether the firmware starts a boot loader that pmuboot can only follow: one in the stub, or one in place
/// of the kernel that `wraps` would take.
pub fn leaves_it_to_a_boot_loader(board: &Board, models: &'static Pi, folder: &Folder, wraps: bool) -> bool {
    let look = || -> Result<bool> {
        let text = Section::new(board.name, models).remove_from(&config::read(&folder.place(CONFIG)?)?).text;
        let card = Card::read(folder, &text.unwrap_or_default(), models, &models.groups[0])?;
        let starts_u_boot = |path| pmuboot_image::kernel::read(path).is_ok_and(|program| is_u_boot(&program));
        Ok(fitness::boot_loader_stub(&card)?.is_some()
            || wraps && card.kernels().iter().any(|(_, kernel)| starts_u_boot(&kernel.path)))
    };
    // What cannot be read is for `install` to report.
    look().unwrap_or(false)
}

/// `config.txt`, and the board's lines in it.
struct Site<'a> {
    job: &'a Job<'a>,
    models: &'static Pi,
    section: Section,
    path: PathBuf,
    old: Vec<u8>,
    /// The text without our lines.
    users: Vec<u8>,
    bodies: Vec<Vec<String>>,
    generator: Generator<'a>,
}

pub fn install(job: &Job, models: &'static Pi, plan: &mut Plan) -> Result<()> {
    let site = Site::read(job, models)?;
    config::check(&site.path, &site.users)?;
    ensure!(
        !job.once || site.users == site.old && !hooks::is_wanted(job)?,
        "{} is installed to stay, so a power cycle would not undo it: uninstall before you --try",
        job.board.name
    );
    if job.board.can_share() || job.options.share { site.wrap_kernel(plan) } else { site.add_stub(plan) }
}

pub fn withdraw(job: &Job, models: &'static Pi, plan: &mut Plan) -> Result<()> {
    let site = Site::read(job, models)?;
    let was_installed = site.users != site.old;
    for group in models.groups {
        // Lines that we cannot follow must not keep anyone from uninstalling.
        let Ok(config) = Config::parse(&site.users, &job.folder, group) else { continue };
        let mut lines = config.values("armstub").chain(config.values("kernel"));
        if let Some(line) =
            lines.find(|line| site.section.is_own_file(&line.value) && !line.is_in(USERS_FILE))
        {
            bail!("{line} still selects pmuboot's file: remove that line first");
        }
    }
    if was_installed && site.bodies.is_empty() {
        plan.note("pmuboot's lines in config.txt were edited: only its comments and the line that names its file go");
    }
    if was_installed {
        site.generator.note_if_out_of_reach(plan);
    }
    site.generator.set(&site.section, None, None, plan)?;
    plan.edit(site.path.clone(), marks::read(&site.path)?, site.path.exists().then(|| site.users.clone()));
    trial::remove(&job.folder, &site.section, plan)?;
    hooks::remove_listed(job, plan)?;
    site.remove_own(&site.section.stub, plan)?;
    site.remove_own(&site.section.kernel, plan)
}

impl<'a> Site<'a> {
    fn read(job: &'a Job, models: &'static Pi) -> Result<Self> {
        let section = Section::new(job.board.name, models);
        let path = job.folder.place(CONFIG)?;
        let old = config::read(&path)?;
        let rest = section.remove_from(&old);
        let users = rest.text.unwrap_or_default();
        let generator = Generator::of(job, &users);
        Ok(Self { job, models, section, path, old, users, bodies: rest.bodies, generator })
    }

    fn add_stub(&self, plan: &mut Plan) -> Result<()> {
        let (job, section) = (self.job, &self.section);
        let stub = crate::firmware::for_board(job.board, job.options)?.to_bytes();
        let cards =
            choice::cards(job, self.models, &self.users, plan, |card| fitness::check_stub(card, job.board))?;
        let body =
            self.body(&cards, |card| Ok(vec![format!("armstub={}", card.name_at_root(&section.stub))]))?;
        for card in &cards {
            let is_other = |(_, file): &(String, Option<PathBuf>)| !file.as_deref().is_some_and(is_ours);
            for (other, _) in card.stubs()?.into_iter().filter(is_other) {
                plan.note(format!(
                    "{other} is overridden on this board until you uninstall. If the system relies on that stub \
                     (for PSCI, say), uninstall before you reboot"
                ));
            }
        }
        plan.write(self.place_own(&section.stub)?, stub);
        self.select(&cards, &body, plan)?;
        if !job.once {
            self.generator.set(section, Some(&body), Some(&body), plan)?;
            if !self.generator.has_users_file() {
                self.generator.note_if_lines_will_go(plan);
            }
        }
        hooks::remove_listed(job, plan)?;
        self.remove_own(&section.kernel, plan)?;
        hooks::remove(job, plan)
    }

    fn wrap_kernel(&self, plan: &mut Plan) -> Result<()> {
        let (job, section) = (self.job, &self.section);
        let mut cards =
            choice::cards(job, self.models, &self.users, plan, |card| only_kernel(card).map(drop))?;
        let kernel = only_kernel(&cards[0])?.to_owned();
        cards.retain(|card| {
            let is_same = only_kernel(card).is_ok_and(|other| other == kernel);
            if !is_same {
                plan.note(format!("the {} is left as it is: it starts another kernel", card.group.name));
            }
            is_same
        });
        let wrapped = job.wrap(&kernel)?;
        cards.iter().try_for_each(|card| fitness::check_wrapped(card, &wrapped))?;
        let body = self.body(&cards, |card| {
            let mut lines = vec![format!("kernel={}", card.name_at_root(&section.kernel))];
            if let Some(file) = card.automatic_initramfs(card.kernels()[0].0)? {
                lines.extend([NO_AUTO_INITRAMFS.into(), format!("{INITRAMFS} {file} followkernel")]);
            }
            Ok(lines)
        })?;

        let path = self.place_own(&section.kernel)?;
        if job.once {
            plan.write(path, wrapped);
            self.select(&cards, &body, plan)?;
        } else {
            let mut files = vec![(section.kernel.clone(), wrapped)];
            // An update of the firmware alone has Debian write config.txt without running our hook. Its own
            // file only includes our lines, which go with the kernel that they name even if /etc is out of reach.
            if self.generator.is_debians_hook() {
                files.push((section.included.clone(), section.marks.around(&body, "", "\n").into()));
            }
            self.generator.note_if_lines_will_go(plan);
            hooks::keep(job, files, plan, |plan| {
                self.select(&cards, &body, plan)?;
                self.generator.set(section, Some(&section.including()), None, plan)
            })?;
        }
        self.remove_own(&section.stub, plan)
    }

    fn body(&self, cards: &[Card], settings: impl Fn(&Card) -> Result<Vec<String>>) -> Result<Vec<String>> {
        // Our file would not boot on cores that start in AArch32, and its name tells the firmware nothing.
        let width = (self.job.board.core.is_armv8() && !self.models.firmware.is_empty())
            .then(|| ARM_64BIT.to_owned());
        let in_order = self
            .models
            .groups
            .iter()
            .filter_map(|group| cards.iter().find(|card| card.group.name == group.name));
        let lines =
            in_order.map(|card| Ok((card.group, width.clone().into_iter().chain(settings(card)?).collect())));
        Ok(section::body(lines.collect::<Result<Vec<_>>>()?))
    }

    /// Has the firmware read `body` last: at each boot, or at the trial.
    fn select(&self, cards: &[Card], body: &[String], plan: &mut Plan) -> Result<()> {
        let new = self.section.marks.append(Some(&self.users), body);
        if new.len() > SAFE_LENGTH {
            plan.note(format!(
                "pmuboot's lines end at byte {} of config.txt. Old firmware, and any that boots from the network, \
                 may ignore what follows byte {SAFE_LENGTH}: if pmuboot does not start, delete comments above them",
                new.len()
            ));
        }
        if self.job.once {
            return trial::write(self.job, &cards[0], new, plan);
        }
        if self.bodies != [body] || !self.has_last_word(cards, body)? {
            plan.edit(self.path.clone(), Some(self.old.clone()), Some(new));
        }
        trial::remove(&self.job.folder, &self.section, plan)
    }

    /// Whether no line that the user has added since overrides ours.
    fn has_last_word(&self, cards: &[Card], body: &[String]) -> Result<bool> {
        let name = if body.iter().any(|line| line.starts_with("kernel=")) { "kernel" } else { "armstub" };
        cards.iter().try_fold(true, |so_far, card| {
            let config = Config::parse(&self.old, &self.job.folder, card.group)?;
            Ok(so_far && config.values(name).last().is_some_and(|line| self.section.is_own_file(&line.value)))
        })
    }

    /// The path for a file of ours, unless someone else's is there.
    fn place_own(&self, name: &str) -> Result<PathBuf> {
        let path = self.job.folder.place(name)?;
        ensure!(
            !path.exists() || self.is_own(name, &path),
            "{} is in the way, and is not a pmuboot image: move it",
            path.display()
        );
        Ok(path)
    }

    fn remove_own(&self, name: &str, plan: &mut Plan) -> Result<()> {
        if let Some(path) = self.job.folder.find(name)?.filter(|path| self.is_own(name, path)) {
            plan.remove(path);
        }
        Ok(())
    }

    /// A file that our lines name is ours even if it is damaged.
    fn is_own(&self, name: &str, path: &Path) -> bool {
        let is_named = self.users != self.old && String::from_utf8_lossy(&self.old).contains(name);
        is_named || is_ours(path)
    }
}

fn is_ours(path: &Path) -> bool {
    folder::head(path, MIB).is_ok_and(|bytes| Firmware::is_in(&bytes))
}

/// The one kernel that the card starts, which is all that a single `kernel=` can stand for.
fn only_kernel<'a>(card: &'a Card) -> Result<&'a Path> {
    let prefixes = card.config.choices("os_prefix");
    match card.kernels()[..] {
        [] => bail!("the folder has no kernel to wrap, such as {}", card.ways[0].wanted),
        [(_, kernel)] if prefixes.len() == 1 => Ok(&kernel.path),
        _ => bail!(
            "this card chooses among several kernels or values of os_prefix as it boots, and a wrapped copy of one \
             would stand for all. {MODULE}"
        ),
    }
}
