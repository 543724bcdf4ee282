//! `--count` and the options that build on it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use pmuboot_compare::{Change, Limit, PAST_LIMIT, difference, read_baseline};
use pmuboot_image::{files, wrong_call};
use pmuboot_profile::WATCH_LIMIT;

use super::report::{Calls, Function, LISTED, Report, grouped};

#[derive(Args)]
#[command(next_help_heading = "Counting (each of these implies --count)")]
pub struct CountArgs {
    /// Print the user-mode instructions of the program, its threads and its children
    #[arg(long)]
    count: bool,
    /// Count this function's calls, with all that they call, and hold their mean to the limit; repeatable
    #[arg(long = "function", value_name = "NAME", value_parser = |name: &str| Ok::<_, String>(name.trim().to_owned()))]
    pub functions: Vec<String>,
    /// Write the instructions of each function in callgrind's format, and print the largest
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Write the counts as JSON, which can be a later run's baseline
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Compare with what --json wrote earlier
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit with 3 if the count has grown by more than this
    #[arg(long, value_name = "PERCENT", requires = "baseline")]
    limit: Option<Limit>,
}

impl CountArgs {
    pub fn is_wanted(&self) -> bool {
        let files = [&self.profile, &self.json, &self.baseline];
        self.count || !self.functions.is_empty() || files.iter().any(|file| file.is_some())
    }

    /// Refuses before the run what would fail after it, and reads the baseline.
    pub fn prepare(&self) -> Result<Option<Report>> {
        if self.functions.len() > WATCH_LIMIT {
            wrong_call!("--function may be given {WATCH_LIMIT} times at most");
        }
        for path in self.profile.iter().chain(&self.json) {
            if path.is_dir() || !std::path::absolute(path)?.parent().is_some_and(|folder| folder.is_dir()) {
                wrong_call!("cannot write {}: it is a folder, or is in none that exists", path.display());
            }
        }
        let Some(path) = &self.baseline else { return Ok(None) };
        let baseline: Report = match read_baseline(path) {
            Ok(baseline) => baseline,
            Err(error) => wrong_call!("{:#}", anyhow::Error::from(error)),
        };
        let has_calls = |name: &&String| baseline.calls.iter().any(|it| it.name == **name && it.calls != 0);
        if let Some(name) = self.functions.iter().find(|name| !has_calls(name)) {
            wrong_call!("{} has no calls of {name}: make it with the same --function", path.display());
        }
        Ok(Some(baseline))
    }

    /// Prints and writes what was asked for, and gives the exit status.
    pub fn finish(&self, now: &Report, baseline: Option<&Report>) -> Result<u8> {
        let mut past = Vec::new();
        let mut line = |what: &str, count: f64, unit: &str, before: Option<f64>, is_held: bool| {
            let change = before.map(|before| (Change::between(before, count), before));
            let compared =
                change.map(|(change, before)| format!(", {change} from {}", grouped(before.round() as u64)));
            eprintln!(
                "{what}: {} instructions{unit}{}",
                grouped(count.round() as u64),
                compared.unwrap_or_default()
            );
            if let (Some(limit), Some((change, _)), true) = (self.limit, change, is_held)
                && limit.is_passed_by(change)
            {
                past.push(format!("{what} is past the limit of {limit}, at {change}"));
            }
        };
        let before = baseline.map(|it| it.instructions as f64);
        line(&now.command[0], now.instructions as f64, " in user mode", before, now.calls.is_empty());
        for calls in now.calls.iter().filter(|it| it.calls != 0) {
            let before = baseline.and_then(|it| it.calls.iter().find(|it| it.name == calls.name));
            let unit = format!(" a call (calls: {})", grouped(calls.calls));
            line(&calls.name, calls.per_call, &unit, before.map(|it| it.per_call), true);
            // The mean of unlike calls can hide a slower function, as when a small benchmark is added.
            let varies = |it: &Calls| it.cheapest != it.costliest;
            let Some(before) = before.filter(|it| varies(it) || varies(calls)) else { continue };
            for (which, was, is, is_held) in [
                // It may be an early return, where one more instruction passes any limit, so it is held only if need be.
                ("cheapest", before.cheapest, calls.cheapest, before.calls != calls.calls),
                ("costliest", before.costliest, calls.costliest, true),
            ] {
                if let Some((was, is)) = was.zip(is) {
                    line(&format!("{}'s {which} call", calls.name), is as f64, "", Some(was as f64), is_held);
                }
            }
        }
        // A benchmark that runs for a set time makes another number of calls, which shifts every function's count.
        let does_as_much = |before: &Report| {
            now.calls
                .iter()
                .all(|now| before.calls.iter().any(|it| (&it.name, it.calls) == (&now.name, now.calls)))
        };
        match baseline {
            Some(baseline) if does_as_much(baseline) || self.profile.is_some() => {
                eprint!("{}", most_changed(baseline, now))
            }
            None if self.profile.is_some() => eprint!("{}", now.largest()),
            _ => {}
        }
        baseline.into_iter().flat_map(|it| differences(it, now)).for_each(|it| eprintln!("warning: {it}"));
        past.iter().for_each(|it| eprintln!("error: {it}"));

        if let Some(path) = &self.profile {
            files::write(path, now.profile().as_bytes())?;
        }
        if let Some(path) = &self.json {
            files::write(path, (serde_json::to_string_pretty(now)? + "\n").as_bytes())?;
        }
        match now.calls.iter().find(|it| it.calls == 0) {
            _ if now.status != 0 => Ok(now.status),
            Some(calls) => bail!("{} was never called: if it was inlined, keep it from that", calls.name),
            None => Ok(if past.is_empty() { 0 } else { PAST_LIMIT }),
        }
    }
}

/// A table, unless nothing has changed. Functions go by name alone, since a program's file may be called anything.
fn most_changed(before: &Report, now: &Report) -> String {
    let mut all = BTreeMap::<&str, (&Function, [u64; 2])>::new();
    for (side, report) in [(1, now), (0, before)] {
        for function in &report.functions {
            let count = &mut all.entry(&function.name).or_insert((function, [0; 2])).1[side];
            *count = count.saturating_add(function.instructions);
        }
    }
    let mut changed: Vec<_> = all.into_values().filter(|(_, [before, now])| before != now).collect();
    changed.sort_by_key(|(_, [before, now])| Reverse(before.abs_diff(*now)));
    let row = |&(function, [before, now]): &(&Function, [u64; 2])| {
        let gain = format!("{}{}", if now > before { '+' } else { '-' }, grouped(before.abs_diff(now)));
        format!("{gain:>15} {:>9}  {}\n", Change::between(before as f64, now as f64), function.label())
    };
    let rows: String = changed.iter().take(LISTED).map(row).collect();
    if rows.is_empty() { rows } else { format!("The functions that changed most:\n{rows}") }
}

/// What could explain a change, other than the program.
fn differences(before: &Report, now: &Report) -> Vec<String> {
    let names: BTreeSet<_> = [before, now].iter().flat_map(|it| it.conditions.libraries.keys()).collect();
    let facts = |report: &Report| {
        let (it, watched) =
            (&report.conditions, report.calls.iter().map(|it| &*it.name).collect::<BTreeSet<_>>());
        let own = [
            ("seed", it.seed.to_string()),
            ("core", it.core.clone()),
            ("QEMU", it.qemu.clone()),
            ("kernel", it.kernel.clone()),
            ("exit status", report.status.to_string()),
            ("list of arguments", format!("{:?}", report.command.get(1..).unwrap_or_default())),
            ("list of functions", format!("{:?}", Vec::from_iter(watched))),
        ];
        let libraries =
            names.iter().map(|&name| (&**name, it.libraries.get(name).cloned().unwrap_or("absent".into())));
        own.into_iter().chain(libraries).collect::<Vec<_>>()
    };
    let pairs = facts(before).into_iter().zip(facts(now));
    let calls = now.calls.iter().filter_map(|now| {
        let before = before.calls.iter().find(|it| it.name == now.name)?;
        difference(&format!("number of calls of {}", now.name), &grouped(before.calls), &grouped(now.calls))
    });
    pairs.filter_map(|((what, before), (_, now))| difference(what, &before, &now)).chain(calls).collect()
}
