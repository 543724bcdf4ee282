//! `extlinux.conf` as U-Boot reads it, and our two additions.
//!
//! One line goes into the user's default entry, so that whatever else they change there, or in `default`, holds at
//! once. If that entry then fails, U-Boot tries the others from the top. So the first of those is ours: the same
//! entry without the line.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::job::{Site, has};
use crate::marked::{self, Marks};
use crate::plan::Plan;

pub const FILE: &str = "extlinux/extlinux.conf";
const FALLBACK: &str = "without-pmuboot";
const KERNEL: [&str; 2] = ["kernel", "linux"];
/// The other words that belong to the entry above them. Any other ends it.
const OF_AN_ENTRY: [&str; 12] = [
    "menu",
    "initrd",
    "append",
    "fdt",
    "devicetree",
    "fdtdir",
    "devicetreedir",
    "fdtoverlays",
    "devicetree-overlay",
    "ipappend",
    "kaslrseed",
    "localboot",
];

/// A menu, as it is without our lines.
pub struct Menu {
    path: PathBuf,
    marks: Marks,
    old: Vec<u8>,
    own: Vec<u8>,
    entries: Entries,
}

struct Entries {
    all: Vec<Entry>,
    /// The one that U-Boot starts by itself.
    default: usize,
    has_timeout: bool,
}

#[derive(Default)]
struct Entry {
    label: String,
    title: Option<String>,
    /// All but those that start with `menu`.
    lines: Vec<String>,
    /// Where it starts in the text, and where its last line that names a kernel ends.
    start: usize,
    kernel_end: usize,
}

/// A line's first word, in lower case, and the rest.
fn split(line: &str) -> (String, &str) {
    let (word, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    (word.to_ascii_lowercase(), rest.trim())
}

impl Entries {
    fn parse(text: &[u8]) -> Result<Self> {
        let (mut all, mut default, mut is_open) = (Vec::<Entry>::new(), None, false);
        let (mut includes, mut has_timeout, mut end) = (false, false, 0);
        for bytes in marked::lines(text) {
            let start = end;
            end += bytes.len();
            let line = String::from_utf8_lossy(bytes);
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            ensure!(str::from_utf8(bytes).is_ok(), "its line {line:?} is not UTF-8");
            let (word, rest) = split(line);
            let names_kernel = KERNEL.contains(&word.as_str());
            is_open &= names_kernel || OF_AN_ENTRY.contains(&word.as_str());
            match (word.as_str(), all.last_mut().filter(|_| is_open)) {
                ("menu", Some(entry)) => match split(rest) {
                    (word, _) if word == "default" => _ = default.get_or_insert_with(|| entry.label.clone()),
                    (word, title) if word == "label" => entry.title = Some(title.into()),
                    _ => {}
                },
                (_, Some(entry)) => {
                    entry.lines.push(line.into());
                    entry.kernel_end = if names_kernel { end } else { entry.kernel_end };
                }
                ("label", None) => {
                    all.push(Entry { label: rest.into(), start, ..Entry::default() });
                    is_open = true;
                }
                ("default" | "ontimeout", None) => default = Some(rest.into()),
                ("timeout", None) => has_timeout = !rest.trim_start_matches('0').is_empty(),
                ("include", None) => includes = true,
                ("menu", None) => includes |= split(rest).0 == "include",
                (_, None) => {}
            }
        }
        ensure!(!includes, "it includes another file, whose entries install does not read");
        let default = all.iter().rposition(|entry| Some(&entry.label) == default.as_ref()).unwrap_or(0);
        let entry = all.get(default).context("it has no entries")?;
        ensure!(entry.kernel_end != 0, "its default entry, {:?}, names no kernel", entry.label);
        Ok(Self { all, default, has_timeout })
    }

    /// The default entry's last line that starts with one of these.
    fn line(&self, keywords: &[&str]) -> Option<&str> {
        let lines = &self.all[self.default].lines;
        lines.iter().map(String::as_str).rfind(|line| keywords.contains(&split(line).0.as_str()))
    }

    /// How the default entry names the boot folder, and its kernel from there.
    fn kernel(&self) -> (&'static str, String) {
        let (_, name) = split(self.line(&KERNEL).unwrap_or_default());
        let known =
            ["/boot/", "/", "../"].into_iter().find_map(|folder| Some((folder, name.strip_prefix(folder)?)));
        // Another name counts from the folder of extlinux.conf.
        known.map_or_else(|| ("../", format!("extlinux/{name}")), |(folder, name)| (folder, name.into()))
    }
}

impl Menu {
    pub fn read(site: &Site) -> Result<Self> {
        let (path, marks) = (site.folder.place(FILE)?, site.marks());
        let old = marked::read(&path)?.unwrap_or_default();
        let unusable = || format!("cannot use {}", path.display());
        let own = without_ours(&marks, &old).with_context(unusable)?;
        marked::check_length(&path, &own)?;
        let entries = Entries::parse(&own).with_context(unusable)?;
        Ok(Self { path, marks, old, own, entries })
    }

    /// What the default entry has after one of these keywords.
    pub fn value(&self, keywords: &[&str]) -> Option<&str> {
        self.entries.line(keywords).map(|line| split(line).1)
    }

    /// The default entry's kernel, from the boot folder.
    pub fn kernel(&self) -> String {
        self.entries.kernel().1
    }

    /// The word before it, as the user spells it: NVIDIA's boot loaders know capitals only.
    pub fn kernel_keyword(&self) -> &str {
        self.entries.line(&KERNEL).and_then(|line| line.split([' ', '\t']).next()).unwrap_or("linux")
    }

    /// The file that our lines have U-Boot start in that kernel's place.
    pub fn started(&self) -> Option<String> {
        Some(Entries::parse(&self.old).ok()?.kernel().1).filter(|name| *name != self.kernel())
    }

    /// How the default entry would name a file in the boot folder.
    pub fn as_named(&self, file: &str) -> String {
        format!("{}{file}", self.entries.kernel().0)
    }

    /// Adds a line to the default entry, after its kernel: of two kernels, U-Boot takes the last. The line must
    /// have `pmuboot` in it.
    pub fn add(&self, line: String, plan: &mut Plan) {
        let Entries { all, default, has_timeout } = &self.entries;
        let entry = &all[*default];
        let is_in_capitals = self.kernel_keyword().starts_with(char::is_uppercase);
        let word = |word: &str| if is_in_capitals { word.to_uppercase() } else { word.into() };

        let mut fallback = vec![
            "# The default entry without pmuboot, for when that fails. It is made anew, so edit the other."
                .into(),
            format!("{} {FALLBACK}", word("label")),
            format!(
                "\t{} {}, without pmuboot",
                word("menu label"),
                entry.title.as_ref().unwrap_or(&entry.label)
            ),
        ];
        fallback.extend(entry.lines.iter().map(|line| format!("\t{line}")));
        // U-Boot 2021.01 asks for a choice only among several entries, and with no timeout it asks for ever.
        fallback.extend((all.len() == 1 && !has_timeout).then(|| format!("{} 1", word("timeout"))));

        let first_other = all.get(usize::from(*default == 0)).map_or(self.own.len(), |other| other.start);
        let mut additions = [(entry.kernel_end, vec![format!("\t{line}")]), (first_other, fallback)];
        additions.sort_by_key(|(at, _)| *at);
        let new = additions.iter().fold(self.own.clone(), |text, (at, body)| {
            self.marks.insert(&text, text.len() - (self.own.len() - at), body)
        });
        plan.edit(self.path.clone(), Some(self.old.clone()), Some(new));
    }
}

/// Takes our lines out of the menu, if there is one.
pub fn remove_lines(site: &Site, plan: &mut Plan) -> Result<()> {
    let path = site.folder.place(FILE)?;
    if let Some(old) = marked::read(&path)? {
        let own =
            without_ours(&site.marks(), &old).with_context(|| format!("cannot edit {}", path.display()))?;
        plan.edit(path, Some(old), Some(own));
    }
    Ok(())
}

/// An entry of ours goes whole. What the user has put beside our line in their own entry stays.
fn without_ours(marks: &Marks, text: &[u8]) -> Result<Vec<u8>> {
    let starts_entry = |line: &&[u8]| split(String::from_utf8_lossy(line).trim()).0 == "label";
    let users = |lines: &[&[u8]]| {
        let is_ours = lines.iter().any(starts_entry);
        lines
            .iter()
            .filter(|line| !is_ours && !has(line, "pmuboot"))
            .flat_map(|line| *line)
            .copied()
            .collect()
    };
    Ok(marks.cut_sparing(text, users)?.unwrap_or_default())
}
