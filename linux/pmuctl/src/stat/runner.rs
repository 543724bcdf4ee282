//! One run of the command, with the step before it.

use std::io;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_counters::Event;
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::descendants::Descendants;
use super::input::Input;
use super::meter::{Meter, Reading};
use super::options::Options;
use super::output::Output;
use crate::signals::{self, Ticker};

/// How late we may see a Ctrl-C that came just before we began to wait.
const LOOK_PERIOD: Duration = Duration::from_millis(500);
/// Lets what a command leaves behind finish starting, outside the next run.
const SETTLING_TIME: Duration = Duration::from_millis(50);

/// A run that ended well.
pub struct Run {
    pub reading: Reading,
    pub exit_status: i32,
}

pub struct Runner<'a> {
    options: &'a Options,
    input: Input,
    output: Output,
    descendants: Descendants,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options, input: Input) -> io::Result<Self> {
        Ok(Self {
            options,
            input,
            output: Output::open(options.show_output)?,
            descendants: Descendants::adopt()?,
        })
    }

    /// `None` once we have been asked to stop. Fails if the command does, or if no run of it can be trusted.
    pub fn run(&mut self, meter: &mut dyn Meter, events: &[Event]) -> Result<Option<Run>> {
        let _ticker = Ticker::start(LOOK_PERIOD);
        self.prepare()?;
        if self.descendants.reap() {
            thread::sleep(SETTLING_TIME);
            self.descendants.reap();
        }
        if self.stop_if_asked(None) {
            return Ok(None);
        }
        let (name, arguments) = (&self.options.command[0], &self.options.command[1..]);
        let (stdin, feeder) = self.input.begin()?;
        let mut command = Command::new(name);
        command.args(arguments).stdin(stdin).stdout(self.output.stdio()?);

        meter.start(events)?;
        let child = command.spawn().with_context(|| format!("cannot run {name:?}"))?;
        let Some(mut child) = self.wait(child)? else { return Ok(None) };
        let stopped = meter.stop(Pid::from_child(&child));
        let status = child.wait()?;
        let reading = stopped.and_then(|()| meter.read(&self.descendants.alive()));
        self.input.end(feeder)?;
        if self.stop_if_asked(None) {
            return Ok(None);
        }
        match status.code() {
            Some(code) if code == 0 || self.options.ignore_failure => {
                Ok(Some(Run { reading: reading?, exit_status: code }))
            }
            Some(_) => bail!("{name:?} failed ({status}); --ignore-failure measures it all the same"),
            None => bail!("{name:?} failed ({status})"),
        }
    }

    fn prepare(&self) -> Result<()> {
        let Some(script) = &self.options.prepare else { return Ok(()) };
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(script).stdin(Stdio::null()).stdout(self.output.stdio()?);
        let Some(mut child) = self.wait(shell.spawn().context("cannot run sh for --prepare")?)? else {
            return Ok(());
        };
        let status = child.wait()?;
        ensure!(
            status.success() || signals::stop_request().is_some(),
            "--prepare {script:?} failed ({status})"
        );
        Ok(())
    }

    /// Gives the child back when it has ended, yet to be reaped. `None` if we are to stop first.
    fn wait(&self, child: Child) -> io::Result<Option<Child>> {
        loop {
            match waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
            {
                Ok(_) => return Ok(Some(child)),
                Err(Errno::INTR) if signals::stop_request().is_none() => {}
                Err(Errno::INTR) => {
                    self.stop_if_asked(Some(child));
                    return Ok(None);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn stop_if_asked(&self, command: Option<Child>) -> bool {
        signals::stop_request().map(|signal| self.descendants.end(command, signal)).is_some()
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let strays = self.descendants.alive().len();
        if strays > 0 {
            let plural = if strays == 1 { "" } else { "es" };
            eprintln!(
                "pmuctl: the command left {strays} process{plural} running, whose work outlasts its samples"
            );
        }
    }
}
