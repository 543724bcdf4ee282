//! The ways into the monitor.

use super::level::{Armv7, CORE};
use crate::board::MONITOR;
use crate::fault;
use crate::secure::{boot, doorbell};
use core::arch::global_asm;
use pmuboot_abi::smc::UID;
use pmuboot_registers::armv7::{ID_PFR1, MPIDR, SCTLR_RES1, psr};
use pmuboot_service::platform::Platform;
use pmuboot_service::{request, smccc};

global_asm!(
    include_str!("entry.s"),
    CORES = const MONITOR.cores,
    STACK_BYTES = const MONITOR.stack_bytes,
    IN_SRAM = const (MONITOR.base() != MONITOR.image.base) as u8,
    IMAGE = const MONITOR.image.base,
    AFFINITY = const MPIDR::Affinity::SET.value,
    SECURITY = const ID_PFR1::Security::SET.value,
    SCTLR = const SCTLR_RES1,
    MODE = const psr::MODE,
    HYP = const psr::HYP,
    MONITOR = const psr::MONITOR,
    SUPERVISOR = const psr::SUPERVISOR,
    UID_0 = const UID[0],
    UID_1 = const UID[1],
    UID_2 = const UID[2],
    UID_3 = const UID[3],
    start = sym boot::start::<Armv7>,
    resume = sym boot::resume::<Armv7>,
    smc = sym smc,
    fiq = sym fiq,
    unexpected = sym unexpected,
);

extern "C" fn smc(r: &mut [usize; 4]) {
    smccc::call(CORE, r);
}

extern "C" fn fiq() {
    doorbell::acknowledge::<Armv7>(CORE.number());
    request::serve(CORE);
}

/// ARMv7 has no syndrome: this one is the vector's offset in the top byte, over an abort's IFSR or DFSR.
extern "C" fn unexpected(syndrome: usize, address: usize) -> ! {
    fault::report(syndrome, address)
}
