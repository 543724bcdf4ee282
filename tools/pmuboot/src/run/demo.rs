//! The demo, which prints each core's counts.

use std::iter;

use anyhow::Result;
use pmuboot_abi::Options;
use pmuboot_boards::Core;

use crate::events;
use crate::initramfs::{Initramfs, guest_program};

/// An initramfs with the demo as its `init`, and the labels of the counters that it is to read.
pub fn initramfs(core: Core, options: &Options) -> Result<Vec<u8>> {
    let numbers = options.events.as_slice();
    if numbers.iter().any(|&event| event != events::CPU_CYCLES) {
        eprintln!(
            "note: QEMU counts CPU_CYCLES, and INST_RETIRED after `-- -icount shift=0`; other events stay 0"
        );
    }
    let cycles = if options.divider { "cycles/64" } else { "cycles" };
    let names = numbers.iter().map(|&event| events::name(Some(core), event));
    let labels = iter::once(cycles.into()).chain(names).collect::<Vec<_>>().join("\n");

    let mut initramfs = Initramfs::default();
    initramfs.file("/init", guest_program!("demo", core).into());
    initramfs.file("/counters", labels.into());
    initramfs.to_bytes()
}
