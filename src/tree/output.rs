//! Writing a tree from its start to its end.

use crate::format::{BEGIN_NODE, END_NODE, PROPERTY, Token, is_named, token};
use bytemuck::must_cast_slice_mut;
use core::cell::Cell;

/// Room for the names of the properties that an edit sets, each counted once.
const NEW_NAMES_BYTES: usize = 256;

/// The tree so far. What does not fit is dropped, and `is_full` is then set for good.
pub struct Output<'a> {
    pub words: &'a mut [u32],
    pub used: usize,
    pub is_full: bool,
    /// The strings block is the old tree's, then the new names.
    old_names: &'a [u8],
    new_names: [u8; NEW_NAMES_BYTES],
    new_names_used: usize,
}

impl<'a> Output<'a> {
    pub fn new(words: &'a mut [u32], old_names: &'a [u8]) -> Self {
        Self { words, used: 0, is_full: false, old_names, new_names: [0; NEW_NAMES_BYTES], new_names_used: 0 }
    }

    /// The next `count` words, or none.
    fn take(&mut self, count: usize) -> &mut [u32] {
        let room = self.words.get_mut(self.used..self.used + count);
        match room {
            Some(_) => self.used += count,
            None => self.is_full = true,
        }
        room.unwrap_or_default()
    }

    pub fn number(&mut self, number: u32) {
        self.copy(&[number.to_be()]);
    }

    pub fn copy(&mut self, words: &[u32]) {
        copy(self.take(words.len()), words);
    }

    /// Writes runs of bytes, each followed by `zeros` zeros, and pads the last word.
    fn bytes(&mut self, parts: &[&[u8]], zeros: usize) {
        let room = self.take(length(parts, zeros).div_ceil(4));
        if let Some(last) = room.last_mut() {
            *last = 0;
        }
        let mut rest: &mut [u8] = must_cast_slice_mut(room);
        for part in parts {
            copy(rest, part);
            rest = rest.get_mut(part.len()..).unwrap_or_default();
            rest.iter_mut().take(zeros).for_each(|byte| *byte = 0);
            rest = rest.get_mut(zeros..).unwrap_or_default();
        }
    }

    /// Takes out the words from `start` to `end`. NOP tokens would do, but some of dtc's own tools stop at one.
    fn cut(&mut self, start: usize, end: usize) {
        let words = Cell::from_mut(self.words.get_mut(..self.used).unwrap_or_default()).as_slice_of_cells();
        let rest = words.get(end..).unwrap_or_default();
        words.get(start..).unwrap_or_default().iter().zip(rest).for_each(|(to, from)| to.set(from.get()));
        self.used = start + rest.len();
    }

    /// Writes the strings block, and returns its length in bytes.
    pub fn names(&mut self) -> usize {
        let new_names = self.new_names;
        let new_names = new_names.get(..self.new_names_used).unwrap_or_default();
        self.bytes(&[self.old_names, new_names], 0);
        self.old_names.len() + new_names.len()
    }

    /// Where `name` will be in the strings block. Searching the old names would cost more than repeating one.
    fn name_offset(&mut self, name: &str) -> usize {
        let used = self.new_names_used;
        let offset = (0..used).find(|offset| is_named(&self.new_names, *offset, name)).unwrap_or(used);
        if offset == used {
            self.new_names_used += name.len() + 1;
            self.is_full |= self.new_names_used > NEW_NAMES_BYTES;
            copy(self.new_names.get_mut(used..).unwrap_or_default(), name.as_bytes());
        }
        self.old_names.len() + offset
    }

    fn is_named(&self, offset: usize, name: &str) -> bool {
        match offset.checked_sub(self.old_names.len()) {
            Some(offset) => is_named(&self.new_names, offset, name),
            None => is_named(self.old_names, offset, name),
        }
    }
}

fn length(parts: &[&[u8]], zeros: usize) -> usize {
    parts.iter().map(|part| part.len() + zeros).sum()
}

/// Copies as much as both have.
#[inline(always)]
fn copy<T: Copy>(to: &mut [T], from: &[T]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = *from;
    }
}

/// The properties of the node that is being written.
pub struct Properties<'a, 'o> {
    pub(crate) output: &'a mut Output<'o>,
    /// Where the first is, or would be.
    pub(crate) first: usize,
}

impl<'a, 'o> Properties<'a, 'o> {
    /// Adds a property, or replaces it.
    pub fn set(&mut self, name: &str, value: &[u8]) {
        self.set_parts(name, &[value], 0);
    }

    /// The same for a value that comes in parts.
    pub fn set_joined(&mut self, name: &str, parts: &[&[u8]]) {
        self.set_parts(name, parts, 0);
    }

    /// The same for a string.
    pub fn set_text(&mut self, name: &str, text: &str) {
        self.set_texts(name, [text]);
    }

    /// The same for a list of strings.
    pub fn set_texts<const N: usize>(&mut self, name: &str, texts: [&str; N]) {
        self.set_parts(name, &texts.map(str::as_bytes), 1);
    }

    fn set_parts(&mut self, name: &str, parts: &[&[u8]], zeros: usize) {
        self.unset(name);
        let offset = self.output.name_offset(name);
        self.output.number(PROPERTY);
        self.output.number(length(parts, zeros) as u32);
        self.output.number(offset as u32);
        self.output.bytes(parts, zeros);
    }

    /// Removes a property, if it is there.
    pub fn unset(&mut self, name: &str) {
        let output = &mut *self.output;
        let mut at = self.first;
        while let Some((token, next)) = token(output.words.get(..output.used).unwrap_or_default(), at) {
            if matches!(token, Token::Property { name: offset, .. } if output.is_named(offset, name)) {
                output.cut(at, next);
            } else {
                at = next;
            }
        }
    }

    /// Ends the properties, which the format puts before any child.
    pub fn children(self) -> Children<'a, 'o> {
        Children(self.output)
    }
}

/// The new children of the node that is being written. They come before those that it has.
pub struct Children<'a, 'o>(&'a mut Output<'o>);

impl<'o> Children<'_, 'o> {
    /// Adds a child, for which the node must not have this name already.
    pub fn add(&mut self, name: &[u8], fill: impl FnOnce(Properties<'_, 'o>)) {
        self.0.number(BEGIN_NODE);
        self.0.bytes(&[name], 1);
        fill(Properties { first: self.0.used, output: self.0 });
        self.0.number(END_NODE);
    }
}
