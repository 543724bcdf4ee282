//! Single cases that the random test leaves out.

use super::core::Core;
use super::driver::Driver;
use super::pmu::{D, E, EL2, EVENTS, MACHINE, NOT_KERNEL, count_of, type_of};
use crate::lending::Register;
use crate::lending::lender::Side::User;
use crate::lending::lender::State;
use pmuboot_abi::Access;
use pmuboot_abi::loans::{CYCLES_DISTURBED, EVENTS_DISTURBED, MARKS};

fn booted(access: Access) -> Core {
    let mut core = Core::new(1, 6, false, access);
    core.reset();
    core
}

pub fn with_perf_on(index: u32, kind: u64, access: Access) -> Core {
    let mut core = booted(access);
    core.stop();
    core.add(index, kind, 1000);
    core.start(false);
    core
}

#[test]
fn the_states_follow_the_table() {
    let mut core = booted(Access::Full);
    let mut after = |event: fn(&mut Core)| {
        event(&mut core);
        core.lender.state
    };
    let read = |core: &mut Core| _ = core.read(User, Register::PMCCNTR).unwrap();
    assert_eq!(after(|_| ()), State::Idle);
    assert_eq!(after(read), State::Open);
    assert_eq!(after(|core| core.write(User, Register::PMCR, E).unwrap()), State::Open);
    assert_eq!(after(Core::stop), State::Idle);
    assert_eq!(after(|core| core.start(false)), State::Live);
    assert_eq!(after(read), State::Live);
    assert_eq!(after(|core| core.lender.sleep()), State::Asleep);
    assert_eq!(after(|core| core.lender.wake(false)), State::Live);
    assert_eq!(after(|core| core.lender.sleep()), State::Asleep);
    assert_eq!(after(Core::power_up), State::Idle);
}

#[test]
fn a_process_that_finds_the_kernel_stopped_takes_back_what_is_still_enabled() {
    let mut core = with_perf_on(0, 3, Access::Full);
    core.write(User, type_of(0), 2).unwrap();
    core.run(0, 10);
    core.stop();
    assert_eq!(core.read(User, count_of(0)), Some(0));
    core.run(0, 100);
    core.stop();
    core.start(false);
    core.run(0, 10);
    assert_eq!((core.read(User, count_of(0)), core.get(count_of(0))), (Some(200), 1060));
}

#[test]
fn a_divided_count_loses_no_cycles_to_samples() {
    let mut core = with_perf_on(31, 0, Access::Full);
    core.write(User, Register::PMCR, E | D).unwrap();
    for _ in 0..64 {
        core.run(0, 7);
        core.stop();
        core.put(Register::PMCCNTR, 5);
        core.start(false);
        core.read(User, Register::PMOVSCLR);
    }
    assert_eq!(core.read(User, Register::PMCCNTR), Some(7));
}

#[test]
fn marks_tell_of_loans_at_the_read_level_alone() {
    for (index, kind, access, expected) in [
        (0, 8, Access::Read, Some(EVENTS_DISTURBED)),
        (31, NOT_KERNEL, Access::Read, Some(EVENTS_DISTURBED)),
        (31, EL2, Access::Read, None),
        (0, 8, Access::Full, None),
    ] {
        for selected in 0..30 {
            let mut core = booted(access);
            core.write(User, Register::PMSELR, selected.into()).unwrap();
            core.stop();
            core.add(index, kind, 0);
            core.start(false);
            let expected = expected.filter(|_| MARKS.contains(&selected)).unwrap_or(selected);
            assert_eq!(core.read(User, Register::PMSELR), Some(expected.into()));

            // So does the loan's end, to a mark that was placed during it.
            core.write(User, Register::PMSELR, selected.into()).unwrap();
            core.stop();
            core.remove(index);
            assert_eq!(core.read(User, Register::PMSELR), Some(expected.into()));
        }
    }
}

#[test]
fn a_mark_tells_of_a_cycle_counter_that_showed_perfs_count() {
    let mut core = booted(Access::Read);
    core.write(User, Register::PMSELR, 24).unwrap();
    core.stop();
    core.add(31, 0, 0);
    core.start(true);
    assert_eq!(core.read(User, Register::PMSELR), Some(CYCLES_DISTURBED.into()));
}

#[test]
fn a_stand_in_of_either_width_loses_no_cycle_however_long_perf_runs() {
    const STEP: u64 = 0x3000_0001;
    for (long, has_interrupt) in [(false, true), (true, true), (false, false)] {
        let mut core = Core::new(1, 6, long, Access::Full);
        core.reset();
        core.stop();
        (0..5).for_each(|index| core.add(index, 0, 0));
        core.add(31, NOT_KERNEL, 0);
        core.start(false);
        for lap in 1..=40 {
            core.run(lap as u32 % 2, STEP);
            if !has_interrupt {
                assert_eq!(core.read(User, Register::PMCCNTR), Some(lap * STEP));
            } else if core.silicon.pmu.borrow().interrupting() {
                assert_eq!(core.get(Register::PMOVSCLR), 0, "it is none of perf's");
            }
            assert!(!core.silicon.pmu.borrow().interrupting());
        }
        assert_eq!(
            (core.read(User, Register::PMCCNTR), core.get(Register::PMCCNTR)),
            (Some(40 * STEP), 20 * STEP)
        );
    }
}

#[test]
fn a_reset_that_meets_an_open_core_leaves_the_users_counters_running() {
    let mut core = booted(Access::Full);
    core.read(User, Register::PMCCNTR);
    core.run(0, 50);
    core.reset();
    core.run(0, 50);
    assert_eq!(core.read(User, Register::PMCCNTR), Some(100));
    assert_eq!(core.read(User, Register::PMCNTENSET), Some(0x8000_003f));
}

#[test]
fn perfs_next_stop_mends_an_open_core_that_the_kernel_closed() {
    let mut core = booted(Access::Full);
    core.read(User, Register::PMCCNTR);
    core.put(Register::PMUSERENR, 0);
    assert_eq!(core.read(User, Register::PMCCNTR), None);
    core.stop();
    assert_eq!(core.read(User, Register::PMCCNTR), Some(0));
}

#[test]
fn a_core_with_fine_grained_traps_is_never_closed_by_the_kernel() {
    let mut core = booted(Access::Full);
    core.read(User, Register::PMCCNTR);
    core.silicon.traps_pmuserenr.set(true);
    core.put(Register::PMUSERENR, 0);
    assert_eq!(core.read(User, Register::PMCCNTR), Some(0));
    assert_eq!(core.lender.state, State::Open);
}

#[test]
fn the_kernel_cannot_open_a_locked_core() {
    let mut core = booted(Access::Off);
    core.silicon.locked.set(true);
    assert_eq!(core.read(User, Register::PMUSERENR), Some(0));
    core.put(Register::PMUSERENR, 0xf);
    assert_eq!(core.read(User, Register::PMCCNTR), None);
}

#[test]
fn no_number_or_selection_reaches_a_counter_that_the_core_lacks_or_one_of_perfs() {
    let mut core = with_perf_on(4, 3, Access::Full);
    let perfs = |core: &mut Core| {
        [count_of(4), type_of(4), Register::PMCR, Register::PMOVSSET].map(|it| core.get(it))
    };
    let before = perfs(&mut core);
    for selected in 0..32 {
        for number in (0..32).chain(64..128) {
            core.write(User, Register::PMSELR, selected).unwrap();
            core.write(User, Register(number), u64::MAX);
            assert_ne!(core.read(User, Register(number)), Some(1000));
            assert!(!core.silicon.pmu.borrow().interrupting());
        }
    }
    assert_eq!(perfs(&mut core), before);
}

#[test]
fn the_kernel_learns_of_the_machine_and_chains_at_el2() {
    let mut core = booted(Access::Full);
    assert_eq!([Register::PMMIR, Register::PMCEID1].map(|it| core.get(it)), [MACHINE, EVENTS[1]]);
    core.put(type_of(1), EL2 | 0x1e);
    assert_eq!(core.get(type_of(1)), EL2 | 0x1e);
}
