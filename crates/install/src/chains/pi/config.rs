//! What a `config.txt` and the files that it includes mean to one group of Raspberry Pi models.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use pmuboot_boards::pi::Group;

use crate::folder::Folder;
use crate::marked;

pub const INITRAMFS: &str = "initramfs";
/// Each such line adds to those before it.
pub const DTOVERLAY: &str = "dtoverlay";
const INCLUDE_LIMIT: usize = 64;
/// The firmware ignores what a line has beyond this many bytes.
const LINE_LIMIT: usize = 98;

/// Whether a line is in force. A card can also be asked about a pin, a monitor or a serial number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InForce {
    Never,
    Sometimes,
    Always,
}

/// One `name=value` line, or `initramfs` with what follows it.
pub struct Setting {
    name: String,
    pub value: String,
    file: Rc<str>,
    line: usize,
}

impl Setting {
    /// The value, if it is a decimal or hexadecimal number.
    pub fn number(&self) -> Option<u64> {
        number(&self.value)
    }

    pub fn is_in(&self, file: &str) -> bool {
        self.file.eq_ignore_ascii_case(file)
    }

    /// Whether it is a number other than 0.
    pub fn is_on(&self) -> bool {
        self.number().is_some_and(|value| value != 0)
    }
}

fn number(text: &str) -> Option<u64> {
    match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, value, file, line } = self;
        let sign = if name == INITRAMFS { ' ' } else { '=' };
        write!(f, "{name}{sign}{} ({file}, line {line})", value.escape_debug())
    }
}

/// The lines that may have the last word on one setting.
#[derive(Default)]
struct Candidates {
    lines: Vec<Setting>,
    always_set: bool,
}

/// The settings that a group of models may see.
pub struct Config {
    settings: HashMap<String, Candidates>,
    /// Whether some lines are for a boot with the tryboot flag.
    pub uses_tryboot: bool,
}

impl Config {
    /// Interprets `text`, the content of `config.txt`.
    pub fn parse(text: &[u8], folder: &Folder, models: &Group) -> Result<Self> {
        let mut reader = Reader {
            folder,
            models,
            settings: HashMap::new(),
            model: InForce::Always,
            other_filters: InForce::Always,
            includes: 0,
            uses_tryboot: false,
        };
        reader.file("config.txt".into(), text, InForce::Always)?;
        Ok(Self { settings: reader.settings, uses_tryboot: reader.uses_tryboot })
    }

    /// Every line that may have the last word on `name`.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &Setting> {
        self.settings.get(name).into_iter().flat_map(|candidates| &candidates.lines)
    }

    /// Each value that `name` may have at a boot, once; `None` if it may be unset.
    pub fn choices(&self, name: &str) -> Vec<Option<&Setting>> {
        let mut choices: Vec<_> = self.values(name).map(Some).collect();
        choices.sort_by_key(|line| line.map(|line| &line.value));
        choices.dedup_by_key(|line| line.map(|line| &line.value));
        if !self.settings.get(name).is_some_and(|candidates| candidates.always_set) {
            choices.push(None);
        }
        choices
    }

    /// The first line that may turn `name` on.
    pub fn turns_on(&self, name: &str) -> Option<&Setting> {
        self.values(name).find(|line| line.is_on())
    }

    /// The lines that may have the firmware load a device tree or a RAM disk at a fixed address, with that.
    pub fn data_addresses(&self) -> impl Iterator<Item = (&Setting, u64)> {
        let lines = ["device_tree_address", "ramfsaddr"].into_iter().flat_map(|name| self.values(name));
        let initramfs =
            self.values(INITRAMFS).map(|line| (line, line.value.split_whitespace().nth(1).and_then(number)));
        lines.map(|line| (line, line.number())).chain(initramfs).filter_map(|(line, at)| Some((line, at?)))
    }
}

/// Reads a configuration file that the firmware can read too.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let text = marked::read(path)?.unwrap_or_default();
    ensure!(
        !text.contains(&0),
        "{} has NUL bytes (is it UTF-16?), which the Pi cannot read: save it as ASCII or UTF-8",
        path.display()
    );
    Ok(text)
}

/// Refuses a user's text that we might read otherwise than the firmware. None stands in the way of `uninstall`.
pub fn check(path: &Path, text: &[u8]) -> Result<()> {
    marked::check_length(path, text)?;
    let path = path.display();
    let mut after_returns = text.split(|&byte| byte == b'\r').skip(1);
    ensure!(
        !text.ends_with(b"\r") && after_returns.all(|rest| rest.first().is_none_or(|&byte| byte == b'\n')),
        "{path} ends a line with a carriage return alone: save it with LF or CRLF line ends"
    );
    Ok(())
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
    let content = content.split('#').next()?;
    let is_command = |(word, _): &(&str, &str)| word.eq_ignore_ascii_case(INITRAMFS);
    let (name, value) = content.split_once([' ', '\t']).filter(is_command).or(content.split_once('='))?;
    Some((name.trim().to_ascii_lowercase(), value.trim()))
}

struct Reader<'a> {
    folder: &'a Folder,
    models: &'a Group,
    settings: HashMap<String, Candidates>,
    model: InForce,
    other_filters: InForce,
    includes: usize,
    uses_tryboot: bool,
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
                if in_force == InForce::Always && name != DTOVERLAY {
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
        let Group { filters, all_pass, some_pass, .. } = self.models;
        let all_pass = filters.contains(&name) || all_pass.contains(&name);
        self.uses_tryboot |= name == "tryboot";
        match name {
            "all" => (self.model, self.other_filters) = (InForce::Always, InForce::Always),
            "none" => self.other_filters = InForce::Never,
            _ if name.starts_with("pi") || name.starts_with("cm") => {
                let otherwise = if some_pass.contains(&name) { InForce::Sometimes } else { InForce::Never };
                self.model = if all_pass { InForce::Always } else { otherwise };
            }
            _ if all_pass => {}
            _ => self.other_filters = self.other_filters.min(InForce::Sometimes),
        }
    }

    /// Like the firmware, passes over a file that is not there.
    fn include(&mut self, name: &str, in_force: InForce) -> Result<()> {
        let Some(path) = self.folder.find(name)? else {
            return Ok(());
        };
        let text = read(&path).and_then(|text| check(&path, &text).map(|()| text));
        let text = text.context("an included file is unusable")?;
        self.file(name.into(), &text, in_force)
    }
}
