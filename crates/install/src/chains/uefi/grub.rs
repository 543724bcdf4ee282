//! GRUB, whose generated configuration ends by reading `custom.cfg`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use pmuboot_image::files;
use pmuboot_system::Root;

use super::program::APPLICATION;
use crate::job::{Site, has};
use crate::marked;
use crate::plan::Plan;

const CUSTOM: &str = "custom.cfg";

/// The folders whose `grub.cfg` reads that file.
pub fn find(site: &Site) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for place in folders(site)? {
        let reads_custom =
            marked::read(&file(site, &place, "grub.cfg")?)?.is_some_and(|text| has(&text, CUSTOM));
        let is_foreign = place.join("x86_64-efi").exists() && !place.join("arm64-efi").exists();
        found.extend((reads_custom && !is_foreign).then_some(place));
    }
    Ok(found)
}

pub fn add(site: &Site, place: &Path, plan: &mut Plan) -> Result<()> {
    // `chainloader` tells a program that it came from `$root`, which is where a trial looks for its marker.
    let lines = [
        "set pmuboot_root=\"$root\"".into(),
        format!("if search --no-floppy --file --set=root /{APPLICATION}; then"),
        format!("\tif chainloader /{APPLICATION}; then boot; fi"),
        "fi".into(),
        "set root=\"$pmuboot_root\"".into(),
    ];
    site.marks().set(file(site, place, CUSTOM)?, Some(&lines), plan)
}

pub fn remove(site: &Site, plan: &mut Plan) -> Result<()> {
    folders(site)?.iter().try_for_each(|place| site.marks().set(file(site, place, CUSTOM)?, None, plan))
}

/// A file in one of GRUB's folders, to which no link leads from outside the system.
fn file(site: &Site, place: &Path, name: &str) -> Result<PathBuf> {
    let inside = |root: &Root| Some(root.path(place.strip_prefix(root.folder()).ok()?.join(name)));
    match site.root().and_then(inside) {
        Some(path) => Ok(path),
        None => site.folder.place(&place.strip_prefix(site.folder.root())?.join(name).to_string_lossy()),
    }
}

/// Every folder that may hold GRUB's configuration, once.
fn folders(site: &Site) -> Result<Vec<PathBuf>> {
    let vendors = site.folder.list("EFI")?.into_iter().map(|vendor| format!("EFI/{vendor}"));
    let on_partition = vendors.chain(["grub", "grub2", "boot/grub", "boot/grub2"].map(String::from));
    let mut places = on_partition.map(|name| site.folder.place(&name)).collect::<Result<Vec<_>>>()?;
    places.extend(
        site.root().iter().flat_map(|root| ["/boot/grub", "/boot/grub2"].map(|name| root.path(name))),
    );
    let mut folders: Vec<PathBuf> = Vec::new();
    for place in places {
        if place.is_dir() && !folders.iter().any(|other| files::same(other, &place)) {
            folders.push(place);
        }
    }
    Ok(folders)
}
