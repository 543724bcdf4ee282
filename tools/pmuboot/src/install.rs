//! `pmuboot install` and `uninstall`: the command line over the library.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Arg, Args, Command, FromArgMatches, ValueHint};
use pmuboot_boards::{Board, Core};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::wrong_call;
use pmuboot_install::{Error, Event, Request, Target, Update};
use pmuboot_system::{Root, System};

use crate::firmware;
use crate::options::OptionArgs;

const NEXT_BOOT: &str = "from the next boot on";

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
    /// The system's root file system, for its hooks [default: /; none with BOOT_DIR]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    root: Option<PathBuf>,
    /// Install for one boot: a power cycle undoes it
    #[arg(long = "try")]
    once: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// A hook calls: with `packages` or `kernel` before an update, and with any other word after it
    #[arg(long, value_name = "EVENT", hide = true, conflicts_with_all = ["once", "dry_run"])]
    hook: Option<String>,
}

impl InstallArgs {
    /// A card's folder alone says nothing of this machine, whose /etc is then none of our business.
    fn system(&self) -> Result<Option<System>> {
        let Some(root) = &self.root else { return Ok(self.boot_dir.is_none().then(System::now)) };
        ensure!(
            root.is_dir(),
            "{} is not a folder: --root names a system's root file system",
            root.display()
        );
        Ok(Some(System::at(Root::at(root))))
    }

    fn target<'a>(&'a self, system: Option<&'a System>) -> Target<'a> {
        Target { board: self.board, folder: self.boot_dir.as_deref(), system, dry_run: self.dry_run }
    }

    /// The last line of a command that had something to change.
    fn outcome(&self, done: &str) -> String {
        if self.dry_run { "dry run: nothing was changed".into() } else { done.into() }
    }
}

pub fn install(args: &InstallArgs, out: &mut impl Write) -> Result<()> {
    let system = args.system()?;
    if let (Some(event), Some(system)) = (&args.hook, &system) {
        return hook(event, system);
    }
    let is_arm =
        |system: &System| cfg!(any(target_arch = "aarch64", target_arch = "arm")) || system.tree.is_some();
    if args.root.is_none() && system.as_ref().is_some_and(|system| !is_arm(system)) {
        wrong_call!(
            "this is not an ARM machine: for a card, name its board with --board, and its boot folder"
        );
    }
    let firmware = &|board: &'static Board| {
        if board.core == Core::Arm1176 && args.options.access.is_none() {
            wrong_call!(
                "on {}, a process that can use the counters can also reset the board: if you accept that, add --access full",
                board.name
            );
        }
        firmware_for(board, &args.options)
    };
    let request = Request { share: args.options.share, once: args.once, firmware };
    let done = pmuboot_install::install(args.target(system.as_ref()), &request).map_err(with_status)?;
    let (what, from) = done.trial.map_or(("installed", NEXT_BOOT), |from| ("set up for a trial", from));
    let outcome = match (done.changed, done.board.name) {
        (true, name) => args.outcome(&format!("{name} is {what}, {from}")),
        (false, name) if args.once => format!("nothing to do: {name} is already {what}, {from}"),
        (false, name) => format!("nothing to do: {name} is already {what}"),
    };
    // Printed afterwards, so that a closed pipe cannot stop the work half done.
    Ok(writeln!(out, "{}{outcome}", done.told)?)
}

pub fn uninstall(args: &InstallArgs, out: &mut impl Write) -> Result<()> {
    let (system, mut told) = (args.system()?, String::new());
    let target = args.target(system.as_ref());
    let changed = pmuboot_install::uninstall(target, &mut told);
    write!(out, "{told}")?;
    let name = args.board.map_or("pmuboot", |board| board.name);
    if changed.map_err(with_status)? {
        return Ok(writeln!(out, "{}", args.outcome(&format!("{name} is uninstalled, {NEXT_BOOT}")))?);
    }
    // Someone who is mending a card must not take this for an all-clear of another place or board.
    match args.boot_dir.as_ref().or(args.root.as_ref()) {
        Some(folder) => writeln!(out, "nothing to do: {name} is not installed in {}", folder.display())?,
        None => writeln!(
            out,
            "nothing to do: {name} is not installed on this computer. For a card, name its folder"
        )?,
    }
    let every_board = Target { board: None, dry_run: true, ..target };
    if args.board.is_some() && matches!(pmuboot_install::uninstall(every_board, &mut String::new()), Ok(true))
    {
        writeln!(out, "note: another board is installed there: leave out --board to remove it")?;
    }
    Ok(())
}

/// `uninstall` takes all that `install` does, so that one word can be changed in a line, but acts on few.
pub fn hidden_unless_it_uninstalls(option: Arg) -> Arg {
    let acts = ["board", "boot_dir", "root", "dry_run"].contains(&option.get_id().as_str());
    option.hide(!acts)
}

/// The hooks of release 0.1.1 call with a kernel's path, and with a board and options that the record has too.
fn hook(event: &str, system: &System) -> Result<()> {
    let event = match event {
        "packages" => Event::Before(Update::Packages),
        "kernel" => Event::Before(Update::Kernel),
        _ => Event::After,
    };
    let firmware = &|board, words: &[&str]| {
        let parser = OptionArgs::augment_args(Command::new("pmuboot").no_binary_name(true));
        firmware_for(board, &OptionArgs::from_arg_matches(&parser.try_get_matches_from(words)?)?)
    };
    Ok(pmuboot_install::tend(system, event, firmware)?)
}

fn firmware_for(board: &'static Board, options: &OptionArgs) -> Result<Firmware> {
    if options.share { firmware::at_el2(board, options) } else { firmware::for_board(board, options) }
}

/// `main` gives a wrong call an exit status of its own.
fn with_status(error: Error) -> anyhow::Error {
    match error {
        Error::WrongCall(wrong) => wrong.into(),
        Error::Refused(_) | Error::Failed(_) => error.into(),
    }
}
