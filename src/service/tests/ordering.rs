//! The protocols between cores, under loom. Each holds as written, and one fails without any single barrier.

use super::UNLATCHED;
use crate::cell::Word;
use crate::fake::model::{self, Site, spawn};
use crate::fake::{self, ARMV7, EL3, Exit, FakeCore, RAM, exit};
use crate::platform::Platform;
use crate::request::Task;
use crate::{lock, pmu, psci, request};
use pmuboot_abi::smc::id::{SET_ACCESS, SET_EVENT};
use std::collections::BTreeSet;
use std::fs;

const SCENARIOS: [fn() -> bool; 7] = [
    the_lock_lets_one_in,
    a_holder_sees_the_last_ones_work,
    a_request_carries_its_arguments_and_results,
    a_core_that_starts_during_a_call_takes_its_policy,
    a_core_is_never_asked_for_a_counter_that_it_lacks,
    cpu_on_wakes_a_core_to_its_entry,
    other_cores_find_the_memory_set_up,
];

/// Two cores, of which the first runs.
fn pair<const LEVEL: u8>() -> (FakeCore<LEVEL>, FakeCore<LEVEL>) {
    let cores = fake::power_up(2, true);
    fake::initialise(&cores, UNLATCHED);
    pmu::start(cores[0]);
    (cores[0], cores[1])
}

fn word() -> &'static Word {
    Box::leak(Box::default())
}

fn the_lock_lets_one_in() -> bool {
    let (first, second) = pair::<EL3>();
    let other = spawn(move || lock::acquire(first));
    !(lock::acquire(second) & other.join().unwrap())
}

fn a_holder_sees_the_last_ones_work() -> bool {
    let ((first, second), total) = (pair::<EL3>(), word());
    let add = move |core| {
        let entered = lock::acquire(core);
        if entered {
            total.set(total.get() + 1);
        }
        lock::release(core);
        u32::from(entered)
    };
    let other = spawn(move || add(second));
    add(first) + other.join().unwrap() == total.get()
}

fn a_request_carries_its_arguments_and_results() -> bool {
    let (first, second) = pair::<EL3>();
    pmu::start(second);
    request::start_waiting(first);
    second.registers().counts[2] = 0x7_0000_0009;
    let other = spawn(move || request::serve(second));
    let answered = request::ask(first, 1, Task::READ_COUNTER, &[0, 1, 2, 0]);
    let results = first.record(1).words.each_ref().map(Word::get);
    other.join().unwrap();
    !answered || results == [9, 7, 0]
}

fn a_core_that_starts_during_a_call_takes_its_policy() -> bool {
    let (first, second) = pair::<ARMV7>();
    let other = spawn(move || pmu::start(second));
    first.call(SET_ACCESS, [0, 0b10, 0]);
    other.join().unwrap();
    request::serve(second);
    second.registers().pmuserenr == 0
}

fn a_core_is_never_asked_for_a_counter_that_it_lacks() -> bool {
    let (first, second) = pair::<EL3>();
    second.registers().counters = 4;
    let other = spawn(move || pmu::start(second));
    first.call(SET_EVENT, [5, 0b10, 8]);
    other.join().unwrap();
    second.me().request.get() == 0
}

fn cpu_on_wakes_a_core_to_its_entry() -> bool {
    const ENTRY: usize = RAM.base as usize;
    let (first, second) = pair::<ARMV7>();
    let other = spawn(move || exit(|| psci::wait_for_cpu_on(second)));
    first.call(0x8400_0003, [1, ENTRY, 42]);
    matches!(other.join().unwrap(), Exit::Entered(ENTRY, 42) | Exit::Asleep)
}

fn other_cores_find_the_memory_set_up() -> bool {
    let (cores, ready) = (fake::power_up::<EL3>(2, true), word());
    let second = cores[1];
    let other = spawn(move || {
        let was_ready = ready.get() != 0;
        loom::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        !was_ready || second.me().access.get() == UNLATCHED.access as u8
    });
    fake::initialise(&cores, UNLATCHED);
    ready.set(1);
    other.join().unwrap()
}

/// Every barrier in the service's source.
fn sites() -> BTreeSet<(String, u32)> {
    let mut sites = BTreeSet::new();
    for entry in fs::read_dir(env!("CARGO_MANIFEST_DIR")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(entry.path()).unwrap_or_default();
        let lines = (1..).zip(text.lines()).filter(|(_, line)| line.contains(".barrier()"));
        sites.extend(lines.map(|(number, _)| (entry.file_name().into_string().unwrap(), number)));
    }
    sites
}

#[test]
fn every_protocol_holds_and_every_barrier_is_needed() {
    let mut needed = BTreeSet::<Site>::new();
    for (number, scenario) in SCENARIOS.into_iter().enumerate() {
        let (holds, passed) = model::check(scenario, None);
        assert!(holds, "scenario {number} fails");
        let untried = &passed - &needed;
        needed.extend(untried.into_iter().filter(|site| !model::check(scenario, Some(*site)).0));
    }
    let needed = needed.iter().map(|(file, line)| (file.rsplit('/').next().unwrap().to_owned(), *line));
    assert_eq!(needed.collect::<BTreeSet<_>>(), sites());
}
