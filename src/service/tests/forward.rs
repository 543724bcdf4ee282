use crate::fake::{self, EL2, FakeCore, RAM, Registers, WARM_ENTRY};
use crate::forward::{self, Then};
use crate::platform::Platform;
use pmuboot_abi::Options;
use pmuboot_abi::smc::id::{GET_STATE, INFO, LOCK, SET_ACCESS, SET_EVENT};
use std::sync::atomic::Ordering::SeqCst;

const ENTRY: usize = RAM.base as usize;

fn el2(running: usize) -> [FakeCore<EL2>; fake::CORES] {
    fake::boot(Options::DEFAULT, running, true)
}

/// Makes a call that the monitor serves. Returns the registers after it, and the monitor's own calls.
fn call(core: FakeCore<EL2>, mut x: [usize; 4]) -> ([usize; 4], Vec<[usize; 4]>) {
    assert_eq!(forward::call(core, &mut x), Then::Return);
    (x, core::mem::take(&mut core.board.forwarded.lock().unwrap().0))
}

#[test]
fn foreign_calls_are_left_as_they_are() {
    for function in [0xc200_0001, 0x8400_0000, 0x8301_0007, 0x8000_0000, 0xc400_0002, 0x8400_0050] {
        let mut x = [function, 1, 2, 3];
        assert_eq!((forward::call(el2(1)[0], &mut x), x), (Then::Forward, [function, 1, 2, 3]));
    }
    assert_eq!(forward::WATCHED_OWNERS, 3..=4);
}

#[test]
fn sdei_is_not_offered() {
    for function in [0xc400_0020, 0xc400_0021, 0xc401_0021, 0xc400_003f] {
        assert_eq!(call(el2(1)[0], [function, 1, ENTRY, 3]), ([usize::MAX, 1, ENTRY, 3], vec![]));
    }
}

#[test]
fn without_firmware_only_the_monitors_own_calls_are_known() {
    let [core, ..] = el2(1);
    core.board.has_firmware.store(false, SeqCst);
    for function in [0x8000_0000, 0x8400_0000, 0xc400_0001, 0x8400_0002, 0xc400_0003, 0x8300_0007] {
        assert_eq!(call(core, [function, 1, ENTRY, 3]), ([usize::MAX, 1, ENTRY, 3], vec![]));
    }
    assert_eq!(call(core, [0x8300_ff03, 9, 9, 9]).0, [1, 0, 9, 9]);
}

#[test]
fn every_entry_address_is_swapped_for_the_monitors() {
    let calls = [
        ([0x8400_0003, 0x100, ENTRY, 9], [0xc400_0003, 0x100, WARM_ENTRY, 2], 2),
        ([0xc401_0003, 0x101, ENTRY, 9], [0xc401_0003, 0x101, WARM_ENTRY, 3], 3),
        ([0xc400_0001, 0x1_0000, ENTRY, 9], [0xc400_0001, 0x1_0000, WARM_ENTRY, 1], 1),
        ([0x8400_000c, ENTRY, 9, 7], [0xc400_000c, WARM_ENTRY, 1, 0], 1),
        ([0xc400_000e, ENTRY, 9, 7], [0xc400_000e, WARM_ENTRY, 1, 0], 1),
    ];
    for (asked, sent, number) in calls {
        let core = el2(2)[1];
        let (x, forwarded) = call(core, asked);
        assert_eq!((forwarded, &x[1..4]), (vec![sent], &asked[1..]));
        let start = core.start(number);
        assert_eq!((start.entry.get(), start.context.get()), (ENTRY, 9));
    }
}

#[test]
fn a_cpu_on_that_the_firmware_refuses_can_be_tried_again() {
    let [core, ..] = el2(1);
    for (answer, seen) in [(-3, -3), (0, 0), (0, -5)] {
        core.board.forwarded.lock().unwrap().1 = answer as usize;
        assert_eq!(call(core, [0xc400_0003, 1, ENTRY, 0]).0[0] as isize, seen);
    }
}

#[test]
fn other_running_cores_are_out_of_reach() {
    let cores = el2(2);
    let code = |function: u32, w1, w2| call(cores[0], [function as usize, w1, w2, 0]).0[0] as isize;
    assert_eq!([code(SET_ACCESS, 0, 0b0011), code(GET_STATE, 1, 0), code(GET_STATE, 2, 0)], [-3, -3, -6]);
    assert_eq!(cores[0].registers().pmuserenr, 0xf);
    assert_eq!([code(SET_ACCESS, 0, 0b1101), code(LOCK, 0, 0), code(SET_ACCESS, 2, 0)], [0, 0, -4]);
    assert_eq!([0, 1].map(|number| cores[number].registers().pmuserenr), [0, 0xf]);
}

/// What a program might leave, with every register unlike the policy's.
fn use_pmu(core: FakeCore<EL2>) -> Registers {
    let mut pmu = core.registers();
    (pmu.pmcr, pmu.enabled, pmu.overflows, pmu.pmselr, pmu.pmuserenr) = (0x3009, 0x8000_0015, 0x22, 3, 0xc);
    for index in 0..32 {
        let present = index < 6 || index == 31;
        pmu.types[index] = if present { 0x4000_0000 + index as u32 } else { Registers::unknown().types[0] };
        pmu.counts[index] = if present { (7 << 32) + index as u64 } else { Registers::unknown().counts[0] };
    }
    pmu.clone()
}

#[test]
fn a_suspend_keeps_all_of_the_pmu_whether_or_not_the_core_loses_power() {
    for suspend in [[0xc400_0001, 0x1_0000, ENTRY, 0], [0xc400_000c, ENTRY, 0, 0], [0xc400_000e, ENTRY, 0, 0]]
    {
        let [core, ..] = el2(1);
        let before = use_pmu(core);
        call(core, suspend);
        assert_eq!(*core.registers(), before);
        *core.registers() = Registers::unknown();
        forward::arrive(core);
        assert_eq!(*core.registers(), before);
    }
}

#[test]
fn a_core_that_was_off_has_its_counts_and_the_policys_events() {
    let [core, ..] = el2(1);
    let fresh = core.registers().clone();
    let used = use_pmu(core);
    call(core, [0x8400_0002, 0, 0, 0]);
    core.me().power.set(crate::memory::power::PENDING);
    *core.registers() = Registers::unknown();
    forward::arrive(core);
    assert_eq!(*core.registers(), Registers { counts: used.counts, overflows: used.overflows, ..fresh });
}

#[test]
fn each_of_256_cores_can_be_started_named_and_set() {
    let cores = fake::power_up::<EL2>(256, true);
    fake::initialise(&cores, Options::DEFAULT);
    let last = cores[255];
    forward::arrive(last);
    let code = |function: u32, w1, w2| call(last, [function as usize, w1, w2, 0]).0[0] as isize;
    let levels = || [1, 33, 223, 255].map(|number| last.record(number).access.get());
    assert_eq!(call(last, [INFO as usize, 0, 0, 0]).0[2], 256);
    assert_eq!([255, 223, 256].map(|number| code(GET_STATE, number, 0)), [0, -6, -3]);
    assert_eq!((code(SET_ACCESS, 1, 0), levels()), (0, [2, 2, 2, 1]));
    assert_eq!((code(SET_ACCESS, 0, 0x8000_0002), levels()), (0, [0, 2, 2, 1]));
    assert_eq!((code(SET_ACCESS, 1, 0xffff_ffff), levels()), (0, [1; 4]));

    assert_eq!(call(last, [0xc400_0003, 0x6400, ENTRY, 0]).1, [[0xc400_0003, 0x6400, WARM_ENTRY, 200]]);
    forward::arrive(cores[200]);
    assert_eq!((cores[200].registers().pmuserenr, code(SET_EVENT, 0, 0xffff_ffff)), (0xc, -3));
}
