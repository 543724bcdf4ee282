//! What the vectors call at EL2.

use super::extensions;
use super::level::CORE;
#[cfg(feature = "share")]
use super::sharing;
use crate::aarch64::el2_setup::SPSR_DAIF;
use crate::fault;
use aarch64_cpu::registers::{ELR_EL1, ELR_EL2, ESR_EL1, ESR_EL2, SCTLR_EL1, SPSR_EL1, SPSR_EL2, VBAR_EL1};
use core::arch::naked_asm;
use pmuboot_abi::smc::feature;
use pmuboot_service::convention::UNKNOWN;
use pmuboot_service::forward::{self, Then};
use pmuboot_service::gates::Gate;
use pmuboot_service::id_registers::{self, Showing};
use pmuboot_service::platform::Platform;
use pmuboot_service::syndrome::{ESR, Registers, Syndrome, register, trapped_register};
use tock_registers::interfaces::{Readable, Writeable};

/// `smc #0` from the OS, unless the vector has forwarded it. The return address is already past it.
pub extern "C" fn smc(x: &mut [usize; 4]) -> Then {
    forward::call(CORE, x)
}

/// Everything else from the OS. The return address has been moved on by one instruction.
///
/// Of x20 to x29, `x` holds only what the syndrome's RT may name.
pub extern "C" fn trap(syndrome: u32, x: &mut Registers) {
    let syndrome = Syndrome::new(syndrome);
    #[cfg(feature = "share")]
    if sharing::execute_plain(syndrome, x) {
        return;
    }
    rare_trap(syndrome, x);
}

/// Apart, so that plain accesses to the PMU need no stack frame.
#[cfg_attr(feature = "share", inline(never))]
fn rare_trap(syndrome: Syndrome, x: &mut Registers) {
    use ESR::EC::Value as Class;
    if let Some(gate) = Gate::of(syndrome) {
        return if extensions::open(gate) { ELR_EL2.set(trapped_address()) } else { inject_undefined() };
    }
    let served = match syndrome.read_as_enum(ESR::EC) {
        Some(class @ (Class::Hvc64 | Class::Smc64)) => {
            // Unlike a trap, an HVC returns to the next instruction as it is.
            if class == Class::Hvc64 {
                ELR_EL2.set(trapped_address());
            }
            x[0] = UNKNOWN as u64;
            true
        }
        Some(Class::SystemRegister) if is_id_register(syndrome) => {
            #[cfg(not(feature = "share"))]
            CORE.me().count_entry();
            x[syndrome.read(ESR::RT) as usize] = id_register(syndrome);
            true
        }
        #[cfg(feature = "share")]
        Some(Class::SystemRegister | Class::Mcr32 | Class::Mcrr32) => sharing::execute(syndrome, x),
        // A feature that the monitor hides. There is no console here, but the OS has one.
        _ => false,
    };
    if !served {
        inject_undefined();
    }
}

fn trapped_address() -> u64 {
    ELR_EL2.get().wrapping_sub(4)
}

/// Whether this is one of the reads that HCR_EL2.TID3 traps.
fn is_id_register(syndrome: Syndrome) -> bool {
    syndrome.is_set(ESR::READ)
        && trapped_register(syndrome) | register(0, 0, 7, 7) == register(0, 0, 7, 7)
        && syndrome.read(ESR::OP0) == 3
        && syndrome.read(ESR::CRM) != 0
}

fn id_register(syndrome: Syndrome) -> u64 {
    let (crm, op2) = (syndrome.read(ESR::CRM), syndrome.read(ESR::OP2));
    let value = read_id_register(crm.wrapping_sub(1) * 8 + op2);
    let pmu = cfg!(feature = "share") || !CORE.system().has(feature::LATCH);
    id_registers::shown((crm, op2), value, Showing { pmu, hcrx: extensions::has_hcrx() })
}

/// Reads the ID register at `(CRm - 1) * 8 + op2`. Those not yet allocated read as zero.
#[unsafe(naked)]
extern "C" fn read_id_register(index: u32) -> u64 {
    naked_asm!(
        "cmp w0, #56",
        "csel w0, w0, wzr, lo",
        "adr x1, 1f",
        "add x1, x1, w0, uxtw #3",
        "br x1",
        "1:",
        ".irp crm, 1,2,3,4,5,6,7",
        ".irp op2, 0,1,2,3,4,5,6,7",
        r"mrs x0, S3_0_C0_C\crm\()_\op2",
        "ret",
        ".endr",
        ".endr",
    )
}

/// Has the OS take an Undefined Instruction exception at the trapped instruction.
fn inject_undefined() {
    const AARCH32: u64 = 1 << 4;
    const SSBS: u64 = 1 << 12;
    const PAN: u64 = 1 << 22;
    const DIT: u64 = 1 << 24;
    // In SCTLR_EL1. A core without the feature reads them as 1 and 0.
    const SPAN: u64 = 1 << 23;
    const DSSBS: u64 = 1 << 44;
    let status = SPSR_EL2.get();
    let vector = match SPSR_EL2.read_as_enum(SPSR_EL2::M) {
        _ if status & AARCH32 != 0 => 0x600,
        Some(SPSR_EL2::M::Value::EL1t) => 0x000,
        Some(SPSR_EL2::M::Value::EL1h) => 0x200,
        _ => 0x400,
    };
    ESR_EL1.set((ESR::EC::Unknown + ESR::IL::SET).value.into());
    ELR_EL1.set(trapped_address());
    SPSR_EL1.set(status);
    ELR_EL2.set(VBAR_EL1.get().wrapping_add(vector));
    // A process can cause this, and must not start the kernel with its defences down.
    let control = SCTLR_EL1.get();
    let defences = if control & SPAN == 0 { PAN } else { 0 } | if control & DSSBS != 0 { SSBS } else { 0 };
    SPSR_EL2.set(SPSR_DAIF | SPSR_EL2::M::EL1h.value | status & (PAN | DIT) | defences);
}

/// Reports the exception being handled and parks the core.
pub extern "C" fn unexpected() -> ! {
    fault::report(ESR_EL2.get() as usize, ELR_EL2.get() as usize)
}
