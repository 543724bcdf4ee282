//! The resident monitor: the service's logic on the real machine.
//!
//! A build has one [`Level`](level::Level). Its `entry` module holds the ways in: from reset, and the vectors.

#![no_std]
#![no_main]

mod board;
mod fault;
mod level;
mod memory;
mod platform;

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(not(level = "el2"))]
mod secure;

#[cfg(level = "armv7")]
mod armv7;
#[cfg(level = "el2")]
mod el2;
#[cfg(level = "el3")]
mod el3;

/// Calls a function that does not exist, so that a monitor with any path to a panic fails to link.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn the_monitor_must_not_be_able_to_panic() -> !;
    }
    the_monitor_must_not_be_able_to_panic()
}
