//! The functions of `include/pmuboot.h`, which documents them.
//!
//! A pointer that may be null arrives as an `Option` of a reference, and the header's `int` as [`Status`].

#![cfg_attr(panic = "abort", no_std)]

mod opaque;
#[cfg(all(target_os = "none", any(target_arch = "aarch64", target_feature = "aclass")))]
mod other_cores;
mod pmu;
mod samples;
mod status;

use core::mem::MaybeUninit;
use status::{Failure, Status};

/// Where C wants a result.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn required<T>(argument: Option<T>) -> Result<T, Failure> {
    argument.ok_or(Failure::ARGUMENT)
}

/// Stores what `body` gives, unless it fails.
#[inline(always)]
fn output<T>(out: Out<T>, body: impl FnOnce() -> Result<T, Failure>) -> Status {
    Status::of(|| {
        required(out)?.write(body()?);
        Ok(())
    })
}

#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
#[unsafe(no_mangle)]
extern "C" fn pmuboot_read_cycles() -> usize {
    pmuboot_counters::cycles()
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction raises an exception and never falls through.
    unsafe { core::arch::asm!("2: udf #0", "b 2b", options(noreturn)) }
}
