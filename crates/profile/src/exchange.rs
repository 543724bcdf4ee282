//! What the host and the plugin tell each other. Both are of one build, so the format has no version.
//!
//! A *place* is a position in one long row of all the files that hold code.

use alloc::vec::Vec;

/// The unit in which code is recognised: the smallest page of Linux on ARM.
pub const PAGE_BYTES: usize = 4096;
/// How many functions can have their calls counted: one for each bit of [`Range::watches`].
pub const WATCH_LIMIT: usize = u64::BITS as usize;

/// Tells pages of code apart. A short page counts as filled with zeros, as it is in memory.
pub fn digest(page: &[u8]) -> u64 {
    let mut whole = [0; PAGE_BYTES];
    whole[..page.len()].copy_from_slice(page);
    whole.as_chunks().0.iter().fold(0, |sum: u64, word| {
        (sum ^ u64::from_le_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    })
}

/// The code that the machine has.
#[derive(Default, PartialEq, Debug)]
pub struct Plan {
    /// Whether the kernel is arm64.
    pub is_64_bit: bool,
    /// Sorted by digest.
    pub pages: Vec<Page>,
    /// Sorted by start, from place 0. Each ends where the next starts, and the last holds all code of no file.
    pub ranges: Vec<Range>,
}

/// A page of a file.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Page {
    /// Its [`digest`].
    pub digest: u64,
    /// Where it starts.
    pub place: u64,
    /// Whether it holds A64 code.
    pub is_64_bit: bool,
    /// The supervisor's pages are not.
    pub is_counted: bool,
}

/// A function, or the code between two.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Range {
    /// A place.
    pub start: u64,
    /// Whether a symbol covers it.
    pub is_function: bool,
    /// A bit for each of [`Counts::watches`] that a call to `start` belongs to.
    pub watches: u64,
}

/// What ran.
#[derive(PartialEq, Debug)]
pub struct Counts {
    /// The instructions in each of [`Plan::ranges`].
    pub ranges: Vec<u64>,
    /// [`WATCH_LIMIT`] of them.
    pub watches: Vec<Calls>,
}

/// The outermost calls of a function.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct Calls {
    /// How many there were.
    pub calls: u64,
    /// What their threads ran from each call to its return.
    pub instructions: u64,
    /// The fewest instructions that one call ran.
    pub cheapest: u64,
    /// The most.
    pub costliest: u64,
}

impl Calls {
    pub(crate) fn add(&mut self, instructions: u64) {
        self.cheapest = if self.calls == 0 { instructions } else { self.cheapest.min(instructions) };
        self.costliest = self.costliest.max(instructions);
        self.calls += 1;
        self.instructions += instructions;
    }
}

impl Plan {
    /// For [`Plan::parse`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put(&mut bytes, &[self.is_64_bit], |&it| [it.into()]);
        put(&mut bytes, &self.pages, |it| [it.digest, it.place, it.is_64_bit.into(), it.is_counted.into()]);
        put(&mut bytes, &self.ranges, |it| [it.start, it.is_function.into(), it.watches]);
        bytes
    }

    /// `None` if it is truncated.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        Some(Self {
            is_64_bit: take(&mut bytes, |[it]| it != 0)?.pop()?,
            pages: take(&mut bytes, |[digest, place, wide, counted]| Page {
                digest,
                place,
                is_64_bit: wide != 0,
                is_counted: counted != 0,
            })?,
            ranges: take(&mut bytes, |[start, named, watches]| Range {
                start,
                is_function: named != 0,
                watches,
            })?,
        })
    }
}

impl Counts {
    /// For [`Counts::parse`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put(&mut bytes, &self.ranges, |&it| [it]);
        put(&mut bytes, &self.watches, |it| [it.calls, it.instructions, it.cheapest, it.costliest]);
        bytes
    }

    /// `None` if it is truncated.
    pub fn parse(mut bytes: &[u8]) -> Option<Self> {
        Some(Self {
            ranges: take(&mut bytes, |[it]| it)?,
            watches: take(&mut bytes, |[calls, instructions, cheapest, costliest]| Calls {
                calls,
                instructions,
                cheapest,
                costliest,
            })?,
        })
    }
}

/// Appends a list: its length, then each item's words.
fn put<T, const N: usize>(bytes: &mut Vec<u8>, items: &[T], words: impl Fn(&T) -> [u64; N]) {
    bytes.extend((items.len() as u64).to_le_bytes());
    bytes.extend(items.iter().flat_map(words).flat_map(u64::to_le_bytes));
}

fn take<T, const N: usize>(bytes: &mut &[u8], item: impl Fn([u64; N]) -> T) -> Option<Vec<T>> {
    let (words, _) = bytes.as_chunks();
    let (length, words) = words.split_first()?;
    let items = words.as_chunks::<N>().0.get(..u64::from_le_bytes(*length) as usize)?;
    *bytes = &bytes[size_of_val(length) + size_of_val(items)..];
    Some(items.iter().map(|words| item(words.map(u64::from_le_bytes))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_read_whole_or_not_at_all() {
        let plan = Plan {
            is_64_bit: true,
            pages: vec![Page { digest: 7, place: 4096, is_64_bit: false, is_counted: true }],
            ranges: vec![Range { start: 0, is_function: true, watches: 5 }; 2],
        };
        let bytes = plan.to_bytes();
        assert_eq!(Plan::parse(&bytes), Some(plan));
        assert!((0..bytes.len()).all(|length| Plan::parse(&bytes[..length]).is_none()));
    }
}
