//! The monitor's exception vectors, at EL3 or EL2.

use super::reset::EL;
use crate::arch::{fault, level};
use crate::monitor::syndrome;
use core::arch::{asm, global_asm};
use core::mem::offset_of;

/// The syndrome that stands for an FIQ. No exception has it: one of class 0 has IL set.
pub const FIQ: u32 = 0;

/// What the vectors do after a trap.
#[repr(u32)]
pub enum Then {
    /// Return to the OS.
    Return = 0,
    /// Serve it as an SMC first. From the vectors, so that the call has the stack that the trap's frame took.
    #[cfg(level = "el3")]
    Call = 1,
}

/// What every entry saves: the registers that compiled code may change.
#[repr(C)]
pub struct Frame {
    x30: usize,
    /// x0-x17, a call's arguments and results.
    pub call: [usize; 18],
    x18: usize,
}

/// All of the OS's general registers, since a trapped instruction may name any.
#[repr(C)]
pub struct TrapFrame {
    /// Takes what is written to XZR, and keeps the stack aligned.
    discard: usize,
    x19_to_x29: [usize; 11],
    /// The rest.
    pub frame: Frame,
}

impl TrapFrame {
    /// The register with this number in an instruction.
    #[inline(always)]
    pub fn register(&mut self, number: u32) -> &mut usize {
        let slot = match number {
            0..=18 => number + 13,
            19..=30 => number - 18,
            _ => 0,
        };
        // SAFETY: the frame is 32 words with no padding, which the ranges above follow.
        unsafe { &mut (*core::ptr::from_mut(self).cast::<[usize; 32]>())[slot as usize] }
    }
}

const _: () = assert!(size_of::<TrapFrame>() == 256 && offset_of!(TrapFrame, frame.call) == 13 * 8);

global_asm!(
    include_str!("vectors.s"),
    EL = const EL,
    SPARSE = const cfg!(spin_table) as u8,
    FRAME = const size_of::<Frame>(),
    CALL = const offset_of!(Frame, call),
    REST = const offset_of!(TrapFrame, frame),
    SMC = const syndrome::SMC,
    FIQ = const FIQ,
    smc = sym level::smc,
    trap = sym level::trap,
    unexpected = sym unexpected,
);

/// Reports the exception being handled and parks the core.
pub extern "C" fn unexpected() -> ! {
    let (syndrome, address);
    // SAFETY: reads two system registers.
    unsafe {
        asm!("mrs {}, esr_el{EL}", "mrs {}, elr_el{EL}", out(reg) syndrome, out(reg) address, EL = const EL)
    };
    fault::report(syndrome, address)
}
