//! `boot.scr`: our commands go before each one that starts Linux, and into what the script is made from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use pmuboot_boards::stage::Overlay;
use pmuboot_system::files::entries;

use super::commands::{self, TRIAL};
use super::mlo;
use crate::chain::Outcome;
use crate::chains::script::file::{self, SCRIPT, SOURCE, ScriptFile};
use crate::chains::script::hush::{self, Joint, Line};
use crate::job::{Job, Site};
use crate::marked;
use crate::plan::Plan;

/// flash-kernel makes the script anew for each kernel. Its template for the BeagleBone has no place for additions.
const TEMPLATES: &str = "/etc/flash-kernel/bootscript";
const BOOT_COMMANDS: [&str; 3] = ["bootz", "bootm", "@@BOOT_CMD@@"];

/// A line that starts Linux with a device tree, perhaps after other commands that must succeed.
struct Boot {
    start: usize,
    before: Vec<String>,
    words: [String; 4],
}

impl Boot {
    fn on(line: &Line) -> Option<Self> {
        let (last, before) = line.commands.split_last()?;
        let is_plain = line.commands.iter().all(|command| command.keywords.is_empty())
            && line.commands[1..].iter().all(|command| command.joint == Joint::And);
        (is_plain && BOOT_COMMANDS.contains(&last.name())).then_some(())?;
        let before = before.iter().map(|command| command.words.join(" ")).collect();
        Some(Self { start: line.start, before, words: last.words.clone().try_into().ok()? })
    }

    fn all_in(text: &[u8]) -> Vec<Self> {
        hush::lines(text).iter().filter_map(Self::on).collect()
    }

    /// The lines that go before it.
    fn addition(&self, job: &Job, overlay: &'static Overlay) -> Vec<String> {
        let [_, kernel, initrd, tree] = self.words.each_ref().map(|word| word.replace('"', ""));
        let others = [&kernel, &initrd].map(|word| word.split(':').next().unwrap_or_default());
        let others: Vec<_> = others.into_iter().filter(|word| *word != "-").collect();
        let once = job.once.then(|| format!("${{pmuboot_disk}} ${{pmuboot_folder}}{TRIAL}"));
        let call = commands::call(&tree, &others, once.as_deref());

        let variables = commands::variables(job.site.board, overlay);
        let mut lines = Vec::from(variables.map(|(name, command)| format!("setenv {name} '{command}'")));
        lines.push(commands::BESIDE_SCRIPT.into());
        if self.before.is_empty() {
            lines.push(call);
        } else {
            // No line can go inside a list, so ours repeat it. If they come back, the script's own follows.
            let (list, boot) = (self.before.join(" && "), self.words.join(" "));
            lines.extend([format!("if {list}; then"), format!("  {call}"), format!("  {boot}"), "fi".into()]);
        }
        lines
    }
}

fn without_ours(site: &Site, text: &[u8]) -> Result<Vec<u8>> {
    Ok(site.marks().cut(text)?.unwrap_or_default())
}

fn with_ours(job: &Job, overlay: &'static Overlay, text: &[u8]) -> Result<Vec<u8>> {
    let own = without_ours(job.site, text)?;
    let add =
        |text: Vec<u8>, boot: &Boot| job.site.marks().insert(&text, boot.start, &boot.addition(job, overlay));
    Ok(Boot::all_in(&own).iter().rfold(own.clone(), add))
}

/// Each place costs a copy of the text, and a kilobyte of lines.
const BOOT_LIMIT: usize = 16;

/// Refuses a text that has no place for our lines.
fn check(site: &Site, path: &Path, text: &[u8]) -> Result<()> {
    let own = without_ours(site, text).with_context(|| format!("cannot edit {}", path.display()))?;
    marked::check_length(path, &own)?;
    ensure!(
        (1..=BOOT_LIMIT).contains(&Boot::all_in(&own).len()),
        "{} must have from 1 to {BOOT_LIMIT} lines that end in `bootz KERNEL INITRD TREE`, with only `&&` before \
         that. To edit it yourself, see overlays/ti-boot.cmd in the release",
        path.display()
    );
    Ok(())
}

/// The texts from which the script may be made again.
fn sources(site: &Site, script: &[u8]) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::from_iter(site.folder.find(SOURCE)?);
    for line in String::from_utf8_lossy(script).lines() {
        let Some(name) = line.strip_prefix("# flash-kernel: ") else { continue };
        let root = site.root().context(
            "flash-kernel makes boot.scr anew for each kernel, so its template must change too: name the system \
             with --root",
        )?;
        let template = root.path(format!("{TEMPLATES}/{}", name.trim().replace('/', "")));
        // A script may be made of several, of which one starts Linux.
        let starts_linux = marked::read(&template)?.is_some_and(|text| !Boot::all_in(&text).is_empty());
        sources.extend(Some(template).filter(|path| starts_linux && !sources.contains(path)));
    }
    Ok(sources)
}

/// Where the script may find the tree, the likeliest first. It refuses a script that we cannot add to.
pub fn trees(site: &Site) -> Result<Vec<String>> {
    let path = site.folder.place(SCRIPT)?;
    let script = ScriptFile::read(&path)?;
    check(site, &path, script.text())?;
    for source in sources(site, script.text())? {
        check(site, &source, &marked::read(&source)?.unwrap_or_default())?;
    }
    let mut places = Vec::new();
    for command in hush::lines(script.text()).iter().flat_map(|line| &line.commands) {
        let words: Vec<_> = command.words.iter().map(|word| word.trim_matches(['\'', '"'])).collect();
        match words[..] {
            ["setenv", "fk_kvers", version] => {
                places.extend([format!("dtbs/{version}"), format!("dtb-{version}")])
            }
            [.., name] if name.ends_with(".dtb") && !name.contains('$') => places.push(name.into()),
            _ => {}
        }
    }
    places.extend(["dtbs", "dtb", "."].map(String::from));
    Ok(places)
}

pub fn install(job: &Job, overlay: &'static Overlay, plan: &mut Plan) -> Result<Outcome> {
    let site = job.site;
    // MLO reads only FAT.
    if !mlo::is_in(&site.folder)? {
        commands::refuse_trial(job)?;
    }
    commands::add_stage(job, plan)?;
    commands::add_overlays(site, plan)?;

    let script = ScriptFile::read(&site.folder.place(SCRIPT)?)?;
    for path in sources(site, script.text())? {
        let old = marked::read(&path)?;
        let new = old.as_deref().map(|text| with_ours(job, overlay, text)).transpose()?;
        plan.edit(path, old, new);
    }
    script.change(with_ours(job, overlay, script.text())?, plan)?;
    let trial = site.folder.place(TRIAL)?;
    if job.once {
        plan.write(trial, Vec::new());
    } else {
        plan.remove(trial);
    }
    Ok(Outcome::lasting(commands::recovery(site)))
}

pub fn withdraw(site: &Site, plan: &mut Plan) -> Result<()> {
    if let Some(root) = site.root() {
        for entry in entries(root.path(TEMPLATES)) {
            let template = root.path(PathBuf::from(TEMPLATES).join(entry.file_name()));
            if template.is_file() {
                site.marks().set(template, None, plan)?;
            }
        }
    }
    plan.remove(site.folder.place(TRIAL)?);
    file::remove_lines(site, plan)
}
