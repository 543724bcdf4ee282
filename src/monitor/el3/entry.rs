//! The ways into the monitor: from reset, from the loader, and by the vectors.

use super::exceptions;
#[cfg(spin_table)]
use super::spin_table::{resume, start};
use crate::aarch64::{el2_setup, frame};
use crate::board::MONITOR;
use pmuboot_hal::cpu;
use pmuboot_service::syndrome;

#[cfg(not(spin_table))]
extern "C" fn start(argument: usize, number: usize) -> ! {
    crate::secure::boot::start::<super::level::El3>(argument, number)
}

#[cfg(not(spin_table))]
extern "C" fn resume(plan: &pmuboot_hal::plan::Plan) -> ! {
    crate::secure::boot::resume::<super::level::El3>(plan)
}

core::arch::global_asm!(
    include_str!("../aarch64/macros.s"),
    include_str!("entry.s"),
    include_str!("vectors.s"),
    EL = const 3,
    AFFINITY_0_TO_2 = const cpu::AFFINITY as u32,
    CORES = const MONITOR.cores,
    STACK_STRIDE = const MONITOR.stack_bytes,
    SCTLR = const el2_setup::SCTLR_RES1,
    SPARSE = const cfg!(spin_table) as u8,
    FRAME = const frame::FRAME,
    CALL = const frame::CALL,
    REST = const frame::REST,
    SMC = const syndrome::SMC,
    FIQ = const exceptions::FIQ,
    start = sym start,
    resume = sym resume,
    smc = sym exceptions::smc,
    trap = sym exceptions::trap,
    unexpected = sym exceptions::unexpected,
);
