//! `pmuboot exec`: runs a Linux program for ARM under pmuboot, on a machine that does the same thing every time.

mod control;
mod copy;
mod count;
mod cpu;
mod elf;
mod emulation;
mod ending;
mod input;
mod job;
mod libraries;
mod plugin;
mod relay;
mod report;
mod root;
mod saved;
mod symbols;
mod tree;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::wrong_call;

use self::count::CountArgs;
use self::cpu::{Cpu, Feature};
use self::elf::Elf;
use self::emulation::{Emulation, fingerprint};
use self::input::Input;
use self::job::Job;
use self::libraries::Libraries;
use self::plugin::Plugin;
use self::report::{Conditions, Report};
use self::root::Root;
use self::symbols::Code;
use crate::initramfs::guest_program;
use crate::options::OptionArgs;
use crate::{events, firmware};

/// The exit status when `exec` itself fails, as for `env` and `timeout`: the low ones are the program's.
pub const FAILED: u8 = 125;

#[derive(Args)]
#[command(
    after_help = "The counts are instructions, not a real core's cycles: QEMU's cycle counter gains one for \
                        each.\nExit status: the program's; 128 + N after signal N; 3 past the limit; 125 if it could \
                        not be run or counted; 2 for a wrong call."
)]
pub struct ExecArgs {
    /// The core: rpi3, rpi4, rpi5, or QEMU's name for it, such as cortex-a76, max, or the 32-bit cortex-a7
    #[arg(long, value_name = "MODEL", default_value = "cortex-a53")]
    cpu: String,
    /// Hide features of the core from the program; separate them with commas
    #[arg(long, value_name = "FEATURES", value_delimiter = ',', ignore_case = true)]
    without: Vec<Feature>,
    /// What the program's random bytes follow
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Where a dynamic program's libraries are [default: the cross compiler's]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    sysroot: Option<PathBuf>,
    /// Give the program a copy of a file or folder, at the same path; repeat it for more
    #[arg(long, value_name = "PATH")]
    copy: Vec<PathBuf>,
    /// As --copy, but it need not exist, and what the program writes there is brought back
    #[arg(long, value_name = "PATH")]
    copy_back: Vec<PathBuf>,
    /// Set an environment variable for the program, or with no value pass yours on; repeat it for more
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// The kernel to run it under, instead of Debian's
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// An arm64 or armhf Linux program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
    #[command(flatten)]
    counting: CountArgs,
    #[command(flatten, next_help_heading = "The monitor's options")]
    options: OptionArgs,
}

pub fn command(args: &ExecArgs) -> Result<ExitCode> {
    let path = Path::new(&args.command[0]);
    let cpu = Cpu::new(&args.cpu, &args.without);
    let board = cpu.board(args.options.share);
    check_events(&firmware::for_board(board, &args.options)?)?;
    let (baseline, is_counted) = (args.counting.prepare()?, args.counting.is_wanted());

    let cannot_run = || format!("cannot run {}", path.display());
    let program = Elf::read_program(path).with_context(cannot_run)?;
    if program.abi.is_64_bit() && !board.core.is_armv8() {
        wrong_call!("{} is an arm64 program, and {cpu} is a 32-bit core", path.display());
    }
    let mut libraries = Libraries::of(&program, args.sysroot.as_deref()).with_context(cannot_run)?;
    let fingerprints =
        libraries.found.iter().map(|(place, it)| (name_of(place), fingerprint(&it.bytes))).collect();
    // Of files with the same code, a profile names the first.
    let own: Vec<_> =
        [&program.path].into_iter().chain(libraries.found.iter().map(|it| &it.0)).cloned().collect();
    let sysroots = libraries.sysroots(&program);
    let mut root = Root::new(&args.copy, &args.copy_back)?;
    root.add_libraries(libraries)?;
    root.start(program, &args.command, &args.env, is_counted)?;
    let wanted: Vec<_> =
        args.copy_back.iter().map(|path| root.tree.make_way(&root.folder.join(path))).collect();

    let code = is_counted.then(|| {
        let mut files: Vec<_> = root.tree.files().collect();
        files.sort_by_key(|(path, _)| own.iter().position(|it| it == path).unwrap_or(own.len()));
        let files = files.into_iter().map(|(path, bytes)| (name_of(path), bytes));
        let mut code = Code::new(guest_program!("supervisor", board.core), files, &sysroots)?;
        code.watch(&args.counting.functions).map(|()| code)
    });
    let code = code.transpose().with_context(|| format!("cannot count {}", path.display()))?;
    let plugin = code.as_ref().map(|code| Plugin::new(&code.plan)).transpose()?;

    let emulation = Emulation::new(&cpu, &args.options, args.kernel.as_deref()).with_context(cannot_run)?;
    let mut job = Job { root: &root, wanted: &wanted, input: Input::new()?, seed: args.seed };
    let ended = emulation.run(&mut job, plugin.as_ref()).with_context(cannot_run)?;
    let status = ending::report(path, ended.status, &cpu.to_string());
    copy::take_back(&ended.records, &root.tree, &wanted, &root.folder)?;
    let (Some(code), Some(plugin)) = (code, plugin) else { return Ok(status.into()) };

    let Emulation { qemu, kernel, .. } = emulation;
    let conditions =
        Conditions { seed: args.seed, core: cpu.to_string(), qemu, kernel, libraries: fingerprints };
    let command = args.command.iter().map(|word| word.to_string_lossy().into()).collect();
    let report = Report::new(command, status, conditions, &args.counting.functions, &code, &plugin.counts()?);
    args.counting.finish(&report, baseline.as_ref()).map(Into::into)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Standard error is the program's, so a counter that would stay 0 gets no warning: it is refused.
fn check_events(firmware: &Firmware) -> Result<()> {
    let counted = [events::SW_INCR, events::INST_RETIRED, events::CPU_CYCLES];
    if let Some(&other) = firmware.block.options.events.as_slice().iter().find(|it| !counted.contains(it)) {
        let name = |number| events::name(Some(firmware.board.core), number);
        wrong_call!("QEMU does not count {}: it has {}", name(other), counted.map(name).join(", "));
    }
    Ok(())
}
