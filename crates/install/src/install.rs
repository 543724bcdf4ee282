//! `install` and `uninstall`: a chain's own changes, between those to the hooks and the record.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use pmuboot_abi::block::Mode;
use pmuboot_boards::Board;
use pmuboot_image::firmware::Firmware;
use pmuboot_image::{files, wrong_call};
use pmuboot_system::System;
use pmuboot_system::firmware::Image;

use crate::chain::{Chain, Outcome, Upkeep};
use crate::chains::CHAINS;
use crate::error::{Error, is_io};
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::{Entry, Record};
use crate::{choose, distros, effects, sites};

/// Where to install or uninstall.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// `None` for the system's own; to `uninstall`, for every one.
    pub board: Option<&'static Board>,
    /// `None` for the system's own.
    pub folder: Option<&'a Path>,
    /// `None` for a card alone.
    pub system: Option<&'a System>,
    /// Tell the changes, and make none.
    pub dry_run: bool,
}

/// What to install.
pub struct Request<'a> {
    /// The monitor is to lend counters to perf.
    pub share: bool,
    /// For one boot.
    pub once: bool,
    /// Makes a board's firmware with the user's options: with `share`, a monitor for EL2.
    pub firmware: &'a dyn Fn(&'static Board) -> Result<Firmware>,
}

/// What `install` has done.
pub struct Done {
    /// The board that it took.
    pub board: &'static Board,
    /// Its choice, changes and notes, for the user.
    pub told: String,
    /// Whether there was anything to change.
    pub changed: bool,
    /// When the trial starts, if it is one.
    pub trial: Option<&'static str>,
}

/// Installs. After an error, the files are as they were.
pub fn install(target: Target, request: &Request) -> Result<Done, Error> {
    Ok(try_install(target, request)?)
}

fn try_install(target: Target, request: &Request) -> Result<Done> {
    let (site, mut told) = match (target.board, target.system) {
        (Some(board), system) => (sites::locate(board, target.folder, system)?, String::new()),
        (None, Some(system)) => {
            let choice = choose::choice(system, request.share)?;
            let folder = target.folder.unwrap_or(&choice.folder);
            let told = format!("chose {} in {}: {}\n", choice.board.name, folder.display(), choice.why);
            (sites::open(choice.board, folder, Some(system))?, told)
        }
        (None, None) => wrong_call!("a folder does not tell which board it is for: name that with --board"),
    };
    let site = site.lock()?;
    let (board, record) = (site.board, Record::read(&site.folder, site.board)?);
    let make_firmware = &|| (request.firmware)(board);
    let options = make_firmware()?.block.options;
    let job = Job {
        site: &site,
        record: &record,
        share: request.share,
        once: request.once,
        by_hook: false,
        make_firmware,
    };

    let (mut plan, outcome) = plan_install(&job)?;
    plan.note(effects::exposure(board, options.access));
    if !request.once {
        plan.note(format!("if the machine does not boot, {}", outcome.recovery));
    }
    effects::cost(board, request.share, options.latch).into_iter().for_each(|cost| plan.note(cost));
    write!(told, "{plan}")?;
    let trial = CHAINS[sites::chain_at(&site)?].trial().filter(|_| request.once);
    if !target.dry_run {
        plan.apply_or_undo()?;
    }
    Ok(Done { board, told, changed: !plan.is_empty(), trial })
}

pub(crate) fn chains(board: &Board) -> impl Iterator<Item = &'static dyn Chain> {
    sites::layouts(board).map(|(index, _)| CHAINS[index])
}

pub(crate) fn plan_install(job: &Job) -> Result<(Plan, Outcome)> {
    let site = job.site;
    let chain = CHAINS[sites::chain_at(site)?];
    if job.once && chain.trial().is_none() {
        wrong_call!(
            "{} has no --try: nothing in its boot chain could undo an install after one boot. To count with no \
             change to the boot chain, use `pmuctl run`",
            site.board.name
        );
    }
    chain.admit(site, job.share)?;
    let mut own = Plan::default();
    let outcome = chain.install(job, &mut own)?;
    for other in chains(site.board).filter(|other| other.name() != chain.name()) {
        other.withdraw(site, job.record, &mut own)?;
    }

    let mut plan = Plan::default();
    plan.sweep(site.folder.root());
    if outcome.upkeep == Upkeep::None {
        plan.append(own);
        forget(site, job.record, &outcome.entries, &mut plan)?;
    } else {
        add_hooks(site, outcome.upkeep, &mut plan);
        record_around(job, own, &outcome.entries, &mut plan)?;
    }
    Ok((plan, outcome))
}

fn add_hooks(site: &Site, upkeep: Upkeep, plan: &mut Plan) {
    let Some(root) = site.root() else {
        return plan.note(
            "only the system's hooks keep this install through an update: add them with --root, or run `pmuboot \
             install` on the board. Without them, install again after each kernel update",
        );
    };
    let folder = site.folder.root();
    if folder.starts_with(root.folder())
        && !sites::watched(site.board, root).iter().any(|it| files::same(it, folder))
    {
        plan.note(format!(
            "the hooks look at /boot and what is mounted in it: mount {} there",
            folder.display()
        ));
    }
    distros::add(root, upkeep, plan);
}

/// Whenever `own` is cut short, the record has every file that is there, and the options that were in force.
fn record_around(job: &Job, own: Plan, entries: &[Entry], plan: &mut Plan) -> Result<()> {
    let (site, old) = (job.site, job.record);
    let path = Record::path(&site.folder, site.board)?;
    let new = Record { options: Some(option_words(job)?), entries: entries.into() };

    let mut meanwhile = old.clone();
    let is_added = |entry: &&Entry| !matches!(entry, Entry::Source { .. }) && !old.entries.contains(entry);
    meanwhile.entries.extend(entries.iter().filter(is_added).cloned());
    if meanwhile.entries.len() > old.entries.len() {
        meanwhile.options = meanwhile.options.or_else(|| new.options.clone());
        plan.write(path.clone(), meanwhile.to_bytes());
    }
    plan.append(own);
    remove_files(site, old, entries, plan)?;
    plan.write(path, new.to_bytes());
    Ok(())
}

fn option_words(job: &Job) -> Result<String> {
    let mode = [(job.share, Mode::SHARE), (job.once, Mode::ONCE)];
    let mode =
        mode.into_iter().filter(|(is_set, _)| *is_set).fold(Mode::PLAIN, |all, (_, flag)| all.with(flag));
    let words = Image { options: job.firmware()?.block.options, mode }.to_string();
    // With no monitor, the flag would draw a warning from each hook.
    Ok(if job.site.board.monitor().is_some() { words } else { words.replace(" --latch on", "") })
}

fn remove_files(site: &Site, record: &Record, but: &[Entry], plan: &mut Plan) -> Result<()> {
    for name in record.files().filter(|name| !but.contains(&Entry::File((*name).into()))) {
        plan.remove(site.folder.place(name)?);
    }
    Ok(())
}

/// Removes a record and its files, and the hooks with the last record.
fn forget(site: &Site, record: &Record, but: &[Entry], plan: &mut Plan) -> Result<()> {
    remove_files(site, record, but, plan)?;
    plan.remove(Record::path(&site.folder, site.board)?);
    let is_this = |other: &Site| {
        other.board.name == site.board.name && files::same(other.folder.root(), site.folder.root())
    };
    if let Some(system) = site.system.filter(|system| sites::recorded(system).iter().all(is_this)) {
        distros::remove(&system.root, plan);
    }
    Ok(())
}

/// Uninstalls, and adds each change to `told`, also those before an error. It returns whether there was any.
pub fn uninstall(target: Target, told: &mut String) -> Result<bool, Error> {
    // Another way to count is of no use to someone who is taking this one out.
    let plain = |error| match Error::from(error) {
        Error::Refused(refusal) => Error::Failed(anyhow::Error::msg(refusal.cause)),
        other => other,
    };
    let mut failure = None;
    for site in to_uninstall(target).map_err(plain)? {
        // One board's trouble must not keep another installed.
        failure = failure.or(take_out(site, target, told).err());
    }
    failure.map_or(Ok(!told.is_empty()), |error| Err(plain(error)))
}

fn to_uninstall(target: Target) -> Result<Vec<Site>> {
    if let Some(board) = target.board {
        return Ok(vec![sites::locate(board, target.folder, target.system)?]);
    }
    let mut found = Vec::new();
    for board in pmuboot_boards::ALL.iter().filter(|board| chains(board).next().is_some()) {
        let paths = match (target.folder, target.system) {
            (None, Some(system)) => sites::watched(board, &system.root),
            (named, _) => named.into_iter().map(Path::to_owned).collect(),
        };
        for path in paths {
            let site = sites::open(board, &path, target.system)?;
            let is_laid_out = sites::chain_at(&site).map_or_else(|error| is_io(&error), |_| true);
            if is_laid_out || Record::path(&site.folder, board)?.is_file() {
                found.push(site);
            }
        }
    }
    if let Some(path) = target.folder {
        ensure!(
            !found.is_empty(),
            "{} is no board's boot folder: name the one with config.txt, EFI, extlinux, boot.scr or u-boot.img, or \
             name a whole system with --root",
            path.display()
        );
    }
    Ok(found)
}

fn take_out(site: Site, target: Target, told: &mut String) -> Result<()> {
    let site = site.lock()?;
    let (record, mut plan) = (Record::read(&site.folder, site.board)?, Plan::default());
    plan.sweep(site.folder.root());
    chains(site.board).try_for_each(|chain| chain.withdraw(&site, &record, &mut plan))?;
    forget(&site, &record, &[], &mut plan)?;
    if plan.is_empty() {
        return sites::chain_at(&site).map(drop);
    }
    let shown = plan.to_string();
    if !target.dry_run {
        plan.apply()?;
    }
    // In a dry run, boards that share a file each find it there.
    if !told.contains(&shown) {
        *told += &shown;
    }
    Ok(())
}
