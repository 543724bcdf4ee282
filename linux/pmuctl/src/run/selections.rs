//! Keeps a program's accesses to PMSELR trapping while it reads cycles directly.
//!
//! The kernel opens PMSELR together with the counters, and does not save it across a task switch. A program that
//! went on to use events would select a counter unseen. So, as a debugger plants breakpoints, each such instruction
//! is replaced in the process's own copy of its code by a stand-in that still traps.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::instruction::{InstructionSet, LENGTH, Register};
use super::ptrace::Tracee;

const CHUNK: usize = 32 << 10;
/// How far after a selection its barrier or its use must come.
const REACH: usize = 8 * LENGTH;

/// Does so in the mapping that holds `pc`, and gives that. `None` if a selection there could go unseen.
pub fn watch(tracee: Tracee, pc: u64, set: InstructionSet) -> Option<Range<u64>> {
    let maps = fs::read(format!("/proc/{}/maps", tracee.0)).ok()?;
    let (mapping, private) =
        String::from_utf8_lossy(&maps).lines().filter_map(mapping).find(|(range, _)| range.contains(&pc))?;
    let memory = || File::options().write(true).open(format!("/proc/{}/mem", tracee.0)).ok();
    let mut buffer = vec![0; CHUNK + REACH];
    for start in mapping.clone().step_by(CHUNK) {
        let code = &mut buffer[..(mapping.end - start).min((CHUNK + REACH) as u64) as usize];
        tracee.read_memory(start, code)?;
        for (offset, stand_in) in stand_ins(code, set)? {
            private.then(|| memory()?.write_all_at(&stand_in, start + offset as u64).ok())??;
        }
    }
    Some(mapping)
}

/// A line of /proc/PID/maps: its addresses, and whether a write there stays in the process.
fn mapping(line: &str) -> Option<(Range<u64>, bool)> {
    let (start, rest) = line.split_once('-')?;
    let (end, permissions) = rest.split_once(' ')?;
    let address = |text| u64::from_str_radix(text, 16).ok();
    Some((address(start)?..address(end)?, permissions.get(3..4)? == "p"))
}

/// What to write where, in the first `CHUNK` bytes. `None` if a match may be data, which must never be changed.
fn stand_ins(code: &[u8], set: InstructionSet) -> Option<Vec<(usize, [u8; LENGTH])>> {
    // A byte that every access to PMSELR has, and where: looking for one byte is many times quicker than decoding.
    let (byte, places): (u8, &[_]) = match set {
        InstructionSet::A64 => (0x9c, &[(InstructionSet::A64, 1)]),
        _ => (0xbc, &[(InstructionSet::A32, 0), (InstructionSet::T32, 2)]),
    };
    let mut found = Vec::new();
    for hit in positions(byte, code) {
        for &(set, place) in places {
            let alignment = if set == InstructionSet::T32 { 2 } else { LENGTH };
            let Some(offset) = hit.checked_sub(place).filter(|at| at & (alignment - 1) == 0 && *at < CHUNK)
            else {
                continue;
            };
            let word_at = |offset: usize| Some(set.word(*code.get(offset..)?.first_chunk()?));
            let is_selection =
                |word: &u32| set.plain(*word).is_some_and(|access| access.register == Register::Pmselr);
            let Some(word) = word_at(offset).filter(is_selection) else { continue };
            let mut following = (offset + LENGTH..offset + REACH).step_by(alignment).filter_map(word_at);
            following.find(|&word| word == isb(set) || set.decode(word).is_some())?;
            found.push((offset, set.bytes(word ^ set.stand_in())));
        }
    }
    Some(found)
}

/// The C library's search is tuned for speed, whereas pmuctl is built for size.
fn positions(byte: u8, bytes: &[u8]) -> impl Iterator<Item = usize> {
    let search = move |from: usize| {
        let rest = &bytes[from..];
        // SAFETY: the call reads only `rest`.
        let found = unsafe { libc::memchr(rest.as_ptr().cast(), byte.into(), rest.len()) };
        (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
    };
    std::iter::successors(search(0), move |&last| search(last + 1))
}

fn isb(set: InstructionSet) -> u32 {
    match set {
        InstructionSet::A64 => 0xd503_3fdf,
        InstructionSet::A32 => 0xf57f_f06f,
        InstructionSet::T32 => 0xf3bf_8f6f,
    }
}

#[cfg(test)]
mod tests {
    use super::InstructionSet::*;
    use super::*;

    #[test]
    fn a_selection_is_replaced_only_where_it_is_surely_code() {
        for (set, padding, select) in [(A64, 8, 0xd51b_9ca1), (A32, 4, 0xee09_1fbc), (T32, 6, 0xee09_1fbc)] {
            let code = |next| [vec![0; padding], set.bytes(select).into(), set.bytes(next).into()].concat();
            let stand_in = set.bytes(select ^ set.stand_in());
            assert_eq!(stand_ins(&code(isb(set)), set), Some(vec![(padding, stand_in)]));
            assert_eq!(stand_ins(&code(0), set), None);
            assert_eq!(stand_ins(&code(isb(set))[1..], set), Some(vec![]));
            assert_eq!(stand_ins(&stand_in, set), Some(vec![]));
        }
    }

    #[test]
    fn a_mapping_is_read_whatever_its_file_is_called() {
        assert_eq!(mapping("400000-4a0000 r-xp 00000000 00:02 9 /a-b c"), Some((0x40_0000..0x4a_0000, true)));
        assert_eq!(mapping("1000-2000 rwxs 00000000 00:01 3 /memfd:jit"), Some((0x1000..0x2000, false)));
    }
}
