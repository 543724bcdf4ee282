//! The instructions that reach the PMU, in the three instruction sets.

use pmuboot_abi::pmu::CYCLE_COUNTER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    A64,
    A32,
    T32,
}

/// The registers that user mode may reach while PMUSERENR.EN is set, but for PMUSERENR, which never traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Pmcr,
    Pmcntenset,
    Pmcntenclr,
    Pmovsclr,
    Pmovsset,
    Pmswinc,
    Pmselr,
    /// PMCEID0 to PMCEID3. The last two are AArch32's names for the upper halves of the first two.
    Pmceid(usize),
    Pmxevtyper,
    Pmxevcntr,
    /// PMEVTYPERn, or PMCCFILTR.
    Type(usize),
    /// PMEVCNTRn, or PMCCNTR.
    Count(usize),
}

pub const CYCLES: usize = CYCLE_COUNTER as usize;
/// Every instruction here has this many bytes.
pub const LENGTH: usize = 4;

/// An MRS, MSR, MRC, MCR, MRRC or MCRR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub register: Register,
    pub reads: bool,
    /// The general register.
    pub rt: usize,
    /// The one for the upper half, in an MRRC or MCRR.
    pub rt2: Option<usize>,
    /// An A32 instruction's own condition.
    pub condition: Option<u8>,
}

impl InstructionSet {
    /// An instruction as Arm's manuals draw it. T32 keeps its upper half first.
    pub fn word(self, bytes: [u8; LENGTH]) -> u32 {
        u32::from_le_bytes(bytes).rotate_left(if self == Self::T32 { 16 } else { 0 })
    }

    pub fn bytes(self, word: u32) -> [u8; LENGTH] {
        self.word(word.to_le_bytes()).to_le_bytes()
    }

    /// The bits of `op1` that turn an access to PMSELR into its stand-in, which names no register and so always
    /// traps. [`decode`](Self::decode) takes the two for the same.
    pub fn stand_in(self) -> u32 {
        if self == Self::A64 { 0b001 << 16 } else { 0b111 << 21 }
    }

    pub fn decode(self, word: u32) -> Option<Access> {
        let stood_for =
            || self.plain(word ^ self.stand_in()).filter(|access| access.register == Register::Pmselr);
        self.plain(word).or_else(stood_for)
    }

    /// [`decode`](Self::decode), without stand-ins.
    pub fn plain(self, word: u32) -> Option<Access> {
        let field = |low: u32, bits: u32| (word >> low & ((1 << bits) - 1)) as usize;
        if self == Self::A64 {
            // MRS or MSR, with op0 and op1 at 3.
            let register = register(field(12, 4), field(8, 4), field(5, 3)).filter(|register| {
                word & 0xffdf_0000 == 0xd51b_0000 && !matches!(register, Register::Pmceid(2..))
            })?;
            return Some(Access {
                register,
                reads: field(21, 1) == 1,
                rt: field(0, 5),
                rt2: None,
                condition: None,
            });
        }
        let (register, rt2) = if word & 0x0fe0_0f10 == 0x0e00_0f10 {
            // MRC or MCR, to p15 with opc1 at 0.
            (register(field(16, 4), field(0, 4), field(5, 3))?, None)
        } else if word & 0x0fe0_0fff == 0x0c40_0f09 {
            // MRRC or MCRR, to c9 of the same.
            (Register::Count(CYCLES), Some(field(16, 4)))
        } else {
            return None;
        };
        const PC: usize = 15;
        let condition = match (self, field(28, 4)) {
            (Self::T32, 0xe) => None,
            (Self::A32, condition @ ..=0xe) => Some(condition as u8),
            _ => return None,
        };
        let rt = field(12, 4);
        (rt != PC && rt2 != Some(PC)).then_some(Access {
            register,
            reads: field(20, 1) == 1,
            rt,
            rt2,
            condition,
        })
    }
}

fn register(crn: usize, crm: usize, op2: usize) -> Option<Register> {
    let index = crm % 4 * 8 + op2;
    Some(match (crn, crm, op2) {
        (9, 12, 0) => Register::Pmcr,
        (9, 12, 1) => Register::Pmcntenset,
        (9, 12, 2) => Register::Pmcntenclr,
        (9, 12, 3) => Register::Pmovsclr,
        (9, 12, 4) => Register::Pmswinc,
        (9, 12, 5) => Register::Pmselr,
        (9, 12, 6 | 7) => Register::Pmceid(op2 - 6),
        (9, 13, 0) => Register::Count(CYCLES),
        (9, 13, 1) => Register::Pmxevtyper,
        (9, 13, 2) => Register::Pmxevcntr,
        (9, 14, 3) => Register::Pmovsset,
        (9, 14, 4 | 5) => Register::Pmceid(op2 - 2),
        (14, 8..=11, _) if index != CYCLES => Register::Count(index),
        (14, 12.., _) => Register::Type(index),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::InstructionSet::*;
    use super::Register::*;
    use super::*;

    /// The words are GNU as's.
    #[test]
    fn accesses_are_decoded_in_every_instruction_set() {
        for (set, word, register, reads, rt) in [
            (A64, 0xd53b_9d03, Count(CYCLES), true, 3),
            (A64, 0xd51b_9c1f, Pmcr, false, 31),
            (A64, 0xd51b_efe1, Type(CYCLES), false, 1),
            (A64, 0xd53b_e9a2, Count(13), true, 2),
            (A64, 0xd53b_9ce0, Pmceid(1), true, 0),
            (A32, 0x1e19_4f1d, Count(CYCLES), true, 4),
            (A32, 0xee09_0f3d, Pmxevtyper, false, 0),
            (T32, 0xee19_ef5d, Pmxevcntr, true, 14),
            (T32, 0xec53_2f09, Count(CYCLES), true, 2),
        ] {
            let access = set.decode(word).unwrap();
            assert_eq!((access.register, access.reads, access.rt), (register, reads, rt), "{word:#x}");
        }
        assert_eq!(A32.decode(0x1e19_4f1d).unwrap().condition, Some(1));
        assert_eq!(T32.decode(0xec53_2f09).unwrap().rt2, Some(3));
        assert_eq!(T32.word([0x19, 0xee, 0x5d, 0xef]), 0xee19_ef5d);
    }

    #[test]
    fn what_user_mode_may_never_do_is_not_ours() {
        // UDF, PMINTENSET_EL1, a write to PMUSERENR, the generic timer, MRC2, and a read into the flags.
        for (set, word) in [
            (A64, 0),
            (A64, 0xd518_9e20),
            (A64, 0xd51b_9e00),
            (A64, 0xd53b_e020),
            (A32, 0xee09_0f3e),
            (A32, 0xfe19_0f1d),
            (T32, 0x1e19_0f1d),
            (A32, 0xee19_ff1d),
        ] {
            assert_eq!(set.decode(word), None, "{word:#x}");
        }
    }

    #[test]
    fn only_pmselr_has_a_stand_in() {
        for (set, pmselr, pmcr) in [(A64, 0xd51b_9ca5, 0xd51b_9c05), (T32, 0xee09_5fbc, 0xee09_5f1c)] {
            assert_eq!(set.decode(pmselr ^ set.stand_in()), Some(set.plain(pmselr).unwrap()));
            assert_eq!(set.decode(pmcr ^ set.stand_in()), None);
        }
    }
}
