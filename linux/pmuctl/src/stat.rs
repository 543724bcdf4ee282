//! `pmuctl stat`: what one core counts while a command runs on it.

mod descendants;
mod guard;
mod histogram;
mod load;
mod passes;
mod ratios;
mod report;
mod runner;

use std::ffi::OsString;
use std::io;

use anyhow::{Context, Result, anyhow, ensure};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pmuboot_counters::{Error, Model, Pmu, Status};

use crate::cpus::{self, CpuList, Cpus};
use crate::machine::cores;
use crate::machine::kernel::Kernel;
use crate::machine::perf::Perf;
use crate::{doctor, events, signals, table};
use guard::Guard;
use passes::Passes;
use report::{Report, Series, Settings};
use runner::Runner;

const MAX_RUNS: i64 = 1_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// Events to count besides cycles, as perf spells them, such as instructions:u,r03
    #[arg(short, long, value_delimiter = ',')]
    events: Vec<String>,
    /// Measured runs, for each pass if the events need several
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_RUNS))]
    runs: u32,
    /// Runs before those, which are not measured
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(0..=MAX_RUNS))]
    warmup: u32,
    /// The core to run on [default: the last that pmuctl may use]
    #[arg(long, value_name = "N", value_parser = cpus::number)]
    cpu: Option<usize>,
    /// Print JSON, with every sample
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Print CSV, one line a counter
    #[arg(long)]
    csv: bool,
    /// Send the command's output to standard error instead of discarding it
    #[arg(long)]
    show_output: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(options: &Options) -> Result<()> {
    let cpus = Cpus::now()?;
    let cpu = options.cpu.or(cpus::allowed()?.iter().last()).context("there is no CPU to run on")?;
    cpus.choose(Some(CpuList::from_iter([cpu])))?;
    let mut pmu = open(cpu).map_err(|error| doctor::explain(&cpus, cpu).unwrap_or(error))?;
    let mut passes = Passes::plan(&mut pmu, &options.events)?;
    let status = pmu.status()?;

    signals::defer_stops();
    let guard = Guard::new(cpu, passes.each[0].events.len())?;
    for leftover in guard.tidy() {
        eprintln!("pmuctl: found and undone: {}", leftover.description());
    }
    let mut runner = Runner::new(&guard, cpu, &options.command, options.show_output)?;
    let repeated = repeat(options, &mut pmu, &mut runner, &mut passes);
    let strays = runner.strays();
    drop(guard);
    if strays > 0 {
        let plural = if strays == 1 { "" } else { "es" };
        eprintln!(
            "pmuctl: the command left {strays} process{plural} running, whose work outlasts its samples"
        );
    }
    repeated?;
    if let Some(cause) = passes.failure() {
        return Err(no_sample(cause, &pmu, &cpus, cpu));
    }
    ensure!(!passes.cycles.is_empty(), "interrupted before the first sample");

    let report = sum_up(options, cpu, pmu.model(), status, &passes);
    let out = &mut io::stdout().lock();
    if options.json {
        table::json(out, &report)?;
    } else if options.csv {
        report.csv(out)?;
    } else {
        report.text(out)?;
    }
    warn(&report, &passes);
    Ok(())
}

fn open(cpu: usize) -> Result<Pmu> {
    cpus::pin(cpu).with_context(|| format!("cannot run on cpu{cpu}"))?;
    ensure!(!Perf::is_exposed_now(), "perf is using the counters");
    Ok(Pmu::open_registers()?)
}

/// Records each measured run that ends before any Ctrl-C. Passes take turns, so that a drift touches
/// them alike.
fn repeat(options: &Options, pmu: &mut Pmu, runner: &mut Runner, passes: &mut Passes) -> Result<()> {
    let style =
        ProgressStyle::with_template("{msg:10} [{bar:30}] {pos}/{len}, {eta} left")?.progress_chars("=> ");
    let (warmup, count) = (u64::from(options.warmup), passes.each.len() as u64);
    let turns = warmup + u64::from(options.runs) * count;
    // It draws only on a terminal, and only between samples.
    let progress = ProgressBar::new(turns).with_style(style).with_finish(ProgressFinish::AndClear);
    for turn in 0..turns {
        let measured = turn.checked_sub(warmup).map(|turn| (turn % count) as usize);
        progress.set_message(if measured.is_some() { "measuring" } else { "warming up" });
        // If access has gone, the run says so too, and the samples before it are kept.
        let selected = pmu.select(&passes.each[measured.unwrap_or(0)].events);
        let Some(mut run) = runner.run(pmu)? else { break };
        run.sample = selected.and(run.sample);
        if let Some(pass) = measured {
            passes.record(pass, run);
        }
        progress.inc(1);
    }
    Ok(())
}

fn sum_up(options: &Options, cpu: usize, model: Model, status: Status, passes: &Passes) -> Report {
    let names = passes.each.iter().flat_map(|pass| &pass.events).map(|&event| events::name(model, event));
    let names: Vec<String> = names.collect();
    let counts = passes.each.iter().flat_map(|pass| &pass.counts);
    let series = [("cycles", &passes.cycles)].into_iter().chain(names.iter().map(String::as_str).zip(counts));
    let results: Vec<Series> =
        series.filter_map(|(name, counts)| Series::new(name, counts.clone())).collect();
    let rejections = || passes.each.iter().flat_map(|pass| &pass.rejections);
    let kernel = Kernel::now();
    Report {
        command: options.command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        cpu,
        core: cores::model(cpu).name(),
        kernel: kernel.release,
        machine: kernel.machine,
        scope: "core",
        accepted: passes.cycles.len(),
        rejected: rejections().count(),
        rejections: report::tally(rejections()),
        disturbed: passes.disturbances.as_ref().map(Vec::len),
        passes: passes.each.len(),
        ratios: ratios::among(|name| Some(results.iter().find(|series| series.name == name)?.median)),
        results,
        settings: Settings {
            runs: options.runs,
            warmup: options.warmup,
            events: names,
            access: status.access.name(),
            divider: status.divider,
        },
    }
}

fn warn(report: &Report, passes: &Passes) {
    let Report { cpu, accepted, .. } = report;
    match passes.disturbances.as_deref() {
        Some([]) => {}
        Some(shares) => eprintln!(
            "pmuctl: warning: other tasks took up to {:.0}% of cpu{cpu} in {} of {accepted} runs, and \
             their work is in the counts; stop them, or choose another core with --cpu",
            100.0 * shares.iter().copied().fold(0.0, f64::max),
            shares.len()
        ),
        None => eprintln!("pmuctl: warning: without /proc, other tasks' share of cpu{cpu} cannot be told"),
    }
    if report.results.len() > 1 && report.results[1..].iter().all(|series| series.max == 0) {
        eprintln!("pmuctl: no event was counted; `pmuctl doctor` says whether events count at all");
    }
}

fn no_sample(cause: Error, pmu: &Pmu, cpus: &Cpus, cpu: usize) -> anyhow::Error {
    let advice = match cause {
        Error::Reset => format!(
            "Either the core powers down while the command sleeps (see {}/cpu{cpu}/cpuidle/state*/disable), \
             or the command programs the PMU itself",
            cpus::SYSFS
        ),
        Error::Migrated => {
            "The command and its children must not change their CPU affinity: use --cpu".into()
        }
        Error::Stopped if pmu.status().is_ok_and(|status| status.ticking) && !Perf::is_exposed_now() => {
            "The command itself stops them, as many benchmarks do when they end: use the figures that it \
             prints. They are running again"
                .into()
        }
        _ => doctor::explain(cpus, cpu)
            .map_or(format!("`pmuctl doctor` says who holds cpu{cpu}'s counters"), |why| why.to_string()),
    };
    anyhow!("every sample was rejected: {cause}\n{advice}")
}
