//! The host command. It embeds every board's firmware, so one binary makes images anywhere.

mod boards;
mod cli;
mod debian;
mod events;
mod exec;
mod firmware;
mod generate;
mod image;
mod initramfs;
mod inspect;
mod install;
mod machine;
mod options;
mod qemu;
mod run;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use pmuboot_image::wrong_call::WrongCall;

use crate::cli::{Cli, Command};

fn main() -> ExitCode {
    let out = &mut io::stdout();
    let result = match Cli::parse().command {
        Command::Boards { json } => boards::list(json, out),
        Command::Image(args) => image::command(&args),
        Command::Inspect { file, json } => inspect::command(&file, json, out),
        Command::Run(args) => run::command(&args),
        Command::Exec(args) => {
            return exec::command(&args).unwrap_or_else(|error| fail(&error, exec::FAILED));
        }
        Command::Install(args) => install::install(&args, out),
        Command::Uninstall(args) => install::uninstall(&args, out),
        Command::Generate { what, folder } => generate::command(what, Cli::command(), &folder),
    };
    result.map_or_else(|error| fail(&error, 1), |()| ExitCode::SUCCESS)
}

fn fail(error: &anyhow::Error, status: u8) -> ExitCode {
    // Whoever closed the pipe has read enough.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { status })
}
