//! `pmuctl read`: every core's counters as they stand.

mod devmem;
mod mmio;
mod snapshot;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, anyhow};
use pmuboot_counters::{Counter, Error, Pmu};
use rustix::thread::{Timespec, nanosleep};

use crate::cpus::{CpuList, Cpus};
use crate::module::Module;
use crate::probe::Lent;
use crate::{doctor, events, isolate, signals, table};
use pmuboot_system::firmware::Boot;
use snapshot::Snapshot;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

#[derive(clap::Args)]
pub struct Options {
    /// Only these cores, such as 0,2-3
    #[arg(long, value_name = "LIST")]
    cpu: Option<CpuList>,
    /// Show them again and again, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Milliseconds between two views
    #[arg(long, value_name = "MS", default_value_t = 1000, requires = "watch")]
    #[arg(value_parser = clap::value_parser!(u64).range(10..=3_600_000))]
    interval: u64,
    /// Read the memory-mapped PMU, which interrupts no core (root; ARMv8)
    #[arg(long)]
    mmio: bool,
    #[command(flatten)]
    addresses: mmio::Addresses,
}

enum Route {
    Mmio(mmio::Cluster),
    Module(Module),
    EachCore,
}

impl Route {
    fn choose(options: &Options) -> Result<Self> {
        if options.mmio {
            return Ok(Self::Mmio(mmio::Cluster::open(&options.addresses)?));
        }
        let root = rustix::process::geteuid().is_root();
        Ok(Module::find().filter(|_| root).map_or(Self::EachCore, Self::Module))
    }

    fn description(&self) -> &'static str {
        match self {
            Self::Mmio(_) => "through the memory-mapped PMU",
            Self::Module(module) if module.has_monitor() => "through the monitor",
            Self::Module(_) => "through the module",
            Self::EachCore => "on each core in turn",
        }
    }

    fn snapshot(&mut self, cpu: usize) -> Result<Snapshot> {
        match self {
            Self::Mmio(cluster) => cluster.snapshot(cpu),
            Self::Module(module) => {
                let (control, counts) = (module.control(cpu)?, module.counters(cpu)?);
                Ok(Snapshot {
                    running: control.enabled,
                    cycles: counts[0].saturating_mul(control.divider.into()),
                    events: counts[1..].iter().map(|&count| (None, Some(count))).collect(),
                })
            }
            Self::EachCore => isolate::on_cpu(cpu, || read_here().map_err(|error| error.to_string()))?
                .map_err(|cause| anyhow!(cause)),
        }
    }
}

fn read_here() -> Result<Snapshot> {
    let pmu = Pmu::open_registers()?;
    let status = pmu.status()?;
    let event = |counter| {
        let name = pmu.event(counter).ok().map(|event| events::name(pmu.model(), event));
        match pmu.count(counter) {
            Err(Error::Contended) if pmu.loans().is_some() => Ok((name, None)),
            count => Ok((name, Some(count?.into()))),
        }
    };
    Ok(Snapshot {
        running: status.ticking,
        cycles: pmu.cycles()?.saturating_mul(status.divider.into()),
        events: (0..status.counters).filter_map(Counter::at_index).map(event).collect::<Result<_>>()?,
    })
}

/// A CPU, and unless it is offline, its counters.
type Row = (usize, Option<Result<Snapshot>>);

pub fn run(options: Options) -> Result<()> {
    let chosen = Cpus::now()?.choose(options.cpu.clone())?;
    let mut route = Route::choose(&options)?;
    let shares = Boot::now().shares();
    // A memory-mapped read holds a core's power on, and must get to release it.
    signals::defer_stops();
    let out = &mut io::stdout().lock();
    while signals::stop_request().is_none() {
        let cpus = Cpus::now()?;
        let read = |cpu| (cpu, cpus.online.contains(cpu).then(|| route.snapshot(cpu)));
        let rows: Vec<Row> = chosen.iter().map(read).collect();
        if options.watch && out.is_terminal() {
            write!(out, "{CLEAR_SCREEN}")?;
        }
        writeln!(out, "Counts since each core last started, read {}", route.description())?;
        print(out, &rows)?;
        if shares {
            print_loans(out, &chosen, options.mmio)?;
        }
        if !options.watch {
            return check(rows, &options, &cpus);
        }
        writeln!(out)?;
        // Unlike `thread::sleep`, this ends at a signal.
        let _ = nanosleep(&Timespec::try_from(Duration::from_millis(options.interval))?);
    }
    Ok(())
}

/// Under `--share`, some of the counts above may be paused, or perf's.
fn print_loans(out: &mut impl Write, cpus: &CpuList, mmio: bool) -> io::Result<()> {
    if mmio {
        return writeln!(out, "Counters that are lent to perf show perf's counts here.");
    }
    for cpu in cpus.iter() {
        let lent = isolate::on_cpu(cpu, || Pmu::open_registers().ok()?.loans().map(Lent::from));
        if let Some(lent) = lent.ok().flatten().filter(Lent::any) {
            writeln!(out, "cpu{cpu}: perf holds {lent}; a lent event counter pauses")?;
        }
    }
    Ok(())
}

/// Fails if a core could not be read. An offline one counts only if the user named it.
fn check(rows: Vec<Row>, options: &Options, cpus: &Cpus) -> Result<()> {
    for (cpu, snapshot) in rows {
        let error = match snapshot {
            Some(Err(error)) => error.context(format!("cpu{cpu}")),
            None if options.cpu.is_some() => anyhow!("cpu{cpu} is offline"),
            _ => continue,
        };
        return Err(if options.mmio { error } else { doctor::explain(cpus, cpu).unwrap_or(error) });
    }
    Ok(())
}

fn print(out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
    let snapshots = || rows.iter().filter_map(|(_, snapshot)| snapshot.as_ref()?.as_ref().ok());
    let counters = snapshots().map(|snapshot| snapshot.events.len()).max().unwrap_or(0);
    let labels = (0..counters).map(|index| {
        let mut names = snapshots().filter_map(|snapshot| snapshot.events.get(index)).map(|(name, _)| name);
        match names.next() {
            Some(first @ Some(name)) if names.all(|other| other == first) => format!("{index}:{name}"),
            _ => format!("event{index}"),
        }
    });
    let labels: Vec<String> = labels.collect();
    let heading: Vec<&str> =
        ["cpu", "state", "cycles"].into_iter().chain(labels.iter().map(String::as_str)).collect();
    let cells = rows.iter().map(|(cpu, snapshot)| {
        let mut cells = vec![cpu.to_string()];
        match snapshot {
            None => cells.push("offline".into()),
            Some(Err(_)) => cells.push("unreadable".into()),
            Some(Ok(snapshot)) => {
                cells.push(if snapshot.running { "running" } else { "stopped" }.into());
                cells.push(snapshot.cycles.to_string());
                let shown =
                    |&(_, count): &(_, Option<u64>)| count.map_or("lent".into(), |count| count.to_string());
                cells.extend(snapshot.events.iter().map(shown));
            }
        }
        cells.resize(heading.len(), "-".into());
        cells
    });
    table::print(out, &heading, cells)
}
