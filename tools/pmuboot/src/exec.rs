//! `pmuboot exec`: runs a Linux program for ARM under pmuboot, on a machine that does the same thing every time.

mod elf;
mod ending;
mod input;
mod libraries;
mod relay;
mod root;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use pmuboot_boards::{Board, armv8_el2};
use pmuboot_image::files::MIB;
use pmuboot_image::firmware::Firmware;
use pmuboot_image::{kernel, wrong_call};

use self::elf::Elf;
use self::relay::{Outcome, Relay};
use self::root::Root;
use crate::events;
use crate::machine::{Guest, Machine};
use crate::options::OptionArgs;
use crate::qemu::Qemu;

/// The exit status when `exec` itself fails, as for `env` and `timeout`: the low ones are the program's.
pub const FAILED: u8 = 125;

const COMMAND_LINE: [&str; 4] = [
    "console=ttyAMA0 loglevel=1 panic=-1",
    // The same addresses every time.
    "nokaslr norandmaps",
    // What would only make the boot longer.
    "cryptomgr.notests mitigations=off",
    // Where the PMU is also perf's, the program may use perf.
    "sysctl.kernel.perf_event_paranoid=1",
];

#[derive(Args)]
#[command(
    after_help = "The counts are instructions, not a real core's cycles: QEMU's cycle counter gains one for \
                        each.\nExit status: the program's; 128 + N after signal N; 125 if it could not be run; \
                        2 for a wrong call."
)]
pub struct ExecArgs {
    #[command(flatten)]
    options: OptionArgs,
    /// The core, as QEMU names it: cortex-a72, cortex-a76, max; for 32-bit programs also cortex-a7 or cortex-a15
    #[arg(long, value_name = "MODEL", default_value = "cortex-a53")]
    cpu: String,
    /// Where a dynamic program's libraries are [default: the cross compiler's]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    sysroot: Option<PathBuf>,
    /// Give the program a copy of a file or folder, at the same path; repeat it for more
    #[arg(long, value_name = "PATH")]
    copy: Vec<PathBuf>,
    /// Set an environment variable for the program, or with no value pass yours on; repeat it for more
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,
    /// The kernel to run it under, instead of Debian's
    #[arg(long, value_name = "FILE")]
    kernel: Option<PathBuf>,
    /// An arm64 or armhf Linux program, and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn command(args: &ExecArgs) -> Result<ExitCode> {
    let path = Path::new(&args.command[0]);
    let cpu = args.cpu.trim().to_ascii_lowercase();
    let board = board(&cpu, args.options.share);
    check_events(&crate::firmware::for_board(board, &args.options)?)?;

    let cannot_run = || format!("cannot run {}", path.display());
    let program = Elf::read_program(path).with_context(cannot_run)?;
    if program.abi.is_64_bit() && !board.core.is_armv8() {
        wrong_call!("{} is an arm64 program, and {cpu} is a 32-bit core", path.display());
    }
    let libraries = libraries::of(&program, args.sysroot.as_deref()).with_context(cannot_run)?;
    let mut root = Root::new(board.core, &args.copy)?;
    root.start(program, libraries, &args.command, &args.env)?;
    if !input::is_stream()? {
        root.give_input(input::read()?)?;
    }

    let mut relay = Relay::default();
    loop {
        match relay.run(machine(args, board, &cpu, &root)?).with_context(cannot_run)? {
            // Input that came while the machine ran would come at a different instruction each time.
            Outcome::WantsInput => root.give_input(input::read()?)?,
            Outcome::Ended(status) => return Ok(ending::report(path, status, &cpu)),
            Outcome::NotStarted(errno) => {
                return Err(ending::not_started(errno, &cpu)).with_context(cannot_run);
            }
        }
    }
}

fn board(cpu: &str, shares: bool) -> &'static Board {
    const QEMU_A53: &Board = pmuboot_boards::find("qemu-a53").unwrap();
    const QEMU_A15: &Board = pmuboot_boards::find("qemu-a15").unwrap();
    match cpu.split(',').next() {
        Some("cortex-a7" | "cortex-a15") => QEMU_A15,
        _ if shares => &armv8_el2::BOARD,
        _ => QEMU_A53,
    }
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

/// One core, whose clocks follow its instructions, and whose random numbers are always the same.
fn machine(args: &ExecArgs, board: &'static Board, cpu: &str, root: &Root) -> Result<Qemu> {
    let machine = Machine::new(crate::firmware::for_board(board, &args.options)?)?;
    let mut guest = Guest::of_kernel(args.kernel.as_deref(), board.core)?;
    ensure!(kernel::is_linux(&guest.kernel), "the kernel is not Linux");
    let initrd = root.to_bytes()?;
    // The files are in memory twice while Linux unpacks them. In steps, so that small changes move nothing.
    let mebibytes = 1024 + 2 * (initrd.len() as u64 / MIB / 64 * 64);
    (guest.initrd, guest.command_line) = (Some(initrd), COMMAND_LINE.join(" "));

    let mut qemu = machine.booting(guest)?;
    // The architected cipher of pointer authentication takes QEMU a hundred times as long.
    let cpu = if cpu == "max" { "max,pauth-impdef=on" } else { cpu };
    qemu.args(["-cpu", cpu, "-smp", "1", "-m", &format!("{mebibytes}M")]);
    qemu.args(["-icount", "shift=0,sleep=off", "-rtc", "base=2026-01-01,clock=vm", "-seed", "1"]);
    Ok(qemu)
}
