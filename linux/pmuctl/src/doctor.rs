//! `pmuctl doctor`: what works here now, whether each core counts, and if not, why.

mod causes;
mod diagnosis;
mod facts;
mod notes;
mod remedies;
#[cfg(test)]
mod tests;
pub mod text;

use std::io;
use std::process::ExitCode;

use anyhow::{Result, anyhow};

use crate::cpus::{CpuList, Cpus};
use crate::table;
pub use diagnosis::{CoreReport, Diagnosis, diagnose};
pub use facts::Facts;

pub fn run(json: bool) -> Result<ExitCode> {
    let cpus = Cpus::now()?;
    let report = diagnose(&Facts::of_everything(&cpus));
    let out = &mut io::stdout().lock();
    if json { table::json(out, &report) } else { text::print(out, &report) }?;
    Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Why another command cannot use a core, with the remedy.
pub fn explain(cpus: &Cpus, cpu: usize) -> Option<anyhow::Error> {
    let core = diagnose(&Facts::gather(cpus, &CpuList::from_iter([cpu]))).cores.pop()?;
    Some(anyhow!("cpu{cpu}: {}\nremedy: {}", core.cause?, core.remedy?))
}
