//! From reset to the OS on the Raspberry Pi 3 and 4, doing all that the stock stub does.
//!
//! These functions lie above the resident page, so every core has left them before the OS starts.

use super::level::{CORE, El3};
use crate::board::{BUS, MONITOR};
use crate::secure::doorbell;
use crate::secure::level::Secure;
use core::arch::{global_asm, naked_asm};
use pmuboot_abi::smc::UID;
use pmuboot_hal::plan::{Entry, Plan};
use pmuboot_hal::{chip, cpu, raspberry_pi};
use pmuboot_registers::aarch64::{ACTLR_EL3, CPUECTLR_EL1, L2CTLR_EL1};
use pmuboot_service::cell::Byte;
use pmuboot_service::{boot, pmu, request};
use tock_registers::interfaces::{Readable, Writeable};

// The spin table's cache line, which the OS writes through its cache: once it runs, the monitor must not.
global_asm!(
    r#".section .spin_table, "a""#,
    ".word {}, {}, {}, {}, 0, 0",
    ".quad 0, 0, 0",
    // Core 3's slot, which the Pi's firmware clears once it has seen the magic and version 0.
    ".word {MAGIC}, 0",
    // The device tree's and the kernel's address.
    ".word 0, 0",
    const UID[0], const UID[1], const UID[2], const UID[3],
    MAGIC = const raspberry_pi::STUB_MAGIC,
);

/// Set once the monitor's memory is ready. It is part of the image, so it is clear at every boot.
#[unsafe(link_section = ".once.data")]
static READY: Byte = Byte::new();

/// Each core comes here from reset.
#[unsafe(link_section = ".once")]
pub extern "C" fn start(argument: usize, number: usize) -> ! {
    chip::init(BUS, MONITOR.chip, number);
    set_up_core();
    El3::early();
    doorbell::init_core::<El3>(number);
    if number == 0 {
        // SAFETY: this is the boot core, and the others wait below.
        unsafe { El3::run_loader(argument) }
    }
    while READY.get() == 0 {
        aarch64_cpu::asm::wfe();
    }
    cpu::dmb();
    prepare();
    enter(wait_on_spin_table as *const () as usize, raspberry_pi::release_address(number))
}

/// The Cortex-A53's and A72's own registers, with the stock stub's values, so that code runs at the same speed.
#[inline(always)]
fn set_up_core() {
    const THREE_CYCLES: u64 = 0b010;
    let latencies = L2CTLR_EL1::DataRamLatency.val(THREE_CYCLES) + L2CTLR_EL1::DataRamSetup::SET;
    L2CTLR_EL1.set(L2CTLR_EL1.get() | latencies.value);
    ACTLR_EL3.write(
        ACTLR_EL3::CPUACTLR::SET
            + ACTLR_EL3::CPUECTLR::SET
            + ACTLR_EL3::L2CTLR::SET
            + ACTLR_EL3::L2ECTLR::SET
            + ACTLR_EL3::L2ACTLR::SET,
    );
    // The whole register: on a Cortex-A72 that also shortens the L2's prefetch distances.
    CPUECTLR_EL1.write(CPUECTLR_EL1::SMPEN::SET);
    cpu::isb();
}

/// The boot core comes back here from the loader.
#[unsafe(link_section = ".once")]
pub extern "C" fn resume(plan: &Plan) -> ! {
    let Entry::At(entry) = plan.entry else { cpu::halt() };
    raspberry_pi::expect_cores(BUS, MONITOR.cores);
    boot::initialise(CORE, plan);
    doorbell::init();
    READY.set(1);
    cpu::dsb();
    aarch64_cpu::asm::sev();
    prepare();

    // A core that never comes must not stop the boot.
    request::start_waiting(CORE);
    raspberry_pi::wait_for_cores(BUS, MONITOR.cores, || request::keep_waiting(CORE));
    enter(entry, plan.tree)
}

#[unsafe(link_section = ".once")]
#[inline(never)]
fn prepare() {
    El3::with_options(MONITOR.timer_hz, false);
    pmu::start(CORE);
}

#[unsafe(link_section = ".once")]
#[inline(never)]
fn enter(entry: usize, context: usize) -> ! {
    El3::enter_os(entry, context)
}

/// Where a secondary core waits for the OS. It runs at EL2, so the doorbell reaches it as it would the OS.
///
/// Clearing its slot tells the boot core that it is in the resident page.
#[unsafe(naked)]
extern "C" fn wait_on_spin_table(release_address: usize) -> ! {
    naked_asm!("str xzr, [x0]", "1: wfe", "ldr x4, [x0]", "cbz x4, 1b", "mov x0, #0", "br x4")
}
