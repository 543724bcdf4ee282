//! The emulated core, and the features that are hidden from programs.
//!
//! QEMU cannot take most features off a core. But all that a program learns of them comes from Linux, which reads each
//! ID register in a few places. Those reads are changed to clear the features' fields.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use pmuboot_boards::{Board, armv8_el2};

/// As in /proc/cpuinfo.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Debug)]
pub enum Feature {
    Aes,
    Pmull,
    Sha1,
    Sha2,
    Sha512,
    Sha3,
    Sm3,
    Sm4,
    Crc32,
    Atomics,
    Asimdrdm,
    Asimddp,
    Asimdfhm,
    Rng,
    Sve,
}

/// `mrs x0, REGISTER`.
const ID_AA64ISAR0_EL1: u32 = 0xd538_0600;
const ID_ISAR5_EL1: u32 = 0xd538_02a0;
const ID_ISAR6_EL1: u32 = 0xd538_02e0;
const ID_REGISTERS: [u32; 3] = [ID_AA64ISAR0_EL1, ID_ISAR5_EL1, ID_ISAR6_EL1];

impl Feature {
    /// The lowest bit of its field, in each of [`ID_REGISTERS`] that has one.
    fn fields(self) -> [Option<u32>; 3] {
        match self {
            Self::Aes | Self::Pmull => [Some(4), Some(4), None],
            Self::Sha1 => [Some(8), Some(8), None],
            Self::Sha2 => [Some(12), Some(12), None],
            Self::Sha512 => [Some(12), None, None],
            Self::Crc32 => [Some(16), Some(16), None],
            Self::Atomics => [Some(20), None, None],
            Self::Asimdrdm => [Some(28), Some(24), None],
            Self::Sha3 => [Some(32), None, None],
            Self::Sm3 => [Some(36), None, None],
            Self::Sm4 => [Some(40), None, None],
            Self::Asimddp => [Some(44), None, Some(4)],
            Self::Asimdfhm => [Some(48), None, Some(8)],
            Self::Rng => [Some(60), None, None],
            // QEMU has a switch for it.
            Self::Sve => [None; 3],
        }
    }

    /// Instructions that hide it, in the field at `shift` of register `x`.
    fn hiding(self, shift: u32, x: u32) -> Vec<u32> {
        let rotation = ((64 - shift) % 64) << 16;
        match self {
            // Each is level 2 of a field whose level 1 stays.
            Self::Pmull | Self::Sha512 => vec![
                0x3600_0040 | (shift + 1) << 19 | x, // tbz x, #shift + 1, past the next
                0xd240_0400 | rotation | x << 5 | x, // eor x, x, #3 << shift
            ],
            _ => vec![0xb340_0fe0 | rotation | x], // bfc x, #shift, #4
        }
    }
}

pub struct Cpu {
    /// As QEMU names it, with any properties.
    model: String,
    without: BTreeSet<Feature>,
}

impl Cpu {
    pub fn new(name: &str, without: &[Feature]) -> Self {
        // Broadcom did not license the Cryptographic Extension for these.
        const PI_LACKS: &[Feature] = &[Feature::Aes, Feature::Sha1, Feature::Sha2];
        let name = name.trim().to_ascii_lowercase();
        let (model, lacks) = match &*name {
            "rpi3" => ("cortex-a53", PI_LACKS),
            "rpi4" => ("cortex-a72", PI_LACKS),
            "rpi5" => ("cortex-a76", &[][..]),
            name => (name, &[][..]),
        };
        Self { model: model.into(), without: lacks.iter().chain(without).copied().collect() }
    }

    fn name(&self) -> &str {
        self.model.split(',').next().unwrap_or_default()
    }

    pub fn board(&self, shares: bool) -> &'static Board {
        const QEMU_A53: &Board = pmuboot_boards::find("qemu-a53").unwrap();
        const QEMU_A15: &Board = pmuboot_boards::find("qemu-a15").unwrap();
        match self.name() {
            "cortex-a7" | "cortex-a15" => QEMU_A15,
            _ if shares => &armv8_el2::BOARD,
            _ => QEMU_A53,
        }
    }

    /// For QEMU's `-cpu`.
    pub fn option(&self) -> String {
        // The architected cipher of pointer authentication takes QEMU a hundred times as long.
        let pauth = if self.model == "max" { ",pauth-impdef=on" } else { "" };
        let has_sve = matches!(self.name(), "max" | "a64fx" | "neoverse-v1" | "neoverse-n2" | "cortex-a710");
        let sve = if has_sve && self.without.contains(&Feature::Sve) { ",sve=off" } else { "" };
        format!("{}{pauth}{sve}", self.model)
    }

    /// Changes an arm64 kernel so that it does not see the hidden features.
    pub fn hide_from(&self, kernel: &mut [u8]) -> Result<()> {
        if self.without.is_empty() {
            return Ok(());
        }
        let code = kernel.as_chunks_mut().0;
        let mut room = spare_words(code).context("its exception vectors are not as expected")?;
        let is_read = |word: u32| ID_REGISTERS.iter().position(|&read| word & !0x1f == read);
        let reads =
            code.iter().enumerate().filter_map(|(at, word)| Some((at, is_read(u32::from_le_bytes(*word))?)));
        let reads: Vec<_> = reads.collect();
        ensure!(!reads.is_empty(), "it reads no ID register");

        for (site, register) in reads {
            let read = u32::from_le_bytes(code[site]);
            let hidings =
                self.without.iter().filter_map(|it| Some(it.hiding(it.fields()[register]?, read & 0x1f)));
            // The read moves into the padding. Each piece there ends in a branch, to the next piece or back.
            let mut from = site;
            for piece in [vec![read]].into_iter().chain(hidings) {
                if room.last().is_none_or(|run| run.len() < piece.len() + 1) {
                    room.pop();
                }
                let run = room.last_mut().context("it has no room to hide so many")?;
                if from != run.start {
                    code[from] = branch(from, run.start);
                }
                from = run.start + piece.len();
                code[run.start..from].iter_mut().zip(piece).for_each(|(word, new)| *word = new.to_le_bytes());
                run.start = from;
            }
            code[from] = branch(from, site + 1);
            room.last_mut().into_iter().for_each(|run| run.start += 1);
        }
        Ok(())
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let without: Vec<_> = self.without.iter().map(|it| format!("{it:?}").to_ascii_lowercase()).collect();
        write!(f, "{}{}{}", self.model, if without.is_empty() { "" } else { " without " }, without.join(","))
    }
}

fn branch(from: usize, to: usize) -> [u8; 4] {
    (0x1400_0000 | to.wrapping_sub(from) as u32 & 0x03ff_ffff).to_le_bytes()
}

/// The padding in the kernel's table of exception vectors: it is executable, and never run.
fn spare_words(code: &[[u8; 4]]) -> Option<Vec<std::ops::Range<usize>>> {
    const VECTORS: usize = 16;
    const VECTOR_WORDS: usize = 32;
    const NOP: [u8; 4] = 0xd503_201f_u32.to_le_bytes();
    let padding = |vector: usize| {
        let words = vector * VECTOR_WORDS..(vector + 1) * VECTOR_WORDS;
        let last = words.clone().rfind(|&at| code[at] != [0; 4] && code[at] != NOP)?;
        let is_branch = u32::from_le_bytes(code[last]) >> 26 == 0b101;
        Some(last + 1..words.end).filter(|run| is_branch && run.len() >= 3)
    };
    (0..code.len() / (VECTORS * VECTOR_WORDS))
        .find_map(|table| (table * VECTORS..).take(VECTORS).map(padding).collect())
}
