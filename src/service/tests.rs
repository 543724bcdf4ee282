//! The monitor's logic against fake registers. IDs and values are spelled out, as the specifications give them.

mod calls;
mod forward;
mod latch;
mod ordering;
mod psci;

use crate::fake::{self, EL3, FakeCore};
use pmuboot_abi::Options;

const UNLATCHED: Options = Options { latch: false, ..Options::DEFAULT };

fn el3(options: Options, running: usize) -> [FakeCore<EL3>; fake::CORES] {
    fake::boot(options, running, true)
}
