//! The typed calls, against the numbers of the published ABI.

use pmuboot_abi::smc::UID;
use pmuboot_counters::smc::{Conduit, Cores, Error, Info, Monitor, State};
use pmuboot_counters::{Access, Counter, Event};
use std::cell::Cell;

/// Gives one answer to every call but the two that identify it.
struct FakeMonitor {
    uid: [u32; 4],
    major: u32,
    answer: [u32; 4],
    last_call: Cell<[u32; 4]>,
}

impl FakeMonitor {
    fn answering(answer: [u32; 4]) -> Self {
        Self { uid: UID, major: 1, answer, last_call: Cell::default() }
    }
}

impl Conduit for &FakeMonitor {
    fn call(&self, registers: [u32; 4]) -> [u32; 4] {
        self.last_call.set(registers);
        match registers[0] {
            0x8300_FF01 => self.uid,
            0x8300_FF03 => [self.major, 7, 0, 0],
            _ => self.answer,
        }
    }
}

#[test]
fn other_firmware_and_other_major_revisions_are_not_taken_for_the_monitor() {
    let ours = || FakeMonitor::answering([0; 4]);
    for firmware in [FakeMonitor { uid: [u32::MAX; 4], ..ours() }, FakeMonitor { major: 2, ..ours() }] {
        assert_eq!(Monitor::find(&firmware).err(), Some(Error::Unknown));
    }
}

#[test]
fn arguments_and_results_are_in_the_documented_registers() {
    let firmware = FakeMonitor::answering([0, 2, 4, 6]);
    let (monitor, counter) = (Monitor::find(&firmware).unwrap(), Counter::at_index(5).unwrap());
    let sent = |registers| assert_eq!(firmware.last_call.get(), registers);

    assert_eq!(monitor.info(), Ok(Info { features: 2, cores: 4, counters: 6 }));
    sent([0x8300_0000, 0, 0, 0]);
    monitor.set_access(Access::Read, Cores::numbered(&[0, 3]).unwrap()).unwrap();
    sent([0x8300_0001, 1, 0b1001, 0]);
    assert_eq!(monitor.state(3), Ok(State { access: Access::Full, pmcr: 4, pmcntenset: 6 }));
    sent([0x8300_0002, 3, 0, 0]);
    assert_eq!(monitor.cycles(1), Ok(4 << 32 | 2));
    sent([0x8300_0003, 1, 31, 0]);
    monitor.count(1, counter).unwrap();
    sent([0x8300_0003, 1, 5, 0]);
    monitor.set_event(counter, Event::new(0x11), Cores::ALL).unwrap();
    sent([0x8300_0004, 5, u32::MAX, 0x0800_0011]);
    monitor.lock().unwrap();
    sent([0x8300_0005, 0, 0, 0]);
    assert_eq!(monitor.entries(2), Ok(2));
    sent([0x8300_0006, 2, 0, 0]);
}

#[test]
fn a_core_that_does_not_answer_gives_an_error_and_no_count() {
    let firmware = FakeMonitor::answering([(-5_i32).cast_unsigned(), 1, 1, 1]);
    assert_eq!(Monitor::find(&firmware).unwrap().cycles(1), Err(Error::Timeout));
}

#[test]
fn an_empty_list_of_cores_does_not_mean_the_caller() {
    assert_eq!((Cores::numbered(&[]), Cores::numbered(&[32])), (None, None));
}
