//! The run-once stage: program the PMU, prove that it counts, say so, and leave nothing behind.

#[cfg(target_os = "none")]
pub mod aarch32;
pub mod chain;
#[cfg(all(target_os = "none", not(armv6)))]
pub mod cortex_a8;
#[cfg(test)]
mod fake;
mod report;
pub mod ti;

use crate::console::Console;
use pmuboot_abi::block::{Block, Slot};
use pmuboot_abi::{Access, Options};
use report::Report;

/// Rounds of the two-instruction loop that proves the counters.
const ROUNDS: u32 = 1000;

/// A core's PMU.
pub trait Pmu {
    /// The number of the event "instruction executed".
    const INSTRUCTIONS: u16;

    /// Zeroes and starts every counter, with interrupts off. Counters beyond `events` count event 0.
    fn restart(&self, events: &[u16], divider: bool);

    /// The cycle counter and event counter 0.
    fn counts(&self) -> (u32, u32);

    /// Runs a loop of two instructions.
    fn spin(&self, rounds: u32);

    /// Opens or closes the PMU to User mode.
    fn set_user_access(&self, open: bool);

    /// Writes SDER.SUNIDEN. Secure state only.
    fn set_suniden(&self, on: bool);
}

/// What a board learnt about the conditions for counting events. `None` is "not known".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gates {
    /// The core is in Secure state.
    pub secure: bool,
    /// The debug domain's clock did not come up.
    pub clock_stuck: bool,
    /// Non-invasive debug is allowed.
    pub niden: Option<bool>,
}

/// Applies the options in `slot` and prints the outcome. Nothing in it can fail or wait for long.
pub fn run<P: Pmu>(pmu: &P, gates: Gates, slot: &Slot, console: &mut impl Console) {
    let decoded = Block::decode(&slot.0);
    let options = decoded.as_ref().map_or(&Options::CLOSED, |block| &block.options);
    if gates.secure {
        pmu.set_suniden(options.secure_counting);
    }

    pmu.restart(&[P::INSTRUCTIONS], false);
    pmu.spin(ROUNDS);
    let (cycles, instructions) = pmu.counts();

    // These cores have no read-only level, so anything short of `full` is closed.
    let open = options.access == Access::Full;
    pmu.restart(options.events.as_slice(), options.divider);
    pmu.set_user_access(open);

    let report = Report {
        gates,
        cycles,
        instructions,
        open,
        suniden: options.secure_counting,
        damaged: decoded.is_err(),
    };
    report.print(console, options.quiet);
}

#[cfg(test)]
mod tests {
    use super::fake::{Core, block};
    use super::*;
    use pmuboot_abi::{Events, block};

    const OPEN: Gates = Gates { secure: false, clock_stuck: false, niden: Some(true) };

    fn line(core: &Core, gates: Gates, block: [u8; block::BYTES]) -> String {
        let mut console = String::new();
        run(core, gates, &Slot(block), &mut console);
        console
    }

    #[test]
    fn the_proof_leaves_the_users_events_counting_from_zero() {
        let core = Core::default();
        let options = Options { events: Events::new(&[3, 4]).unwrap(), divider: true, ..Options::DEFAULT };
        assert_eq!(
            line(&core, OPEN, block(options)),
            "pmuboot: cycles on, events on, NIDEN high, user access full\r\n"
        );
        assert_eq!(*core.program.borrow(), (vec![3, 4], true));
        assert_eq!((core.counts(), core.user.get(), core.suniden.get()), ((0, 0), Some(true), None));
    }

    #[test]
    fn sder_is_written_in_secure_state_alone() {
        for secure_counting in [false, true] {
            let core = Core { secure: true, ..Core::default() };
            line(
                &core,
                Gates { secure: true, ..OPEN },
                block(Options { secure_counting, ..Options::DEFAULT }),
            );
            assert_eq!(core.suniden.get(), Some(secure_counting));
        }
    }

    #[test]
    fn only_full_access_opens_the_pmu() {
        for access in [Access::Off, Access::Read] {
            let core = Core::default();
            assert!(line(&core, OPEN, block(Options { access, ..Options::DEFAULT })).contains("access off"));
            assert_eq!(core.user.get(), Some(false));
        }
    }

    #[test]
    fn any_damage_to_the_block_closes_user_access_and_is_reported() {
        for at in 0..block::BYTES {
            let (core, mut bytes) = (Core::default(), block(Options { quiet: true, ..Options::DEFAULT }));
            bytes[at] ^= 0x10;
            assert!(line(&core, OPEN, bytes).ends_with("access off; the options block is damaged\r\n"));
            assert_eq!(core.user.get(), Some(false));
        }
    }

    #[test]
    fn quiet_prints_faults_alone() {
        let quiet = block(Options { quiet: true, ..Options::DEFAULT });
        assert_eq!(line(&Core::default(), OPEN, quiet), "");
        assert!(line(&Core { events_gated: true, ..Core::default() }, OPEN, quiet).contains("events OFF"));
    }
}
