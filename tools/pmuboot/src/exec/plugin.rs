//! Loads the counting plugin into QEMU, and reads what it found.

use std::fs::File;
use std::io::{Read, Seek};

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use pmuboot_profile::{Counts, Plan};

use super::symbols::file_offset;
use crate::qemu::{self, Qemu};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.so"));

pub struct Plugin {
    plan: Vec<u8>,
    counts: File,
}

impl Plugin {
    pub fn new(plan: &Plan) -> Result<Self> {
        Ok(Self { plan: plan.to_bytes(), counts: qemu::file_with(&[])? })
    }

    /// Has a QEMU of this `version` count its run.
    pub fn attach(&self, qemu: &mut Qemu, version: &str) -> Result<()> {
        (&self.counts).rewind()?;
        let library = qemu.path_to(&library_for(version).context("the plugin has no version to set")?)?;
        let (plan, counts) = (qemu.pass(qemu::file_with(&self.plan)?)?, qemu.pass(self.counts.try_clone()?)?);
        qemu.args(["-plugin", &format!("{library},plan={plan},counts={counts}")]);
        Ok(())
    }

    /// Once that QEMU has quit.
    pub fn counts(mut self) -> Result<Counts> {
        let mut bytes = Vec::new();
        self.counts.rewind()?;
        self.counts.read_to_end(&mut bytes)?;
        Counts::parse(&bytes).context("QEMU ended without its plugin's counts")
    }
}

/// Before 9.0 QEMU takes no version of its interface above 1, and since then none below 2.
fn library_for(qemu_version: &str) -> Option<Vec<u8>> {
    let major = qemu_version.split('.').next()?.parse::<u32>();
    let version: i32 = if major.is_ok_and(|major| major < 9) { 1 } else { 2 };
    let file = object::File::parse(LIBRARY).ok()?;
    let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok("qemu_plugin_version"))?;
    let mut library = LIBRARY.to_vec();
    *library[file_offset(&file, symbol.address())? as usize..].first_chunk_mut()? = version.to_ne_bytes();
    Some(library)
}
