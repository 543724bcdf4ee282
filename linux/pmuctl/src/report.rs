//! `pmuctl report`: what a bug report or a "works on my board" needs, as Markdown.
//!
//! It is made to be posted, so it names no serial number, host, user or process.

mod self_test;

use std::io::{self, Write};

use anyhow::Result;
use pmuboot_system::cores;

use crate::cpus::{CpuList, Cpus};
use crate::doctor::{self, CoreReport, Diagnosis, Facts};
use crate::run::readiness::Readiness;
use crate::table::cell;
use self_test::SelfTest;

pub fn run() -> Result<()> {
    let cpus = Cpus::now()?;
    let mut facts = Facts::of_everything(&cpus);
    facts.perf.users.fill("a process".into());
    facts.perf.users.dedup();
    let diagnosis = doctor::diagnose(&facts);
    let may_select = !facts.perf.is_exposed(&facts.system.kernel);
    let tests: Vec<_> = diagnosis.cores.iter().map(|core| SelfTest::on(core.cpu, may_select)).collect();

    let out = &mut io::stdout().lock();
    writeln!(out, "## pmuctl report")?;
    table(out, ["", ""], about_the_machine(&facts, &diagnosis))?;

    writeln!(out, "\n### Self-test")?;
    let heading = ["cpu", "core", "MIDR", "access", "cycles", "after idle", "against the clock", "one event"];
    table(out, heading, diagnosis.cores.iter().zip(&tests).map(|(core, test)| results(core, test)))?;

    writeln!(out, "\n### Registers")?;
    let registers =
        diagnosis.cores.iter().zip(&tests).map(|(core, test)| (core.cpu, test.registers.join(" ")));
    table(out, ["cpu", "values"], alike(registers))?;

    writeln!(out, "\n### Diagnosis")?;
    let causes =
        diagnosis.cores.iter().map(|core| (core.cpu, core.cause.clone().unwrap_or("all is well".into())));
    let notes = diagnosis.notes.iter().map(|note| ["all".into(), note.clone()]);
    Ok(table(out, ["cpu", "finding"], alike(causes).into_iter().chain(notes))?)
}

fn about_the_machine(facts: &Facts, diagnosis: &Diagnosis) -> [[String; 2]; 9] {
    let tree = facts.system.tree.as_ref();
    let described = if tree.is_some() { "device tree" } else { "ACPI" };
    let started = if facts.system.firmware.uefi.is_some() { ", UEFI" } else { "" };
    let cores = match tree {
        Some(tree) if tree.spin_table => ", spin table".into(),
        _ => tree
            .and_then(|tree| tree.psci.as_ref())
            .map(|method| format!(", PSCI by {method}"))
            .unwrap_or_default(),
    };
    let kvm = if facts.system.kernel.kvm { ", with KVM" } else { "" };
    [
        ("Model", cell(facts.system.model.as_ref())),
        ("Compatible", cell(tree.map(|tree| tree.compatibles.join(" ")))),
        ("Boot", format!("{described}{started}{cores}")),
        ("Kernel", format!("{} on {}{kvm}", diagnosis.kernel, diagnosis.machine)),
        ("pmuboot firmware", doctor::text::firmware(diagnosis).unwrap_or("no sign of it".into())),
        ("pmuboot module", doctor::text::module(diagnosis)),
        ("pmuctl", format!("{} for {}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH)),
        ("perf's PMU driver", diagnosis.perf_driver.clone().unwrap_or("not bound".into())),
        ("pmuctl run", diagnosis.run.as_ref().map_or("not tried".into(), outlook)),
    ]
    .map(|(name, value)| [name.into(), value])
}

fn outlook(run: &Readiness) -> String {
    match (&run.refusal, &run.trapped_because) {
        (Some(refusal), _) => format!("refused: {}", refusal.cause),
        (None, Some(_)) => "serves, by traps".into(),
        (None, None) => "serves, with direct reads".into(),
    }
}

fn results(core: &CoreReport, test: &SelfTest) -> [String; 8] {
    let verdict = |counting| if counting { "counts" } else { "stands still" };
    let event = core.details.test_event.as_deref().unwrap_or("an event");
    [
        core.cpu.to_string(),
        core.core.unwrap_or("offline").into(),
        cell(cores::midr(core.cpu).map(|midr| format!("{midr:#010x}"))),
        cell(core.details.access),
        cell(core.readable.then(|| verdict(core.counting))),
        cell(test.after_idle.as_ref()),
        cell(test.speed.as_ref()),
        cell(
            core.details
                .events_counting
                .filter(|_| core.readable)
                .map(|counting| format!("{event} {}", verdict(counting))),
        ),
    ]
}

/// One row for all the CPUs that have the same text.
fn alike(rows: impl Iterator<Item = (usize, String)>) -> Vec<[String; 2]> {
    let rows: Vec<_> = rows.filter(|(_, text)| !text.is_empty()).collect();
    let group = |(cpu, text): &(usize, String)| {
        let cpus: CpuList = rows.iter().filter(|(_, its)| its == text).map(|(cpu, _)| *cpu).collect();
        (cpus.iter().next() == Some(*cpu)).then(|| [cpus.to_string(), text.clone()])
    };
    rows.iter().filter_map(group).collect()
}

fn table<const N: usize>(
    out: &mut impl Write,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    writeln!(out, "\n| {} |\n|{}", heading.join(" | "), "---|".repeat(N))?;
    rows.into_iter().try_for_each(|row| writeln!(out, "| {} |", row.map(|text| escape(&text)).join(" | ")))
}

/// A device tree's text must not end its cell, or become a link or a tag.
fn escape(text: &str) -> String {
    let escaped = |character| "\\|<[*".contains(character).then_some('\\').into_iter().chain([character]);
    text.chars().flat_map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_equal_cores_share_a_row() {
        let rows = [(0, "a|<b>[c](d)\\"), (1, "other"), (2, "a|<b>[c](d)\\"), (3, "")];
        let mut text = Vec::new();
        table(&mut text, ["cpu", "x"], alike(rows.into_iter().map(|(cpu, text)| (cpu, text.into()))))
            .unwrap();
        let expected = "\n| cpu | x |\n|---|---|\n| 0,2 | a\\|\\<b>\\[c](d)\\\\ |\n| 1 | other |\n";
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }
}
