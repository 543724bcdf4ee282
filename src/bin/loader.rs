//! The loader's entry point.

#![no_std]
#![no_main]

core::arch::global_asm!(".section .text.entry, \"ax\"", ".global _start", "_start: b .", ".space 60");

#[unsafe(link_section = ".options")]
#[used]
static BLOCK: pmuboot_abi::block::Slot = pmuboot_abi::block::Slot::EMPTY;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
