//! Reading `/proc` and `/sys`.

use std::fs;
use std::path::Path;

/// A directory's entries; none if it cannot be read.
pub fn entries(directory: impl AsRef<Path>) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// A file's one value.
pub fn value<T: std::str::FromStr>(path: impl AsRef<Path>) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// Text that someone else chose, without its terminator and without terminal escapes.
pub fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n']).replace(char::is_control, "?")
}
