//! The calling core's PMU against its clean set-up: what a program left behind, and putting that right.
//!
//! The caller has `full` access. An ARM11 has nothing here that the library does not restart itself.

use pmuboot_abi::clean::{self, Controls, Leftover};
use pmuboot_abi::pmu::{CYCLE_COUNTER, PMCR, PMEVTYPER};
use pmuboot_boards::Board;
use pmuboot_counters::Model;
use pmuboot_counters::hardware::{Hardware, Register};
use pmuboot_system::firmware::Boot;
use pmuboot_system::kernel::Kernel;

use crate::cores;
use crate::module::Module;

/// What a core starts with on this machine.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// `None` where nothing says, and then whatever is found stays.
    pub divider: Option<bool>,
    /// The image's `--event`s. The other counters are free for any program.
    pub events: Vec<u16>,
    pub long_cycles: bool,
    /// EL2 is pmuboot's own, and is kept out of the counts.
    pub el2_monitor: bool,
    /// Linux uses EL2, and pmuboot had the counters count there.
    pub counts_el2: bool,
}

impl Setup {
    pub fn of(firmware: &Boot, module: Option<&Module>, kernel: &Kernel) -> Self {
        let (options, board) = (firmware.options(), firmware.board.as_deref());
        Self {
            divider: options.map(|options| options.divider && cores::have_divider()),
            events: options.map(|options| options.events.as_slice().to_vec()).unwrap_or_default(),
            long_cycles: kernel.is_64_bit(),
            el2_monitor: board.and_then(pmuboot_boards::find).is_some_and(Board::can_share)
                || module.is_some_and(Module::has_el2_monitor),
            counts_el2: kernel.kvm && (board.is_some() || module.is_some()),
        }
    }

    pub fn now() -> Self {
        Self::of(&Boot::now(), Module::find().as_ref(), &Kernel::now())
    }

    fn clean(&self, found: Controls, el2: bool) -> Controls {
        Controls {
            pmcr: clean::control(self.divider.unwrap_or(clean::divides(found.pmcr)), self.long_cycles),
            pmcntenset: clean::enables(PMCR::N.read(found.pmcr)),
            pmccfiltr: clean::filter(el2),
        }
    }

    /// What is amiss in the control registers.
    pub fn leftovers(&self, machine: &impl Hardware, model: Model) -> Vec<Leftover> {
        let Some(found) = controls(machine, model) else { return Vec::new() };
        found.leftovers(self.clean(found, self.counts_el2)).collect()
    }

    /// The counters that no longer count the image's event in every mode.
    pub fn changed_events(&self, machine: &impl Hardware, model: Model) -> Vec<u32> {
        let counters = controls(machine, model).map_or(0, |found| PMCR::N.read(found.pmcr));
        let changed = |&(index, &event): &(u32, &u16)| {
            let found = event_type(machine, index);
            (found as u16 ^ event) & model.last_event() != 0
                || clean::leaves_out(found, clean::filter(self.counts_el2))
        };
        (0..counters).zip(&self.events).filter(changed).map(|(index, _)| index).collect()
    }

    /// Starts every counter, and takes away whatever changes the cycle count. The counts stay.
    pub fn restore_controls(&self, machine: &impl Hardware, model: Model) {
        let Some(found) = controls(machine, model) else { return };
        // Where there is no EL2, asking for it does no harm.
        let clean = self.clean(found, !self.el2_monitor);
        if model.has_modes() {
            selected(machine, CYCLE_COUNTER, || machine.write(Register::Pmxevtyper, clean.pmccfiltr));
        }
        machine.write(Register::Pmcr, clean.pmcr);
        machine.write(Register::Pmcntenset, clean.pmcntenset);
        machine.barrier();
    }

    /// Puts the image's events back, and has the other counters count theirs in every mode.
    pub fn restore_events(&self, machine: &impl Hardware, model: Model) {
        let counters = controls(machine, model).map_or(0, |found| PMCR::N.read(found.pmcr));
        let filter = if model.has_modes() { clean::filter(!self.el2_monitor) } else { 0 };
        for index in 0..counters {
            let found = PMEVTYPER::EVENT.read(event_type(machine, index));
            let event = self.events.get(index as usize).map_or(found, |&event| event.into());
            selected(machine, index, || machine.write(Register::Pmxevtyper, event | filter));
        }
    }
}

/// `None` on an ARM11.
pub fn controls(machine: &impl Hardware, model: Model) -> Option<Controls> {
    (model != Model::Arm1176).then(|| Controls {
        pmcr: machine.read(Register::Pmcr) as u32,
        pmcntenset: machine.read(Register::Pmcntenset) as u32,
        pmccfiltr: if model.has_modes() { event_type(machine, CYCLE_COUNTER) } else { 0 },
    })
}

/// A counter's PMEVTYPER, or the cycle counter's filter.
pub fn event_type(machine: &impl Hardware, index: u32) -> u32 {
    selected(machine, index, || machine.read(Register::Pmxevtyper) as u32)
}

/// Runs `access` with a counter selected. Another program's sample may depend on PMSELR, so that is put back.
pub fn selected<T>(machine: &impl Hardware, index: u32, access: impl FnOnce() -> T) -> T {
    let select = |index| {
        machine.write(Register::Pmselr, index);
        machine.barrier();
    };
    let before = machine.read(Register::Pmselr) as u32;
    select(index);
    let result = access();
    select(before);
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::Fake;

    const A53: Model = Model::CortexA53;
    const NSH: u32 = PMEVTYPER::NSH::SET.value;

    fn image() -> Setup {
        Setup {
            divider: Some(false),
            events: vec![8],
            long_cycles: true,
            el2_monitor: false,
            counts_el2: true,
        }
    }

    #[test]
    fn whatever_a_program_leaves_is_named_and_undone() {
        let fake = Fake::with_counters(2);
        fake.pmcr.set(0x228);
        fake.pmcntenset.set(0);
        fake.pmselr.set(1);
        for index in [0, 1, 31] {
            fake.types[index].set(0x8000_0000 | index as u32 & 1);
        }
        assert_eq!(image().leftovers(&&fake, A53).len(), 7);
        assert_eq!(image().changed_events(&&fake, A53), [0]);

        image().restore_controls(&&fake, A53);
        image().restore_events(&&fake, A53);
        assert_eq!((fake.pmcr.get(), fake.pmcntenset.get(), fake.pmselr.get()), (0x41, 0x8000_0003, 1));
        assert_eq!([0, 1, 31].map(|index| fake.types[index].get()), [NSH | 8, NSH | 1, NSH]);
        assert!(image().leftovers(&&fake, A53).is_empty() && image().changed_events(&&fake, A53).is_empty());
    }

    #[test]
    fn a_divider_stays_unless_the_image_is_known_to_lack_it() {
        let fake = Fake::with_counters(1);
        fake.pmcr.set(0x9);
        let unknown = Setup { divider: None, counts_el2: false, ..image() };
        assert!(unknown.leftovers(&&fake, A53).is_empty());
        unknown.restore_controls(&&fake, A53);
        assert_eq!(fake.pmcr.get(), 0x9);
        assert_eq!(image().leftovers(&&fake, A53), [Leftover::Divider]);
    }

    #[test]
    fn no_filter_is_written_where_it_would_count_the_monitor_or_does_not_exist() {
        for (setup, model) in [(Setup { el2_monitor: true, ..image() }, A53), (image(), Model::CortexA8)] {
            let fake = Fake::with_counters(1);
            setup.restore_controls(&&fake, model);
            setup.restore_events(&&fake, model);
            assert_eq!([0, 31].map(|index| fake.types[index].get()), [8, 0]);
        }
    }
}
