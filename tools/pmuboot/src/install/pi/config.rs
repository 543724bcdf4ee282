//! What a `config.txt` and the files that it includes mean to one family of Raspberry Pi models.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use crate::files;
use crate::install::Folder;

const SIZE_LIMIT: u64 = files::MIB;
const INCLUDE_LIMIT: usize = 64;
/// The firmware ignores what a line has beyond this many bytes.
const LINE_LIMIT: usize = 98;

/// Model filters that every model of a family passes, and those that only some pass.
pub struct Models {
    pub all: &'static [&'static str],
    pub some: &'static [&'static str],
}

/// Whether a line is in force. A card can also be asked about a pin, a monitor or a serial number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InForce {
    Never,
    Sometimes,
    Always,
}

/// One `name=value` line.
pub struct Setting {
    name: String,
    pub value: String,
    file: Rc<str>,
    line: usize,
}

impl Setting {
    /// The value, if it is a decimal or hexadecimal number.
    pub fn number(&self) -> Option<u64> {
        match self.value.to_ascii_lowercase().strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => self.value.parse().ok(),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, value, file, line } = self;
        write!(f, "{name}={} ({file}, line {line})", value.escape_debug())
    }
}

/// The lines that may have the last word on one setting.
#[derive(Default)]
struct Candidates {
    lines: Vec<Setting>,
    always_set: bool,
}

/// The settings that a family of models may see.
pub struct Config(HashMap<String, Candidates>);

impl Config {
    /// Interprets `text`, the content of `config.txt`.
    pub fn parse(text: &[u8], folder: &Folder, models: &Models) -> Result<Self> {
        let mut reader = Reader {
            folder,
            models,
            settings: HashMap::new(),
            model: InForce::Always,
            other_filters: InForce::Always,
            includes: 0,
        };
        reader.file("config.txt".into(), text, InForce::Always)?;
        Ok(Self(reader.settings))
    }

    /// Every line that may have the last word on `name`.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &Setting> {
        self.0.get(name).into_iter().flat_map(|candidates| &candidates.lines)
    }

    /// Whether `name` is set for every model of the family, on every boot.
    pub fn always_sets(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|candidates| candidates.always_set)
    }
}

/// Reads a configuration file that the firmware can read too.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = files::read(path, SIZE_LIMIT)?;
    let path = path.display();
    ensure!(
        !text.contains(&0),
        "{path} has NUL bytes (is it UTF-16?), which the Pi cannot read: save it as ASCII or UTF-8"
    );
    let mut after_returns = text.split(|&byte| byte == b'\r').skip(1);
    ensure!(
        !text.ends_with(b"\r") && after_returns.all(|rest| rest.first().is_none_or(|&byte| byte == b'\n')),
        "{path} ends a line with a carriage return alone: save it with LF or CRLF line ends"
    );
    Ok(text)
}

/// What a line says, without a byte-order mark, the space around it or what passes the firmware's limit.
pub fn content(line: &[u8]) -> String {
    let line = &line[..line.len().min(LINE_LIMIT)];
    String::from_utf8_lossy(line).trim_start_matches('\u{feff}').trim().to_owned()
}

/// The name, in lower case, of the filter that a line's content sets.
pub fn filter(content: &str) -> Option<String> {
    let (name, _) = content.strip_prefix('[')?.split_once(']')?;
    Some(name.trim().to_ascii_lowercase())
}

/// The name, in lower case, and the value that a line's content sets.
pub fn assignment(content: &str) -> Option<(String, &str)> {
    let (name, value) = content.split('#').next()?.split_once('=')?;
    Some((name.trim().to_ascii_lowercase(), value.trim()))
}

struct Reader<'a> {
    folder: &'a Folder,
    models: &'a Models,
    settings: HashMap<String, Candidates>,
    model: InForce,
    other_filters: InForce,
    includes: usize,
}

impl Reader<'_> {
    /// Reads one file, which itself is in force as `included` says.
    fn file(&mut self, file: Rc<str>, text: &[u8], included: InForce) -> Result<()> {
        for (content, line) in text.split(|&byte| byte == b'\n').map(content).zip(1..) {
            let in_force = included.min(self.model).min(self.other_filters);
            if let Some(filter) = filter(&content) {
                self.filter(&filter);
            } else if in_force == InForce::Never {
                continue;
            } else if let Some((word, name)) = content.split_once([' ', '\t'])
                && word.eq_ignore_ascii_case("include")
            {
                self.includes += 1;
                ensure!(
                    self.includes <= INCLUDE_LIMIT,
                    "{file}, line {line}: more than {INCLUDE_LIMIT} includes; does a file include itself?"
                );
                self.include(name.trim(), in_force)?;
            } else if let Some((name, value)) = assignment(&content) {
                let candidates = self.settings.entry(name.clone()).or_default();
                if in_force == InForce::Always {
                    candidates.lines.clear();
                    candidates.always_set = true;
                }
                candidates.lines.push(Setting { name, value: value.into(), file: file.clone(), line });
            }
        }
        Ok(())
    }

    /// A model filter replaces the one before it, and adds to filters of other kinds.
    fn filter(&mut self, name: &str) {
        match name {
            "all" => (self.model, self.other_filters) = (InForce::Always, InForce::Always),
            "none" => self.other_filters = InForce::Never,
            _ if self.models.all.contains(&name) => self.model = InForce::Always,
            _ if self.models.some.contains(&name) => self.model = InForce::Sometimes,
            _ if name.starts_with("pi") || name.starts_with("cm") => self.model = InForce::Never,
            _ => self.other_filters = self.other_filters.min(InForce::Sometimes),
        }
    }

    /// Like the firmware, passes over a file that is not there.
    fn include(&mut self, name: &str, in_force: InForce) -> Result<()> {
        let Some(path) = self.folder.find(name)? else {
            return Ok(());
        };
        let text = read(&path).context("an included file is unusable")?;
        self.file(name.into(), &text, in_force)
    }
}
