//! The bytes by which a format is known.

/// Whether `file` has `magic` at this offset.
pub fn has(file: &[u8], at: usize, magic: &[u8]) -> bool {
    file.get(at..).is_some_and(|rest| rest.starts_with(magic))
}
