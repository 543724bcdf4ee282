//! Bare-metal programs: ELF files, and TI's GP header (a little-endian length and address, then the code).

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use object::LittleEndian as Le;
use object::elf::{ELFCLASS32, ELFDATA2LSB, ELFMAG, EM_ARM, ET_EXEC, FileHeader32, PT_LOAD};
use object::read::elf::{FileHeader, ProgramHeader};

/// Real programs have a handful.
const SEGMENT_LIMIT: usize = 64;
/// The configuration header that a ROM reads before the GP header.
const CHSETTINGS_BYTES: usize = 512;
const GP_HEADER_BYTES: usize = 8;

/// A program as memory must hold it.
#[derive(Debug, PartialEq, Eq)]
pub struct Application<'a> {
    /// Odd for Thumb code.
    pub entry: u32,
    /// In ascending order, without overlaps.
    pub pieces: Vec<Piece<'a>>,
}

/// Bytes at an address, and the zeros that follow them.
#[derive(Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// Where it belongs.
    pub address: u32,
    /// What the file holds.
    pub data: &'a [u8],
    /// How many zeros follow.
    pub zeros: u32,
}

impl Piece<'_> {
    /// The memory that it takes, zeros included.
    pub fn extent(&self) -> Range<u64> {
        let start = u64::from(self.address);
        start..start + self.data.len() as u64 + u64::from(self.zeros)
    }
}

impl<'a> Application<'a> {
    /// A program in one piece.
    pub fn flat(address: u32, entry: u32, data: &'a [u8]) -> Self {
        Self { entry, pieces: vec![Piece { address, data, zeros: 0 }] }
    }

    /// Whether a file claims to be ELF.
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(&ELFMAG)
    }

    /// Reads the segments of an executable for 32-bit ARM, at their load addresses.
    pub fn from_elf(bytes: &'a [u8]) -> Result<Self> {
        const WRONG: &str = "it is for the wrong architecture: not 32-bit little-endian ARM";
        ensure!(bytes.get(4..6).is_none_or(|class| class == [ELFCLASS32, ELFDATA2LSB]), WRONG);
        let header = FileHeader32::<Le>::parse(bytes).context("it is truncated or corrupt")?;
        ensure!(header.e_machine(Le) == EM_ARM, WRONG);
        ensure!(header.e_type(Le) == ET_EXEC, "it is not an executable linked at a fixed address");
        let segments = header.program_headers(Le, bytes).context("it is truncated or corrupt")?;
        ensure!(segments.len() <= SEGMENT_LIMIT, "it has more than {SEGMENT_LIMIT} segments");

        let mut application = Self { entry: header.e_entry(Le), pieces: Vec::new() };
        for segment in
            segments.iter().filter(|segment| segment.p_type(Le) == PT_LOAD && segment.p_memsz(Le) != 0)
        {
            let data =
                segment.data(Le, bytes).map_err(|()| anyhow!("it is truncated: it ends inside a segment"))?;
            let zeros = segment.p_memsz(Le).checked_sub(segment.p_filesz(Le));
            let zeros = zeros.context("it is corrupt: a segment is larger in the file than in memory")?;
            let (address, linked) = (segment.p_paddr(Le), segment.p_vaddr(Le));
            if (0..segment.p_filesz(Le)).contains(&header.e_entry(Le).wrapping_sub(linked)) {
                application.entry = header.e_entry(Le).wrapping_sub(linked).wrapping_add(address);
            }
            // A segment that the program moves has its zeros at the other address, where the program writes them.
            let zeros = if address == linked { zeros } else { 0 };
            application.pieces.push(Piece { address, data, zeros });
        }
        application.pieces.retain(|piece| !piece.extent().is_empty());
        application.pieces.sort_by_key(|piece| piece.address);
        ensure!(
            application.pieces.is_sorted_by(|low, high| low.extent().end <= high.extent().start),
            "it is corrupt: its segments overlap"
        );
        Ok(application)
    }

    /// The address in the GP header of `bytes`, if they have one. There is no magic number to tell.
    pub fn gp_address(bytes: &[u8]) -> Option<u32> {
        gp_header(bytes).map(|(_, address, _)| address)
    }

    /// Reads a file with a GP header, which is entered at its first byte.
    pub fn from_gp(bytes: &'a [u8]) -> Result<Self> {
        let (length, address, code) =
            gp_header(bytes).context("it is truncated: it ends inside its header")?;
        // Some tools count the header in the length, and some do not.
        let whole = length == code.len() + GP_HEADER_BYTES || length <= code.len();
        ensure!(whole, "it is truncated: its GP header announces {length} bytes, and {} follow", code.len());
        let (code, padding) = code.split_at(length.min(code.len()));
        ensure!(
            padding.iter().all(|byte| matches!(byte, 0 | 0xff)),
            "it is corrupt: it goes on after the {length} bytes that its GP header announces"
        );
        Ok(Self::flat(address, address, code))
    }
}

fn gp_header(bytes: &[u8]) -> Option<(usize, u32, &[u8])> {
    let skip = if bytes.get(20..30) == Some(b"CHSETTINGS") { CHSETTINGS_BYTES } else { 0 };
    let (length, rest) = bytes.get(skip..)?.split_first_chunk()?;
    let (address, code) = rest.split_first_chunk()?;
    Some((u32::from_le_bytes(*length) as usize, u32::from_le_bytes(*address), code))
}

/// `code` under a GP header whose length counts the header, as StarterWare's does.
pub fn with_gp_header(address: u32, code: &[u8]) -> Result<Vec<u8>> {
    let length = u32::try_from(code.len() + GP_HEADER_BYTES)?;
    Ok([&length.to_le_bytes(), &address.to_le_bytes(), code].concat())
}
