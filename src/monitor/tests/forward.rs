use crate::monitor::fake::{self, Core, EL2, RAM, WARM_ENTRY};
use crate::monitor::forward;
use crate::monitor::machine::Machine;
use pmuboot_abi::Options;
use pmuboot_abi::smc::id::{GET_STATE, LOCK, SET_ACCESS};

const ENTRY: usize = RAM.base as usize;

fn el2(running: usize) -> [Core<EL2>; fake::CORES] {
    fake::boot(Options::DEFAULT, running, true)
}

/// Returns the registers after the call, and x0-x3 of each call that reached the firmware.
fn call(core: Core<EL2>, x0_to_x3: [usize; 4]) -> ([usize; 18], Vec<[usize; 4]>) {
    let mut x = core::array::from_fn(|index| x0_to_x3.get(index).copied().unwrap_or(index));
    forward::call(core, &mut x);
    let forwarded = core::mem::take(&mut core.board.forwarded.lock().unwrap().0);
    (x, forwarded.iter().map(|x| *x.first_chunk().unwrap()).collect())
}

#[test]
fn foreign_calls_pass_through_with_every_register() {
    for function in [0xc200_0001, 0x8400_0000, 0x8300_0007, 0x8000_0000] {
        let (x, forwarded) = call(el2(1)[0], [function, 1, 2, 3]);
        assert_eq!(forwarded, [[function, 1, 2, 3]]);
        assert!((1..18).all(|index| x[index] == !index));
    }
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
        let start = core.state().start(number);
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
