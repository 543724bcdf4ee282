//! The C interface. cbindgen writes `include/pmuboot.h` from it, so its public names and comments are C's.
//!
//! A pointer that may be null arrives as an `Option` of a reference.

#![cfg_attr(panic = "abort", no_std)]
#![allow(non_camel_case_types, reason = "the names are C's")]

mod opaque;
#[cfg(all(target_os = "none", any(target_arch = "aarch64", target_feature = "aclass")))]
mod other_cores;
mod pmu;
mod results;
mod samples;

/// pmuboot_cycles() as a call, for compilers without GNU inline assembly.
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
#[unsafe(no_mangle)]
pub extern "C" fn pmuboot_read_cycles() -> core::ffi::c_ulong {
    pmuboot_counters::cycles() as _
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction raises an exception and never falls through.
    unsafe { core::arch::asm!("2: udf #0", "b 2b", options(noreturn)) }
}
