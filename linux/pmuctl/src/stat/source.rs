//! Chooses between perf and the registers.
//!
//! perf counts the command alone, so it comes first. But its driver closes or stops the counters that other
//! programs read, so on an open core it is used only where the monitor shares them.

use anyhow::{Context, Result};
use pmuboot_counters::perf::{Unit, units};
use pmuboot_counters::{Access, Event, Modes, Pmu};
use pmuboot_system::firmware::Boot;

use super::meter::{Cores, Meter};
use super::perf::PerfMeter;
use super::registers::RegisterMeter;
use crate::cpus::{self, Cpus};
use crate::doctor;
use crate::perf_driver::Perf;

/// Leaves the calling thread on `cores`.
pub fn open(cpus: &Cpus, cores: &Cores, keep_disturbed: bool) -> Result<Box<dyn Meter>> {
    cores.enter()?;
    let registers = open_registers(cores);
    cores.enter()?;
    let unit = units().find(|unit| cores.list.iter().all(|cpu| unit.has_core(cpu)) && !is_latched(unit));
    let pmu = match (registers, unit) {
        (Ok(pmu), _) => pmu,
        (Err(_), Some(unit)) => return Ok(Box::new(PerfMeter::open(unit, cores)?)),
        (Err((cpu, error)), None) => return Err(doctor::explain(cpus, cpu).unwrap_or(error)),
    };
    if let Some(unit) = unit.filter(|_| pmu.loans().is_some() || Boot::now().shares())
        && let Ok(meter) = PerfMeter::open(unit, cores)
        && meter.modes() == Modes::All
    {
        return Ok(Box::new(meter));
    }
    Ok(Box::new(RegisterMeter::open(pmu, cores, keep_disturbed)?))
}

/// The PMU if every core's registers are fit to read, or else the first core whose are not.
fn open_registers(cores: &Cores) -> Result<Pmu, (usize, anyhow::Error)> {
    let open = |cpu| {
        cpus::pin(cpu).with_context(|| format!("cannot run on cpu{cpu}"))?;
        let pmu = Pmu::open_registers()?;
        let status = pmu.status()?;
        anyhow::ensure!(status.ticking || status.access == Access::Full, "the counters are stopped");
        Ok(pmu)
    };
    if Perf::is_exposed_now() {
        return Err((cores.first, anyhow::anyhow!("perf is using the counters")));
    }
    let open = |cpu| open(cpu).map_err(|error| (cpu, error));
    cores.list.iter().skip(1).try_for_each(|cpu| open(cpu).map(drop))?;
    open(cores.first)
}

/// Under the monitor's latch the driver finds no events, and its writes are dropped.
fn is_latched(unit: &Unit) -> bool {
    const CPU_CYCLES: Event = Event::new(0x11);
    !unit.name().starts_with("armv6")
        && !unit.name().starts_with("armv7")
        && unit.advertises(CPU_CYCLES) != Some(true)
}
