//! What the system's hooks do for the installs on record, and the check that they have.

use anyhow::{Context, Result};
use pmuboot_boards::Board;
use pmuboot_image::firmware::Firmware;
use pmuboot_system::System;

use crate::chain::{Stale, Update};
use crate::error::Error;
use crate::install::{chains, plan_install};
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::Record;
use crate::sites;

/// Why a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An update is about to begin.
    Before(Update),
    /// An update has finished, or the system has come up or goes down.
    After,
}

/// Makes a board's firmware with the options in a record, which are words of the command line.
type Make<'a> = &'a dyn Fn(&'static Board, &[&str]) -> Result<Firmware>;

/// Pauses or renews every install on record. If that fails, the stock kernel is left to boot.
pub fn tend(system: &System, event: Event, make: Make) -> Result<(), Error> {
    let mut failure = None;
    for site in sites::recorded(system) {
        let tend = || {
            // It is read under the lock, since an uninstall may have had that first.
            let site = site.lock()?;
            let record = Record::read(&site.folder, site.board)?;
            match event {
                Event::Before(update) => pause(&site, &record, update),
                Event::After => renew(&site, make).or_else(|_| {
                    // This also makes room, which may be all that was missing.
                    pause(&site, &record, Update::Kernel)?;
                    renew(&site, make).context("the stock kernel will boot until `pmuboot install` succeeds")
                }),
            }
        };
        failure = failure.or(tend().err());
    }
    failure.map_or(Ok(()), |error| Err(error.into()))
}

fn pause(site: &Site, record: &Record, update: Update) -> Result<()> {
    let mut plan = Plan::default();
    chains(site.board).try_for_each(|chain| chain.pause(site, record, update, &mut plan))?;
    plan.apply()
}

fn renew(site: &Site, make: Make) -> Result<()> {
    let record = Record::read(&site.folder, site.board)?;
    let Some(options) = &record.options else { return Ok(()) };
    let mut words: Vec<_> = options.split_whitespace().collect();
    let (share, once) = (words.contains(&"--share"), words.contains(&"--try"));
    words.retain(|word| *word != "--try");
    let make_firmware = &|| make(site.board, &words);
    plan_install(&Job { site, record: &record, share, once, by_hook: true, make_firmware })?.0.apply()
}

/// The copies of kernels that would boot although their sources have changed.
pub fn stale(system: &System) -> Vec<Stale> {
    let at = |site: &Site| {
        let record = Record::read(&site.folder, site.board).ok()?;
        sites::layouts(site.board).find_map(|(_, layout)| layout.stale(site, &record))
    };
    sites::recorded(system).iter().filter_map(at).collect()
}
