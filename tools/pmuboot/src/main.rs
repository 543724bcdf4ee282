//! The host command. It embeds every board's firmware, so one binary makes images anywhere.

mod boards;
mod cli;
mod files;
mod firmware;
mod generate;
mod image;
mod inspect;
mod install;
mod options;
mod run;
mod uboot;

use std::process::ExitCode;
use std::{fmt, io};

use clap::Parser;

use crate::cli::{Cli, Command};

/// An error in the command line itself, whatever the files that it names may hold.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// Returns a [`WrongCall`], as `bail!` returns any other error.
#[macro_export]
macro_rules! wrong_call {
    ($($message:tt)*) => { return Err($crate::WrongCall(format!($($message)*)).into()) };
}

fn main() -> ExitCode {
    let out = &mut io::stdout();
    let result = match Cli::parse().command {
        Command::Boards { json } => boards::list(json, out),
        Command::Image(args) => image::command(&args),
        Command::Inspect { file, json } => inspect::command(&file, json, out),
        Command::Run(args) => run::command(&args),
        Command::Install(args) => install::install(&args, out),
        Command::Uninstall(args) => install::uninstall(&args, out),
        Command::Generate { what, folder } => generate::command(what, &folder),
    };
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    // Whoever closed the pipe has read enough.
    if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}
