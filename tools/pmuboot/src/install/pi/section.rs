//! The lines that pmuboot adds to the end of `config.txt`, and their exact removal.
//!
//! The user's lines are never changed: a later line overrides an earlier one.

use super::config::{assignment, content, filter};

const MARK: &str = "# pmuboot";
/// Records in the first line that the text above it had no final newline.
const ADDED_NEWLINE: &str = ", after a newline that was missing";

/// One board's lines.
pub struct Section {
    begin: String,
    body: Vec<String>,
    end: String,
    stub: String,
}

/// What is left of a text without a [`Section`].
pub struct Remainder {
    pub text: Vec<u8>,
    /// The section was there, and as it was written.
    pub intact: bool,
}

impl Section {
    /// Lines that select `stub` and make `settings` under each list of `filters`, and nowhere else.
    pub fn new(board: &str, stub: &str, filters: &[&[&str]], settings: &[&str]) -> Self {
        let mut body = vec!["[all]".to_owned()];
        for filters in filters {
            body.extend(filters.iter().map(|name| format!("[{name}]")));
            body.extend(settings.iter().map(ToString::to_string));
            body.extend([format!("armstub={stub}"), "[all]".into()]);
        }
        Self {
            begin: format!("{MARK} {board}: begin"),
            body,
            end: format!("{MARK} {board}: end"),
            stub: stub.into(),
        }
    }

    pub fn append_to(&self, text: &[u8]) -> Vec<u8> {
        let newline = newline_of(text);
        let begin = if text.last().is_none_or(|&byte| byte == b'\n') {
            self.begin.clone()
        } else {
            format!("{newline}{}{ADDED_NEWLINE}", self.begin)
        };
        let lines = [begin, self.body.join(newline), self.end.clone(), String::new()];
        [text, lines.join(newline).as_bytes()].concat()
    }

    /// Takes the section out, and keeps whatever the user has written since, with its meaning.
    pub fn remove_from(&self, text: &[u8]) -> Remainder {
        let lines: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n').collect();
        let contents: Vec<String> = lines.iter().map(|line| content(line)).collect();
        let length = self.body.len() + 2;
        let start = contents.windows(length).position(|window| {
            window[0].starts_with(&self.begin)
                && window[1..length - 1] == self.body
                && window[length - 1] == self.end
        });
        // A stray line that selects the stub must go too, or the Pi would look for a file that is gone.
        let keep = |range: std::ops::Range<usize>| -> Vec<u8> {
            range.filter(|&at| !self.owns(&contents[at])).flat_map(|at| lines[at]).copied().collect()
        };
        let Some(start) = start else {
            return Remainder { text: keep(0..lines.len()), intact: false };
        };
        let end = start + length;
        let (mut above, mut below) = (keep(0..start), keep(end..lines.len()));

        if leaves_a_filter(&contents[..start]) && inherits_filters(&contents[end..]) {
            above.extend(lines[end - 2]);
        } else if contents[start].ends_with(ADDED_NEWLINE) {
            if below.is_empty() {
                above.pop_if(|byte| *byte == b'\n');
                above.pop_if(|byte| *byte == b'\r');
            } else if contents[end].starts_with(MARK) && contents[end].ends_with(": begin") {
                // Another board's section follows, and will be the one to take the newline away.
                let at = below.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(below.len());
                below.splice(at..at, ADDED_NEWLINE.bytes());
            }
        }
        Remainder { text: [above, below].concat(), intact: true }
    }

    fn owns(&self, content: &str) -> bool {
        content.starts_with(&self.begin)
            || content == self.end
            || assignment(content)
                .is_some_and(|(name, file)| name == "armstub" && file.eq_ignore_ascii_case(&self.stub))
    }
}

fn newline_of(text: &[u8]) -> &'static str {
    let first_line = text.split_inclusive(|&byte| byte == b'\n').next();
    if first_line.is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" }
}

/// Whether a filter may be in force after these lines. An included file can leave one too.
fn leaves_a_filter(contents: &[String]) -> bool {
    let last = contents.iter().rev().find_map(|content| {
        let includes = content.to_ascii_lowercase().starts_with("include");
        filter(content).map(|name| name != "all").or(includes.then_some(true))
    });
    last.unwrap_or(false)
}

/// Whether the meaning of these lines depends on the filters above them.
fn inherits_filters(contents: &[String]) -> bool {
    let first = contents.iter().find(|content| !content.is_empty() && !content.starts_with('#'));
    first.is_some_and(|content| filter(content).is_none_or(|name| name != "all"))
}
