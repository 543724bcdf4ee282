//! `pmuctl stat`: what is counted while a command runs.

mod baseline;
mod descendants;
mod histogram;
mod input;
mod interval;
mod meter;
mod options;
mod output;
mod passes;
mod perf;
mod print;
mod ratios;
mod registers;
mod report;
mod runner;
mod source;
mod topdown;
mod worker;

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pmuboot_compare::PAST_LIMIT;
use pmuboot_counters::Error;
use pmuboot_system::kernel::Kernel;

use crate::cpus::{self, CpuList, Cpus};
use crate::wrong_call::WrongCall;
use crate::{cores, doctor, events, signals, table};
use baseline::Baseline;
use input::Input;
use meter::{Cores, Meter, Rejection};
pub use options::Options;
use passes::Passes;
use report::{Report, Series, Settings};
use runner::Runner;
use topdown::Method;

pub fn run(options: &Options) -> Result<ExitCode> {
    let baseline = options.baseline.as_deref().map(Baseline::read).transpose()?;
    let input = Input::open(options.input.as_deref(), options.prepare.is_some())?;
    let cpus = Cpus::now()?;
    let cores = choose_cores(&cpus, options.cpu.clone())?;
    signals::defer_stops();
    let mut meter = source::open(&cpus, &cores, options.keep_disturbed)?;
    let topdown = options.topdown.then(|| Method::choose(&*meter, &cores)).transpose()?;
    let for_topdown = topdown.iter().flat_map(|method| method.events(cores.model)).collect();
    let mut passes = Passes::plan(&*meter, cores.model, for_topdown, &options.events)?;
    let mut report = heading(options, &cores, &*meter, &passes);
    let cycles = format!("cycles{}", meter.modes().suffix());
    // The events that only serve `--topdown` say why a command is slow, and not whether it is.
    let named = passes.named.iter().map(|&event| events::name(cores.model, event));
    let compared: Vec<String> = [cycles.clone()].into_iter().chain(named).collect();
    if let Some(baseline) = &baseline {
        baseline.check_overlap(&compared)?;
    }

    repeat(options, Runner::new(options, input)?, &mut *meter, &mut passes)?;
    let modes = meter.modes();
    drop(meter);
    if let Some(cause) = passes.failure() {
        return Err(no_sample(cause, &cpus, &cores));
    }
    ensure!(!passes.cycles.is_empty(), "interrupted before the first sample");
    sum_up(&mut report, &cycles, &passes);
    report.topdown = topdown.map(|method| method.shares(|name| report.median(name, modes)));
    report.comparison = baseline.map(|baseline| baseline.compare(&report, &compared, options.limit));

    let out = &mut io::stdout().lock();
    if options.json {
        table::json(out, &report)?;
    } else if options.csv {
        print::csv(out, &report)?;
    } else {
        print::text(out, &report)?;
    }
    print::remarks(&mut io::stderr(), &report)?;
    let slower = report.comparison.is_some_and(|comparison| comparison.is_past_limit());
    Ok(if slower { ExitCode::from(PAST_LIMIT) } else { ExitCode::SUCCESS })
}

fn choose_cores(cpus: &Cpus, named: Option<CpuList>) -> Result<Cores> {
    let list = match named {
        Some(list) => cpus.choose(Some(list))?,
        None => cpus::allowed()?.iter().last().into_iter().collect(),
    };
    if let Some(cpu) = list.iter().find(|&cpu| !cpus.online.contains(cpu)) {
        bail!("cpu{cpu} is offline");
    }
    let first = list.iter().next().context("there is no CPU to run on")?;
    let model = cores::model(first);
    let (alike, others): (Vec<_>, Vec<_>) = list.iter().partition(|&cpu| cores::model(cpu) == model);
    if let Some(&other) = others.first() {
        bail!(WrongCall(format!(
            "cpu{first} is a {model} and cpu{other} a {}, whose counts cannot be added; choose one kind, \
             such as --cpu {}",
            cores::model(other),
            CpuList::from_iter(alike)
        )));
    }
    Ok(Cores { list, first, model })
}

/// Records each measured run that ends before any Ctrl-C.
fn repeat(options: &Options, mut runner: Runner, meter: &mut dyn Meter, passes: &mut Passes) -> Result<()> {
    let style =
        ProgressStyle::with_template("{msg:10} [{bar:30}] {pos}/{len}, {eta} left")?.progress_chars("=> ");
    let (warmup, runs) = (options.warmup as usize, options.runs as usize);
    // It draws only on a terminal, and only between samples.
    let progress = ProgressBar::new((warmup + runs * passes.each.len()) as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    progress.set_message("warming up");
    for _ in 0..warmup {
        if runner.run(meter, &passes.each[0].events)?.is_none() {
            return Ok(());
        }
        progress.inc(1);
    }
    progress.set_message("measuring");
    while let Some(pass) = passes.next(runs) {
        let Some(run) = runner.run(meter, &passes.each[pass].events)? else { break };
        passes.record(pass, run);
        progress.set_position((warmup + passes.settled()) as u64);
    }
    Ok(())
}

/// What is known before the first run.
fn heading(options: &Options, cores: &Cores, meter: &dyn Meter, passes: &Passes) -> Report {
    let (kernel, status) = (Kernel::now(), meter.status());
    let events = passes.each.iter().flat_map(|pass| &pass.events);
    Report {
        command: options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        cpu: cores.first,
        cpus: cores.list.iter().collect(),
        core: cores.model.name(),
        kernel: kernel.release,
        machine: kernel.machine,
        source: meter.source(),
        scope: meter.source().scope(),
        settings: Settings {
            runs: options.runs,
            warmup: options.warmup,
            events: events.map(|&event| events::name(cores.model, event)).collect(),
            access: status.map(|status| status.access.name()),
            divider: status.map_or(1, |status| status.divider),
        },
        passes: passes.each.len(),
        ..Report::default()
    }
}

fn sum_up(report: &mut Report, cycles: &str, passes: &Passes) {
    let names = report.settings.events.iter().map(String::as_str);
    let counts = passes.each.iter().flat_map(|pass| &pass.counts);
    let series = [(cycles, &passes.cycles)].into_iter().chain(names.zip(counts));
    report.results = series.filter_map(|(name, counts)| Series::new(name, counts.clone())).collect();
    for cause in passes.each.iter().flat_map(|pass| &pass.rejections) {
        *report.rejections.entry(cause.to_string()).or_default() += 1;
        report.rejected += 1;
    }
    report.accepted = passes.cycles.len();
    report.disturbed = passes.disturbed;
    report.exit_statuses = passes.exit_statuses.clone();
    report.ratios = ratios::among(|name| Some(report.series(name)?.median));
}

fn no_sample(cause: Rejection, cpus: &Cpus, cores: &Cores) -> anyhow::Error {
    let Cores { list, first, .. } = cores;
    let diagnosis = || doctor::explain(cpus, *first).map(|why| why.to_string());
    let advice = match cause {
        Rejection::Disturbed => format!(
            "Stop the other tasks, choose a quieter core than cpu{list} with --cpu, or run as root, which lets \
             a brief command go first. --keep-disturbed accepts counts that hold their work"
        ),
        Rejection::Multiplexed => {
            format!("Stop the other user of perf, count fewer events, or keep the command on cpu{list}")
        }
        Rejection::Uncounted => {
            "Leave out the set-user-ID program, such as sudo, and run pmuctl as root".into()
        }
        Rejection::Counters(Error::Reset) => format!(
            "Either the core powers down while the command sleeps (see {}/cpu{first}/cpuidle/state*/disable), \
             or the command programs the PMU itself",
            cpus::SYSFS
        ),
        Rejection::Counters(Error::Migrated) => {
            "The command and its children must not change their CPU affinity: use --cpu".into()
        }
        Rejection::Counters(Error::Overflowed) => {
            "The command kept pmuctl from looking at the counters, as a real-time loop does: run pmuctl as \
             root, and the command at a priority below 99"
                .into()
        }
        Rejection::Counters(Error::Stopped) => diagnosis().unwrap_or(
            "The command itself stops them, as many benchmarks do when they end: use the figures that it \
             prints. They are running again"
                .into(),
        ),
        _ => diagnosis().unwrap_or(format!("`pmuctl doctor` says who holds cpu{first}'s counters")),
    };
    anyhow!("every sample was rejected: {cause}\n{advice}")
}
