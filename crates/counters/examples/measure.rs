//! Measures a function on Linux: `measure [EVENT...]`.

use pmuboot_counters::{Pmu, Statistics};
use std::error::Error;
use std::hint::black_box;
use std::process::ExitCode;

const RUNS: usize = 200;

fn sum() {
    black_box((0..10_000_u32).map(black_box).sum::<u32>());
}

fn show(name: &str, Statistics { min, median, p99, max }: Statistics) {
    println!("{name}: min {min}, median {median}, p99 {p99}, max {max}");
}

fn measure(names: &[String]) -> Result<(), Box<dyn Error>> {
    let mut pmu = Pmu::open()?;
    let events: Result<Vec<_>, _> = names.iter().map(|name| pmu.model().event(name)).collect();
    pmu.select(&events?)?;
    let summary = pmu.repeat(RUNS, &mut vec![0; RUNS * (1 + names.len())], sum)?;

    println!("source: {}, which counts {}", pmu.source(), pmu.coverage());
    show("cycles", summary.cycles);
    for (name, &statistics) in names.iter().zip(summary.events()) {
        show(name, statistics);
    }
    println!("{} runs, {} rejected", summary.accepted, summary.rejected);
    if summary.disturbed() > 0 {
        eprintln!("measure: {} runs shared their core", summary.disturbed());
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = measure(&std::env::args().skip(1).collect::<Vec<_>>()) else { return ExitCode::SUCCESS };
    eprintln!("measure: {error}");
    ExitCode::FAILURE
}
