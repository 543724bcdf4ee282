//! `pmuboot install` and `uninstall`, for boards that boot from a folder.

mod folder;
mod hooks;
mod job;
mod machine;
mod marks;
mod pi;
mod plan;
mod route;
mod system;
mod ti;
mod u_boot;
mod uefi;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use clap::{Args, ValueHint};
use pmuboot_boards::Board;
use pmuboot_image::wrong_call;
use pmuboot_image::wrong_call::WrongCall;

use self::folder::Folder;
use self::job::{Job, MODULE};
use self::plan::Plan;
use self::route::Route;
use self::system::System;
use crate::options::OptionArgs;

#[derive(Args)]
pub struct InstallArgs {
    /// The board, as `pmuboot boards` names it [default: this machine's; for uninstall, every one]
    #[arg(long, value_name = "NAME", value_parser = crate::boards::parser(), ignore_case = true)]
    board: Option<&'static Board>,
    #[command(flatten)]
    options: OptionArgs,
    /// Where the boot partition is mounted [default: the system's own]
    #[arg(value_hint = ValueHint::DirPath)]
    boot_dir: Option<PathBuf>,
    /// The system's root file system, for its hooks and files under /etc [default: /; none with BOOT_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    root: Option<PathBuf>,
    /// Install for one boot: a power cycle undoes it
    #[arg(long = "try")]
    once: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// The kernel hook calls: with the kernel that has just arrived, or with nothing
    #[arg(long, value_name = "KERNEL", hide = true, requires = "board", conflicts_with_all = ["once", "dry_run"])]
    hook: Option<String>,
}

impl InstallArgs {
    /// A card's folder alone says nothing of this machine, whose /etc is then none of our business.
    fn system(&self) -> Result<Option<System>> {
        let root = self.root.as_deref().or(self.boot_dir.is_none().then_some(Path::new("/")));
        root.map(System::open).transpose()
    }

    fn job<'a>(
        &'a self,
        board: &'static Board,
        folder: &Path,
        system: Option<&'a System>,
    ) -> Result<Job<'a>> {
        let arrived = self.hook.as_deref().filter(|kernel| !kernel.is_empty());
        Ok(Job {
            board,
            options: &self.options,
            folder: Folder::lock(folder)?,
            system,
            once: self.once,
            arrived,
        })
    }
}

pub fn install(args: &InstallArgs, out: &mut impl Write) -> Result<()> {
    let system = args.system()?;
    let system = system.as_ref();
    if args.root.is_none() && system.is_some_and(|system| !machine::is_arm(system)) {
        wrong_call!(
            "this is not an ARM machine: for a card, name its board with --board, and its boot folder"
        );
    }
    let (board, reason) = match (args.board, system) {
        (Some(board), _) => (board, None),
        (None, Some(system)) => {
            machine::board(system, args.options.share).map(|(board, why)| (board, Some(why)))?
        }
        (None, None) => wrong_call!("a folder does not tell which board it is for: name that with --board"),
    };
    let route = Route::of(board)?;
    let folder = match (&args.boot_dir, system) {
        (None, Some(system)) => route.own_folder(system)?,
        (folder, _) => folder.clone().unwrap_or_default(),
    };
    let job = args.job(board, &folder, system)?;
    if args.hook.is_some() {
        return renew(route, &job, out);
    }

    let plan =
        route.install(&job).map_err(|error| if reason.is_some() { name_the_module(error) } else { error })?;
    let choice = reason.map(|why| format!("chose {} in {}: {why}\n", board.name, folder.display()));
    // Printed afterwards, so that a closed pipe cannot stop the work half done.
    let changes = choice.unwrap_or_default() + &plan.to_string();
    if !args.dry_run {
        plan.apply_or_undo()?;
    }
    let (done, from) =
        if args.once { ("set up for a trial", route.trial()) } else { ("installed", NEXT_BOOT) };
    Ok(writeln!(out, "{changes}{}", outcome(args, !plan.is_empty(), board.name, done, from))?)
}

pub fn uninstall(args: &InstallArgs, out: &mut impl Write) -> Result<()> {
    let system = args.system()?;
    let system = system.as_ref();
    let routes = match args.board {
        Some(board) => vec![(board, Route::of(board)?)],
        None => Route::all(),
    };
    if let (None, Some(path)) = (args.board, &args.boot_dir) {
        let folder = Folder::open(path)?;
        ensure!(
            routes.iter().any(|(_, route)| route.check(&folder).is_ok()),
            "{} is no board's boot folder: name the one with config.txt, EFI, extlinux, boot.scr or u-boot.img",
            path.display()
        );
    }
    let (mut changes, mut changed, mut failure) = (String::new(), false, None);
    for (board, route) in routes {
        let folders = match (&args.boot_dir, system) {
            (None, Some(system)) if args.board.is_none() => route.own_folders(system),
            (None, Some(system)) => vec![route.own_folder(system)?],
            (folder, _) => folder.iter().cloned().collect(),
        };
        for folder in folders {
            let mut take_out = || -> Result<()> {
                let job = args.job(board, &folder, system)?;
                let plan = route.uninstall(&job)?;
                if plan.is_empty() && args.board.is_some() {
                    route.check(&job.folder)?;
                }
                let shown = plan.to_string();
                if !args.dry_run {
                    plan.apply()?;
                }
                changes += &shown;
                changed |= !plan.is_empty();
                Ok(())
            };
            // One board's trouble must not keep another installed.
            failure = failure.or(take_out().err());
        }
    }
    write!(out, "{changes}")?;
    failure.map_or(Ok(()), Err)?;
    let name = args.board.map_or("pmuboot", |board| board.name);
    Ok(writeln!(out, "{}", outcome(args, changed, name, "uninstalled", NEXT_BOOT))?)
}

const NEXT_BOOT: &str = "from the next boot on";

fn outcome(args: &InstallArgs, changed: bool, name: &str, done: &str, from: &str) -> String {
    match (changed, args.dry_run) {
        (false, _) if args.once => format!("nothing to do: {name} is already {done}, {from}"),
        (false, _) => format!("nothing to do: {name} is already {done}"),
        (true, true) => "dry run: nothing was changed".into(),
        (true, false) => format!("{name} is {done}, {from}"),
    }
}

/// The kernel hook's install. If it fails, the boot folder is left to its stock kernel.
fn renew(route: Route, job: &Job, out: &mut impl Write) -> Result<()> {
    // An uninstall may have had the lock first.
    if !hooks::is_wanted(job)? {
        return Ok(());
    }
    if let Err(error) = route.install(job).and_then(|plan| plan.apply()) {
        let mut plan = Plan::default();
        route.withdraw(job, &mut plan)?;
        plan.apply()?;
        return Err(error);
    }
    Ok(writeln!(out, "pmuboot: {} is installed around the kernel again", job.board.name)?)
}

/// Adds the way out to a refusal of the machine that we are on.
fn name_the_module(error: anyhow::Error) -> anyhow::Error {
    let text = format!("{error:#}");
    if error.is::<WrongCall>() || error.is::<io::Error>() || text.contains("module") {
        return error;
    }
    anyhow!("{text}. {MODULE}")
}
