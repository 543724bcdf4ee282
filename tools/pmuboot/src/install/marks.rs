//! Lines of ours between two comments in someone else's file, and their exact removal.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_image::files::{self, MIB};

use super::plan::Plan;

const MARK: &str = "# pmuboot";
/// The first comment ends with what else it took to add the lines.
const ADDED_NEWLINE: &str = ", after a newline that was missing";
pub const MADE_FILE: &str = ", in a file that was missing";

/// The most that a text file may hold without our lines.
pub const TEXT_LIMIT: u64 = MIB;

/// One board's two comments.
pub struct Marks {
    pub begin: String,
    pub end: String,
}

/// Reads a text file that may be missing, and that our lines may have taken past [`TEXT_LIMIT`].
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    path.exists().then(|| files::read(path, 2 * TEXT_LIMIT)).transpose()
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

    /// `text` with `body` before the line that starts at `at`.
    pub fn insert(&self, text: &[u8], at: usize, body: &[String]) -> Vec<u8> {
        [&text[..at], self.around(body, "", newline_of(text)).as_bytes(), &text[at..]].concat()
    }

    /// `text` without the comments and all between them; `None` if the file was made for them.
    pub fn cut(&self, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let lines = lines(text);
        let starts = |mark: &str, line: &[u8]| line.trim_ascii().starts_with(mark.as_bytes());
        let Some(first) = lines.iter().position(|line| starts(&self.begin, line)) else {
            return Ok(Some(text.into()));
        };
        let length = lines[first..].iter().position(|line| starts(&self.end, line));
        let length = length.with_context(|| {
            format!("{:?} has no {:?} after it: put that line back", self.begin, self.end)
        })?;
        let begin = String::from_utf8_lossy(lines[first].trim_ascii());
        match join(lines[..first].concat(), &begin, lines[first + length + 1..].concat()) {
            Some(rest) => self.cut(&rest),
            None => Ok(None),
        }
    }

    /// Ends the file at `path` with `body`, or with no lines of ours.
    pub fn set(&self, path: PathBuf, body: Option<&[String]>, plan: &mut Plan) -> Result<()> {
        let old = read(&path)?;
        let rest = old.as_deref().map(|text| self.cut(text)).transpose();
        let rest = rest.with_context(|| format!("cannot edit {}", path.display()))?.flatten();
        let new = match body {
            Some(body) => Some(self.append(rest.as_deref(), body)),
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
    Some([above, below].concat())
}

fn newline_of(text: &[u8]) -> &'static str {
    if lines(text).first().is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" }
}
