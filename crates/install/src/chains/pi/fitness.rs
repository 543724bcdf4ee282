//! Whether what a card would start can have pmuboot before it.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use memchr::memmem;
use pmuboot_boards::stage::STAGE_BYTES;
use pmuboot_boards::{Board, Kind};
use pmuboot_image::files::{self, MIB};
use pmuboot_kernel_formats::{Arm64Header, Format};
use pmuboot_system::tree;

use super::config::DTOVERLAY;
use super::in_place::is_ours;
use super::start::Card;
use crate::error::{Instead, Refusal, refuse};
use crate::job::Site;
use crate::plan::Plan;

/// A stub that reaches this far lies where kernels are loaded, so it brings its own next stage.
const LOWEST_KERNEL: u64 = 0x8_0000;
/// Where the firmware puts a 64-bit kernel.
const USUAL_KERNEL: u64 = 0x20_0000;

/// Why these models would not boot from the card at all, with or without us.
pub fn why_not_for(card: &Card, board: &Board) -> Result<Option<String>> {
    let (folder, models) = (card.folder, card.models);
    let names: Vec<_> = folder.list("")?.iter().map(|name| name.to_ascii_lowercase()).collect();
    let has = |name: &&str| names.iter().any(|other| other == name);
    let is_set = |name| card.config.values(name).next().is_some();

    let has_firmware = names.iter().any(|name| name.starts_with("start") && name.ends_with(".elf"));
    if let Some(own) = models.firmware.first()
        && has_firmware
        && !is_set("start_file")
        && !models.firmware.iter().any(has)
    {
        return Ok(Some(format!("it has no {own}")));
    }
    let (mut has_trees, mut has_own_tree) = (false, is_set("device_tree"));
    for way in &card.ways {
        has_trees |= !card.trees(&way.prefix)?.is_empty();
        has_own_tree |= card.has_tree(&way.prefix)?;
    }
    if has_trees && !has_own_tree {
        return Ok(Some(format!(
            "it has device trees, and none named {}*.dtb",
            models.trees.join("*.dtb or ")
        )));
    }
    // A folder with none of a card's other files is one that is still being put together.
    let is_whole = has_firmware || has_trees || ["bootcode.bin", "kernel_2712.img"].iter().any(has);
    let is_32_bit = board.core.is_armv8() && card.ways.iter().any(|way| way.why_32_bit.is_some());
    let lacks_kernel = is_whole && card.kernels().is_empty() && !is_32_bit;
    Ok(lacks_kernel.then(|| format!("it has no kernel for them, such as {}", card.ways[0].wanted)))
}

/// The stub that is a whole boot loader, such as UEFI, or TF-A with U-Boot in it.
pub fn boot_loader_stub(card: &Card) -> Result<Option<String>> {
    let is_large = |path: &std::path::Path| path.metadata().is_ok_and(|file| file.len() > LOWEST_KERNEL);
    Ok(card
        .stubs()?
        .into_iter()
        .find_map(|(name, path)| path.is_some_and(|path| is_large(&path)).then_some(name)))
}

/// What both a stub and a wrapped kernel need.
pub fn check_start(card: &Card, board: &Board) -> Result<()> {
    let (config, name) = (&card.config, card.group.name);
    if let Some(line) = config.turns_on("boot_ramdisk") {
        bail!("{line} has the firmware take its files from boot.img, and not from this folder");
    }
    if let Some(line) = config.turns_on("kernel_old") {
        bail!("{line} loads the kernel in the stub's place: remove that line");
    }
    if !board.core.is_armv8() {
        // The firmware unpacks 64-bit kernels only.
        let is_arm64 = card
            .kernels()
            .into_iter()
            .find(|(_, kernel)| matches!(kernel.format, Format::Arm64(_) | Format::Compressed(_)));
        if let Some((way, _)) = is_arm64 {
            bail!(
                "{} is a 64-bit kernel, which a {name} cannot start: is the card for --board rpi3 or rpi4?",
                way.wanted
            );
        }
    } else if let Some(cause) = card.ways.iter().find_map(|way| way.why_32_bit.as_ref()) {
        bail!(
            "this card starts a {name} in 32-bit mode: {cause}. {} needs a 64-bit kernel: with one on the card, set \
             arm_64bit=1 for the {name} and install again",
            board.name
        );
    }
    Ok(())
}

/// Refuses settings with which the firmware would load something over the stub, or need another one.
pub fn check_stub(card: &Card, site: &Site) -> Result<()> {
    let config = &card.config;
    let end = memory_end(site.board);
    let kernels = config.values("kernel_address").filter_map(|line| Some((line, line.number()?)));
    if let Some((line, _)) = kernels.chain(config.data_addresses()).find(|(_, at)| (1..end).contains(at)) {
        bail!("{line} is in the stub's memory: remove that line, or use {end:#x} or above");
    }
    if let Some(line) = config.values("device_tree").find(|line| line.value.is_empty())
        && config.turns_on("disable_commandline_tags").is_none()
    {
        bail!(
            "{line} has the firmware write ATAGS over the stub: remove it, or set disable_commandline_tags=1"
        );
    }
    if card.models.has_gic {
        if let Some(line) = config.turns_on("arm_peri_high") {
            refuse!(Share, "{line} moves the GIC from where the stub sets it up");
        }
        if let Some(line) = config.values("enable_gic").find(|line| !line.is_on()) {
            refuse!(Share, "{line} bypasses the GIC, which the stub sets up");
        }
        if let Some(tree) = tree_with_high_peripherals(card, site)? {
            refuse!(Share, "{} moves the GIC from where the stub sets it up", tree.display());
        }
    }
    // The firmware passes over a stub that is not there.
    if let Some((stub, _)) =
        card.stubs()?.into_iter().find(|(_, file)| file.as_deref().is_some_and(|it| !is_ours(it)))
    {
        let cause = format!(
            "the system may rely on its stub, {stub}, and a Pi runs only one: remove that if it does not"
        );
        return Err(Refusal {
            cause,
            instead: if site.board.core.is_armv8() { Instead::Share } else { Instead::Run },
        }
        .into());
    }
    Ok(())
}

/// A tree or an overlay for which the firmware turns `arm_peri_high` on by itself.
fn tree_with_high_peripherals(card: &Card, site: &Site) -> Result<Option<PathBuf>> {
    /// In the `ranges` of `/soc`: the bus address of the block with the GIC, and then 0x4_c000_0000.
    const HIGH: [u8; 12] = [0x40, 0, 0, 0, 0, 0, 0, 4, 0xc0, 0, 0, 0];
    let mut names = Vec::new();
    for prefix in card.ways.iter().map(|way| way.prefix.as_str()).chain([""]) {
        let own = card
            .trees(prefix)?
            .into_iter()
            .filter(|name| card.models.trees.iter().any(|it| name.starts_with(it)));
        let named = card.config.values("device_tree").map(|line| line.value.clone());
        let overlays = card.config.values(DTOVERLAY).filter_map(|line| line.value.split([',', ':']).next());
        let overlays = overlays.map(|name| format!("overlays/{}.dtbo", name.trim()));
        names.extend(own.chain(named).chain(overlays).map(|name| format!("{prefix}{name}")));
    }
    names.sort();
    names.dedup();
    let mut paths: Vec<_> =
        names.iter().filter_map(|name| card.folder.find(name).transpose()).collect::<Result<_>>()?;
    paths.extend(site.root().map(|root| root.path(format!("{}/soc/ranges", tree::ROOT))));
    Ok(paths
        .into_iter()
        .find(|path| files::read(path, MIB).is_ok_and(|tree| memmem::find(&tree, &HIGH).is_some())))
}

/// Refuses a card that has nothing to wrap.
pub fn check_kernels(card: &Card) -> Result<()> {
    let kernels = card.kernels();
    ensure!(!kernels.is_empty(), "the folder has no kernel to wrap, such as {}", card.ways[0].wanted);
    if let Some((_, kernel)) = kernels.iter().find(|(_, kernel)| kernel.is_u_boot()) {
        refuse!(Behind, "{} is U-Boot, not a kernel", kernel.path.display());
    }
    Ok(())
}

/// The stub owns the memory below this address until it starts the kernel.
fn memory_end(board: &Board) -> u64 {
    match &board.kind {
        Kind::Monitor(monitor) => [monitor.image, monitor.loader_ram, monitor.tree_room]
            .iter()
            .fold(0, |end, region| region.end().max(end)),
        Kind::Stage(_) | Kind::Library => 2 * u64::from(STAGE_BYTES),
    }
}

/// Refuses fixed addresses that suit the stock kernel, but not `wrapped`, which is larger.
pub fn check_wrapped(card: &Card, wrapped: &[u8]) -> Result<()> {
    let bytes = Arm64Header::parse(wrapped).map_or(0, |header| header.memory_bytes(wrapped.len() as u64));
    for line in card.config.choices("kernel_address") {
        let start = line.and_then(|line| line.number()).filter(|&at| at != 0).unwrap_or(USUAL_KERNEL);
        if let Some(line) = line {
            ensure!(
                start.is_multiple_of(Arm64Header::ALIGNMENT),
                "{line} is not a multiple of 2 MiB, as the wrapped kernel needs: remove that line"
            );
        }
        let taken: Range<u64> = start..start.saturating_add(bytes);
        if let Some((line, _)) = card.config.data_addresses().find(|(_, at)| taken.contains(at)) {
            bail!(
                "{line} is inside the wrapped kernel: remove that address, or use {:#x} or above",
                taken.end
            );
        }
    }
    Ok(())
}

/// What the user should know of a card that passed.
pub fn note_doubts(card: &Card, board: &Board, plan: &mut Plan) -> Result<()> {
    let config = &card.config;
    if card.kernels().is_empty() {
        plan.note(format!(
            "the folder has no kernel yet: the firmware will look for {}",
            card.ways[0].wanted
        ));
    }
    if !board.core.is_armv8()
        && let Some(line) = config.turns_on("arm_64bit")
    {
        plan.note(format!("{line} is for a 64-bit model: for those, use --board rpi3, rpi4 or rpi5"));
    }
    let is_left_open = ["arm_64bit", "kernel"].iter().all(|name| config.values(name).next().is_none());
    if is_left_open
        && card.models.kernels.contains(&"kernel7l.img")
        && card.folder.find("kernel7l.img")?.is_some()
    {
        plan.note(
            "kernel8.img will be started, as firmware has done since 2023; an older one chose kernel7l.img",
        );
    }
    if card.folder.find("autoboot.txt")?.is_some() {
        plan.note(
            "autoboot.txt can have the Pi boot from another partition, which needs an install of its own",
        );
    }
    Ok(())
}
