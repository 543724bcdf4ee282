//! Everything that a diagnosis rests on.

use pmuboot_boards::Board;
use pmuboot_counters::{Model, Native};
use pmuboot_install::{Route, Stale};
use pmuboot_system::System;
use pmuboot_system::tree::Tree;

use crate::confinement::Confinement;
use crate::cpus::{CpuList, Cpus};
use crate::isolate::{self, Failure};
use crate::module::Module;
use crate::perf_driver::Perf;
use crate::probe::{self, Probe, UserAccess};
use crate::run::readiness::Readiness;
use crate::setup::Setup;
use crate::{cores, debug_clock};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub system: System,
    pub confinement: Option<Confinement>,
    /// The CPUs of our cpuset, if the machine has others.
    pub cpuset: Option<CpuList>,
    pub perf: Perf,
    pub module: Option<ModuleFacts>,
    pub cores: Vec<CoreFacts>,
    /// What `pmuboot install` would do, and what it would with `--share`.
    pub route: Option<Route>,
    pub sharing_route: Option<Route>,
    pub stale: Vec<Stale>,
    /// `None` where it was not tried.
    pub run: Option<Readiness>,
}

#[derive(Clone, Debug, Default)]
pub struct ModuleFacts {
    pub backend: String,
    pub monitor: bool,
    pub locked: bool,
    pub dbgauthstatus: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CoreFacts {
    pub cpu: usize,
    pub model: Model,
    /// `None` if the core is offline.
    pub probe: Option<Result<Probe, Failure>>,
}

impl CoreFacts {
    /// What the core said, if it answered.
    pub fn answer(&self) -> Option<&Probe> {
        self.probe.as_ref()?.as_ref().ok()
    }
}

impl Facts {
    pub fn of_everything(cpus: &Cpus) -> Self {
        let facts = Self::gather(cpus, &cpus.present);
        // Trying perf would take the counters from whatever has opened them.
        let run = (!facts.was_opened()).then(Readiness::now);
        Self { run, stale: pmuboot_install::stale(&facts.system), ..facts }
    }

    /// What explains the state of some cores.
    pub fn gather(cpus: &Cpus, chosen: &CpuList) -> Self {
        let (system, perf, module) = (System::now(), Perf::now(), Module::find());
        let setup = Setup::of(&system.firmware, module.as_ref(), &system.kernel);
        let probe = |cpu| {
            let control = || module.as_ref().and_then(|module| module.control(cpu).ok());
            let may_program = !perf.is_exposed(&system.kernel);
            // The module is asked from that core, so that a stuck one costs only this answer.
            isolate::on_cpu(cpu, || probe::examine(Native::user, &setup, control(), may_program)).flatten()
        };
        let cores = chosen.iter().map(|cpu| CoreFacts {
            cpu,
            model: cores::model(cpu),
            probe: cpus.online.contains(cpu).then(|| probe(cpu)),
        });
        Self {
            cores: cores.collect(),
            confinement: Confinement::now(),
            cpuset: cpus.are_confined().then(|| cpus.online.clone()),
            route: Some(pmuboot_install::choose(&system, false)),
            sharing_route: Some(pmuboot_install::choose(&system, true)),
            stale: Vec::new(),
            run: None,
            module: module.map(|module| ModuleFacts {
                monitor: module.has_monitor(),
                locked: module.is_locked(),
                dbgauthstatus: module.dbgauthstatus(),
                backend: module.backend,
            }),
            system,
            perf,
        }
    }

    /// A monitor has left its mark, or has answered the module or a probe.
    pub fn has_monitor(&self) -> bool {
        self.system.firmware.board.is_some()
            || self.module.as_ref().is_some_and(|module| module.monitor)
            || self.shares()
    }

    /// Something has opened the PMU in this boot, even if a boot loader's own tree has no mark of it.
    pub fn was_opened(&self) -> bool {
        let latched = self.perf.blind && self.system.kernel.is_64_bit();
        self.has_monitor()
            || self.module.is_some()
            || latched
            || self.answers().any(|probe| probe.access != UserAccess::Off)
    }

    /// The monitor lends counters to perf, so that perf's driver and its events are no trouble.
    pub fn shares(&self) -> bool {
        self.system.firmware.shares() || self.answers().any(|probe| probe.lent.is_some())
    }

    pub fn is_locked(&self) -> bool {
        self.module.as_ref().is_some_and(|module| module.locked)
            || self.system.firmware.options().is_some_and(|options| options.lock)
    }

    /// The kernel's PMU driver, if it can take the PMU from raw readers.
    pub fn rival_driver(&self) -> Option<&str> {
        self.perf.driver.as_deref().filter(|_| !self.shares())
    }

    /// The processes that may have taken this core's PMU. An arm64 kernel closes user access while perf
    /// counts, so open access there proves that their events are of other kinds.
    pub fn rivals(&self, probe: &Probe) -> Option<String> {
        let possible = self.rival_driver().is_some() && (!probe.ticking || !self.system.kernel.is_64_bit());
        (possible && !self.perf.users.is_empty()).then(|| self.perf.users.join(", "))
    }

    /// Whether a board of pmuboot's is made for this SoC, and is one that `test` picks.
    pub fn is_board(&self, test: impl Fn(&Board) -> bool) -> bool {
        self.system.tree.iter().flat_map(Tree::boards).any(test)
    }

    pub fn has_debug_clock(&self) -> bool {
        debug_clock::gates_the_counters(self.system.tree.as_ref())
    }

    pub fn answers(&self) -> impl Iterator<Item = &Probe> {
        self.cores.iter().filter_map(CoreFacts::answer)
    }
}
