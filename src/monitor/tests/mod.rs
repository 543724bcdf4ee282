//! The monitor's logic against fake registers. IDs and values are spelled out, as the specifications give them.

mod forward;
mod latch;
mod psci;
mod service;

use super::fake::{self, Core, EL3};
use pmuboot_abi::Options;

const UNLATCHED: Options = Options { latch: false, ..Options::DEFAULT };

fn el3(options: Options, running: usize) -> [Core<EL3>; fake::CORES] {
    fake::boot(options, running, true)
}
