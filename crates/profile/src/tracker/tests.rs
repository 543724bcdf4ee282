//! A page of A64 code, run by a script in place of QEMU.

use super::*;
use crate::exchange::{Page, Range};

const NOP: u32 = 0xd503_201f;
const BL: u32 = 0x9400_0000;
const B: u32 = 0x1400_0000;
const BR: u32 = 0xd61f_0000;
const RET: u32 = 0xd65f_03c0;
const SVC: u32 = 0xd400_0001;
const SIGRETURN: u32 = 0xd280_1168;

/// The first instruction of each function. Only WATCHED has its calls counted.
const MAIN: usize = 0;
const WATCHED: usize = 8;
const LEAF: usize = 16;
const CODE: [u32; 24] = [
    NOP, BL, NOP, SVC, NOP, BL, NOP, NOP, // MAIN
    NOP, NOP, BL, NOP, RET, B, SVC, NOP, // WATCHED
    NOP, NOP, RET, BR, NOP, NOP, SIGRETURN, SVC, // LEAF
];
const ADDRESS: u64 = 0xaaaa_0000_0000;

struct Guest {
    tracker: Tracker,
    page: Vec<u8>,
}

impl Guest {
    fn new() -> Self {
        let mut page: Vec<u8> = CODE.into_iter().flat_map(u32::to_le_bytes).collect();
        let known = Page { digest: digest(&page), place: 0, is_64_bit: true, is_counted: true };
        page.resize(PAGE_BYTES, 0);
        let ranges = [MAIN, WATCHED, LEAF, CODE.len()].map(|first| Range {
            start: 4 * first as u64,
            is_function: first < CODE.len(),
            watches: (first == WATCHED).into(),
        });
        let plan = Plan { is_64_bit: true, pages: vec![known], ranges: ranges.into() };
        let mut machine = Self { tracker: Tracker::new(plan), page };
        machine.tracker.leave_kernel(1);
        machine
    }

    /// Runs blocks, each given by its first instruction and its length.
    fn run(mut self, blocks: &[(usize, usize)]) -> Self {
        for &(first, length) in blocks {
            let id = self.tracker.add(ADDRESS + 4 * first as u64, &self.page, vec![4; length].into_iter());
            self.tracker.run(id.unwrap());
        }
        self
    }

    fn kernel(mut self, exception: Exception, then: u64) -> Self {
        self.tracker.enter_kernel(exception);
        self.tracker.enter_kernel(Exception::Synchronous);
        self.tracker.leave_kernel(99);
        self.tracker.leave_kernel(then);
        self
    }

    /// The instructions of each function, then WATCHED's calls and their instructions.
    fn counts(self) -> ([u64; 3], u64, u64) {
        let counts = self.tracker.finish();
        (counts.ranges[..3].try_into().unwrap(), counts.watches[0].calls, counts.watches[0].instructions)
    }
}

#[test]
fn a_call_includes_what_it_calls() {
    let machine = Guest::new().run(&[(MAIN, 2), (WATCHED, 3), (LEAF, 3), (WATCHED + 3, 2), (MAIN + 2, 1)]);
    assert_eq!(machine.counts(), ([3, 5, 3], 1, 8));
}

#[test]
fn a_tail_call_is_included_and_recursion_is_one_call() {
    let inner = [(WATCHED, 1), (WATCHED + 5, 1), (LEAF, 3)];
    let machine = Guest::new().run(&[(MAIN, 2), (WATCHED, 3)]).run(&inner);
    assert_eq!(machine.run(&[(WATCHED + 3, 2), (MAIN + 2, 1)]).counts(), ([3, 7, 3], 1, 10));
}

#[test]
fn a_long_jump_ends_the_call() {
    let machine = Guest::new().run(&[(MAIN, 2), (WATCHED, 3), (LEAF + 3, 1), (MAIN + 4, 1)]);
    assert_eq!(machine.counts(), ([3, 3, 1], 1, 4));
}

#[test]
fn what_a_page_fault_cuts_off_counts_once_though_another_thread_runs_between() {
    let faulted = Guest::new().run(&[(MAIN, 2), (WATCHED, 3)]).kernel(Exception::Synchronous, 2);
    let back = faulted.run(&[(LEAF, 2)]).kernel(Exception::Interrupt, 1);
    let machine = back.run(&[(WATCHED + 1, 2), (LEAF, 3), (WATCHED + 3, 2), (MAIN + 2, 1)]);
    assert_eq!(machine.counts(), ([3, 5, 5], 1, 8));
}

#[test]
fn an_interrupt_in_a_loop_cuts_nothing_off() {
    let machine = Guest::new().run(&[(LEAF + 4, 3)]).kernel(Exception::Interrupt, 1).run(&[(LEAF + 5, 2)]);
    assert_eq!(machine.counts(), ([0, 0, 5], 0, 0));
}

#[test]
fn a_new_thread_does_not_go_on_with_the_call_in_which_an_old_one_ended() {
    let ended = Guest::new().run(&[(MAIN, 2), (WATCHED, 1), (WATCHED + 6, 1)]);
    assert_eq!(ended.kernel(Exception::Synchronous, 1).run(&[(MAIN + 4, 1)]).counts(), ([3, 2, 0], 1, 2));
}

#[test]
fn a_signal_between_a_return_and_its_target_does_not_hide_the_return() {
    let returning = Guest::new().run(&[(MAIN, 2), (WATCHED, 1), (WATCHED + 4, 1)]);
    let handled = returning.kernel(Exception::Interrupt, 1).run(&[(LEAF, 2), (LEAF + 6, 2)]);
    assert_eq!(handled.kernel(Exception::Synchronous, 1).run(&[(MAIN + 2, 1)]).counts(), ([3, 2, 4], 1, 6));
}

#[test]
fn a_signal_ends_the_call_of_its_handler_and_no_other() {
    let handled = |machine: Guest| machine.run(&[(LEAF + 6, 2)]).kernel(Exception::Synchronous, 1);
    let handler = Guest::new().run(&[(MAIN, 1)]).kernel(Exception::Interrupt, 1);
    let machine = handled(handler.run(&[(WATCHED, 1), (WATCHED + 4, 1)])).run(&[(MAIN + 2, 1)]);
    assert_eq!(machine.counts(), ([2, 2, 2], 1, 4));

    let called = Guest::new().run(&[(MAIN, 2)]).kernel(Exception::Synchronous, 1).run(&[(WATCHED, 1)]);
    let machine = handled(called.kernel(Exception::Interrupt, 1).run(&[(LEAF, 3)]));
    assert_eq!(machine.run(&[(WATCHED + 3, 2), (MAIN + 2, 1)]).counts(), ([3, 3, 5], 1, 8));
}

#[test]
fn generated_code_is_counted_and_the_monitor_is_not() {
    let mut tracker = Guest::new().tracker;
    let page = [1; PAGE_BYTES];
    assert_eq!(tracker.add(0x0e00_0400, &page, [4].into_iter()), None);
    let generated = tracker.add(0xffff_8000_0000, &page, [4, 4].into_iter()).unwrap();
    tracker.run(generated);
    assert_eq!(tracker.finish().ranges, [0, 0, 0, 2]);
}
