//! The image that the loader is part of, and what its options block says.

use crate::board::BOARD;
use crate::console::say;
use core::mem::transmute;
use pmuboot_abi::Options;
use pmuboot_abi::block::{self, Block, Mode, Next, Slot};
use pmuboot_loader::edits::Edits;

#[unsafe(link_section = ".options")]
static SLOT: Slot = Slot::EMPTY;

/// What every board's part of the loader starts from.
pub struct Image {
    slot: Slot,
    /// The options block, unless it is damaged.
    pub block: Option<Block>,
    /// Why there can be no monitor, if that is known from the start.
    pub declined: Option<&'static str>,
}

impl Image {
    pub fn read(declined: Option<&'static str>) -> Self {
        // Volatile bytes would be read one by one, each by an instruction of its own.
        type Words = [u64; block::BYTES / 8];
        // SAFETY: a `Slot` has the size and alignment of `Words`, and any bytes are valid as either. The read is
        // volatile because `pmuboot image` has rewritten the static.
        let slot = unsafe { transmute::<Words, Slot>((&raw const SLOT).cast::<Words>().read_volatile()) };
        let block =
            Block::decode(&slot.0).inspect_err(|error| say!("{error}; the counters stay closed")).ok();
        Self { slot, block, declined }
    }

    /// The options in force.
    pub fn options(&self) -> Options {
        self.block.map_or(Options { latch: BOARD.latch, ..Options::CLOSED }, |block| block.options)
    }

    /// What the block says that the image carries, damaged or not.
    pub fn next(&self) -> Next {
        Next::unchecked(&self.slot.0)
    }

    /// The edits that every board makes to a device tree.
    pub fn edits(&self) -> Edits<'_> {
        // To lend counters to perf, the kernel's driver must find the PMU.
        let shares = BOARD.can_share() && self.block.is_some() && Mode::of(&self.slot.0).has(Mode::SHARE);
        let hide_pmu = self.options().latch && !shares;
        Edits { declined: self.declined, hide_pmu, ..Edits::new(BOARD.name, &self.slot.0) }
    }
}
