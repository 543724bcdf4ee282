//! A diagnosis for people.

use std::io::{self, Write};

use super::diagnosis::{CoreReport, Diagnosis};
use crate::cpus::CpuList;
use crate::refusal::Refusal;
use crate::run::readiness::Readiness;
use crate::table;

pub fn print(out: &mut impl Write, diagnosis: &Diagnosis) -> io::Result<()> {
    let Diagnosis { kernel, machine, cores, .. } = diagnosis;
    if let Some(run) = &diagnosis.run {
        writeln!(out, "{}\n", outlook(run))?;
        writeln!(out, "The rest is about programs that read the counters without `pmuctl run`.\n")?;
    }
    writeln!(out, "Linux {kernel} on {machine}")?;
    if diagnosis.module.is_some() {
        writeln!(out, "pmuboot module {}", module(diagnosis))?;
    }
    if let Some(firmware) = firmware(diagnosis) {
        writeln!(out, "pmuboot firmware {firmware}")?;
    }
    writeln!(out)?;
    let heading = ["cpu", "core", "access", "cycles", "events", "counters", "width", "divider", "owner"];
    table::print(out, &heading, cores.iter().map(row))?;

    let mut told = Vec::new();
    for core in cores {
        let (Some(cause), Some(remedy)) = (&core.cause, &core.remedy) else { continue };
        if !told.contains(&(cause, remedy)) {
            let alike = cores.iter().filter(|other| other.cause == core.cause && other.remedy == core.remedy);
            let cpus: CpuList = alike.map(|other| other.cpu).collect();
            writeln!(out, "\ncpu{cpus}: {cause}\n  remedy: {remedy}")?;
            told.push((cause, remedy));
        }
    }
    for note in &diagnosis.notes {
        writeln!(out, "\n{note}")?;
    }
    let verdict = match &diagnosis.run {
        _ if diagnosis.ok => "Cycles count on every online core.",
        Some(Readiness { refusal: None, .. }) => {
            "You can count now. The exit status is 1 only because programs that read the counters need `pmuctl run`."
        }
        Some(_) => "Start with the first remedy above.",
        _ if cores.iter().all(|core| core.counting || !core.online) => {
            "Some counts will be wrong: see above."
        }
        _ => "Cycles cannot be counted on at least one online core.",
    };
    writeln!(out, "\n{verdict}")
}

/// What works with no change to the machine.
fn outlook(run: &Readiness) -> String {
    let mut text = match &run.refusal {
        Some(Refusal { cause, remedy }) => {
            let what =
                if run.perf_counts { "`pmuctl run` does" } else { "`pmuctl run`, `stat` and the library do" };
            format!("{what} not work yet: {cause}\n  remedy: {remedy}")
        }
        None => format!(
            "`pmuctl run PROGRAM` works now, with no reboot. Counts are {}.",
            run.coverage.as_deref().unwrap_or_default()
        ),
    };
    if run.perf_counts {
        text += "\n`pmuctl stat` and the library work, through perf.";
    }
    if let Some(Refusal { cause, remedy }) = &run.events_refusal {
        text += &format!("\nEvents do not work yet: {cause}\n  remedy: {remedy}");
    }
    text
}

pub fn module(diagnosis: &Diagnosis) -> String {
    let lock = if diagnosis.locked == Some(true) { ", locked" } else { "" };
    diagnosis.module.as_ref().map_or("not loaded".into(), |backend| format!("loaded ({backend}){lock}"))
}

pub fn firmware(diagnosis: &Diagnosis) -> Option<String> {
    let firmware = diagnosis.firmware.as_ref()?;
    let version = firmware.version.as_deref().unwrap_or("of unknown version");
    let options = firmware.options.as_deref().unwrap_or("options unknown");
    Some(match &firmware.board {
        Some(board) => format!("{version} for {board}: {options}"),
        None => format!("{version}, whose monitor did not start: {options}"),
    })
}

fn row(core: &CoreReport) -> Vec<String> {
    let motion = |counting| match counting {
        _ if !core.readable => "-",
        Some(true) => "counting",
        Some(false) => "stopped",
        None => "unknown",
    };
    vec![
        core.cpu.to_string(),
        core.core.unwrap_or("offline").into(),
        table::cell(core.details.access),
        motion(Some(core.counting)).into(),
        motion(core.details.events_counting).into(),
        table::cell(core.details.event_counters),
        table::cell(core.details.width),
        table::cell(core.details.divider),
        table::cell(core.owner.as_ref()),
    ]
}
