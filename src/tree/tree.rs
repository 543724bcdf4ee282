//! A tree that has been checked.

use crate::format::{Error, Header, Token, token};
use bytemuck::must_cast_slice;
use core::ops::Range;

/// A reservation is an address and a size, of two words each.
pub const RESERVATION_WORDS: usize = 4;

/// A well-formed tree. Like Linux, it takes names of any length and with any characters.
#[derive(Clone, Copy, Debug)]
pub struct Tree<'a> {
    /// Without the entry that ends them.
    pub(crate) reservations: &'a [u32],
    /// From the root's first token to its last.
    pub(crate) structure: &'a [u32],
    pub(crate) strings: &'a [u8],
    pub(crate) boot_cpu: u32,
}

impl<'a> Tree<'a> {
    /// Checks the tree that `words` starts with, which needs [`used_words`](crate::used_words) of them.
    pub fn new(words: &'a [u32]) -> Result<Self, Error> {
        let header = Header::decode(words.first_chunk().ok_or(Error::Absent)?)?;
        let bytes: &[u8] = must_cast_slice(words);
        let strings = bytes.get(header.strings..header.strings_end).ok_or(Error::Header)?;
        let structure = words.get(header.structure / 4..header.structure_end / 4).ok_or(Error::Header)?;
        Ok(Self {
            reservations: reservations(words, header.reservations / 4).ok_or(Error::Header)?,
            structure: root(structure, strings.len()).ok_or(Error::Structure)?,
            strings,
            boot_cpu: header.boot_cpu,
        })
    }

    /// Its `/memreserve/` entries.
    pub fn memreserve(&self) -> impl Iterator<Item = Range<u64>> + use<'a> {
        let number = |high, low| u64::from(u32::from_be(high)) << 32 | u64::from(u32::from_be(low));
        self.reservations.as_chunks::<RESERVATION_WORDS>().0.iter().map(move |&[a, b, c, d]| {
            let start = number(a, b);
            start..start.saturating_add(number(c, d))
        })
    }
}

fn reservations(words: &[u32], first: usize) -> Option<&[u32]> {
    let words = words.get(first..)?;
    let count = words.as_chunks::<RESERVATION_WORDS>().0.iter().position(|entry| entry[2] | entry[3] == 0)?;
    words.get(..count * RESERVATION_WORDS)
}

/// The root node, if all of its tokens are whole and its nodes end.
fn root(block: &[u32], strings_bytes: usize) -> Option<&[u32]> {
    let (mut first, mut at, mut depth) = (0, 0, 0_usize);
    loop {
        let (token, next) = token(block, at)?;
        match token {
            Token::Nop if depth == 0 => first = next,
            Token::Nop => {}
            Token::BeginNode => depth += 1,
            Token::EndNode if depth == 1 => return block.get(first..next),
            Token::EndNode => depth = depth.checked_sub(1)?,
            Token::Property { name, .. } if depth == 0 || name >= strings_bytes => return None,
            Token::Property { .. } => {}
        }
        at = next;
    }
}
