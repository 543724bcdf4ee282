//! The ways into the monitor: from the boot loader, the loader, the firmware below, a spin table, and the vectors.

use super::identity::NO_FIRMWARE_BIT;
use super::roster::{self, Member};
use super::{boot, exceptions, translation};
use crate::aarch64::{el2_setup, frame};
use crate::board::MONITOR;
use aarch64_cpu::registers::{HCR_EL2, SCTLR_EL2};
use core::mem::offset_of;
use pmuboot_boards::armv8_el2::CORE_BYTES;
use pmuboot_hal::cpu;
use pmuboot_service::forward::{Then, WATCHED_OWNERS};
use pmuboot_service::{convention, syndrome};

core::arch::global_asm!(
    include_str!("../aarch64/macros.s"),
    include_str!("entry.s"),
    include_str!("vectors.s"),
    EL = const 2,
    IDENTITY = const cpu::AFFINITY | roster::LISTED,
    CORES = const MONITOR.cores,
    STACK_STRIDE = const CORE_BYTES,
    SCTLR = const el2_setup::SCTLR_RES1,
    ROSTER = sym roster::ROSTER,
    MEMBER = const size_of::<Member>(),
    MEMBER_IDENTITY = const offset_of!(Member, identity),
    MEMBER_RELEASE = const offset_of!(Member, release),
    MEMBER_ARRIVED = const offset_of!(Member, arrived),
    STAYS = sym boot::STAYS,
    CACHED = const translation::CACHED as u8,
    TABLES = sym translation::TABLES,
    MAIR = const translation::MAIR,
    TCR = const translation::TCR,
    HCR_RW = const HCR_EL2::RW::SET.value,
    SCTLR_CACHED = const SCTLR_EL2::M::SET.value | SCTLR_EL2::C::SET.value,
    FRAME = const frame::FRAME,
    CALL = const frame::CALL,
    REST = const frame::REST,
    REGISTERS = const size_of::<syndrome::Registers>(),
    RT_16 = const syndrome::ESR::RT.shift + 4,
    SMC = const syndrome::SMC,
    SMC_ZEROS = const syndrome::SMC.trailing_zeros(),
    OWNER_OFFSET = const convention::OWNER.0,
    OWNER_BITS = const convention::OWNER.1,
    FIRST_WATCHED = const *WATCHED_OWNERS.start(),
    LAST_WATCHED = const *WATCHED_OWNERS.end(),
    NO_FIRMWARE_BIT = const NO_FIRMWARE_BIT,
    FORWARD = const Then::Forward as u32,
    start = sym boot::start,
    resume = sym boot::resume,
    restart = sym boot::restart,
    released = sym boot::released,
    smc = sym exceptions::smc,
    trap = sym exceptions::trap,
    unexpected = sym exceptions::unexpected,
);
