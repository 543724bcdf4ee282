//! The resident monitor. Its entry point and vectors are in `arch`.

#![no_std]
#![no_main]

use pmuboot_firmware as _;

/// Calls a function that does not exist, so that a monitor with any path to a panic fails to link.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn the_monitor_must_not_be_able_to_panic() -> !;
    }
    the_monitor_must_not_be_able_to_panic()
}
