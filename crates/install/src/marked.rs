//! Lines of ours between two comments in someone else's file, and their exact removal.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_image::files::MIB;

use crate::disk;
use crate::plan::Plan;

const MARK: &str = "# pmuboot";
/// The first comment ends with what else it took to add the lines.
const ADDED_NEWLINE: &str = ", after a newline that was missing";
pub const MADE_FILE: &str = ", in a file that was missing";

/// The most that a text file may hold without our lines.
const TEXT_LIMIT: u64 = MIB;

/// One board's two comments.
pub struct Marks {
    pub begin: String,
    pub end: String,
}

/// Reads a text file that may be missing. Our lines, which may repeat the user's, can take it well past
/// [`TEXT_LIMIT`], and it must still be possible to take them out.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    path.exists().then(|| disk::read(path, 4 * TEXT_LIMIT)).transpose()
}

/// Refuses to add lines to a file whose own text is this long.
pub fn check_length(path: &Path, own: &[u8]) -> Result<()> {
    ensure!(own.len() as u64 <= TEXT_LIMIT, "{} is too large: the limit is 1 MiB", path.display());
    Ok(())
}

pub fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

impl Marks {
    pub fn new(board: &str) -> Self {
        Self { begin: format!("{MARK} {board}: begin"), end: format!("{MARK} {board}: end") }
    }

    /// `body` between the comments.
    pub fn around(&self, body: &[String], remark: &str, newline: &str) -> String {
        [format!("{}{remark}", self.begin), body.join(newline), self.end.clone(), String::new()].join(newline)
    }

    /// `text`, which is `None` for a missing file, and then `body`, with the text's own line ends.
    pub fn append(&self, text: Option<&[u8]>, body: &[String]) -> Vec<u8> {
        let Some(text) = text else { return self.around(body, MADE_FILE, "\n").into() };
        let newline = newline_of(text);
        let (gap, remark) =
            if text.last().is_none_or(|&byte| byte == b'\n') { ("", "") } else { (newline, ADDED_NEWLINE) };
        [text, gap.as_bytes(), self.around(body, remark, newline).as_bytes()].concat()
    }

    /// `text` with `body` before the line that starts at `at`, or at its end.
    pub fn insert(&self, text: &[u8], at: usize, body: &[String]) -> Vec<u8> {
        if at == text.len() {
            return self.append(Some(text), body);
        }
        [&text[..at], self.around(body, "", newline_of(text)).as_bytes(), &text[at..]].concat()
    }

    /// `text` without each pair of comments and all between them; `None` if the file was made for them.
    pub fn cut(&self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        self.cut_sparing(text, |_| Vec::new())
    }

    /// As [`Self::cut`], but what `spare` makes of the lines between two comments stays.
    pub fn cut_sparing(&self, text: &[u8], spare: impl Fn(&[&[u8]]) -> Vec<u8>) -> Result<Option<Vec<u8>>> {
        let starts = |mark: &str, line: &[u8]| line.trim_ascii().starts_with(mark.as_bytes());
        let (lines, mut left) = (lines(text), Vec::new());
        let mut rest = lines.as_slice();
        while let Some(first) = rest.iter().position(|line| starts(&self.begin, line)) {
            left.extend(rest[..first].concat());
            rest = &rest[first..];
            let (begin, mut below) = (String::from_utf8_lossy(rest[0].trim_ascii()), Vec::new());
            // Of several pairs in a row, only the first can have needed a newline or a file.
            while rest.first().is_some_and(|line| starts(&self.begin, line)) {
                let last = rest.iter().position(|line| starts(&self.end, line)).with_context(|| {
                    format!("{:?} has no {:?} after it: put that line back", self.begin, self.end)
                })?;
                below.extend(spare(&rest[1..last]));
                rest = &rest[last + 1..];
            }
            below.extend_from_slice(rest.split_off_first().copied().unwrap_or_default());
            let Some(joined) = join(left, &begin, below) else { return Ok(None) };
            left = joined;
        }
        left.extend(rest.concat());
        Ok(Some(left))
    }

    /// Ends the file at `path` with `body`, or with no lines of ours.
    pub fn set(&self, path: PathBuf, body: Option<&[String]>, plan: &mut Plan) -> Result<()> {
        let old = read(&path)?;
        let rest = old.as_deref().map(|text| self.cut(text)).transpose();
        let rest = rest.with_context(|| format!("cannot edit {}", path.display()))?.flatten();
        let new = match body {
            Some(body) => {
                check_length(&path, rest.as_deref().unwrap_or_default())?;
                Some(self.append(rest.as_deref(), body))
            }
            None => rest,
        };
        plan.edit(path, old, new);
        Ok(())
    }
}

/// What lay above and below the lines that started with `begin`, less what else was added with them.
pub fn join(mut above: Vec<u8>, begin: &str, mut below: Vec<u8>) -> Option<Vec<u8>> {
    let remark = [ADDED_NEWLINE, MADE_FILE].into_iter().find(|remark| begin.ends_with(remark));
    let next = lines(&below).first().map(|line| line.trim_ascii_end().to_vec());
    match (remark, next) {
        (Some(MADE_FILE), None) if above.is_empty() => return None,
        (Some(ADDED_NEWLINE), None) => {
            above.pop_if(|byte| *byte == b'\n');
            above.pop_if(|byte| *byte == b'\r');
        }
        // Another board's lines follow, and will be the ones to undo it.
        (Some(remark), Some(next)) if next.starts_with(MARK.as_bytes()) && next.ends_with(b": begin") => {
            below.splice(next.len()..next.len(), remark.bytes());
        }
        _ => {}
    }
    above.extend(below);
    Some(above)
}

fn newline_of(text: &[u8]) -> &'static str {
    if lines(text).first().is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[test]
    fn lines_inserted_anywhere_come_out_byte_for_byte() {
        let marks = Marks::new("a");
        for seed in 0..2000 {
            let mut rng = Rng::with_seed(seed);
            let newline = ["\n", "\r\n"][rng.usize(..2)];
            let own: Vec<_> = (0..rng.usize(..5)).map(|_| ["", "# b", "c d"][rng.usize(..3)]).collect();
            let own = own.join(newline).into_bytes();
            let mut places: Vec<_> = (0..own.len()).filter(|&at| at == 0 || own[at - 1] == b'\n').collect();
            places.push(own.len());
            let mut chosen = [0; 3].map(|_| places[rng.usize(..places.len())]);
            chosen.sort_unstable();
            let text = chosen.iter().fold(own.clone(), |text, at| {
                marks.insert(&text, text.len() - (own.len() - at), &["ours".into()])
            });
            assert_eq!(marks.cut(&text).unwrap(), Some(own), "seed {seed}");
        }
    }
}
