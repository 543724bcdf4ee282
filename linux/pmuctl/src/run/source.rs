//! perf's hardware events on this machine, checked before a program is let loose on them.

use std::cell::OnceCell;
use std::{fs, iter};

use pmuboot_abi::pmu::MAX_EVENT_COUNTERS;
use pmuboot_counters::hardware::Hardware;
use pmuboot_counters::perf::{self, Attributes, Errno, Target, Unit};
use pmuboot_counters::{Model, Modes, Native};

use super::gauge::Gauge;
use super::virtual_pmu::Design;
use crate::cores;
use crate::refusal::{self, Refusal};
use crate::{cpus, debug_clock};
use pmuboot_system::tree::Tree;

const INST_RETIRED: u16 = 0x08;

pub struct Source {
    units: Vec<Unit>,
    modes: Modes,
    design: OnceCell<Design>,
    events_count: OnceCell<Result<(), Refusal>>,
}

impl Source {
    pub fn find() -> Result<Self, Refusal> {
        let units: Vec<_> = perf::units().collect();
        if units.first().ok_or_else(refusal::no_driver)?.name().starts_with("armv6") {
            let cause = "an ARM11's counters have other registers, which `pmuctl run` does not serve";
            return Err(Refusal::new(cause, "run `sudo pmuboot install`"));
        }
        let allowed = cpus::allowed().map_err(|error| Refusal::unexpected("list the cores", error))?;
        let covered: cpus::CpuList =
            allowed.iter().filter(|&cpu| units.iter().any(|unit| unit.has_core(cpu))).collect();
        if covered != allowed {
            let all: cpus::CpuList = units.iter().flat_map(Unit::cores).collect();
            let remedy = format!("keep to those with `taskset -c {all} pmuctl run`");
            return Err(Refusal::new(format!("perf drives the PMU of cpu{all} only"), remedy));
        }

        let mut source =
            Self { units, modes: Modes::User, design: OnceCell::new(), events_count: OnceCell::new() };
        let trial = source.cycles(Target::THIS_THREAD).or_else(|errno| {
            // How old and new kernels say that a core has no mode filter.
            if ![libc::EOPNOTSUPP, libc::EINVAL].contains(&errno.0) {
                return Err(errno);
            }
            source.modes = Modes::All;
            source.cycles(Target::THIS_THREAD)
        });
        const STILL: &str = "perf's count of cycles stays at 0";
        match moves(trial)? {
            true => Ok(source),
            false if source.has_debug_clock() => Err(debug_clock::blame(STILL)),
            false => Err(Refusal::new(
                format!("{STILL}: firmware, a hypervisor or an emulator keeps the PMU from counting"),
                "file the output of `pmuctl report`",
            )),
        }
    }

    pub fn cycles(&self, target: Target) -> Result<Gauge, Errno> {
        Gauge::open(self.units.iter().map(|unit| unit.cycles().in_modes(self.modes)), target)
    }

    pub fn event(&self, number: u16, target: Target) -> Result<Gauge, Errno> {
        Gauge::open(self.units.iter().map(|unit| self.raw(unit, number)), target)
    }

    fn raw(&self, unit: &Unit, number: u16) -> Attributes {
        Attributes::new(unit.kind(), number.into()).in_modes(self.modes)
    }

    /// Refuses where every event would stay at 0 for a reason that is known.
    pub fn check_events(&self) -> Result<(), Refusal> {
        let check = || match self.has_debug_clock() && !moves(self.event(INST_RETIRED, Target::THIS_THREAD))?
        {
            true => Err(debug_clock::blame("cycles count, but perf's count of instructions stays at 0")),
            false => Ok(()),
        };
        self.events_count.get_or_init(check).clone()
    }

    fn has_debug_clock(&self) -> bool {
        self.units[0].model() == Model::CortexA8 && debug_clock::gates_the_counters(Tree::now().as_ref())
    }

    /// The PMU, if all cores have the same. Each kind has a counter of its own, with another value.
    pub fn only_unit(&self) -> Option<&Unit> {
        self.units.first().filter(|_| self.units.len() == 1)
    }

    pub fn is_pmuv3(&self) -> bool {
        !self.units[0].name().starts_with("armv7")
    }

    /// Whether a trap's own work is in the counts, and has to be taken off.
    pub fn counts_traps(&self) -> bool {
        self.modes == Modes::All
    }

    pub fn coverage(&self) -> &'static str {
        if self.counts_traps() {
            "each thread's own, with the kernel's work for it. This core has no mode filter, so the cost of \
             each read is estimated and taken off, and short intervals are rough"
        } else {
            "each thread's own, in user mode"
        }
    }

    /// What all kinds of core have in common.
    pub fn design(&self) -> &Design {
        self.design.get_or_init(|| Design {
            counters: self.units.iter().map(|unit| self.counters(unit)).min().unwrap_or(0),
            pmceid: self.units.iter().map(advertised).fold([!0; 2], |a, b| [a[0] & b[0], a[1] & b[1]]),
            pmuv3: self.is_pmuv3(),
            has_divider: cores::have_divider(),
        })
    }

    /// perf does not tell the number, but refuses a group that would not fit.
    fn counters(&self, unit: &Unit) -> usize {
        let leader = unit.cycles().in_modes(self.modes).disabled().open(Target::THIS_THREAD, None);
        let Ok(leader) = leader else { return 0 };
        let member = || self.raw(unit, INST_RETIRED).open(Target::THIS_THREAD, Some(&leader)).ok();
        let members: Vec<_> = iter::from_fn(member).take(MAX_EVENT_COUNTERS).collect();
        members.len()
    }
}

fn moves(trial: Result<Gauge, Errno>) -> Result<bool, Refusal> {
    let total = trial.and_then(|gauge| {
        Native::user().spin(1000);
        gauge.total()
    });
    Ok(total.map_err(refusal::explain)? > 0)
}

/// PMCEID0 and PMCEID1, from the driver's list of the common events that it found there.
fn advertised(unit: &Unit) -> [u64; 2] {
    let files = fs::read_dir(format!("/sys/bus/event_source/devices/{}/events", unit.name()));
    let number = |file: fs::DirEntry| {
        usize::from_str_radix(fs::read_to_string(file.path()).ok()?.trim().strip_prefix("event=0x")?, 16).ok()
    };
    // The driver leaves out SW_INCR, which the virtual PMU counts itself.
    let mut pmceid = [1, 0];
    for event in files.into_iter().flatten().flatten().filter_map(number) {
        const EXTENDED: usize = 0x4000;
        if event & !EXTENDED < 64 {
            pmceid[event / 32 % 2] |= 1 << (event % 32 + event / EXTENDED * 32);
        }
    }
    pmceid
}
