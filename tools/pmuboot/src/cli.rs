//! The command line. Its comments are the help text and the manual page.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueHint};

use crate::exec::ExecArgs;
use crate::generate::Generated;
use crate::image::ImageArgs;
use crate::install::InstallArgs;
use crate::run::RunArgs;

/// Make boot images that keep ARM performance counters readable from user space
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 good, 1 failed, 2 wrong call.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List the boards, and how each was checked
    Boards {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a board's boot image
    Image(ImageArgs),
    /// Check an image, and show its board and options
    Inspect {
        /// An image that pmuboot made
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Boot a board's image in QEMU; by default, Debian's kernel and a demo that prints each core's counts
    Run(RunArgs),
    /// Run a Linux program for ARM under pmuboot in QEMU, with exact, repeatable instruction counts
    Exec(ExecArgs),
    /// Put pmuboot in a boot folder, and show what changed
    Install(InstallArgs),
    /// Take pmuboot out of a boot folder
    #[command(mut_args = crate::install::hidden_unless_it_uninstalls)]
    Uninstall(InstallArgs),
    /// Write shell completions, manual pages or default images into a folder
    Generate {
        /// What to write
        what: Generated,
        /// Where to write it
        #[arg(value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
}
