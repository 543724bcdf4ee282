//! A card's kernel, wrapped under its own name, with the stock file kept beside it.
//!
//! A copy under another name could go stale, and would need lines in `config.txt` that override the user's. This way
//! the firmware chooses the kernel and its initramfs as ever, and whatever replaces the kernel replaces pmuboot too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pmuboot_image::files::{self, IMAGE_LIMIT, MIB};
use pmuboot_image::firmware::Firmware;
use pmuboot_image::kernel;
use pmuboot_system::files::entries;

use crate::chain::Outcome;
use crate::folder;
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::{Entry, Record};

/// It goes before the name, since tools take any `vmlinuz-*` for a kernel of their own.
const KEPT: &str = "before-pmuboot-";

pub fn is_ours(path: &Path) -> bool {
    folder::head(path, MIB).is_ok_and(|bytes| Firmware::is_in(&bytes))
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn kept(path: &Path) -> PathBuf {
    path.with_file_name(format!("{KEPT}{}", name(path)))
}

/// The stock kernel that a wrapped one was made from.
enum Stock {
    Kept,
    /// The kept file is gone, or is another. This is the same kernel, unpacked.
    Carried(Vec<u8>),
}

fn stock(wrapped: &Path, kept: &Path) -> Result<Stock> {
    let image = files::read(wrapped, IMAGE_LIMIT)?;
    let carried = pmuboot_image::verify(&image)
        .map(|(block, image)| &image[block.next.offset as usize..][..block.next.bytes as usize]);
    match carried {
        Ok(carried) if kernel::read(kept).is_ok_and(|kernel| kernel == carried) => Ok(Stock::Kept),
        Ok(carried) => Ok(Stock::Carried(carried.into())),
        Err(_) if kept.is_file() => Ok(Stock::Kept),
        Err(error) => {
            Err(error).with_context(|| format!("cannot restore {}: reinstall the kernel", wrapped.display()))
        }
    }
}

/// Wraps the kernels at `paths`, if each image `fits`.
pub fn wrap_all(
    job: &Job,
    paths: &[PathBuf],
    fits: impl Fn(&[u8]) -> Result<()>,
    plan: &mut Plan,
) -> Result<Outcome> {
    let site = job.site;
    let (recorded, of_others) = (on_record(site, job.record), of_other_boards(site)?);
    let (mut entries, mut steps) = (Vec::new(), Vec::new());
    for path in paths {
        let own_name =
            path.strip_prefix(site.folder.root()).context("the kernel is a link out of the boot folder")?;
        steps.push(format!("rename {} to {}", kept(own_name).display(), own_name.display()));
        if of_others.contains(path) {
            plan.note(format!(
                "{} is wrapped for another board, whose options hold for this one too",
                name(path)
            ));
            continue;
        }
        let kept = kept(path);
        let backup = moved_aside(path)?;
        // One that the user has wrapped is refused as it is read.
        let kernel = if is_ours(path) && (kept.exists() || recorded.contains(path)) {
            match stock(path, &kept)? {
                Stock::Kept => kernel::read(&kept)?,
                Stock::Carried(kernel) => {
                    plan.write(kept, kernel.clone());
                    kernel
                }
            }
        } else {
            plan.write(kept, files::read(path, IMAGE_LIMIT)?);
            kernel::read(path)?
        };
        if let Some((path, stock)) = backup {
            plan.write(path, stock);
        }
        let wrapped = job.wrap(kernel, path)?;
        fits(&wrapped)?;
        plan.write(path.clone(), wrapped);
        entries.push(Entry::Wrapped(own_name.to_string_lossy().into()));
    }
    let recovery = format!("{} on its card, and delete {}", steps.join(", "), Record::name(site.board));
    Ok(Outcome::following(recovery, entries))
}

/// Gives every kernel but those at `but`, and those of other boards, its stock file back.
pub fn restore_all(site: &Site, record: &Record, but: &[PathBuf], plan: &mut Plan) -> Result<()> {
    let of_others = of_other_boards(site)?;
    let mut paths = [on_record(site, record), with_kept_files(site)].concat();
    paths.sort();
    paths.dedup();
    for path in paths.into_iter().filter(|path| !but.contains(path) && !of_others.contains(path)) {
        let (kept, backup) = (kept(&path), moved_aside(&path)?);
        let is_lost = fs::metadata(&path).is_ok_and(|file| file.len() == 0) && kept.is_file();
        match if is_lost || is_ours(&path) { Some(stock(&path, &kept)?) } else { None } {
            Some(Stock::Kept) => plan.rename(kept, path),
            Some(Stock::Carried(kernel)) => {
                plan.remove(kept);
                plan.write(path, kernel);
            }
            None => plan.remove(kept),
        }
        if let Some((path, stock)) = backup {
            plan.write(path, stock);
        }
    }
    Ok(())
}

/// flash-kernel moves the kernel that it replaces to `NAME.bak`. If that was ours: its path, and the stock file.
fn moved_aside(path: &Path) -> Result<Option<(PathBuf, Vec<u8>)>> {
    let (backup, kept) = (path.with_file_name(format!("{}.bak", name(path))), kept(path));
    if is_ours(path) || !kept.is_file() || backup.is_symlink() || !is_ours(&backup) {
        return Ok(None);
    }
    match stock(&backup, &kept)? {
        Stock::Kept => Ok(Some((backup, files::read(&kept, IMAGE_LIMIT)?))),
        Stock::Carried(_) => Ok(None),
    }
}

fn on_record(site: &Site, record: &Record) -> Vec<PathBuf> {
    let place =
        |entry: &Entry| if let Entry::Wrapped(name) = entry { site.folder.place(name).ok() } else { None };
    record.entries.iter().filter_map(place).collect()
}

fn of_other_boards(site: &Site) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for board in
        pmuboot_boards::ALL.iter().filter(|board| board.pi.is_some() && board.name != site.board.name)
    {
        paths.extend(on_record(site, &Record::read(&site.folder, board)?));
    }
    Ok(paths)
}

/// The record does not know all: Ubuntu renames whole folders, as `new` to `current` and that to `old`.
fn with_kept_files(site: &Site) -> Vec<PathBuf> {
    let root = site.folder.root();
    let is_card = |folder: &Path| folder.join("config.txt").exists();
    let folders =
        entries(root).filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
    let files = folders.filter(|folder| !is_card(folder)).chain([root.into()]).flat_map(entries);
    let stock_name =
        |file: fs::DirEntry| Some(file.path().with_file_name(file.file_name().to_str()?.strip_prefix(KEPT)?));
    files.filter_map(stock_name).filter(|path| !path.is_symlink()).collect()
}
