//! The monitor's entry point.

#![no_std]
#![no_main]

core::arch::global_asm!(".section .text.entry, \"ax\"", ".global _start", "_start: b .", ".space 60");

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
