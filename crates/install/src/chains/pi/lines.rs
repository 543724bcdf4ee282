//! A board's lines in the card's `config.txt`, and the files that they name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::pi::Pi;

use super::config::{self, Config};
use super::generator::{Generator, USERS_FILE};
use super::in_place::is_ours;
use super::section::{self, ARM_64BIT, Section};
use super::start::Card;
use super::trial;
use crate::job::Site;
use crate::marked;
use crate::plan::Plan;

pub const CONFIG: &str = "config.txt";
/// Booting from the network, and old firmware, read no more of `config.txt` than this.
const SAFE_LENGTH: usize = 4096;

pub struct Lines<'a> {
    site: &'a Site<'a>,
    pub models: &'static Pi,
    pub section: Section,
    pub path: PathBuf,
    old: Vec<u8>,
    /// The text without our lines.
    pub users: Vec<u8>,
    bodies: Vec<Vec<String>>,
    generator: Generator<'a>,
}

impl<'a> Lines<'a> {
    pub fn read(site: &'a Site) -> Result<Self> {
        let models = site.board.pi.as_ref().context("it is not a Raspberry Pi")?;
        let section = Section::new(site.board.name, models);
        let path = site.folder.place(CONFIG)?;
        let old = config::read(&path)?;
        let rest = section.remove_from(&old);
        let users = rest.text.unwrap_or_default();
        let generator = Generator::of(site, &users);
        Ok(Self { site, models, section, path, old, users, bodies: rest.bodies, generator })
    }

    pub fn are_there(&self) -> bool {
        self.users != self.old
    }

    /// The lines that make each card's settings for its own models.
    pub fn body(
        &self,
        cards: &[Card],
        settings: impl Fn(&Card) -> Result<Vec<String>>,
    ) -> Result<Vec<String>> {
        // Our file would not boot on cores that start in AArch32, and its name tells the firmware nothing.
        let width = (self.site.board.core.is_armv8() && !self.models.firmware.is_empty())
            .then(|| ARM_64BIT.to_owned());
        let in_order = self
            .models
            .groups
            .iter()
            .filter_map(|group| cards.iter().find(|card| card.group.name == group.name));
        let lines =
            in_order.map(|card| Ok((card.group, width.clone().into_iter().chain(settings(card)?).collect())));
        Ok(section::body(lines.collect::<Result<Vec<_>>>()?))
    }

    /// The user's text, and then `body`.
    pub fn text_with(&self, body: &[String], plan: &mut Plan) -> Vec<u8> {
        let mut body = body.to_vec();
        let text = |body: &[String]| self.section.marks.append(Some(&self.users), body);
        if text(&body).len() > SAFE_LENGTH {
            plan.note(format!(
                "pmuboot's lines lie past byte {SAFE_LENGTH} of config.txt. Old firmware, and any that boots from the \
                 network, may ignore them there: if pmuboot does not start, delete comments above them"
            ));
            // Such firmware must see all of them or none: half of `arm_64bit=1` would cost the boot.
            let padding = SAFE_LENGTH.saturating_sub(self.users.len()).div_ceil(section::PADDING.len());
            body.splice(1..1, std::iter::repeat_n(section::PADDING.into(), padding));
        }
        text(&body)
    }

    /// Has the firmware read `body` last, at each boot.
    pub fn select(&self, cards: &[Card], body: &[String], plan: &mut Plan) -> Result<()> {
        let new = self.text_with(body, plan);
        let ends_safely = self.old.len() <= SAFE_LENGTH;
        if self.bodies != [body] || !ends_safely || !self.has_last_word(cards)? {
            plan.edit(self.path.clone(), Some(self.old.clone()), Some(new));
        }
        self.generator.set(&self.section, Some(body), plan)?;
        self.generator.note_if_lines_will_go(plan);
        trial::remove(&self.site.folder, &self.section, plan)
    }

    /// Whether no line that the user has added since overrides ours.
    fn has_last_word(&self, cards: &[Card]) -> Result<bool> {
        cards.iter().try_fold(true, |so_far, card| {
            let config = Config::parse(&self.old, &self.site.folder, card.group)?;
            Ok(so_far
                && config.values("armstub").last().is_some_and(|line| self.section.is_own_file(&line.value)))
        })
    }

    /// Takes the lines out wherever they are, and then the files that they named.
    pub fn remove(&self, plan: &mut Plan) -> Result<()> {
        let (folder, section) = (&self.site.folder, &self.section);
        for group in self.models.groups {
            // Lines that we cannot follow must not keep anyone from uninstalling.
            let Ok(config) = Config::parse(&self.users, folder, group) else { continue };
            let mut lines = config.values("armstub").chain(config.values("kernel"));
            if let Some(line) = lines.find(|line| section.is_own_file(&line.value) && !line.is_in(USERS_FILE))
            {
                bail!("{line} still selects pmuboot's file: remove that line first");
            }
        }
        if self.are_there() {
            if self.bodies.is_empty() {
                plan.note("pmuboot's lines in config.txt were edited: only its comments and the line that names its file go");
            }
            self.generator.note_if_out_of_reach(plan);
        }
        self.generator.set(section, None, plan)?;
        plan.edit(
            self.path.clone(),
            marked::read(&self.path)?,
            self.path.exists().then(|| self.users.clone()),
        );
        trial::remove(folder, section, plan)?;
        plan.remove(folder.place(&section.included)?);
        self.remove_own(&section.stub, plan)?;
        self.remove_own(&section.kernel, plan)
    }

    /// The path for a file of ours, unless someone else's is there.
    pub fn place_own(&self, name: &str) -> Result<PathBuf> {
        let path = self.site.folder.place(name)?;
        ensure!(
            !path.exists() || self.is_own(name, &path),
            "{} is in the way, and is not a pmuboot image: move it",
            path.display()
        );
        Ok(path)
    }

    pub fn remove_own(&self, name: &str, plan: &mut Plan) -> Result<()> {
        if let Some(path) = self.site.folder.find(name)?.filter(|path| self.is_own(name, path)) {
            plan.remove(path);
        }
        Ok(())
    }

    /// A file that our lines name is ours even if it is damaged.
    fn is_own(&self, name: &str, path: &Path) -> bool {
        self.are_there() && String::from_utf8_lossy(&self.old).contains(name) || is_ours(path)
    }
}
