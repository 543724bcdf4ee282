//! The one answer to "which route?", for `install`, `doctor` and `report`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use pmuboot_boards::monitor::Handoff;
use pmuboot_boards::{Board, armv8_el2};
use pmuboot_system::System;

use crate::chains::LAYOUTS;
use crate::chains::pi::{self, Started};
use crate::error::{Instead, Refusal, is_denied};
use crate::job::{Site, admit_machine};
use crate::{effects, sites};

/// How pmuboot gets into a machine's boot chain.
#[derive(Clone, Debug)]
pub enum Route {
    /// `pmuboot install` does it.
    Install(Choice),
    /// The answer is in files that only root may read.
    NeedsRoot,
    /// `pmuboot install` would change nothing.
    Refused(Refusal),
}

/// What `pmuboot install` takes when it is given no board.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The board.
    pub board: &'static Board,
    /// Its boot folder.
    pub folder: PathBuf,
    /// Why it is that board.
    pub why: String,
    /// Whether its chain has `--try`.
    pub can_try: bool,
    /// What becomes of KVM and perf, unless both stay as they are.
    pub cost: Option<String>,
}

/// The route for a system, with or without `--share`. It reads the boot folders, and changes nothing.
pub fn choose(system: &System, share: bool) -> Route {
    // KVM shows an EL2, and so does a monitor that has taken it.
    let may_be_guest = system.is_virtual.is_none() && !system.kernel.kvm && system.firmware.board.is_none();
    match choice(system, share) {
        Ok(_) if may_be_guest => Route::NeedsRoot,
        Ok(choice) => Route::Install(choice),
        Err(error) if is_denied(&error) => Route::NeedsRoot,
        Err(error) => Route::Refused(error.into()),
    }
}

pub(crate) fn choice(system: &System, share: bool) -> Result<Choice> {
    let fits = |board: &&Board| {
        if board.core.is_armv8() {
            board.pi.is_some() || !system.kernel.is_32_bit()
        } else {
            !system.kernel.is_64_bit()
        }
    };
    let own = system.tree.as_ref().and_then(|tree| tree.boards().find(fits));
    match own {
        Some(board) if board.pi.is_some() && board.core.is_armv8() => on_a_pi(board, system, share),
        Some(board) if sites::layouts(board).next().is_some() => {
            admit(&sites::locate(board, None, Some(system))?, share)
        }
        Some(board) if !board.core.is_armv8() => Err(by_image(board)),
        _ => match (behind_boot_loader(system)?, own, system.compatibles().first()) {
            (Some(site), ..) => admit(&site, share),
            // Linux needs the TF-A that a ZynqMP's own monitor would replace.
            (None, Some(board), _)
                if board.monitor().is_some_and(|it| !matches!(it.handoff, Handoff::XilinxTable)) =>
            {
                Err(by_image(board))
            }
            (None, _, Some(name)) => {
                bail!(
                    "install cannot serve {name}: it found neither UEFI nor a menu or boot script for U-Boot"
                )
            }
            (None, _, None) => bail!(
                "the system shows neither a device tree nor UEFI: if it is not running, name its board with --board"
            ),
        },
    }
}

/// The site of a board that serves any ARMv8 machine.
fn behind_boot_loader(system: &System) -> Result<Option<Site<'_>>> {
    if system.firmware.uefi.is_none() {
        return sites::find(&armv8_el2::BOARD, system);
    }
    let board = pmuboot_boards::find("uefi").context("there is no board for UEFI")?;
    admit_machine(board, system)?;
    sites::locate(board, None, Some(system)).map(Some)
}

/// A Pi's own board, unless its firmware starts a boot loader that pmuboot had better follow.
fn on_a_pi(board: &'static Board, system: &System, share: bool) -> Result<Choice> {
    let card = sites::find(board, system)?;
    let started = card.as_ref().map(pi::started);
    let own = || admit(&sites::locate(board, None, Some(system))?, share);
    if started == Some(Started::Linux) {
        return own();
    }
    let Some(behind) = behind_boot_loader(system)? else { return own() };
    // The stub hides the PMU from perf in the firmware's tree, which does no good if Linux gets another.
    let keeps_tree = !LAYOUTS[sites::chain_at(&behind)?].loads_own_tree(&behind);
    let stub_serves = match started {
        Some(Started::UBoot { by_our_stub }) => !share && !board.can_share() && (keeps_tree || by_our_stub),
        _ => false,
    };
    if stub_serves { own().or_else(|_| admit(&behind, share)) } else { admit(&behind, share) }
}

fn admit(site: &Site, share: bool) -> Result<Choice> {
    let (board, layout) = (site.board, LAYOUTS[sites::chain_at(site)?]);
    layout.admit(site, share)?;
    let compatibles = site.system.map(System::compatibles).unwrap_or_default();
    let why = match compatibles.iter().find(|name| board.compatibles.contains(&name.as_str())) {
        Some(name) => format!("the device tree says {name}"),
        None => format!("the system boots by {}", layout.name()),
    };
    let (folder, cost) = (site.folder.root().into(), effects::cost(board, share, board.latch));
    Ok(Choice { board, folder, why, can_try: layout.trial().is_some(), cost })
}

fn by_image(board: &'static Board) -> anyhow::Error {
    let cause = format!("install cannot serve {}, which is started by {}", board.name, board.started_by);
    Refusal { cause, instead: Instead::Image(board) }.into()
}
