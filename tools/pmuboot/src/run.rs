//! `pmuboot run`: boots a board's image on the QEMU machine that stands for it.

mod console;
mod demo;
mod initrd;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use pmuboot_image::{device_tree, files, kernel, wrong_call};

use self::console::Console;
use crate::machine::{EmulatedBoard, Guest};
use crate::options::Target;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub target: Target,
    /// The kernel or bare-metal program to boot, instead of Debian's kernel
    #[arg(long, value_name = "FILE")]
    pub kernel: Option<PathBuf>,
    /// The initial RAM disk, instead of the demo
    #[arg(long, value_name = "FILE")]
    pub initrd: Option<PathBuf>,
    /// The device tree, instead of one made for the emulated machine
    #[arg(long, value_name = "FILE")]
    pub dtb: Option<PathBuf>,
    /// Words for the kernel's command line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub append: Option<String>,
    /// More arguments for QEMU, which override pmuboot's: -smp 8, -cpu max, -M gic-version=3
    #[arg(last = true)]
    pub qemu_args: Vec<OsString>,
}

pub fn command(args: &RunArgs) -> Result<()> {
    let board = args.target.board;
    let firmware = crate::firmware::for_board(board, &args.target.options)?;
    let options = firmware.block.options;
    let machine = EmulatedBoard::new(firmware)?;
    let mut console = Console { shows_demo: false, can_power_off: machine.can_power_off() };

    if machine.is_bare_metal() {
        let (Some(path), None, None, None) = (&args.kernel, &args.initrd, &args.dtb, &args.append) else {
            wrong_call!(
                "{} runs bare-metal programs: name one with --kernel, and give no --initrd, --dtb or --append. \
                 For Linux, use --board armv8-el2",
                board.name
            );
        };
        return console.run(machine.starting(path)?, &args.qemu_args);
    }

    let mut guest = Guest::of_kernel(args.kernel.as_deref(), board.core)?;
    let is_linux = kernel::is_linux(&guest.kernel);
    let append = args.append.as_deref().unwrap_or_default();
    let sets = |prefix| append.split_whitespace().any(|word| word.starts_with(prefix));
    // The demo stands in wherever Linux would have no root file system.
    console.shows_demo = is_linux && args.initrd.is_none() && !sets("root=");
    let words = [
        (!sets("console=")).then_some("console=ttyAMA0"),
        console.shows_demo.then_some("loglevel=1 panic=-1"),
        args.append.as_deref(),
    ];
    guest.command_line = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    guest.initrd = match &args.initrd {
        Some(path) => Some(initrd::read(path, is_linux)?),
        None => console.shows_demo.then(|| demo::initramfs(board.core, &options)).transpose()?,
    };
    guest.device_tree = args.dtb.as_deref().map(read_device_tree).transpose()?;
    console.run(machine.booting(guest)?, &args.qemu_args)
}

fn read_device_tree(path: &Path) -> Result<Vec<u8>> {
    let file = files::read(path, device_tree::LINUX_LIMIT as u64)?;
    device_tree::check_for_linux(&file)
        .with_context(|| format!("{} is not a usable device tree", path.display()))?;
    Ok(file)
}
