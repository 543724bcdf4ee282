//! From facts to what `doctor` reports. Nothing here, or in what it calls, touches the machine.

use serde::Serialize;

use super::facts::{CoreFacts, Facts};
use super::{causes, notes};
use crate::probe::{Lent, Probe, UserAccess};
use crate::run::readiness::Readiness;
use pmuboot_system::firmware::{Boot, Image};

/// What `doctor --json` prints.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Any program can read right counts on every online core.
    pub ok: bool,
    /// Where the library and `pmuctl stat` can get counts.
    pub source: Option<&'static str>,
    /// `None` where pmuboot has opened the registers.
    pub run: Option<Readiness>,
    pub kernel: String,
    pub machine: String,
    pub firmware: Option<FirmwareReport>,
    /// The module's backend, if it is loaded.
    pub module: Option<String>,
    pub locked: Option<bool>,
    pub share: bool,
    pub perf_driver: Option<String>,
    pub perf_user_access: Option<bool>,
    pub cores: Vec<CoreReport>,
    pub notes: Vec<String>,
}

/// What pmuboot's firmware told the OS.
#[derive(Debug, Serialize)]
pub struct FirmwareReport {
    pub board: Option<String>,
    pub declined: Option<String>,
    pub version: Option<String>,
    /// As `pmuboot` takes them.
    pub options: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct CoreReport {
    pub cpu: usize,
    pub online: bool,
    pub core: Option<&'static str>,
    pub readable: bool,
    pub counting: bool,
    #[serde(flatten)]
    pub details: Details,
    pub owner: Option<String>,
    pub cause: Option<String>,
    pub remedy: Option<String>,
}

/// Each is `None` where it could not be found out.
#[derive(Debug, Default, Serialize)]
pub struct Details {
    pub events_counting: Option<bool>,
    pub access: Option<UserAccess>,
    pub test_event: Option<String>,
    pub event_counters: Option<usize>,
    pub width: Option<u32>,
    pub divider: Option<u32>,
    pub leftovers: Option<Vec<String>>,
    pub lent: Option<Lent>,
}

pub fn diagnose(facts: &Facts) -> Diagnosis {
    let cores: Vec<_> = facts.cores.iter().map(|core| diagnose_core(facts, core)).collect();
    Diagnosis {
        ok: cores.iter().all(|core| core.cause.is_none() || !core.online),
        source: match &facts.run {
            Some(run) => run.perf_counts.then_some("perf"),
            None => cores.iter().any(|core| core.readable).then_some("registers"),
        },
        run: facts.run.clone(),
        kernel: facts.system.kernel.release.clone(),
        machine: facts.system.kernel.machine.clone(),
        firmware: firmware(&facts.system.firmware),
        module: facts.module.as_ref().map(|module| module.backend.clone()),
        locked: facts.module.as_ref().map(|module| module.locked),
        share: facts.shares(),
        perf_driver: facts.perf.driver.clone(),
        perf_user_access: facts.perf.user_access,
        notes: notes::all(facts),
        cores,
    }
}

fn firmware(firmware: &Boot) -> Option<FirmwareReport> {
    let Boot { board, declined, version, image, .. } = firmware.clone();
    let options = image.and_then(Result::ok).as_ref().map(Image::to_string);
    (board.is_some() || declined.is_some()).then_some(FirmwareReport { board, declined, version, options })
}

fn diagnose_core(facts: &Facts, core: &CoreFacts) -> CoreReport {
    let probe = core.answer();
    let (cause, remedy) = causes::trouble(facts, core).unzip();
    CoreReport {
        cpu: core.cpu,
        online: core.probe.is_some(),
        core: core.probe.is_some().then(|| core.model.name()),
        readable: probe.is_some_and(|probe| probe.access != UserAccess::Off),
        counting: probe.is_some_and(|probe| probe.ticking),
        details: details(probe),
        owner: probe.map(|probe| owner(facts, probe)),
        cause,
        remedy,
    }
}

fn details(probe: Option<&Probe>) -> Details {
    let Some(probe) = probe.cloned() else {
        return Details { events_counting: Some(false), ..Details::default() };
    };
    Details {
        events_counting: probe.events_counting,
        access: Some(probe.access),
        test_event: probe.test_event,
        event_counters: probe.event_counters,
        width: probe.width,
        divider: probe.divider,
        leftovers: (probe.access == UserAccess::Full).then_some(probe.leftovers),
        lent: probe.lent,
    }
}

fn owner(facts: &Facts, probe: &Probe) -> String {
    if let Some(lent) = probe.lent.as_ref().filter(|lent| lent.any()) {
        format!("the pmuboot monitor; perf holds {lent}")
    } else if let Some(rivals) = facts.rivals(probe) {
        format!("perf, in {rivals}")
    } else if facts.has_monitor() {
        "the pmuboot monitor".into()
    } else if facts.module.is_some() {
        "the pmuboot module".into()
    } else if probe.ticking {
        "firmware or another module".into()
    } else if let Some(driver) = &facts.perf.driver {
        format!("the kernel's perf driver ({driver})")
    } else {
        "nobody".into()
    }
}
