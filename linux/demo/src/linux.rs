//! The few Linux system calls that these programs need, without a C library.

mod call;
pub mod file;
pub mod intercept;
pub mod process;
pub mod system;
pub mod tree;

pub use call::{Errno, Result};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    process::exit(1)
}
