//! `boot.scr` as a file to edit.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_image::uboot::script::Script;

use crate::error::is_io;
use crate::job::{Site, has};
use crate::marked;
use crate::plan::Plan;

pub const SCRIPT: &str = "boot.scr";
/// What Armbian's users make the script from.
pub const SOURCE: &str = "boot.cmd";
/// flash-kernel keeps the script before the last.
const BACKUP: &str = "boot.scr.bak";

/// A compiled script, and where it lies.
pub struct ScriptFile {
    path: PathBuf,
    script: Script,
}

impl ScriptFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = marked::read(path)?.unwrap_or_default();
        let script = Script::parse(&bytes).with_context(|| format!("cannot edit {}", path.display()))?;
        Ok(Self { path: path.into(), script })
    }

    pub fn text(&self) -> &[u8] {
        &self.script.text
    }

    /// Plans to give it another text.
    pub fn change(&self, text: Vec<u8>, plan: &mut Plan) -> Result<()> {
        let files = [self.script.with(self.text())?, self.script.with(&text)?];
        plan.edit_inside(self.path.clone(), files, [self.text().into(), text]);
        Ok(())
    }
}

/// Takes the board's lines out of the script, its backup and its source.
pub fn remove_lines(site: &Site, plan: &mut Plan) -> Result<()> {
    let marks = site.marks();
    for name in [SCRIPT, BACKUP] {
        let Some(path) = site.folder.find(name)? else { continue };
        match ScriptFile::read(&path) {
            Ok(script) => script.change(marks.cut(script.text())?.unwrap_or_default(), plan)?,
            Err(error) if is_io(&error) => return Err(error),
            // A script of another form is none that we have edited. A damaged one may be.
            Err(error)
                if marked::read(&path).is_ok_and(|file| has(&file.unwrap_or_default(), &marks.begin)) =>
            {
                plan.note(format!("{error:#}, so pmuboot's lines stay in it: make it again with mkimage"));
            }
            Err(_) => {}
        }
    }
    marks.set(site.folder.place(SOURCE)?, None, plan)
}
