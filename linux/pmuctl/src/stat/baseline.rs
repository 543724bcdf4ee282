//! An earlier report, and how this one differs from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use pmuboot_compare::{BaselineError, Change, Limit, difference, read_baseline};
use serde::Deserialize;

use super::interval::Interval;
use super::meter::Source;
use super::report::{Compared, Comparison, Report, Series, Verdict};
use crate::wrong_call::WrongCall;

/// What a comparison needs of a [`Report`]. The fields with defaults came later.
#[derive(Deserialize)]
pub struct Baseline {
    core: String,
    kernel: String,
    machine: String,
    results: Vec<Series>,
    disturbed: Option<usize>,
    #[serde(default)]
    source: Source,
    #[serde(default)]
    cpus: Vec<usize>,
    #[serde(default)]
    exit_statuses: BTreeMap<i32, usize>,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let checked = read_baseline(path).and_then(|baseline: Self| match baseline.damage() {
            Some(damage) => Err(BaselineError::damaged(path, damage)),
            None => Ok(baseline),
        });
        Ok(checked.map_err(|error| WrongCall(error.to_string()))?)
    }

    fn damage(&self) -> Option<String> {
        let mut names = BTreeSet::new();
        let damaged = self.results.iter().find(|series| !names.insert(&series.name) || !series.is_whole());
        match damaged {
            Some(series) => {
                Some(format!("{} stands twice, or its figures are not its samples'", series.name))
            }
            None => self.results.is_empty().then(|| "it has no results".into()),
        }
    }

    fn series(&self, name: &str) -> Option<&Series> {
        self.results.iter().find(|series| series.name == name)
    }

    fn other_events<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Option<String> {
        let (before, now) = (sorted(self.results.iter().map(|series| &series.name)), sorted(names));
        let named = difference("event list", &before, &now)?;
        let by_sudo = before.contains("cycles:u") != now.contains("cycles:u");
        Some(if by_sudo { named + "; without sudo, perf may count user mode only (:u)" } else { named })
    }

    /// Fails unless the baseline has one of these counters.
    pub fn check_overlap(&self, names: &[String]) -> Result<()> {
        if !names.iter().any(|name| self.series(name).is_some()) {
            let named = self.other_events(names).unwrap_or_default();
            bail!(WrongCall(format!("there is nothing to compare: {named}")));
        }
        Ok(())
    }

    pub fn compare(&self, report: &Report, names: &[String], limit: Option<Limit>) -> Comparison {
        let both = |name: &String| Some(compare(self.series(name)?, report.series(name)?, limit));
        Comparison {
            limit,
            differences: self.differences(report),
            counters: names.iter().filter_map(both).collect(),
        }
    }

    fn differences(&self, report: &Report) -> Vec<String> {
        let cores = |cpus: &[usize]| cpus.len().max(1).to_string();
        let statuses =
            |all: &BTreeMap<i32, usize>| if all.is_empty() { "0".into() } else { sorted(all.keys()) };
        let disturbed = self.disturbed.filter(|&runs| runs > 0);
        let differences = [
            difference("core", &self.core, report.core),
            difference("number of cores", &cores(&self.cpus), &cores(&report.cpus)),
            difference("kernel", &self.kernel, &report.kernel),
            difference("machine", &self.machine, &report.machine),
            difference("source", self.source.name(), report.source.name()),
            self.other_events(report.results.iter().map(|series| &series.name)),
            difference("exit status", &statuses(&self.exit_statuses), &statuses(&report.exit_statuses)),
            disturbed.map(|runs| format!("{runs} of the baseline's runs hold other tasks' work")),
        ];
        differences.into_iter().flatten().collect()
    }
}

fn sorted(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.sort();
    items.join(",")
}

fn compare(before: &Series, after: &Series, limit: Option<Limit>) -> Compared {
    let change = Change::between(before.median as f64, after.median as f64);
    let Interval { low, high, confident } = Interval::between(&before.samples, &after.samples);
    // The interval is not built round the medians, and in rare cases would miss them.
    let (low, high) = (if change < low { change } else { low }, if change > high { change } else { high });
    let verdict = if limit.is_some_and(|limit| limit.is_passed_by(low)) {
        Verdict::PastLimit
    } else if !confident {
        Verdict::TooFewRuns
    } else if low.percent() > 0.0 {
        Verdict::More
    } else if high.percent() < 0.0 {
        Verdict::Fewer
    } else {
        Verdict::NoChange
    };
    Compared {
        name: after.name.clone(),
        baseline: before.median,
        median: after.median,
        change,
        low,
        high,
        verdict,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn report(samples: &[u64]) -> Report {
        let results = Series::new("cycles", samples.into()).into_iter().collect();
        Report { core: "Cortex-A53", kernel: "6.1".into(), results, ..Report::default() }
    }

    fn saved(report: &Report, edit: impl FnOnce(&mut Value)) -> Result<Baseline> {
        let (file, mut json) = (tempfile::NamedTempFile::new()?, serde_json::to_value(report)?);
        edit(&mut json);
        serde_json::to_writer(&file, &json)?;
        Baseline::read(file.path())
    }

    #[test]
    fn only_a_change_that_noise_cannot_explain_gets_a_name_or_passes_the_limit() {
        let baseline = saved(&report(&[1000, 1010, 990, 1005, 995]), |_| ()).unwrap();
        for (samples, verdict) in [
            (&[1002, 1008, 985, 1001, 2000][..], Verdict::NoChange),
            (&[1020, 1025, 1030, 1022, 1028], Verdict::More),
            (&[1050, 1055, 1045, 1060, 1052], Verdict::PastLimit),
            (&[900, 1200, 1100, 950, 1080], Verdict::NoChange),
            (&[900, 905, 910, 902, 908], Verdict::Fewer),
            (&[1020], Verdict::TooFewRuns),
            (&[2000], Verdict::PastLimit),
        ] {
            let comparison = baseline.compare(&report(samples), &["cycles".into()], "3".parse().ok());
            assert_eq!(
                (comparison.counters[0].verdict, comparison.differences),
                (verdict, vec![]),
                "{samples:?}"
            );
        }
    }

    #[test]
    fn what_else_differs_is_named() {
        for (field, value, named) in [
            ("core", json!("Neoverse N1"), "core was Neoverse N1, and this run's is Cortex-A53"),
            ("kernel", json!("6.12"), "kernel was 6.12"),
            ("source", json!("perf"), "source was perf"),
            ("cpus", json!([0, 1]), "number of cores was 2"),
            ("exit_statuses", json!({"1": 5}), "exit status was 1, and this run's is 0"),
            ("disturbed", json!(2), "2 of the baseline's runs"),
        ] {
            let differences =
                saved(&report(&[1]), |json| json[field] = value).unwrap().differences(&report(&[1]));
            assert!(matches!(&differences[..], [only] if only.contains(named)), "{differences:?}");
        }
        let error = saved(&report(&[1]), |_| ()).unwrap().check_overlap(&["cycles:u".into()]).unwrap_err();
        assert!(error.to_string().contains("was cycles, and this run's is cycles:u; without sudo"));
    }

    #[test]
    fn a_damaged_baseline_is_refused() {
        let edits: [fn(&mut Value); 5] = [
            |json| json["results"] = json!([]),
            |json| json["results"] = json!([json["results"][0], json["results"][0]]),
            |json| json["results"][0]["samples"] = json!([]),
            |json| json["results"][0]["median"] = json!(7),
            |json| json["kernel"] = Value::Null,
        ];
        for edit in edits {
            let error = saved(&report(&[1, 2, 3]), edit).err().unwrap();
            assert!(error.is::<WrongCall>() && error.to_string().contains("damaged"), "{error}");
        }
    }
}
