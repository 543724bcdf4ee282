//! Random bytes that follow the seed alone. Linux's own also follow its interrupts and allocations, and so the names of
//! the files that it was given.

use pmuboot_demo::linux::file::{File, PIPE_BUF};
use pmuboot_demo::linux::intercept::{Held, Process, Stop};
use pmuboot_demo::linux::{Result, tree};

/// The longest read of `/dev/urandom` that is sure to be served whole is a page less.
const DEVICE_BYTES: usize = 1 << 20;

/// SplitMix64.
struct Stream(u64);

impl Stream {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn fill<'a>(&mut self, buffer: &'a mut [u64; PIPE_BUF / 8], length: usize) -> &'a [u8] {
        buffer[..length.div_ceil(8)].fill_with(|| self.next());
        // SAFETY: the indexing has shown that `buffer` holds so many bytes.
        unsafe { core::slice::from_raw_parts(buffer.as_ptr().cast(), length) }
    }
}

/// A stream for each way to ask, so that none moves another.
pub struct Random {
    calls: Stream,
    reads: Stream,
    programs: Stream,
    buffer: [u64; PIPE_BUF / 8],
    /// `/dev/urandom`, which is a pipe.
    pub device: File,
}

impl Random {
    pub fn new(seed: u64) -> Result<Self> {
        let device = tree::make_pipe(c"/dev/urandom")?;
        device.resize_pipe(DEVICE_BYTES)?;
        let mut seeds = Stream(seed);
        let [calls, reads, programs] = [(); 3].map(|()| Stream(seeds.next()));
        Ok(Self { calls, reads, programs, buffer: [0; _], device })
    }

    /// Call it when the device has room.
    pub fn refill(&mut self) -> Result {
        self.device.write(self.reads.fill(&mut self.buffer, PIPE_BUF))
    }

    /// Serves a `getrandom`, or has an `execve` end in [`Random::stopped`].
    pub fn serve(&mut self, listener: File) -> Result {
        const KNOWN_FLAGS: u32 = 7;
        let held = Held::next(listener)?;
        let [address, length, flags, ..] = held.arguments;
        if !held.is_getrandom() {
            // It fails if a debugger has the process, or if we still have it from an `execve` that failed.
            let _ = held.caller().trace();
        }
        let is_ours = held.is_getrandom() && flags as u32 & !KNOWN_FLAGS == 0;
        held.answer(listener, is_ours.then(|| self.give(held.caller(), address, length)))
    }

    fn give(&mut self, process: Process, address: u64, length: u64) -> Result<u64> {
        let mut done = 0;
        while done < length {
            let bytes = self.calls.fill(&mut self.buffer, (length - done).min(PIPE_BUF as u64) as usize);
            match process.write(address + done, bytes) {
                Ok(written) => done += written as u64,
                Err(error) if done == 0 => return Err(error),
                Err(_) => break,
            }
        }
        Ok(done)
    }

    /// Replaces the 16 bytes that Linux gives a new program, from which some seed their hash tables.
    pub fn stopped(&mut self, process: Process, stop: Stop) -> Result {
        const AT_RANDOM: u64 = 25;
        match stop {
            Stop::Signal(signal) => process.release(signal),
            Stop::Executed => {
                if let Some(address) = process.auxiliary(AT_RANDOM) {
                    process.write(address, self.programs.fill(&mut self.buffer, 16))?;
                }
                process.release(0)
            }
        }
    }
}
