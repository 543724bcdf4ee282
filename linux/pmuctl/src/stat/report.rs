//! What `stat` found. As JSON it is also a baseline, so its fields keep their names and meanings.

use std::collections::BTreeMap;

use pmuboot_compare::{Change, Limit};
use pmuboot_counters::{Modes, Statistics};
use serde::{Deserialize, Serialize};

use super::meter::Source;
use super::ratios::Ratio;

#[derive(Default, Serialize)]
pub struct Report {
    pub command: Vec<String>,
    /// The first of `cpus`.
    pub cpu: usize,
    pub cpus: Vec<usize>,
    pub core: &'static str,
    pub kernel: String,
    pub machine: String,
    pub source: Source,
    /// What the counts cover.
    pub scope: &'static str,
    pub settings: Settings,
    pub accepted: usize,
    pub rejected: usize,
    pub rejections: BTreeMap<String, usize>,
    /// Accepted runs that hold other tasks' work, if that can be told.
    pub disturbed: Option<usize>,
    /// How many accepted runs ended with each status.
    pub exit_statuses: BTreeMap<i32, usize>,
    /// Each has `settings.runs` runs.
    pub passes: usize,
    /// Cycles, then each event.
    pub results: Vec<Series>,
    pub ratios: Vec<Ratio>,
    pub topdown: Option<Vec<Share>>,
    pub comparison: Option<Comparison>,
}

impl Report {
    pub fn series(&self, name: &str) -> Option<&Series> {
        self.results.iter().find(|series| series.name == name)
    }

    pub fn median(&self, name: &str, modes: Modes) -> Option<u64> {
        Some(self.series(&format!("{name}{}", modes.suffix()))?.median)
    }
}

#[derive(Default, Serialize)]
pub struct Settings {
    pub runs: u32,
    pub warmup: u32,
    pub events: Vec<String>,
    /// To the registers, if they were read.
    pub access: Option<&'static str>,
    pub divider: u32,
}

/// One counter over the accepted runs.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub min: u64,
    pub median: u64,
    pub mean: u64,
    pub p99: u64,
    pub max: u64,
    /// In the order of the runs.
    pub samples: Vec<u64>,
}

impl Series {
    /// `None` if there is no sample.
    pub fn new(name: &str, samples: Vec<u64>) -> Option<Self> {
        let Statistics { min, median, p99, max } = Statistics::of(&mut samples.clone())?;
        let (sum, count) =
            (samples.iter().map(|&sample| u128::from(sample)).sum::<u128>(), samples.len() as u128);
        Some(Self {
            name: name.into(),
            min,
            median,
            mean: ((sum + count / 2) / count) as u64,
            p99,
            max,
            samples,
        })
    }

    /// Whether its figures are those of its samples.
    pub fn is_whole(&self) -> bool {
        Self::new(&self.name, self.samples.clone()).as_ref() == Some(self)
    }
}

/// One line of `--topdown`.
#[derive(Serialize)]
pub struct Share {
    pub name: &'static str,
    pub percent: f64,
    /// Slots or cycles.
    pub of: &'static str,
}

#[derive(Serialize)]
pub struct Comparison {
    pub limit: Option<Limit>,
    /// How the baseline was taken otherwise than this report.
    pub differences: Vec<String>,
    pub counters: Vec<Compared>,
}

impl Comparison {
    pub fn is_past_limit(&self) -> bool {
        self.counters.iter().any(|counter| counter.verdict == Verdict::PastLimit)
    }
}

/// One counter's median against the baseline's, with the change's 95% confidence interval.
#[derive(Serialize)]
pub struct Compared {
    pub name: String,
    pub baseline: u64,
    pub median: u64,
    pub change: Change,
    pub low: Change,
    pub high: Change,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Verdict {
    NoChange,
    Fewer,
    More,
    PastLimit,
    TooFewRuns,
}

impl From<Verdict> for &'static str {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::NoChange => "no change",
            Verdict::Fewer => "fewer",
            Verdict::More => "more",
            Verdict::PastLimit => "past the limit",
            Verdict::TooFewRuns => "too few runs",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_neither_overflows_nor_disturbs_the_order_of_the_samples() {
        let series = Series::new("cycles", vec![u64::MAX, u64::MAX - 2]).unwrap();
        assert_eq!((series.mean, series.min, series.samples[0]), (u64::MAX - 1, u64::MAX - 2, u64::MAX));
        assert!(Series::new("cycles", Vec::new()).is_none());
    }
}
