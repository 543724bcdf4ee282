//! `pmuctl run`: an unchanged program's raw PMU accesses, served by perf.
//!
//! This process becomes the program, so that its ID, streams, signals and exit status need no forwarding. A
//! [`tracer`] stays beside it, and answers the instructions that trap from a [`virtual_pmu`] for each thread.

mod caller;
mod direct;
mod gauge;
mod ignored_signals;
mod instruction;
mod launch;
mod ptrace;
pub mod readiness;
mod selections;
mod source;
mod thread;
mod tracer;
mod virtual_pmu;

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::{io, ptr};

use pmuboot_counters::Native;
use pmuboot_counters::hardware::{Hardware, Register};
use rustix::process::{getegid, geteuid, getgid, getuid};
use rustix::thread::sched_getcpu;

use crate::cpus::Cpus;
use crate::probe::{self, UserAccess};
use crate::refusal::Refusal;
use crate::setup::Setup;
use crate::{confinement, debug_clock, doctor, isolate};
use caller::Caller;
use pmuboot_system::firmware::Boot;
use pmuboot_system::tree::Tree;
use source::Source;
use tracer::{NOT_SERVED, Settings};

#[derive(clap::Args)]
pub struct Options {
    /// Say on standard error how the program is served
    #[arg(long, short)]
    verbose: bool,
    /// Trap every read: slower, but the cycle counter starts near 0, not near 2^63
    #[arg(long)]
    trap: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(options: &Options) -> ExitCode {
    if let Err(refusal) = prepare(options) {
        eprintln!("pmuctl: {refusal}");
        return NOT_SERVED.into();
    }
    let error = execute(&options.command);
    eprintln!("pmuctl: cannot run {:?}: {error}", options.command[0]);
    // As a shell has them.
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

fn prepare(options: &Options) -> anyhow::Result<()> {
    if (geteuid(), getegid()) != (getuid(), getgid()) {
        let cause = "pmuctl is set-user-ID or set-group-ID, and would lend that to any program";
        return Err(Refusal::new(cause, "run `sudo chmod ug-s $(command -v pmuctl)`").into());
    }
    let caller = Caller::of_sudo()?;
    let how = if registers_are_open() {
        "the registers are open, so the program runs as it is; its counts are the core's".into()
    } else {
        match serve(options) {
            Err(_)
                if confinement::tracer().is_some_and(|name| name.as_bytes() == launch::NAME.to_bytes()) =>
            {
                "an outer `pmuctl run` serves the program; its counts are each thread's own".into()
            }
            // A monitor keeps the PMU from perf, so the way forward is to have it open the registers.
            Err(refusal) if Boot::now().board.is_some() => {
                return Err(trouble_on(sched_getcpu()).unwrap_or(refusal.into()));
            }
            served => served?,
        }
    };
    if options.verbose {
        eprintln!("pmuctl: {how}");
    }
    Ok(caller.map_or(Ok(()), Caller::assume)?)
}

fn serve(options: &Options) -> Result<String, Refusal> {
    let source = Source::find()?;
    let how = format!("perf serves the program; its counts are {}", source.coverage());
    launch::tracer(source, Settings { verbose: options.verbose, trap: options.trap })?;
    Ok(how)
}

/// Whether a monitor or the module has opened this core. perf too can leave one readable, but frozen.
fn registers_are_open() -> bool {
    let core = Native::user();
    if core.faults(Register::Pmuserenr) == Ok(false) && core.read(Register::Pmuserenr) == 0 {
        return false;
    }
    let cpu = sched_getcpu();
    let examined = isolate::on_cpu(cpu, || probe::examine(Native::user, &Setup::default(), None, false));
    let Ok(Ok(probe)) = examined else { return false };
    let open = probe.ticking || probe.access == UserAccess::Full;
    let gated = || cfg!(target_arch = "arm") && debug_clock::gates_the_counters(Tree::now().as_ref());
    // The program may start the counters itself, so this is no reason to refuse it.
    if open
        && (!probe.ticking || gated())
        && let Some(trouble) = trouble_on(cpu)
    {
        eprintln!("pmuctl: warning: {trouble}");
    }
    open
}

fn trouble_on(cpu: usize) -> Option<anyhow::Error> {
    doctor::explain(&Cpus::now().ok()?, cpu)
}

/// Unlike the standard library's `exec`, this leaves the signals as our caller set them.
fn execute(command: &[OsString]) -> io::Error {
    let words: Vec<_> = command.iter().filter_map(|word| CString::new(word.as_bytes()).ok()).collect();
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
    ignored_signals::restore();
    // SAFETY: a list of C strings that ends with null. It has a first, since no argument can hold a zero byte.
    unsafe { libc::execvp(pointers[0], pointers.as_ptr()) };
    io::Error::last_os_error()
}
