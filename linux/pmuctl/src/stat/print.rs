//! A report as text or CSV, and the remarks that go with it.

use std::io::{self, Write};

use anyhow::Result;

use super::histogram;
use super::meter::Source;
use super::ratios::Ratio;
use super::report::{Compared, Report, Series, Share, Verdict};
use crate::cpus::CpuList;
use crate::table;

const SERIES_HEADING: [&str; 6] = ["counter", "min", "median", "mean", "p99", "max"];

fn series_cells(series: &Series) -> Vec<String> {
    let figures = [series.min, series.median, series.mean, series.p99, series.max];
    [series.name.clone()].into_iter().chain(figures.iter().map(u64::to_string)).collect()
}

/// As a shell would take it. Only a NUL cannot be quoted, and no argument holds one.
fn command_line(report: &Report) -> String {
    shlex::try_join(report.command.iter().map(String::as_str)).unwrap_or_default()
}

fn cpu_list(report: &Report) -> CpuList {
    report.cpus.iter().copied().collect()
}

pub fn text(out: &mut impl Write, report: &Report) -> io::Result<()> {
    heading(out, report)?;
    section(out, &SERIES_HEADING, report.results.iter().map(series_cells))?;
    section(out, &["ratio", "value", "of medians"], report.ratios.iter().map(Ratio::cells))?;
    let share =
        |Share { name, percent, of }: &Share| vec![name.to_string(), format!("{percent:.1}% of {of}")];
    section(out, &["topdown", "share"], report.topdown.iter().flatten().map(share))?;
    if let Some(cycles) = report.results.first() {
        writeln!(out, "\n{}", cycles.name)?;
        histogram::print(out, &cycles.samples, cycles.min, cycles.p99)?;
    }
    let compared = |Compared { name, baseline, median, change, low, high, verdict }: &Compared| {
        let figures =
            [baseline.to_string(), median.to_string(), change.to_string(), format!("{low} to {high}")];
        [&[name.clone()][..], &figures, &[<&str>::from(*verdict).into()]].concat()
    };
    let counters = report.comparison.iter().flat_map(|comparison| &comparison.counters);
    section(
        out,
        &["compared", "baseline", "now", "change", "95% interval", "verdict"],
        counters.map(compared),
    )?;
    writeln!(out, "\n{}", coverage(report))
}

fn heading(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let Report { core, kernel, accepted, rejected, .. } = report;
    writeln!(out, "{}", command_line(report))?;
    write!(out, "cpu{} ({core}), Linux {kernel}: {accepted} samples, {rejected} rejected", cpu_list(report))?;
    if let Some(disturbed @ 1..) = report.disturbed {
        write!(out, ", {disturbed} disturbed")?;
    }
    if report.passes > 1 {
        write!(out, ", in {} passes", report.passes)?;
    }
    writeln!(out)?;
    for (cause, count) in &report.rejections {
        writeln!(out, "  {count} x {cause}")?;
    }
    for (status, count) in report.exit_statuses.iter().filter(|(status, _)| **status != 0) {
        writeln!(out, "  {count} x exit status {status}")?;
    }
    Ok(())
}

/// A table after an empty line, unless it has no rows.
fn section(
    out: &mut impl Write,
    heading: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut rows = rows.peekable();
    if rows.peek().is_some() {
        writeln!(out)?;
        table::print(out, heading, rows)?;
    }
    Ok(())
}

fn coverage(report: &Report) -> String {
    match report.source {
        Source::Registers => format!(
            "Source: registers. Counts are per core, not per task: they include starting the command,\n\
             and the kernel's work and interrupts on cpu{}.",
            cpu_list(report)
        ),
        Source::Perf if report.series("cycles").is_some() => {
            "Source: perf. Counts are the command's own, with its threads, its children and the kernel's\n\
             work while they ran."
                .into()
        }
        Source::Perf => {
            "Source: perf. Counts are the command's own, with its threads and children, in user mode\n\
                         only (:u). Run pmuctl with sudo to count the kernel's work too."
                .into()
        }
    }
}

/// What the reader of any format should know, for standard error.
pub fn remarks(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let (cpus, accepted) = (cpu_list(report), report.accepted);
    match report.disturbed {
        Some(0) => {}
        Some(runs) => writeln!(out, "pmuctl: warning: other tasks' work is in {runs} of {accepted} runs")?,
        None => {
            writeln!(out, "pmuctl: warning: without /proc, other tasks' share of cpu{cpus} cannot be told")?
        }
    }
    if report.results.len() > 1 && report.results[1..].iter().all(|series| series.max == 0) {
        writeln!(
            out,
            "pmuctl: no event was counted; `-e instructions` or `pmuctl doctor` shows whether any can be"
        )?;
    }
    let Some(comparison) = &report.comparison else { return Ok(()) };
    for difference in &comparison.differences {
        writeln!(out, "pmuctl: warning: {difference}")?;
    }
    let Some(limit) = comparison.limit else { return Ok(()) };
    for Compared { name, change, high, verdict, .. } in &comparison.counters {
        if *verdict == Verdict::PastLimit {
            writeln!(out, "pmuctl: {name} is past the limit of {limit}: {change}")?;
        } else if limit.is_passed_by(*high) || *verdict == Verdict::TooFewRuns {
            writeln!(out, "pmuctl: warning: {name} may be past the limit of {limit}; more runs would tell")?;
        }
    }
    Ok(())
}

pub fn csv(out: &mut impl Write, report: &Report) -> Result<()> {
    let context = [
        ("accepted", report.accepted.to_string()),
        ("rejected", report.rejected.to_string()),
        ("runs", report.settings.runs.to_string()),
        ("warmup", report.settings.warmup.to_string()),
        ("access", report.settings.access.unwrap_or_default().into()),
        ("divider", report.settings.divider.to_string()),
        ("scope", report.scope.into()),
        // A spreadsheet would take `1-3` for a date.
        ("cpu", report.cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(" ")),
        ("core", report.core.into()),
        ("kernel", as_text(&report.kernel)),
        ("machine", as_text(&report.machine)),
        ("command", as_text(&command_line(report))),
        ("disturbed", report.disturbed.map(|runs| runs.to_string()).unwrap_or_default()),
        ("source", report.source.name().into()),
    ];
    let mut heading = [&SERIES_HEADING[..], &context.each_ref().map(|(name, _)| *name)].concat();
    if report.comparison.is_some() {
        heading.extend(["baseline", "change", "low", "high", "verdict"]);
    }
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(&heading)?;
    for series in &report.results {
        let mut row = series_cells(series);
        row.extend(context.iter().map(|(_, value)| value.clone()));
        let mut counters = report.comparison.iter().flat_map(|comparison| &comparison.counters);
        if let Some(compared) = counters.find(|compared| compared.name == series.name) {
            row.push(compared.baseline.to_string());
            row.extend(
                [compared.change, compared.low, compared.high]
                    .map(|change| format!("{:.4}", change.percent())),
            );
            row.push(<&str>::from(compared.verdict).into());
        }
        row.resize(heading.len(), String::new());
        writer.write_record(row)?;
    }
    Ok(writer.flush()?)
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> String {
    let formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if formula { "'" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command_cell(command: &[&str]) -> String {
        let report = Report {
            command: command.iter().map(|&word| word.into()).collect(),
            results: Series::new("cycles", vec![1]).into_iter().collect(),
            ..Report::default()
        };
        let mut text = Vec::new();
        csv(&mut text, &report).unwrap();
        let rows: Vec<_> = csv::Reader::from_reader(&text[..]).into_records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), 1);
        rows[0].iter().nth_back(2).unwrap().into()
    }

    #[test]
    fn a_command_survives_csv_and_a_shell() {
        let words = ["sh", "-c", "echo \"a,b\"\r\necho 'c'", ""];
        assert_eq!(shlex::split(&command_cell(&words)).unwrap(), words);
    }

    #[test]
    fn a_command_never_becomes_a_formula() {
        for program in ["=1+1", "+1", "-1", "@SUM", "\t=1", "\r=1", "=\"'"] {
            let cell = command_cell(&[program]);
            assert!(cell.starts_with(['\'', '"']), "{cell}");
        }
    }
}
