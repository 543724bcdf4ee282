//! Adds up the blocks that run, and follows each thread's calls.

mod stack;
#[cfg(test)]
mod tests;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::{mem, ops};

use self::stack::{Code, Stack};
use crate::decode::{self, Ending};
use crate::exchange::{Calls, Counts, PAGE_BYTES, Plan, WATCH_LIMIT, digest};
use crate::kernel::Exception;

/// Where QEMU's `virt` has the monitor: flash, Secure RAM, and RAM. It runs at these physical addresses.
const FIRMWARE: [ops::Range<u64>; 3] = [0..0x1_0000, 0x0e00_0000..0x0f00_0000, 0x4000_0000..0x8000_0000];
/// Added to the address of code that is in no file, to make it a place.
const IN_NO_FILE: u64 = 1 << 63;

/// Names a block of instructions that run one after the other.
pub type BlockId = usize;

struct Block {
    runs: u64,
    length: u64,
    code: Code,
    /// Of each instruction, from the first.
    offsets: Box<[u16]>,
    follows_system_call: bool,
}

#[derive(Default)]
struct Thread {
    last: Option<BlockId>,
    /// What took the core from it after `last`.
    exception: Option<Exception>,
    /// The instructions that it has run.
    clock: u64,
    stack: Stack,
}

/// The counts of a machine with one core.
pub struct Tracker {
    plan: Plan,
    blocks: Vec<Block>,
    /// The one that ran user code last, and the others.
    thread: Thread,
    thread_id: u64,
    others: BTreeMap<u64, Thread>,
    /// The thread that the kernel has returned to since.
    resumed: Option<u64>,
    follows_calls: bool,
    /// For each range, the instructions that were counted with their block but did not run.
    cut_off: Vec<u64>,
    watches: Vec<Calls>,
}

impl Tracker {
    /// Nothing has run yet.
    pub fn new(plan: Plan) -> Self {
        Self {
            blocks: Vec::new(),
            thread: Thread::default(),
            thread_id: 0,
            others: BTreeMap::new(),
            resumed: None,
            follows_calls: plan.ranges.iter().any(|range| range.watches != 0),
            cut_off: vec![0; plan.ranges.len()],
            watches: vec![Calls::default(); WATCH_LIMIT],
            plan,
        }
    }

    /// Whether the kernel is arm64.
    pub fn is_64_bit(&self) -> bool {
        self.plan.is_64_bit
    }

    /// Learns a block that is not the kernel's: instructions of these `sizes`, from `address` in `page`.
    /// `None` if it is not the program's either.
    pub fn add(&mut self, address: u64, page: &[u8], sizes: impl Iterator<Item = u16>) -> Option<BlockId> {
        let in_page = (address % PAGE_BYTES as u64) as u16;
        let known = self.plan.pages.binary_search_by_key(&digest(page), |page| page.digest);
        let (start, is_64_bit) = match known.map(|index| self.plan.pages[index]) {
            Ok(page) => (page.is_counted.then_some(page.place + u64::from(in_page))?, page.is_64_bit),
            Err(_) if FIRMWARE.iter().any(|range| range.contains(&address)) => return None,
            Err(_) => (IN_NO_FILE | address, address > u32::MAX.into()),
        };
        let mut offsets = vec![in_page];
        sizes.for_each(|size| offsets.push(offsets[offsets.len() - 1] + size));
        let ending = decode::ending(page, &offsets, is_64_bit);
        let end = start + u64::from(offsets.pop()? - in_page);
        let index = self.plan.range_of(start);
        let range = self.plan.ranges[index];
        let is_entry = range.is_function && range.start == start;
        let watches = if is_entry { range.watches } else { 0 };
        let function = range.is_function.then_some(index);
        self.blocks.push(Block {
            runs: 0,
            length: offsets.len() as u64,
            code: Code { start, end, ending, function, is_entry, watches },
            offsets: offsets.iter().map(|offset| offset - in_page).collect(),
            follows_system_call: decode::follows_system_call(page, in_page.into()),
        });
        Some(self.blocks.len() - 1)
    }

    /// A block starts to run.
    #[inline(always)]
    pub fn run(&mut self, id: BlockId) {
        if self.resumed.is_some() {
            self.resume(id);
        } else if self.follows_calls {
            self.follow(id, false);
        }
        let block = &mut self.blocks[id];
        block.runs += 1;
        self.thread.clock += block.length;
        self.thread.last = Some(id);
    }

    /// The kernel runs what may be an exception vector. Only the first after user code is one for certain.
    pub fn enter_kernel(&mut self, exception: Exception) {
        self.thread.exception.get_or_insert(exception);
    }

    /// The kernel may be returning to `thread`. Only the last before user code is for certain.
    pub fn leave_kernel(&mut self, thread: u64) {
        self.resumed = Some(thread);
    }

    /// The first block after the kernel.
    #[cold]
    fn resume(&mut self, id: BlockId) {
        if let Some(next) = self.resumed.take().filter(|&next| next != self.thread_id) {
            let resumed = self.others.remove(&next).unwrap_or_default();
            self.others
                .insert(mem::replace(&mut self.thread_id, next), mem::replace(&mut self.thread, resumed));
        }
        let (thread, next) = (&mut self.thread, &self.blocks[id]);
        if let (Some(Exception::Synchronous), Some(last)) = (thread.exception.take(), thread.last) {
            let last = &self.blocks[last];
            // It goes on inside the block that it was in, as after a page fault: the rest did not run.
            if (last.code.start..last.code.end).contains(&next.code.start) {
                for place in last.places().filter(|&place| place >= next.code.start) {
                    self.cut_off[self.plan.range_of(place)] += 1;
                    thread.clock -= 1;
                }
                return;
            }
            // It returns from a system call that it did not make: it is new, on the stack of one that has ended.
            if last.code.ending == Ending::SystemCall
                && next.follows_system_call
                && next.code.start != last.code.end
            {
                mem::take(thread).end(&mut self.watches);
            }
        }
        if self.follows_calls {
            self.follow(id, true);
        }
    }

    #[inline(always)]
    fn follow(&mut self, id: BlockId, after_kernel: bool) {
        let (thread, next) = (&mut self.thread, &self.blocks[id].code);
        if let Some(last) = thread.last {
            thread.stack.step(&self.blocks[last].code, next, thread.clock, &mut self.watches);
        }
        if next.watches != 0 {
            // The kernel also comes between a call and its target, if that page is not mapped yet.
            let calls = |last: BlockId| {
                matches!(self.blocks[last].code.ending, Ending::Call | Ending::Jump | Ending::SignalReturn)
            };
            thread.stack.open(next.watches, thread.clock, after_kernel && !thread.last.is_some_and(calls));
        }
    }

    /// All that has run. A call that has not returned ends here.
    pub fn finish(mut self) -> Counts {
        let mut ranges = vec![0; self.plan.ranges.len()];
        for block in &self.blocks {
            block.places().for_each(|place| ranges[self.plan.range_of(place)] += block.runs);
        }
        ranges.iter_mut().zip(self.cut_off).for_each(|(count, cut_off)| *count -= cut_off);
        self.others.into_values().chain([self.thread]).for_each(|thread| thread.end(&mut self.watches));
        Counts { ranges, watches: self.watches }
    }
}

impl Plan {
    fn range_of(&self, place: u64) -> usize {
        self.ranges.partition_point(|range| range.start <= place) - 1
    }
}

impl Block {
    fn places(&self) -> impl Iterator<Item = u64> {
        self.offsets.iter().map(|&offset| self.code.start + u64::from(offset))
    }
}

impl Thread {
    fn end(mut self, watches: &mut [Calls]) {
        self.stack.close(|_| true, self.clock, watches);
    }
}
