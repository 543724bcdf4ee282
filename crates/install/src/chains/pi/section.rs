//! The lines that pmuboot adds to the end of `config.txt`, and their exact removal.
//!
//! The user's lines are never changed: a later line overrides an earlier one.

use pmuboot_boards::pi::{Group, Pi};

use super::config::{INITRAMFS, assignment, content, filter};
use crate::marked::{self, MADE_FILE, Marks};

const ALL: &str = "[all]";
pub const ARM_64BIT: &str = "arm_64bit=1";
/// Comes before our `initramfs` line, and so tells it from a user's.
pub const NO_AUTO_INITRAMFS: &str = "auto_initramfs=0";
/// Moves the lines after it further into the file.
pub const PADDING: &str = "# ------------------------------------------------------------ pmuboot";
/// More than this many sections of one board are taken for stray lines, which bounds the work.
const SECTION_LIMIT: usize = 16;
/// What Debian's hook writes before its copy of the file that holds the user's own lines.
const INSERTED_BY_DEBIAN: &[u8] = b"\n# Inserted by /etc/default/raspi-firmware-custom\n";

/// One board's lines.
pub struct Section {
    pub marks: Marks,
    models: &'static Pi,
    /// The board's files, of which the lines name one.
    pub stub: String,
    pub kernel: String,
    /// Release 0.1.1 had Debian's `config.txt` include this.
    pub included: String,
}

/// What is left of a text without a [`Section`].
pub struct Remainder {
    /// `None` if the file was made for the section.
    pub text: Option<Vec<u8>>,
    /// The lines between the two comments, wherever all of them were ours.
    pub bodies: Vec<Vec<String>>,
}

/// Lines that make each group's settings for that group, and for no other model.
pub fn body<'a>(settings: impl IntoIterator<Item = (&'a Group, Vec<String>)>) -> Vec<String> {
    let mut body = vec![ALL.to_owned()];
    for (group, settings) in settings {
        body.extend(group.filters.iter().map(|name| format!("[{name}]")).chain(settings).chain([ALL.into()]));
    }
    body
}

impl Section {
    pub fn new(board: &str, models: &'static Pi) -> Self {
        let [stub, kernel, included] =
            ["bin", "img", "txt"].map(|ending| format!("pmuboot-{board}.{ending}"));
        Self { marks: Marks::new(board), models, stub, kernel, included }
    }

    /// Whether a value of `armstub` or `kernel` is one of the board's files.
    pub fn is_own_file(&self, value: &str) -> bool {
        [&self.stub, &self.kernel].iter().any(|file| value.trim_start_matches('/').eq_ignore_ascii_case(file))
    }

    /// Takes the section out, and keeps whatever the user has written since, with its meaning.
    pub fn remove_from(&self, text: &[u8]) -> Remainder {
        let (mut text, mut bodies) = (text.to_vec(), Vec::new());
        loop {
            let lines = marked::lines(&text);
            let contents: Vec<String> = lines.iter().map(|line| content(line)).collect();
            let Some((first, last)) = self.find_intact(&contents).filter(|_| bodies.len() < SECTION_LIMIT)
            else {
                // A stray line that selects our file must go too, or the Pi would look for a file that is gone.
                let kept = lines.iter().zip(&contents).filter(|(_, content)| !self.is_stray(content));
                return Remainder { text: Some(kept.flat_map(|(line, _)| *line).copied().collect()), bodies };
            };
            bodies.push(contents[first + 1..last].to_vec());
            let (mut above, below) = (lines[..first].concat(), lines[last + 1..].concat());
            let mut begin = contents[first].as_str();
            if leaves_a_filter(&contents[..first]) && inherits_filters(&contents[last + 1..]) {
                above.extend(lines[last - 1]);
                begin = "";
            } else if begin.ends_with(MADE_FILE) && below.is_empty() && above.ends_with(INSERTED_BY_DEBIAN) {
                above.truncate(above.len() - INSERTED_BY_DEBIAN.len());
            }
            match marked::join(above, begin, below) {
                Some(rest) => text = rest,
                None => return Remainder { text: None, bodies },
            }
        }
    }

    /// The two comments of a section that has no line of the user's.
    fn find_intact(&self, contents: &[String]) -> Option<(usize, usize)> {
        let mut starts = (0..contents.len()).filter(|&at| contents[at].starts_with(&self.marks.begin));
        starts.find_map(|first| {
            let last =
                (first + 1..contents.len()).find(|&at| !self.is_own(&contents[at], &contents[at - 1]))?;
            let is_whole =
                contents[last] == self.marks.end && contents[first + 1] == ALL && contents[last - 1] == ALL;
            is_whole.then_some((first, last))
        })
    }

    /// Whether this release or an earlier one can have written a line of the body.
    fn is_own(&self, content: &str, before: &str) -> bool {
        let is_own_filter =
            |name: String| self.models.groups.iter().any(|group| group.filters.contains(&name.as_str()));
        [ALL, ARM_64BIT, NO_AUTO_INITRAMFS, PADDING].contains(&content)
            || content.strip_prefix("include ") == Some(&self.included)
            || filter(content).is_some_and(is_own_filter)
            || self.selects_own_file(content)
            || before == NO_AUTO_INITRAMFS && content.starts_with(INITRAMFS)
    }

    fn is_stray(&self, content: &str) -> bool {
        content.starts_with(&self.marks.begin)
            || [&self.marks.end, PADDING].contains(&content)
            || self.selects_own_file(content)
    }

    fn selects_own_file(&self, content: &str) -> bool {
        assignment(content).is_some_and(|(name, file)| {
            ["armstub", "kernel"].contains(&name.as_str()) && self.is_own_file(file)
        })
    }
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
