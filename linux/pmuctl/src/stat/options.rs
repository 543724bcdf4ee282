//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::value_parser;
use pmuboot_compare::Limit;

use crate::cpus::CpuList;

const MAX_RUNS: i64 = 1_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// Events to count besides cycles, as perf spells them, such as instructions:u,r03
    #[arg(short, long, value_delimiter = ',')]
    pub events: Vec<String>,
    /// Measured runs, for each pass if the events need several
    #[arg(short, long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_RUNS))]
    pub runs: u32,
    /// Runs before those, which are not measured
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(0..=MAX_RUNS))]
    pub warmup: u32,
    /// The cores to run on, such as 0,2-3 [default: the last that pmuctl may use]
    #[arg(long, value_name = "LIST")]
    pub cpu: Option<CpuList>,
    /// Give each run this file as its input [default: pmuctl's own input]
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Run this shell command before each run, unmeasured
    #[arg(long, value_name = "COMMAND")]
    pub prepare: Option<OsString>,
    /// Measure the command whatever its exit status
    #[arg(short, long)]
    pub ignore_failure: bool,
    /// Keep the runs whose counts hold other tasks' work
    #[arg(long)]
    pub keep_disturbed: bool,
    /// Show where the core's time went: front end, back end, speculation or useful work
    #[arg(long)]
    pub topdown: bool,
    /// Compare with what --json printed earlier
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Exit with 3 if a counter is surely more than this above the baseline
    #[arg(long, value_name = "PERCENT", requires = "baseline", allow_negative_numbers = true)]
    pub limit: Option<Limit>,
    /// Print JSON, with every sample
    #[arg(long, conflicts_with = "csv")]
    pub json: bool,
    /// Print CSV, one line a counter
    #[arg(long)]
    pub csv: bool,
    /// Send the command's output to standard error instead of discarding it
    #[arg(long)]
    pub show_output: bool,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}
