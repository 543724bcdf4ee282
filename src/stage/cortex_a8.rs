//! The Cortex-A8 under a TI stage: its PMU, guarded accesses, and caches.

use crate::aarch32;
use core::arch::{asm, global_asm};
use pmuboot_abi::block::Extent;
use pmuboot_abi::{clean, pmu};
use pmuboot_boards::stage::Chain;
use pmuboot_hal::cpu::isb;
use pmuboot_registers::pmu::{
    PMCCNTR, PMCNTENCLR, PMCNTENSET, PMCR, PMINTENCLR, PMOVSCLR, PMSELR, PMUSERENR, PMXEVCNTR, PMXEVTYPER,
};
use pmuboot_stage::Pmu;
use pmuboot_stage::ti::Probe;
use tock_registers::interfaces::{Readable, Writeable};

global_asm!(
    include_str!("cortex_a8/entry.s"),
    chain_offset = const Chain::OFFSET,
    chain_bytes = const size_of::<Chain>(),
    unchecked_bytes = const Extent::UNCHECKED,
);

// The value is in the low word; the high word is zero if the access raised an exception.
// SAFETY: entry.s defines both to the procedure call standard, and they put VBAR and SCTLR back. Reading SCR
// has no effect, and where it is undefined the handler resumes, so any caller may try it.
unsafe extern "C" {
    safe fn try_read_scr() -> u64;
    fn try_load(address: usize) -> u64;
}

/// The core that runs this code, in a privileged mode.
pub struct CortexA8;

impl Pmu for CortexA8 {
    const INSTRUCTIONS: u16 = 0x08;

    fn restart(&self, events: &[u16], divider: bool) {
        let counters = PMCR.read(pmu::PMCR::N);
        let all = clean::enables(counters);
        PMCNTENCLR.set(all);
        PMINTENCLR.set(all);
        // Downwards, to leave counter 0 selected.
        for index in (0..counters).rev() {
            PMSELR.set(index);
            isb();
            PMXEVTYPER.set(events.get(index as usize).map_or(0, |&event| event.into()));
        }
        PMOVSCLR.set(all);
        PMCR.set(clean::control(divider, false) | clean::ZERO);
        PMCNTENSET.set(all);
        isb();
    }

    fn counts(&self) -> (u32, u32) {
        isb();
        (PMCCNTR.get() as u32, PMXEVCNTR.get() as u32)
    }

    fn spin(&self, rounds: u32) {
        aarch32::spin(rounds);
    }

    fn set_user_access(&self, open: bool) {
        PMUSERENR.write(pmu::PMUSERENR::EN.val(open.into()));
        isb();
    }

    fn set_suniden(&self, on: bool) {
        aarch32::set_suniden(on);
    }
}

impl Probe for CortexA8 {
    fn scr_is_readable(&self) -> bool {
        try_read_scr() >> 32 != 0
    }

    fn load(&self, address: usize) -> Option<u32> {
        // SAFETY: the one caller names DBGAUTHSTATUS, where no Rust object lies and a read has no effect. If the
        // load aborts, the temporary handler resumes after it, and no interrupt can meet those vectors, since
        // the entry code has masked them.
        let result = unsafe { try_load(address) };
        (result >> 32 != 0).then_some(result as u32)
    }
}

/// DCCMVAC: writes the cache line of an address back to memory. Some MLOs leave the data cache on.
pub fn clean_line(address: usize) {
    // SAFETY: a clean discards no data, so every Rust object keeps its value. The caller has just written
    // to the address, so it is mapped.
    unsafe { asm!("mcr p15, 0, {}, c7, c10, 1", in(reg) address, options(nostack, preserves_flags)) }
}

/// ICIALLU: makes the core fetch anew the code that was written and cleaned.
pub fn invalidate_instructions() {
    // SAFETY: it only drops instructions and predictions that the core can fetch again.
    unsafe {
        asm!("dsb", "mcr p15, 0, {}, c7, c5, 0", "dsb", "isb", in(reg) 0, options(nostack, preserves_flags))
    }
}
