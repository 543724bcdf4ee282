//! Builds each board's firmware with `core` from `rust-src`, and flattens it into the bytes of an image.

mod cargo;
mod efi;
mod flat;
mod page;
mod pe;

use anyhow::{Context, Result, ensure};
pub use cargo::{cross_cargo, workspace};
use crc::{CRC_32_ISO_HDLC, Crc};
use flat::Flat;
use page::Packing;
use pmuboot_abi::block::{self, Block, Extent, Mode};
use pmuboot_boards::monitor::{Handoff, Monitor, Power};
use pmuboot_boards::{Board, Kind};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the firmware is built from, relative to [`workspace`].
pub const SOURCES: &[&str] =
    &["Cargo.toml", "boards", "crates/abi", "crates/kernel-formats", "crates/registers", "linker", "src"];

/// The builds that a board has: one, and a second whose monitor lends counters to perf.
pub fn modes(board: &Board) -> &'static [Mode] {
    if board.can_share() { &[Mode::PLAIN, Mode::SHARE] } else { &[Mode::PLAIN] }
}

/// Builds a board's firmware under `dir` and returns the path of its `firmware.bin`; `None` for a library.
///
/// `mode` is one of [`modes`]. The ELF files are left beside it, in `dir/out/BOARD` or `dir/out/BOARD-share`.
pub fn build(board: &Board, mode: Mode, dir: &Path) -> Result<Option<PathBuf>> {
    if programs(board).is_empty() {
        return Ok(None);
    }
    let suffix = if mode.has(Mode::SHARE) { "-share" } else { "" };
    let out = dir.join("out").join(format!("{}{suffix}", board.name));
    let path = out.join("firmware.bin");
    if path.exists() && !is_wanted(board) {
        return Ok(Some(path));
    }
    fs::create_dir_all(&out)?;
    // Boards share cargo's output paths, so two builds must take turns.
    let turn = fs::File::create(dir.join("out/.lock"))?;
    turn.lock()?;

    let mut flat = Flat::default();
    for program in programs(board) {
        let elf = match page_bytes(board) {
            Some(_) if *program == "monitor" => link_packed(board, mode, &out, dir)?,
            _ => link(board, mode, program, &[], dir)?,
        };
        let added = if *program == "efi" { efi::carry(&elf, &mut flat) } else { flat.add(&elf) };
        added.with_context(|| format!("{}'s {program}", board.name))?;
        fs::write(out.join(program).with_extension("elf"), elf)?;
    }
    if let Some(page) = page_bytes(board) {
        let over = u64::from(flat.resident_bytes).saturating_sub(page);
        ensure!(over == 0, "{}'s monitor is {over} bytes too large for its page", board.name);
        eprintln!("{}: {} bytes of the page are free", board.name, page - u64::from(flat.resident_bytes));
    }
    fs::write(&path, with_block(board, mode, flat)?)?;
    Ok(Some(path))
}

/// The size of the page that the board's monitor must be packed into, if there is one.
fn page_bytes(board: &Board) -> Option<u64> {
    board.monitor().filter(|monitor| monitor.power == Power::SpinTable).map(|monitor| monitor.resident_limit)
}

/// Builds one of a board's programs, and gives its ELF file.
fn link(board: &Board, mode: Mode, program: &str, search: &[&Path], dir: &Path) -> Result<Vec<u8>> {
    let mut command = firmware_cargo("rustc", board, mode, program, dir)?;
    command.arg("--").args(cargo::last_step_flags(board, program));
    for path in search {
        command.arg("-L").arg(path);
    }
    run(command, board)?;
    Ok(fs::read(dir.join(board.core.target()).join("firmware").join(program))?)
}

/// Links a monitor to measure it, and again to fill its page's gaps.
fn link_packed(board: &Board, mode: Mode, out: &Path, dir: &Path) -> Result<Vec<u8>> {
    let with = |packing: Packing, name: &str| {
        let scripts = out.join(name);
        packing.write(&scripts)?;
        link(board, mode, "monitor", &[&scripts], dir)
    };
    with(Packing::best(&with(Packing::default(), "unpacked")?)?, "packed")
}

/// While working on a few boards, name them in `PMUBOOT_REBUILD`: the others keep the firmware last built.
fn is_wanted(board: &Board) -> bool {
    std::env::var("PMUBOOT_REBUILD").map_or(true, |names| names.split(',').any(|name| name == board.name))
}

/// Runs clippy, with warnings denied, on a board's firmware.
pub fn clippy(board: &Board, mode: Mode, dir: &Path) -> Result<()> {
    for program in programs(board) {
        let mut command = firmware_cargo("clippy", board, mode, program, dir)?;
        command.args(["--", "-Dwarnings"]);
        run(command, board)?;
    }
    Ok(())
}

/// A board's programs, in the order in which they join the image.
fn programs(board: &Board) -> &'static [&'static str] {
    match board.kind {
        Kind::Monitor(Monitor { handoff: Handoff::Efi, .. }) => &["monitor", "efi"],
        Kind::Monitor(_) => &["monitor", "loader"],
        Kind::Stage(_) => &["stage"],
        Kind::Library => &[],
    }
}

fn firmware_cargo(verb: &str, board: &Board, mode: Mode, program: &str, dir: &Path) -> Result<Command> {
    let mut command = cross_cargo(verb, board.core.target(), dir)?;
    command.args([&format!("--package=pmuboot-{program}"), "--bin", program, "--features=firmware"]);
    if mode.has(Mode::SHARE) && program == "monitor" {
        command.arg("--features=share");
    }
    command.env("PMUBOOT_BOARD", board.name);
    Ok(command)
}

fn run(mut command: Command, board: &Board) -> Result<()> {
    ensure!(command.status()?.success(), "cargo failed on {}'s firmware", board.name);
    Ok(())
}

/// Fills in the options block with the board's defaults.
fn with_block(board: &Board, mode: Mode, flat: Flat) -> Result<Vec<u8>> {
    let Flat { mut bytes, resident_bytes, .. } = flat;
    let at = Block::find(&bytes).context("the firmware has no options block")?;
    ensure!(Block::find(&bytes[at + 1..]).is_none(), "the firmware has two options blocks");
    let mut firmware =
        Extent { block_offset: at.try_into()?, bytes: bytes.len().try_into()?, crc: 0, resident_bytes };
    let parts = firmware.checked_parts(&bytes).context("the options block is cut short")?;
    firmware.crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(&parts.concat());
    let block = Block::new(board.name, board.default_options(), firmware);
    bytes[at..][..block::BYTES].copy_from_slice(&block.encode_with(mode));
    Ok(bytes)
}
