//! A thread's calls that have not returned, as its branches show them.

use alloc::vec::Vec;

use crate::decode::Ending;
use crate::exchange::Calls;

/// More than a stack of 8 MiB can hold. Calls beyond are those that never return, and are not kept.
const DEPTH_LIMIT: usize = 1 << 20;

/// What following calls needs of a block.
pub struct Code {
    pub start: u64,
    pub end: u64,
    pub ending: Ending,
    /// Its range, if a symbol covers it.
    pub function: Option<usize>,
    pub is_entry: bool,
    pub watches: u64,
}

#[derive(Default)]
pub struct Stack {
    frames: Vec<Frame>,
    /// Outermost first.
    open: Vec<Open>,
}

struct Frame {
    returns_to: u64,
    caller: Option<usize>,
}

/// A call that is being counted.
pub struct Open {
    watch: usize,
    /// It has ended once there are fewer frames. So it includes what it reaches by a tail call.
    depth: usize,
    since: u64,
    /// If so, it is a signal handler, and no frame is its own.
    by_kernel: bool,
}

impl Stack {
    /// The thread goes from `last` to `next`, having run `clock` instructions.
    #[inline(always)]
    pub fn step(&mut self, last: &Code, next: &Code, clock: u64, watches: &mut [Calls]) {
        if !matches!(last.ending, Ending::Plain | Ending::SystemCall) {
            self.branch(last, next, clock, watches);
        }
    }

    fn branch(&mut self, last: &Code, next: &Code, clock: u64, watches: &mut [Calls]) {
        // A conditional branch that was not taken, unless it led to a function that lies just there.
        let falls_through = next.start == last.end && !next.is_entry;
        let returns_here = |frame: &Frame| frame.returns_to == next.start;
        let depth = match last.ending {
            Ending::Call => {
                if !falls_through && self.frames.len() < DEPTH_LIMIT {
                    self.frames.push(Frame { returns_to: last.end, caller: last.function });
                }
                return;
            }
            Ending::SignalReturn => {
                if self.open.last().is_some_and(|open| open.by_kernel && open.depth == self.frames.len()) {
                    let watch = self.open[self.open.len() - 1].watch;
                    self.close(|open| open.watch == watch, clock, watches);
                }
                // The signal may have come between a return and the block that it returns to.
                self.frames.last().is_some_and(returns_here).then(|| self.frames.len() - 1)
            }
            _ if falls_through => None,
            Ending::Return if let Some(depth) = self.frames.iter().rposition(returns_here) => Some(depth),
            // Into the middle of a caller: `longjmp`, or an exception that is caught.
            _ if next.function.is_some() && next.function != last.function && !next.is_entry => {
                self.frames.iter().rposition(|frame| frame.caller == next.function)
            }
            _ => None,
        };
        if let Some(depth) = depth {
            self.frames.truncate(depth);
            self.close(|open| open.depth > depth, clock, watches);
        }
    }

    /// Starts to count a call for each bit of `watches`, unless it is within another of the same.
    pub fn open(&mut self, mut watches: u64, since: u64, by_kernel: bool) {
        while watches != 0 {
            let watch = watches.trailing_zeros() as usize;
            watches &= watches - 1;
            if self.open.iter().all(|open| open.watch != watch) {
                self.open.push(Open { watch, depth: self.frames.len(), since, by_kernel });
            }
        }
    }

    /// Ends the innermost calls for as long as they are `over`.
    pub fn close(&mut self, over: impl Fn(&Open) -> bool, clock: u64, watches: &mut [Calls]) {
        while let Some(open) = self.open.pop_if(|open| over(open)) {
            watches[open.watch].add(clock - open.since);
        }
    }
}
