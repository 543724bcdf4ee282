use super::{UNLATCHED, el3};
use crate::fake::{Exit, RAM, Registers, exit};
use crate::psci::wait_for_cpu_on;
use pmuboot_abi::Options;
use std::thread;

const SUSPEND: u32 = 0xc400_0001;
const OFF: u32 = 0x8400_0002;
const ON: u32 = 0xc400_0003;
const AFFINITY_INFO: u32 = 0xc400_0004;
const MIGRATE_INFO_TYPE: u32 = 0x8400_0006;
const FEATURES: u32 = 0x8400_000a;
const ENTRY: usize = RAM.base as usize + 0x100;

#[test]
fn a_core_goes_from_off_to_on_and_back() {
    let [boot, core, ..] = el3(Options::DEFAULT, 1);
    let affinity = || boot.call(AFFINITY_INFO, [1, 0, 0]).0;
    assert_eq!((affinity(), exit(|| wait_for_cpu_on(core))), (1, Exit::Asleep));
    assert_eq!(boot.call(ON, [1, ENTRY, 42]).0, 0);
    assert_eq!((affinity(), boot.call(ON, [1, ENTRY + 4, 43]).0), (2, -5));
    assert_eq!(exit(|| wait_for_cpu_on(core)), Exit::Entered(ENTRY, 42));
    assert!(core.registers().trapped);
    assert_eq!((affinity(), boot.call(ON, [1, ENTRY, 0]).0), (0, -4));
    assert_eq!((exit(|| core.call(OFF, [0; 3])), affinity()), (Exit::Asleep, 1));
}

#[test]
fn cpu_on_checks_its_arguments_at_the_calls_width() {
    let [boot, ..] = el3(UNLATCHED, 1);
    let junk = 0xabcd << 32;
    for entry in [0, ENTRY + 2, RAM.end() as usize, junk | ENTRY] {
        assert_eq!(boot.call(ON, [1, entry, 0]).0, -9);
    }
    for target in [4, 0x100, junk | 1] {
        assert_eq!(boot.call(ON, [target, ENTRY, 0]).0, -2);
    }
    assert_eq!(boot.call(0x8400_0003, [junk | 1, junk | ENTRY, 0]).0, 0);
    // The fake's core 3 gets no power.
    assert_eq!((boot.call(ON, [3, ENTRY, 0]).0, boot.call(AFFINITY_INFO, [3, 0, 0]).0), (-6, 1));
}

#[test]
fn one_of_racing_cpu_on_calls_wins() {
    for _ in 0..50 {
        let [a, b, target, _] = el3(UNLATCHED, 2);
        let codes = thread::scope(|scope| {
            [(a, 0), (b, 1)]
                .map(|(core, mark)| scope.spawn(move || core.call(ON, [2, ENTRY, mark]).0))
                .map(|t| t.join().unwrap())
        });
        let winner = codes.iter().position(|code| *code == 0).unwrap();
        assert_eq!(codes[1 - winner], -5);
        assert_eq!(exit(|| wait_for_cpu_on(target)), Exit::Entered(ENTRY, winner));
    }
}

#[test]
fn every_outcome_of_a_suspend_arms_the_latch_and_changes_nothing_else() {
    let [core, ..] = el3(Options::DEFAULT, 1);
    let use_pmu = || {
        let mut pmu = core.registers();
        (pmu.trapped, pmu.pmuserenr, pmu.enabled, pmu.pmselr) = (false, 0xf, 5, 2);
        (pmu.types[2], pmu.counts[31]) = (8, 99);
        Registers { trapped: true, pmuserenr: 1, ..pmu.clone() }
    };
    for (arguments, code) in
        [([7, 0, 0], 0), ([1 << 17, 0, 0], -2), ([2 << 24, 0, 0], -2), ([1 << 16, 0, 0], -9)]
    {
        let expected = use_pmu();
        assert_eq!(core.call(SUSPEND, arguments).0, code);
        assert_eq!(*core.registers(), expected);
    }
    let expected = use_pmu();
    assert_eq!(exit(|| core.call(SUSPEND, [1 << 16, ENTRY, 5])), Exit::Entered(ENTRY, 5));
    assert_eq!(*core.registers(), expected);
}

#[test]
fn a_core_that_was_off_keeps_its_counts() {
    let [boot, core, ..] = el3(UNLATCHED, 2);
    core.registers().counts[31] = 99;
    exit(|| core.call(OFF, [0; 3]));
    boot.call(ON, [1, ENTRY, 0]);
    assert_eq!(exit(|| wait_for_cpu_on(core)), Exit::Entered(ENTRY, 0));
    assert_eq!(core.registers().counts[31], 99);
}

#[test]
fn a_new_kernels_question_arms_the_latch_if_there_is_one() {
    for (options, expected) in [(Options::DEFAULT, (true, 1, 99)), (UNLATCHED, (false, 0, 99))] {
        let [core, ..] = el3(options, 1);
        {
            let mut pmu = core.registers();
            (pmu.trapped, pmu.pmuserenr, pmu.counts[31]) = (false, 0, 99);
        }
        assert_eq!(core.call(MIGRATE_INFO_TYPE, [0; 3]).0, 2);
        let pmu = core.registers();
        assert_eq!((pmu.trapped, pmu.pmuserenr, pmu.counts[31]), expected);
    }
}

#[test]
fn features_lists_exactly_the_calls_that_work() {
    let [core, ..] = el3(UNLATCHED, 1);
    let ids = (0..0x20).flat_map(|number| [0x8400_0000 + number, 0xc400_0000 + number]);
    let (listed, rest): (Vec<u32>, Vec<u32>) =
        ids.partition(|id| core.call(FEATURES, [*id as usize, 0, 0]).0 == 0);
    assert_eq!(listed.iter().map(|id| id & 0x1f).collect::<Vec<_>>(), [0, 1, 1, 2, 3, 3, 4, 4, 6, 8, 9, 10]);
    assert!(rest.iter().all(|id| core.call(*id, [0; 3]).0 == -1));
    assert_eq!([0x8000_0000, 0x8400_0000].map(|id| core.call(id, [0; 3]).0), [0x1_0001, 0x1_0000]);
    assert_eq!(
        [0x8400_0008, 0x8400_0009].map(|id| exit(|| core.call(id, [0; 3]))),
        [Exit::SystemOff, Exit::SystemReset]
    );
}
