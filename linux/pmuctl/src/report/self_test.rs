//! One core's registers, and whether its cycles survive idle and keep time.

use std::thread;
use std::time::{Duration, Instant};

use pmuboot_abi::pmu::PMCR;
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_counters::{Access, Error, Model, Native, Pmu};
use serde::{Deserialize, Serialize};

use crate::cores;
use crate::{isolate, setup};

/// Longer than any idle state's least residency.
const NAP: Duration = Duration::from_millis(100);
const WORK: Duration = Duration::from_millis(20);

/// Each part is missing where access does not allow it.
#[derive(Default, Serialize, Deserialize)]
pub struct SelfTest {
    pub registers: Vec<String>,
    pub after_idle: Option<String>,
    pub speed: Option<String>,
}

impl SelfTest {
    /// Changes nothing. Without `may_select` it leaves PMSELR alone too.
    pub fn on(cpu: usize, may_select: bool) -> Self {
        let here = || {
            let pmu = Pmu::open_registers().ok();
            Self {
                registers: registers(cores::model(cpu), pmu.as_ref(), may_select),
                after_idle: pmu.as_ref().map(|pmu| after_idle(pmu, cpu)),
                speed: pmu.and_then(|pmu| speed(&pmu, cpu).ok()),
            }
        };
        isolate::on_cpu(cpu, here).unwrap_or_default()
    }
}

fn registers(model: Model, pmu: Option<&Pmu>, may_select: bool) -> Vec<String> {
    let hardware = Native::user();
    let raw = |register| (format!("{register:?}").to_uppercase(), hardware.read(register));
    let full = pmu.filter(|pmu| pmu.status().is_ok_and(|status| status.access == Access::Full));
    let mut values = Vec::new();
    match (model, full) {
        (Model::Arm1176, None) => {}
        (Model::Arm1176, Some(_)) => values.push(raw(Register::Pmnc)),
        (_, None) => values.push(raw(Register::Pmuserenr)),
        (_, Some(pmu)) => {
            values.extend(
                [Register::Pmuserenr, Register::Pmcr, Register::Pmcntenset, Register::Pmovsclr].map(raw),
            );
            let advertised = pmu.model().is_armv8().then(|| hardware.common_events()).flatten();
            values.extend(
                ["PMCEID0".into(), "PMCEID1".into()].into_iter().zip(advertised.into_iter().flatten()),
            );
            if let Some(controls) = may_select.then(|| setup::controls(&hardware, pmu.model())).flatten() {
                values
                    .extend(pmu.model().has_modes().then(|| ("PMCCFILTR".into(), controls.pmccfiltr.into())));
                let event = |index| (format!("PMEVTYPER{index}"), setup::event_type(&hardware, index).into());
                values.extend((0..PMCR::N.read(controls.pmcr)).map(event));
            }
        }
    }
    values.iter().map(|(name, value)| format!("{name}={value:#010x}")).collect()
}

fn after_idle(pmu: &Pmu, cpu: usize) -> String {
    let before = cores::deep_idles(cpu);
    thread::sleep(NAP);
    let verdict = match pmu.status() {
        Ok(status) if status.ticking => "counts",
        Ok(_) => "stands still",
        Err(_) => "closed",
    };
    format!("{verdict} ({} deep idle entries)", cores::deep_idles(cpu) - before)
}

fn speed(pmu: &Pmu, cpu: usize) -> Result<String, Error> {
    let divider = pmu.status()?.divider;
    let megahertz = || {
        let (started, first) = (Instant::now(), pmu.cycles()?);
        while started.elapsed() < WORK {
            Native::user().spin(1000);
        }
        let steps = pmu.cycles()?.wrapping_sub(first) as u32;
        Ok(f64::from(steps) * f64::from(divider) / started.elapsed().as_secs_f64() / 1e6)
    };
    // The first turn gives the governor time to raise the clock.
    let measured = megahertz().and_then(|_: f64| megahertz())?;
    let stated = cores::kilohertz(cpu).map(|kilohertz| format!(" (cpufreq: {})", kilohertz / 1000));
    Ok(format!("{measured:.0} MHz{}", stated.unwrap_or_default()))
}
