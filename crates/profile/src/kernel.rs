//! Recognises the few points of Linux at which it takes the core from a thread, and gives it back.

/// Why user code was left.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Exception {
    /// Between two blocks.
    Interrupt,
    /// By an instruction, which may be anywhere in its block.
    Synchronous,
}

/// Whether `address` is the kernel's.
pub fn owns(address: u64, is_64_bit: bool) -> bool {
    const MODULES: u64 = 0xbf00_0000;
    const USER_HELPERS: core::ops::Range<u64> = 0xffff_0f60..0xffff_1000;
    if is_64_bit { address >> 63 == 1 } else { address >= MODULES && !USER_HELPERS.contains(&address) }
}

/// What it means if `address` is the first that the kernel runs after user code: an exception vector.
pub fn vector(address: u64, is_64_bit: bool) -> Option<Exception> {
    match (is_64_bit, if is_64_bit { address & 0x7ff } else { address }) {
        (true, 0x400 | 0x600) | (false, 0xffff_0004 | 0xffff_0008 | 0xffff_000c | 0xffff_0010) => {
            Some(Exception::Synchronous)
        }
        (true, 0x480 | 0x680) | (false, 0xffff_0018) => Some(Exception::Interrupt),
        _ => None,
    }
}

/// Whether an instruction may be the one that loads a thread's registers from its kernel stack, to return to it.
pub fn restores_user(instruction: u32, is_64_bit: bool) -> bool {
    if is_64_bit {
        instruction == 0xa94e_77fc // ldp x28, x29, [sp, #224]
    } else {
        instruction & 0xfe70_fffe == 0xe850_7ffe // ldm Rn, {r1-lr}^, with or without r0
    }
}

/// Tells threads apart by an address that such an instruction reads.
pub fn thread(stack_address: u64) -> u64 {
    stack_address >> 12
}
