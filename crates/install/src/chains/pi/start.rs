//! What the firmware of a group of Pis would start from a card, worked out from its files and settings.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use pmuboot_boards::pi::{Group, Pi};
use pmuboot_image::files::{self, MIB};
use pmuboot_kernel_formats::{Format, HEADER_BYTES};

use super::config::{Config, INITRAMFS, Setting};
use crate::folder::{self, Folder};
use crate::job::is_u_boot;

/// Cards have one or two ways to start.
const WAYS_LIMIT: usize = 256;
/// The firmware knows the width of these kernels by their names.
const KERNELS_32_BIT: [&str; 4] = ["kernel8-32.img", "kernel7l.img", "kernel7.img", "kernel.img"];
const KERNELS_64_BIT: [&str; 2] = ["kernel8.img", "kernel_2712.img"];

/// A card, as one group of models reads it.
pub struct Card<'a> {
    pub folder: &'a Folder,
    pub models: &'static Pi,
    pub group: &'static Group,
    pub config: Config,
    /// More than one if a pin, a serial number or the exact model decides.
    pub ways: Vec<Way>,
}

/// One way in which a boot can go.
pub struct Way {
    /// The `os_prefix` that is in force.
    pub prefix: String,
    /// The name that the firmware looks for, or the first of them.
    pub wanted: String,
    pub kernel: Option<Kernel>,
    /// Why the cores would start in 32-bit mode, or the kernel needs them to.
    pub why_32_bit: Option<String>,
}

pub struct Kernel {
    pub path: PathBuf,
    pub format: Format,
}

/// The settings that decide a [`Way`].
struct Choice<'a> {
    prefix: &'a str,
    kernel: Option<&'a Setting>,
    arm_64bit: Option<&'a Setting>,
    arm_control: Option<&'a Setting>,
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}

/// A leading slash skips the prefix.
fn prefixed(prefix: &str, name: &str) -> String {
    if name.starts_with('/') { name.into() } else { format!("{prefix}{name}") }
}

impl<'a> Card<'a> {
    /// `text` is that of `config.txt`.
    pub fn read(folder: &'a Folder, text: &[u8], models: &'static Pi, group: &'static Group) -> Result<Self> {
        let config = Config::parse(text, folder, group)?;
        let mut card = Self { folder, models, group, config, ways: Vec::new() };
        let [prefixes, kernels, flags, controls] =
            ["os_prefix", "kernel", "arm_64bit", "arm_control"].map(|name| card.config.choices(name));
        ensure!(
            [&prefixes, &kernels, &flags, &controls]
                .iter()
                .fold(1usize, |ways, choices| ways.saturating_mul(choices.len()))
                <= WAYS_LIMIT,
            "config.txt has more than {WAYS_LIMIT} ways to choose a kernel"
        );
        let default_prefix = if card.config.turns_on("upstream_kernel").is_some() { "upstream/" } else { "" };
        let mut ways = Vec::new();
        for prefix in prefixes.iter().map(|line| line.map_or(default_prefix, |line| &line.value)) {
            for &kernel in &kernels {
                for &arm_64bit in &flags {
                    for &arm_control in &controls {
                        ways.push(card.way(&Choice { prefix, kernel, arm_64bit, arm_control })?);
                    }
                }
            }
        }
        card.ways = ways;
        Ok(card)
    }

    fn way(&self, choice: &Choice) -> Result<Way> {
        const ARM_CONTROL_64_BIT: u64 = 0x200;
        let by_control =
            choice.arm_control.and_then(Setting::number).is_some_and(|bits| bits & ARM_CONTROL_64_BIT != 0);
        // A model that has kernels of one width only takes no notice of the flag.
        let has = |names: &[&str]| self.models.kernels.iter().any(|name| is_among(names, name));
        let flag = choice.arm_64bit.filter(|_| has(&KERNELS_32_BIT) && has(&KERNELS_64_BIT));
        let is_64_bit = flag.map(Setting::is_on).or((by_control && has(&KERNELS_64_BIT)).then_some(true));

        let fits =
            |name: &&str| is_64_bit.is_none_or(|is_64_bit| is_64_bit == is_among(&KERNELS_64_BIT, name));
        let names: Vec<&str> = match choice.kernel {
            Some(line) => vec![&line.value],
            None => self.models.kernels.iter().copied().filter(fits).collect(),
        };
        let find = |prefix| self.first_of(&names, prefix);
        // The firmware drops a prefix under which it finds no kernel or no device tree.
        let (prefix, found) = match find(choice.prefix)? {
            Some(found) if self.has_tree(choice.prefix)? || !self.has_tree("")? => {
                (choice.prefix, Some(found))
            }
            _ => ("", find("")?),
        };
        let wanted = found.as_ref().map_or(names[0], |(name, _)| name).to_owned();
        let kernel = found.map(|(_, path)| Kernel::at(path)).transpose()?;

        let why_32_bit = match (flag, choice.kernel) {
            (Some(line), _) if !line.is_on() => Some(format!("it has {line}")),
            (None, Some(line)) if is_among(&KERNELS_32_BIT, &wanted) => Some(format!("it has {line}")),
            (_, Some(line))
                if is_64_bit.is_none()
                    && !self.models.is_64_bit_by_default
                    && !is_among(&KERNELS_64_BIT, &wanted) =>
            {
                Some(format!("it has {line} without arm_64bit=1"))
            }
            _ => match kernel.as_ref().map(|kernel| kernel.format) {
                Some(Format::ZImage { .. }) => Some(format!("its {prefix}{wanted} is a 32-bit kernel")),
                Some(_) if flag.is_none() && is_among(&KERNELS_32_BIT, &wanted) => {
                    Some(format!("it has {prefix}{wanted} and no arm_64bit=1"))
                }
                _ => None,
            },
        };
        Ok(Way { prefix: prefix.into(), wanted, kernel, why_32_bit })
    }

    fn first_of<'n>(&self, names: &[&'n str], prefix: &str) -> Result<Option<(&'n str, PathBuf)>> {
        for name in names {
            if let Some(path) = self.folder.find(&prefixed(prefix, name))? {
                return Ok(Some((name, path)));
            }
        }
        Ok(None)
    }

    /// The kernels that may be started, each once.
    pub fn kernels(&self) -> Vec<(&Way, &Kernel)> {
        let mut kernels: Vec<_> =
            self.ways.iter().filter_map(|way| Some((way, way.kernel.as_ref()?))).collect();
        kernels.sort_by_key(|(_, kernel)| &kernel.path);
        kernels.dedup_by_key(|(_, kernel)| &kernel.path);
        kernels
    }

    /// How `config.txt` must name a file of ours. Old firmware may not know the slash, so it is there only
    /// where a prefix may be in force.
    pub fn name_at_root(&self, file: &str) -> String {
        let may_have_prefix = self.ways.iter().any(|way| !way.prefix.is_empty())
            || self.config.values("os_prefix").any(|line| !line.value.is_empty());
        format!("{}{file}", if may_have_prefix { "/" } else { "" })
    }

    /// The RAM disk that `auto_initramfs` finds by the kernel's name, and so would not find for ours.
    pub fn automatic_initramfs(&self, way: &Way) -> Result<Option<String>> {
        let is_named = [INITRAMFS, "ramfsfile"].iter().any(|name| self.config.values(name).next().is_some());
        if is_named || self.config.turns_on("auto_initramfs").is_none() {
            return Ok(None);
        }
        let stem =
            way.wanted.rsplit_once('.').map_or(way.wanted.as_str(), |(stem, _)| stem).to_ascii_lowercase();
        let name = stem.rsplit_once("kernel").map(|(folder, rest)| format!("{folder}{INITRAMFS}{rest}"));
        let Some(name) = name else { return Ok(None) };
        let Some(path) = self.folder.find(&prefixed(&way.prefix, &name))? else { return Ok(None) };
        ensure!(
            !name.contains([' ', '\t', ',']),
            "config.txt cannot name {}, since a space or a comma ends a name there: rename it and its kernel",
            path.display()
        );
        Ok(Some(name))
    }

    /// Each stub that may run in place of the built-in one: how to speak of it, and its file.
    pub fn stubs(&self) -> Result<Vec<(String, Option<PathBuf>)>> {
        let mut stubs = Vec::new();
        for line in self.config.choices("armstub") {
            let names = line.map_or(self.models.stubs.to_vec(), |line| vec![&line.value]);
            // Firmware from before 2024 puts no prefix before a stub.
            let mut file = None;
            for prefix in self.ways.iter().map(|way| way.prefix.as_str()).chain([""]) {
                file = file.or(self.first_of(&names, prefix)?);
            }
            stubs.extend(match (line, file) {
                (Some(line), file) => Some((line.to_string(), file.map(|(_, path)| path))),
                (None, file) => file.map(|(name, path)| (name.into(), Some(path))),
            });
        }
        Ok(stubs)
    }

    /// The device trees of any Pi under a prefix, in lower case.
    pub fn trees(&self, prefix: &str) -> Result<Vec<String>> {
        let (folder, start) = prefix.rsplit_once('/').unwrap_or(("", prefix));
        let start = start.to_ascii_lowercase();
        let names = self.folder.list(folder)?.into_iter().map(|name| name.to_ascii_lowercase());
        let names = names.filter_map(|name| Some(name.strip_prefix(&start)?.to_owned()));
        Ok(names.filter(|name| name.starts_with("bcm2") && name.ends_with(".dtb")).collect())
    }

    /// Whether one of them is for these models.
    pub fn has_tree(&self, prefix: &str) -> Result<bool> {
        Ok(self
            .trees(prefix)?
            .iter()
            .any(|name| self.models.trees.iter().any(|start| name.starts_with(start))))
    }
}

impl Kernel {
    /// U-Boot is small, and no card has it packed.
    pub fn is_u_boot(&self) -> bool {
        files::read(&self.path, 4 * MIB).is_ok_and(|program| is_u_boot(&program))
    }

    fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { format: Format::of(&folder::head(&path, HEADER_BYTES as u64)?), path })
    }
}
