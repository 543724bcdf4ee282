//! One file a board: plain data, read by the firmware's build and by the host command.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod armv8_el2;
mod board;
pub mod monitor;
pub mod pi;
mod region;
pub mod stage;
mod support;

mod am335x;
mod cubieboard;
mod omap3;
mod qemu_a15;
mod qemu_a53;
mod rm46;
mod rpi1;
mod rpi3;
mod rpi4;
mod rpi5;
mod uefi;
mod zynqmp;

pub use board::{Board, Checked, Core, Kind, Qemu, Uart};
pub use region::Region;

/// Every board, in the order that `pmuboot boards` lists them.
pub const ALL: &[Board] = &[
    qemu_a53::BOARD,
    rpi3::BOARD,
    rpi4::BOARD,
    rpi5::BOARD,
    zynqmp::BOARD,
    armv8_el2::BOARD,
    uefi::BOARD,
    qemu_a15::BOARD,
    cubieboard::BOARD,
    omap3::BOARD,
    am335x::BOARD,
    rpi1::BOARD,
    rm46::BOARD,
];

/// The board with this name, in any letter case.
pub const fn find(name: &str) -> Option<&'static Board> {
    let mut index = 0;
    while index < ALL.len() {
        if ALL[index].name.eq_ignore_ascii_case(name) {
            return Some(&ALL[index]);
        }
        index += 1;
    }
    None
}
