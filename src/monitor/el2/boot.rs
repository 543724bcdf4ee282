//! From the boot loader, the firmware below or a spin table, to the OS.

use super::level::CORE;
use super::setup::{self, FIRMWARE_BELOW};
use super::{extensions, per_core, roster, translation};
use crate::aarch64::exits;
use crate::board::MONITOR;
use aarch64_cpu::registers::SCTLR_EL2;
use pmuboot_hal::plan::{Entry, Plan};
use pmuboot_hal::{cache, cpu};
use pmuboot_service::boot;
use pmuboot_service::cell::Byte;
use pmuboot_service::platform::Platform;
use tock_registers::interfaces::ReadWriteable;

/// Whether the monitor stays. If not, the cores of a spin table follow the boot core into the OS at EL2.
pub static STAYS: Byte = Byte::new();

unsafe extern "C" {
    static _start: u8;
    fn warm_entry(number: usize) -> !;
}

/// The boot core comes here from the boot loader.
pub extern "C" fn start(argument: usize) -> ! {
    // Fetching the loader uncached would hold up the boot for seconds.
    cpu::invalidate_instruction_cache();
    SCTLR_EL2.modify(SCTLR_EL2::I::SET);
    // SAFETY: only the boot core runs until the loader or the OS asks for another.
    unsafe { exits::run_loader(argument, Some(gather)) }
}

/// See [`Gather`](pmuboot_hal::plan::Gather).
unsafe extern "C" fn gather(plan: &Plan) -> bool {
    roster::fill(plan);
    // SAFETY: the loader vouches for the release addresses.
    roster::number_of(cpu::affinity()).is_some() && unsafe { roster::gather() }
}

/// The boot core comes back here, if the loader could make room for the monitor.
pub extern "C" fn resume(plan: &Plan) -> ! {
    roster::fill(plan);
    let (Entry::At(entry), Some(number)) = (plan.entry, roster::number_of(cpu::affinity())) else {
        cpu::halt()
    };
    let cores = plan.cores.min(MONITOR.cores);
    let resident = (&raw const _start).addr()..per_core::address(cores);
    // The boot loader's dirty lines would land on what is stored next, and stale ones hide it from a cached read.
    cache::clean_and_invalidate(resident.start as u64..resident.end as u64);
    // SAFETY: this runs once, `initialise` takes the same count, and the loader reserves by it and never runs again.
    unsafe { per_core::clear(cores) };
    boot::initialise(CORE, plan);
    if translation::CACHED {
        translation::map(resident);
    }
    extensions::ask_firmware(plan.firmware_below);
    FIRMWARE_BELOW.set(plan.firmware_below.into());
    CORE.start(number).entry.set(entry);
    CORE.start(number).context.set(plan.tree);
    STAYS.set(1);
    // The OS will release the other cores through its caches, which these stores do not pass.
    cpu::dsb();
    // SAFETY: all that it reads is in place, and nothing refers to this stack, which it leaves for the core's own.
    unsafe { warm_entry(number) }
}

/// A core comes here from `warm_entry`: at boot, for CPU_ON and after a power-down.
pub extern "C" fn restart() -> ! {
    let start = &per_core::own().start;
    setup::enter_os(start.entry.get(), start.context.get())
}

/// A core comes here from its spin table.
pub extern "C" fn released(entry: usize) -> ! {
    setup::enter_os(entry, 0)
}
