//! The end of a core that took an exception which nothing expects.

use super::{BUS, cpu};
use crate::BOARD;
use crate::console::Console;
use crate::drivers::uart::Serial;

/// Prints the exception's syndrome and address, and parks the core. The other cores go on.
#[inline(always)]
pub fn report(syndrome: usize, address: usize) -> ! {
    let mut console = FaultConsole;
    console
        .text("pmuboot: unexpected exception, syndrome ")
        .hex(syndrome)
        .text(" at ")
        .hex(address)
        .text("\n");
    cpu::halt()
}

/// One copy of the UART's code, where a page is all there is.
struct FaultConsole;

impl Console for FaultConsole {
    #[inline(never)]
    fn byte(&mut self, byte: u8) {
        Serial { bus: BUS, uart: BOARD.console }.byte(byte);
    }
}
