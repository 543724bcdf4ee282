//! Checks, reads and controls the ARM performance counters from Linux.

mod access;
mod confinement;
mod cores;
mod cpus;
mod debug_clock;
mod doctor;
mod events;
#[cfg(test)]
mod fake;
mod isolate;
#[cfg(feature = "manual")]
mod manual;
mod module;
mod perf_driver;
mod probe;
mod read;
mod refusal;
mod report;
mod run;
mod saved;
mod setup;
mod signals;
mod stat;
mod table;
mod wrong_call;

use std::process::{ExitCode, Termination};

use clap::Parser;

use cpus::CpuList;
use probe::UserAccess;
use wrong_call::WrongCall;

/// Checks, reads and controls the ARM performance counters.
///
/// Exit status: 0 good, 1 failed, 2 wrong call, 3 past a baseline's limit.
#[derive(Parser)]
// Deferred, so that `run` does not pay for the other commands' options at each start.
#[command(version, defer = true)]
enum Command {
    /// Run a program that reads the PMU's registers, with no reboot and no change to it
    ///
    /// On a stock kernel each thread gets its own counts, of user mode only. Under a monitor or the
    /// module the program runs as it is, and its counts are the core's. Under sudo it runs as the caller.
    ///
    /// Exit status: the program's; 125 if it cannot be served; 126 or 127 if it cannot be started.
    Run(run::Options),
    /// Say what works here now, whether each core counts, and if not, why and what to do
    ///
    /// Exit status: 0 if any program can read right counts on every core, and else 1.
    Doctor {
        /// Print JSON and nothing else
        #[arg(long)]
        json: bool,
    },
    /// Show or change what user mode may do (a change needs root and the module)
    Access {
        /// The new level
        #[arg(ignore_case = true)]
        level: Option<UserAccess>,
        /// Only these cores, such as 0,2-3
        #[arg(long, value_name = "LIST")]
        cpu: Option<CpuList>,
    },
    /// Undo what programs left in the PMU: stopped counters, filters, the divider, other events
    Restart {
        /// Only these cores, such as 0,2-3
        #[arg(long, value_name = "LIST")]
        cpu: Option<CpuList>,
    },
    /// List the names of this machine's events
    Events,
    /// Show every core's counters
    Read(read::Options),
    /// Print, as Markdown, what a bug report or a "works on my board" needs
    Report,
    /// Repeat a command, and sum up its cycles and events
    ///
    /// Through perf, the counts are those of the command's threads and children. From the registers they are
    /// the core's, and a run that other tasks disturb is made again. Every run gets the same standard input.
    ///
    /// Exit status: 0 good, 1 failed, 2 wrong call, 3 past the limit.
    Stat(stat::Options),
}

fn main() -> ExitCode {
    #[cfg(feature = "manual")]
    if let Some(folder) = std::env::var_os("PMUCTL_MANUAL") {
        let written = manual::write(<Command as clap::CommandFactory>::command(), folder.as_ref());
        return written.report();
    }
    signals::set_up();
    let done = |()| ExitCode::SUCCESS;
    let result = match Command::parse() {
        Command::Run(options) => Ok(run::run(&options)),
        Command::Doctor { json } => doctor::run(json),
        Command::Access { level: None, cpu } => access::show(cpu).map(done),
        Command::Access { level: Some(level), cpu } => access::set(level, cpu).map(done),
        Command::Restart { cpu } => access::restart(cpu).map(done),
        Command::Events => events::list().map(done),
        Command::Read(options) => read::run(options).map(done),
        Command::Report => report::run().map(done),
        Command::Stat(options) => stat::run(&options).map(Termination::report),
    };
    signals::obey_stop_request();
    result.unwrap_or_else(|error| {
        eprintln!("pmuctl: {error:#}");
        ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
    })
}
