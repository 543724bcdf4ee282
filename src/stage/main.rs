//! The run-once stage of the board that this build is for. Its entry code calls `stage_main`.

#![no_std]
#![no_main]

mod aarch32;
#[cfg(armv6)]
mod arm1176;
#[cfg(not(armv6))]
mod cortex_a8;

use pmuboot_abi::block::Slot;
use pmuboot_boards::Board;
use pmuboot_hal::bus::Physical;
use pmuboot_hal::console::Console;
use pmuboot_hal::uart::Serial;
use pmuboot_stage::{self as stage, Gates, Pmu};

const BOARD: &Board = pmuboot_boards::find(env!("PMUBOOT_BOARD")).unwrap();

#[unsafe(link_section = ".options")]
#[used]
static BLOCK: Slot = Slot::EMPTY;

// SAFETY: no address that goes through it holds a Rust object that is in use. They are the board's device
// registers, the stage's own header and what it carries, which are only read, and the RAM where that belongs,
// which `pmuboot image` keeps apart from the stage and its stack. MLO and U-Boot map all of them one to one.
const BUS: Physical = unsafe { Physical::new() };

/// The Pi's firmware starts the core Secure, and the core has no way to read its debug wires.
#[cfg(armv6)]
#[unsafe(no_mangle)]
extern "C" fn stage_main() {
    run(&arm1176::Arm1176, Gates { secure: true, ..Gates::default() });
}

/// Takes the stage's own address, and gives the one to go on at, or 0 to return to the caller.
#[cfg(not(armv6))]
#[unsafe(no_mangle)]
extern "C" fn stage_main(image: usize) -> u32 {
    use cortex_a8::{CortexA8, clean_line, invalidate_instructions};

    run(&CortexA8, stage::ti::open(const { BOARD.ti().unwrap() }, BUS, &CortexA8));
    let entry = stage::chain::place(BUS, image, clean_line);
    invalidate_instructions();
    entry
}

fn run(pmu: &impl Pmu, gates: Gates) {
    // The slot is filled in after linking, so the compiler must not assume what it holds. After a volatile
    // load of its address it cannot. A copy of the slot would not fit the stack.
    let address = &BLOCK;
    // SAFETY: `&address` refers to a live local, so it is aligned and initialised, and references are `Copy`.
    let slot = unsafe { core::ptr::read_volatile(&address) };
    stage::run(pmu, gates, slot, &mut BoardConsole { working: true });
}

/// Gives up at the first byte that is not taken, so that a UART that is off costs one wait and not one a byte.
struct BoardConsole {
    working: bool,
}

impl Console for BoardConsole {
    fn byte(&mut self, byte: u8) {
        self.working = self.working && Serial { bus: BUS, uart: const { BOARD.console } }.send(byte);
    }
}

/// The compiler's own is a ninth of the page, and is called for a few dozen bytes.
///
/// # Safety
/// As for `memcpy`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __aeabi_memcpy(to: *mut u8, from: *const u8, bytes: usize) {
    for at in 0..bytes {
        // SAFETY: the caller vouches for both ranges. Volatile, or this loop would compile to a call of itself.
        unsafe { to.add(at).write_volatile(from.add(at).read()) }
    }
}

/// A stage must always go on to boot, so the link fails if any path could panic.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: nothing defines it, so no program that could call it is ever linked.
    unsafe extern "C" {
        safe fn a_stage_must_not_panic() -> !;
    }
    a_stage_must_not_panic()
}
