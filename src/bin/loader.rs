//! The loader. Its entry point is in `arch`.

#![no_std]
#![no_main]

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    pmuboot_firmware::loader::program::recover()
}
