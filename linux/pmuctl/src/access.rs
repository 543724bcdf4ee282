//! `pmuctl access` and `pmuctl restart`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, ensure};
use pmuboot_counters::{Access, Error, Model, Native, Pmu};
use rustix::process::geteuid;

use crate::cores;
use crate::cpus::{CpuList, Cpus};
use crate::module::Module;
use crate::perf_driver::Perf;
use crate::probe::{self, UserAccess};
use crate::setup::Setup;
use crate::{doctor, isolate};
use pmuboot_system::kernel::Kernel;

/// Prints the level in force, as read back from each core.
pub fn show(named: Option<CpuList>) -> Result<()> {
    let (cpus, module) = (Cpus::now()?, Module::find());
    let mut levels = BTreeMap::<String, Vec<usize>>::new();
    for cpu in cpus.choose(named)?.iter() {
        let level = match &module {
            _ if !cpus.online.contains(cpu) => Ok("offline".into()),
            Some(module) => module.access(cpu),
            None => try_access(cpu).map(|level| level.to_string()),
        };
        levels.entry(level.with_context(|| format!("cpu{cpu}"))?).or_default().push(cpu);
    }
    let mut levels = Vec::from_iter(levels);
    levels.sort_by_key(|(_, cpus)| cpus[0]);
    for (level, cpus) in levels {
        writeln!(io::stdout(), "cpu{}: {level}", CpuList::from_iter(cpus))?;
    }
    Ok(())
}

fn try_access(cpu: usize) -> Result<UserAccess> {
    Ok(isolate::on_cpu(cpu, || probe::examine(Native::user, &Setup::default(), None, false))??.access)
}

pub fn set(level: UserAccess, named: Option<CpuList>) -> Result<()> {
    let cpus = Cpus::now()?;
    let chosen: CpuList =
        cpus.choose(named.clone())?.iter().filter(|&cpu| cpus.online.contains(cpu)).collect();
    let module =
        Module::find().context("changing access needs the pmuboot module: `modprobe pmuboot`, as root")?;
    let is_full = |cpu| module.access(cpu).is_ok_and(|level| level == Access::Full.name());
    let is_running = |cpu| module.control(cpu).is_ok_and(|control| control.enabled);
    let setup = Setup::now();

    // At `read`, nobody could see or undo a filter. The events and the divider may be meant for the readers.
    if level == UserAccess::Read && Kernel::now().is_64_bit() && geteuid().is_root() && !module.is_locked() {
        // A core that pmuctl cannot run on still gets its level.
        for cpu in chosen.iter().filter(|&cpu| is_full(cpu)) {
            let setup = Setup { divider: None, ..setup.clone() };
            let _ = isolate::on_cpu(cpu, || setup.restore_controls(&Native::user(), cores::model(cpu)));
        }
    }
    // The monitor changes only the access, and perf leaves more behind. A core that is in use stays as it is.
    let unused: CpuList = chosen.iter().filter(|&cpu| !(is_full(cpu) && is_running(cpu))).collect();
    module
        .set_access(level.access(), named.as_ref())
        .with_context(|| format!("cannot set access to {level}"))?;
    if level == UserAccess::Full && !Perf::is_exposed_now() {
        for error in unused.iter().filter_map(|cpu| restore(&setup, cpu).err()) {
            eprintln!("pmuctl: access is set, but the counters were not restarted: {error}");
        }
    }
    show(named)
}

pub fn restart(named: Option<CpuList>) -> Result<()> {
    let cpus = Cpus::now()?;
    let chosen = cpus.choose(Some(named.unwrap_or_else(|| cpus.online.clone())))?;
    ensure!(!Perf::is_exposed_now(), "perf is using the counters: stop it first");
    let setup = Setup::now();
    // One core that cannot be mended does not keep the others waiting.
    let outcomes: Vec<_> = chosen.iter().map(|cpu| (cpu, restore(&setup, cpu))).collect();
    for (cpu, outcome) in outcomes {
        outcome.map_err(|error| doctor::explain(&cpus, cpu).unwrap_or(error))?;
    }
    Ok(writeln!(io::stdout(), "cpu{chosen}: counting")?)
}

/// Puts the set-up back as far as access allows, keeps the counts, and checks that cycles count.
fn restore(setup: &Setup, cpu: usize) -> Result<()> {
    let here = || {
        let pmu = Pmu::open_registers()?;
        if pmu.status()?.access == Access::Full {
            setup.restore_events(&Native::user(), pmu.model());
            setup.restore_controls(&Native::user(), pmu.model());
        }
        if pmu.model() == Model::Arm1176 {
            pmu.measure(|| ())?;
        }
        if pmu.status()?.ticking { Ok(()) } else { Err(Error::Stopped) }
    };
    let outcome = isolate::on_cpu(cpu, || here().map_err(|error| error.to_string()));
    outcome.map_err(|failure| failure.to_string()).flatten().map_err(|cause| anyhow!("cpu{cpu}: {cause}"))
}
