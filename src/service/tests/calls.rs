use super::{UNLATCHED, el3};
use crate::fake::{self, ARMV7, EL3};
use crate::platform::Platform;
use crate::{pmu, request};
use pmuboot_abi::smc::id::*;
use pmuboot_abi::{Events, Options};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

const ALL: usize = 0xffff_ffff;

#[test]
fn a_starting_core_overwrites_every_unknown_reset_value() {
    let events = Events::new(&[0x08, 0x11]).unwrap();
    let pmu = el3(Options { events, ..UNLATCHED }, 1)[0].registers().clone();
    assert_eq!((pmu.pmcr, pmu.enabled, pmu.pmuserenr), (0x3041, 0x8000_003f, 0xf));
    assert_eq!((pmu.interrupts, pmu.overflows, pmu.pmselr, pmu.counts), (0, 0, 0, [0; 32]));
    assert_eq!(
        [pmu.types[0], pmu.types[1], pmu.types[5], pmu.types[31]],
        [8, 0x11, 0, 0].map(|n| n | 1 << 27)
    );
    assert_eq!(el3(Options { divider: true, ..UNLATCHED }, 1)[0].registers().pmcr, 0x3009);
}

#[test]
fn access_changes_on_the_named_cores_and_waits_for_those_that_are_off() {
    let cores = el3(UNLATCHED, 3);
    assert_eq!(cores[1].call(SET_ACCESS, [0, 0, 0]).0, 0);
    assert_eq!(cores[1].call(SET_ACCESS, [1, 0b1100, 0]).0, 0);
    assert_eq!(cores[0].call(SET_EVENT, [5, ALL, 0x4000_0003]).0, 0);
    assert_eq!(cores[0].call(GET_STATE, [3, 7, 7]), (-6, [3, 7, 7]));
    pmu::start(cores[3]);
    assert_eq!(cores.map(|core| core.registers().pmuserenr), [0xf, 0, 0xc, 0xc]);
    assert_eq!(cores.map(|core| core.registers().types[5]), [0x4000_0003; 4]);
}

#[test]
fn state_and_counts_come_from_the_other_cores_registers() {
    let cores = el3(UNLATCHED, 4);
    let mut pmu = cores[2].registers();
    (pmu.pmuserenr, pmu.enabled, pmu.pmselr, pmu.counts[31], pmu.counts[1]) = (0xc, 2, 3, 0x5_0000_0006, 77);
    drop(pmu);
    assert_eq!(cores[0].call(GET_STATE, [2, 0, 0]), (0, [1, 0x3041, 2]));
    assert_eq!(cores[0].call(READ_COUNTER, [2, 31, 9]), (0, [6, 5, 9]));
    assert_eq!(cores[2].call(READ_COUNTER, [2, 1, 9]), (0, [77, 0, 9]));
    assert_eq!(cores[2].registers().pmselr, 3);
    assert_eq!(cores[0].call(GET_ENTRIES, [2, 0, 0]), (0, [2, 0, 0]));
}

#[test]
fn a_refused_call_changes_nothing() {
    let cores = el3(UNLATCHED, 4);
    let before = cores.map(|core| core.registers().clone());
    let refuse =
        |function, arguments, code| assert_eq!(cores[0].call(function, arguments), (code, arguments));
    refuse(SET_ACCESS, [3, 0, 0], -3);
    refuse(SET_ACCESS, [0, 0b1_0001, 0], -3);
    refuse(SET_EVENT, [6, 0, 8], -3);
    refuse(SET_EVENT, [31, 0, 8], -3);
    refuse(GET_STATE, [4, 0, 0], -3);
    refuse(READ_COUNTER, [0, 6, 0], -3);
    refuse(GET_ENTRIES, [ALL, 0, 0], -3);
    for unknown in [0x8300_0007, 0x8300_0101, 0x8300_ff00, 0xc300_0001, 0x8301_0001, 0x0300_0001] {
        refuse(unknown, [0, 0, 0], -1);
    }
    assert_eq!(cores[3].call(LOCK, [0; 3]).0, 0);
    refuse(SET_ACCESS, [0, 0, 0], -4);
    refuse(SET_ACCESS, [0, ALL, 0], -4);
    refuse(SET_EVENT, [0, 0, 8], -4);
    assert_eq!(cores.map(|core| core.registers().clone()), before);
}

#[test]
fn armv7_has_no_read_level_and_no_long_cycle_counter() {
    let [core, ..] = fake::boot::<ARMV7>(Options::DEFAULT, 1, true);
    assert_eq!(core.call(SET_ACCESS, [1, 0, 0]).0, -3);
    assert_eq!(core.call(GET_STATE, [0, 0, 0]), (0, [2, 0x3001, 0x8000_003f]));
    assert_eq!(core.registers().pmuserenr, 1);
}

#[test]
fn without_a_pmu_no_call_touches_one() {
    let [core, ..] = fake::boot::<EL3>(Options::DEFAULT, 4, false);
    let (code, [flags, cores, counters]) = core.call(INFO, [0; 3]);
    assert_eq!((code, flags & 1, cores, counters), (0, 0, 4, 0));
    for function in SET_ACCESS..=LOCK {
        assert_eq!(core.call(function, [0; 3]).0, -1);
    }
}

#[test]
fn a_silent_core_times_out_and_its_late_answer_goes_to_no_other_call() {
    let cores = el3(UNLATCHED, 4);
    cores[0].board.attentive.store(0b1101, SeqCst);
    cores[0].board.time_passes.store(true, SeqCst);
    assert_eq!(cores[0].call(SET_ACCESS, [0, ALL, 0]).0, -5);
    assert_eq!(cores.map(|core| core.registers().pmuserenr), [0, 0xf, 0, 0]);
    assert_eq!(cores[2].call(READ_COUNTER, [1, 31, 0]), (-5, [1, 31, 0]));

    request::serve(cores[1]);
    cores[0].board.attentive.store(0b1111, SeqCst);
    assert_eq!(cores[2].call(GET_STATE, [1, 0, 0]), (0, [0, 0x3041, 0x8000_003f]));
}

#[test]
fn a_call_that_does_not_get_the_lock_changes_nothing() {
    let cores = el3(UNLATCHED, 4);
    cores[0].board.time_passes.store(true, SeqCst);
    cores[3].me().ticket.set(2);
    assert_eq!([cores[0].call(SET_ACCESS, [0, ALL, 0]).0, cores[0].call(LOCK, [0; 3]).0], [-5, -5]);
    assert_eq!(cores.map(|core| (core.registers().pmuserenr, core.me().access.get())), [(0xf, 2); 4]);

    cores[3].me().ticket.set(0);
    assert_eq!(cores[0].call(SET_ACCESS, [0, ALL, 0]).0, 0);
}

#[test]
fn a_core_whose_slot_is_still_full_misses_the_call_until_it_is_made_again() {
    let cores = el3(UNLATCHED, 4);
    cores[0].board.attentive.store(0b1101, SeqCst);
    cores[0].board.time_passes.store(true, SeqCst);
    assert_eq!(cores[0].call(GET_STATE, [1, 0, 0]).0, -5);
    assert_eq!(cores[0].call(SET_ACCESS, [0, ALL, 0]).0, -5);
    request::serve(cores[1]);
    assert_eq!(cores.map(|core| core.registers().pmuserenr), [0, 0xf, 0, 0]);

    cores[0].board.attentive.store(0b1111, SeqCst);
    assert_eq!(cores[0].call(SET_ACCESS, [0, ALL, 0]).0, 0);
    assert_eq!(cores[1].registers().pmuserenr, 0);
}

#[test]
fn an_index_is_checked_against_the_core_that_it_is_for() {
    let cores = el3(UNLATCHED, 2);
    (cores[2].registers().counters, cores[3].registers().counters) = (4, 8);
    cores[2..].iter().copied().for_each(pmu::start);
    assert_eq!(cores.map(|core| core.registers().enabled & 0xff), [0x3f, 0x3f, 0x0f, 0xff]);

    assert_eq!(cores[0].call(SET_EVENT, [5, ALL, 8]).0, -3);
    assert_eq!(cores[0].registers().types[5], 1 << 27);
    assert_eq!([cores[0].call(READ_COUNTER, [2, 4, 0]).0, cores[2].call(SET_EVENT, [4, 0, 8]).0], [-3, -3]);
    assert_eq!(
        [cores[0].call(READ_COUNTER, [3, 7, 0]).0, cores[0].call(SET_EVENT, [7, 0b1000, 8]).0],
        [0, 0]
    );
    assert_eq!(cores[3].registers().types[7], 8);
}

#[test]
fn a_core_without_aarch32_is_not_told_to_divide() {
    let [_, core, ..] = el3(Options { divider: true, ..UNLATCHED }, 1);
    core.registers().has_divider = false;
    pmu::start(core);
    assert_eq!(core.registers().pmcr, 0x3041);
}

#[test]
fn cores_that_all_ask_each_other_at_once_get_whole_answers() {
    let cores = el3(UNLATCHED, 4);
    cores[0].board.attentive.store(0, SeqCst);
    for (number, core) in cores.iter().enumerate() {
        core.registers().counts[31] = 0x1_0000_0001 * number as u64;
    }
    let busy = AtomicUsize::new(cores.len());
    thread::scope(|scope| {
        for (seed, core) in cores.into_iter().enumerate() {
            let busy = &busy;
            scope.spawn(move || {
                let mut random = fastrand::Rng::with_seed(seed as u64);
                let good = (0..100).all(|_| {
                    let target = random.usize(..4);
                    core.call(READ_COUNTER, [target, 31, 0]) == (0, [target, target, 0])
                        && core.call(SET_EVENT, [0, ALL, random.usize(..0x100)]).0 == 0
                });
                busy.fetch_sub(1, SeqCst);
                while busy.load(SeqCst) != 0 {
                    request::serve(core);
                    thread::yield_now();
                }
                assert!(good);
            });
        }
    });
    let events = cores.map(|core| core.registers().types[0]);
    assert_eq!(events, [events[0]; 4]);
}
