//! The little that following calls needs to know of A64, A32 and T32.

/// What a block's last instruction does.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Ending {
    /// Nothing, or a branch to a fixed address.
    Plain,
    Call,
    Return,
    /// A branch to a computed address.
    Jump,
    SystemCall,
    /// The system call that ends a signal handler.
    SignalReturn,
}

/// How the block of instructions with these `offsets` in `page` ends. The last offset is the block's end.
pub fn ending(page: &[u8], offsets: &[u16], is_64_bit: bool) -> Ending {
    let &[.., last, end] = offsets else { return Ending::Plain };
    let (last, end) = (usize::from(last), usize::from(end));
    let ending = match word(page, last) {
        Some(word) if is_64_bit => a64(word),
        _ if end - last == 2 => half(page, last).map_or(Ending::Plain, t16),
        // Its second half is on the next page. Most that start so are BL, and a call too many does no harm.
        None if half(page, last).is_some_and(|first| first & 0xf800 == 0xf000) => Ending::Call,
        None => Ending::Plain,
        // QEMU does not tell the instruction set, but few A32 blocks could be T32, and hardly any a T32 branch.
        Some(_) if offsets.windows(2).any(|pair| pair[1] - pair[0] == 2) || last % 4 == 2 => {
            word(page, last).and_then(t32).unwrap_or(Ending::Plain)
        }
        Some(word) => {
            let is_wide = |&at: &u16| half(page, at.into()).is_some_and(|first| first >= 0xe800);
            let could_be_t32 = offsets[..offsets.len() - 1].iter().all(is_wide);
            t32(word).filter(|_| could_be_t32).unwrap_or_else(|| a32(word))
        }
    };
    let before = last.checked_sub(4).and_then(|at| word(page, at));
    if ending == Ending::SystemCall && before.is_some_and(selects_sigreturn) {
        return Ending::SignalReturn;
    }
    ending
}

/// Whether the instruction at `offset` comes straight after a system call.
pub fn follows_system_call(page: &[u8], offset: usize) -> bool {
    const SVC_0_IN_A64: u32 = 0xd400_0001;
    const SVC_0_IN_A32: u32 = 0xef00_0000;
    const SVC_0_IN_T32: u32 = 0xdf00;
    let before = offset.checked_sub(4).and_then(|at| word(page, at));
    before.is_some_and(|word| matches!(word, SVC_0_IN_A64 | SVC_0_IN_A32) || word >> 16 == SVC_0_IN_T32)
}

fn word(page: &[u8], offset: usize) -> Option<u32> {
    page.get(offset..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn half(page: &[u8], offset: usize) -> Option<u16> {
    page.get(offset..)?.first_chunk().copied().map(u16::from_le_bytes)
}

/// Whether the four bytes before an SVC load the number of `sigreturn` or `rt_sigreturn`.
fn selects_sigreturn(word: u32) -> bool {
    matches!(word, 0xd280_1168) // mov x8, #139
        || matches!(word, 0xe3a0_7077 | 0xe3a0_70ad) // mov r7, #119 or #173
        || matches!(word, 0x0777_f04f | 0x07ad_f04f) // mov.w
        || matches!(word >> 16, 0x2777 | 0x27ad) // movs
}

fn a64(word: u32) -> Ending {
    match word {
        _ if word & 0xfc00_0000 == 0x9400_0000 => Ending::Call, // BL
        // With and without pointer authentication.
        _ if word & 0xfeff_0000 == 0xd63f_0000 => Ending::Call, // BLR
        _ if word & 0xfeff_0000 == 0xd65f_0000 => Ending::Return, // RET
        _ if word & 0xfeff_0000 == 0xd61f_0000 => Ending::Jump, // BR
        _ if word & 0xffe0_001f == 0xd400_0001 => Ending::SystemCall,
        _ => Ending::Plain,
    }
}

fn a32(word: u32) -> Ending {
    match word & 0x0fff_ffff {
        _ if word >> 25 == 0x7d => Ending::Call, // BLX label
        0x0b00_0000..=0x0bff_ffff | 0x012f_ff30..=0x012f_ff3f => Ending::Call, // BL, BLX Rm
        0x012f_ff1e | 0x01a0_f00e | 0x049d_f004 => Ending::Return, // BX LR, MOV PC, LR and POP {PC}
        _ if word & 0x0e10_8000 == 0x0810_8000 => Ending::Return, // LDM with PC
        0x0f00_0000.. => Ending::SystemCall,
        _ if word & 0x0800_f000 == 0xf000 => Ending::Jump, // BX Rm, or anything else that writes PC
        _ => Ending::Plain,
    }
}

fn t16(half: u16) -> Ending {
    match half {
        0x4770 | 0x46f7 | 0xbd00..=0xbdff => Ending::Return, // BX LR, MOV PC, LR and POP with PC
        0x4780..=0x47ff => Ending::Call,                     // BLX Rm
        0x4700..=0x477f => Ending::Jump,                     // BX Rm
        0xdf00..=0xdfff => Ending::SystemCall,
        _ => Ending::Plain,
    }
}

/// `None` if it is no branch.
fn t32(word: u32) -> Option<Ending> {
    Some(match (word as u16, (word >> 16) as u16) {
        (0xe8bd, 0x8000..) | (0xf85d, 0xfb04) => Ending::Return, // POP with PC
        // As A32, this is the `ldr pc, [ip, #offset]!` that ends each stub of the PLT.
        (_, 0xe5bc) => return None,
        (0xf000..=0xf7ff, second) if second & 0xd000 == 0xd000 || second & 0xd001 == 0xc000 => Ending::Call,
        (0xf000..=0xf7ff, 0x8000..=0xbfff) => Ending::Plain, // B
        (0xf850..=0xf85f | 0xf8d0..=0xf8df, 0xf000..) => Ending::Jump, // LDR PC
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::Ending::*;
    use super::*;

    /// Each instruction as objdump prints it.
    fn of(block: &str, is_64_bit: bool) -> Ending {
        let (mut page, mut offsets) = (vec![0; 8], vec![8]);
        for instruction in block.split(", ") {
            for part in instruction.split(' ') {
                page.extend(&u32::from_str_radix(part, 16).unwrap().to_le_bytes()[..part.len() / 2]);
            }
            offsets.push(page.len() as u16);
        }
        ending(&page, &offsets, is_64_bit)
    }

    #[test]
    fn a64_branches() {
        for (block, expected) in [
            ("97fffff0", Call),
            ("d63f0020", Call),
            ("d73f0822", Call),
            ("d65f03c0", Return),
            ("d65f0bff", Return),
            ("d61f0220", Jump),
            ("17fffff0", Plain),
            ("d2800ba8, d4000001", SystemCall),
            ("d2801168, d4000001", SignalReturn),
        ] {
            assert_eq!(of(block, true), expected, "{block}");
        }
    }

    #[test]
    fn a32_and_t32_branches_are_told_apart() {
        for (block, expected) in [
            ("ebfffff0", Call),
            ("ebfff7f1", Call),
            ("fa000010", Call),
            ("e12fff33", Call),
            ("e12fff1e", Return),
            ("e8bd8010", Return),
            ("e49df004", Return),
            ("e5bcf124", Jump),
            ("eafffff0", Plain),
            ("e3a070ad, ef000000", SignalReturn),
            ("f7ff fff0", Call),
            ("f7ff eff0", Call),
            ("2001, f000 f810", Call),
            ("f000 bb10", Plain),
            ("e8bd 8ff0", Return),
            ("f85d fb04", Return),
            ("4798", Call),
            ("bd10", Return),
            ("f04f 07ad, df00", SignalReturn),
        ] {
            assert_eq!(of(block, false), expected, "{block}");
        }
    }
}
