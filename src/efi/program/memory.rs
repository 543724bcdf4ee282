//! Memory as the firmware maps it, and this program's place in it.

use aarch64_cpu::registers::{CurrentEL, HCR_EL2, MAIR_EL2, SCTLR_EL2, TCR_EL2, TTBR0_EL2};
use core::ops::Range;
use core::slice;
use core::sync::atomic::AtomicU64;
use pmuboot_abi::block::{self, Block, Slot};
use pmuboot_efi::image::{DAMAGED, Layout};
use pmuboot_efi::translation::{Regime, Registers, Tables, Use};
use pmuboot_efi::{Reason, acpi};
use pmuboot_loader::features;
use pmuboot_registers::registers;
use tock_registers::interfaces::Readable;

registers! {
    u64;
    ID_AA64PFR2_EL1 = "S3_0_C0_C4_2" [];
    ID_AA64MMFR4_EL1 = "S3_0_C0_C7_4" [];
}

#[unsafe(link_section = ".options")]
static SLOT: Slot = Slot::EMPTY;

// linker/efi.ld
unsafe extern "C" {
    static __image: u8;
    static __relocations_start: u8;
    static __relocations_end: u8;
    static __data: u8;
    static __variables_start: u8;
    static __variables_end: u8;
    static __monitor: u8;
}

/// The options block's bytes.
pub fn slot() -> [u8; block::BYTES] {
    // SAFETY: any bytes are a valid `Slot`. The read is volatile because `pmuboot` has rewritten the static.
    unsafe { (&raw const SLOT).read_volatile() }.0
}

/// The options block.
pub fn block() -> Result<Block, Reason> {
    Block::decode(&slot()).map_err(|_| DAMAGED)
}

/// The first byte of the image that is running.
pub fn image() -> *const u8 {
    &raw const __image
}

fn offset(symbol: *const u8) -> usize {
    symbol as usize - image() as usize
}

/// Its parts that change.
pub fn layout() -> Layout {
    Layout {
        relocations: offset(&raw const __relocations_start)..offset(&raw const __relocations_end),
        variables: offset(&raw const __variables_start)..offset(&raw const __variables_end),
    }
}

/// Its pages of code.
pub fn code() -> Range<u64> {
    image() as u64..&raw const __data as u64
}

/// The monitor that it carries. Only for the copy, whose length has been checked.
pub fn monitor() -> &'static [u8] {
    let start = &raw const __monitor;
    let bytes = block().map_or(0, |block| block.firmware.bytes as usize).saturating_sub(offset(start));
    // SAFETY: the image ends with it, and nothing writes there.
    unsafe { slice::from_raw_parts(start, bytes) }
}

/// Where a value lies.
pub fn addresses<T: ?Sized>(value: &T) -> Range<u64> {
    let start = (&raw const *value).cast::<u8>() as u64;
    start..start + size_of_val(value) as u64
}

/// The page tables that the core is using. UEFI maps them, as all RAM, to themselves.
pub struct Physical(());

impl Tables for Physical {
    fn descriptors(&self, address: u64, count: usize) -> &[AtomicU64] {
        // SAFETY: only `regime` makes a `Physical`, and a regime asks only for the tables below its root.
        unsafe { slice::from_raw_parts(address as *const AtomicU64, count) }
    }
}

/// The firmware's translation regime, if EL1 could take it over.
pub fn regime() -> Result<Regime<Physical>, Reason> {
    if CurrentEL.read(CurrentEL::EL) != 2 {
        return Err("not started at EL2");
    }
    let e2h = HCR_EL2.is_set(HCR_EL2::E2H);
    features::check(ID_AA64PFR2_EL1.get(), ID_AA64MMFR4_EL1.get())?;
    let el2 =
        Registers { mair: MAIR_EL2.get(), tcr: TCR_EL2.get(), ttbr: TTBR0_EL2.get(), sctlr: SCTLR_EL2.get() };
    let regime = Regime::new(el2, e2h, Physical(()))?;
    regime.check()?;
    Ok(regime)
}

/// The firmware's descriptions of the machine, where a stray pointer gives an error and not a fault.
pub struct Mapped<'a>(pub &'a Regime<Physical>);

impl Mapped<'_> {
    /// The words at `address`.
    pub fn words(&self, address: u64, count: usize) -> Option<&[u32]> {
        // SAFETY: any four bytes are a word.
        let ([], words, []) = (unsafe { acpi::Memory::bytes(self, address, 4 * count)?.align_to() }) else {
            return None;
        };
        Some(words)
    }
}

impl acpi::Memory for Mapped<'_> {
    fn bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        let is_mapped =
            address != 0 && self.0.allows(address..address.checked_add(length as u64)?, Use::Read);
        // SAFETY: it is mapped, and the firmware does not change its tables while this program runs.
        is_mapped.then(|| unsafe { slice::from_raw_parts(address as *const u8, length) })
    }
}
