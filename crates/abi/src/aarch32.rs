//! Conditions, for code that carries out an AArch32 instruction in a program's place.

// Where an SPSR keeps the two parts of the If-Then state, and the flags.
const IT_1_0: u32 = 25;
const IT_7_2: u32 = 10;
const NZCV: u32 = 28;

/// For each condition, a bit for each value of NZCV that passes it.
const CONDITIONS: [u16; 16] = {
    let (n, z, c, v): (u16, u16, u16, u16) = (0xff00, 0xf0f0, 0xcccc, 0xaaaa);
    let (hi, ge) = (c & !z, !(n ^ v));
    [z, !z, c, !c, n, !n, v, !v, hi, !hi, ge, !ge, ge & !z, !(ge & !z), !0, !0]
};

/// Whether a condition holds under an SPSR's flags.
#[inline(always)]
pub fn holds(condition: u64, status: u64) -> bool {
    CONDITIONS[condition as usize % 16] >> (status >> NZCV & 0xf) & 1 != 0
}

/// The If-Then state in an SPSR: 0 outside a block, else with the condition in bits 7 to 4.
#[inline(always)]
pub fn if_then(status: u64) -> u64 {
    (status >> IT_7_2 & 0x3f) << 2 | status >> IT_1_0 & 3
}

/// The SPSR after one more instruction, which may lie in an If-Then block.
#[inline(always)]
pub fn with_next_if_then(status: u64) -> u64 {
    let state = if_then(status);
    let next = if state & 7 == 0 { 0 } else { state & 0xe0 | state << 1 & 0x1f };
    status & !(0x3f << IT_7_2 | 3 << IT_1_0) | next >> 2 << IT_7_2 | (next & 3) << IT_1_0
}
