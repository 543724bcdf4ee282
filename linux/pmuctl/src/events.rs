//! `pmuctl events`, and events' names.

use std::io::{self, Write};

use anyhow::Result;
use pmuboot_counters::perf::units;
use pmuboot_counters::{Event, Model};

use crate::cpus::{CpuList, Cpus};
use crate::{cores, table};

/// The table's name for an event, or else its number; then `:u` or `:k`.
pub fn name(model: Model, event: Event) -> String {
    let name =
        model.describe(event).map_or_else(|| format!("{:#04x}", event.number()), |row| row.name.into());
    name + event.modes().suffix()
}

pub fn list() -> Result<()> {
    let models: Vec<_> = Cpus::now()?.online.iter().map(|cpu| (cpu, cores::model(cpu))).collect();
    let out = &mut io::stdout().lock();
    for &model in Model::ALL {
        let cpus: CpuList = models.iter().filter(|(_, its)| *its == model).map(|(cpu, _)| *cpu).collect();
        if cpus.iter().next().is_none() {
            continue;
        }
        writeln!(out, "{model} (cpu{cpus})")?;
        let aliases: Vec<_> = model.aliases().collect();
        // A hypervisor or an emulator may offer fewer than the core's manual lists.
        let unit = units().find(|unit| cpus.iter().all(|cpu| unit.has_core(cpu)));
        let rows = model.events().map(|row| {
            let is_absent = unit.as_ref().is_some_and(|unit| unit.advertises(row.event) == Some(false));
            let names = aliases.iter().filter(|(_, its)| its.event == row.event).map(|&(alias, _)| alias);
            let alias = Some(names.collect::<Vec<_>>().join(",")).filter(|names| !names.is_empty());
            vec![
                format!("{:#04x}", row.event.number()),
                row.name.into(),
                table::cell(alias),
                format!("{}{}", if is_absent { "(not on this machine) " } else { "" }, row.description),
            ]
        });
        table::print(out, &["number", "name", "alias", "counts"], rows)?;
    }
    Ok(())
}
