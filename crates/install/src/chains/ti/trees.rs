//! The device trees that U-Boot may hand to Linux, and the overlay that fits them.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use pmuboot_boards::stage::Overlay;
use pmuboot_image::device_tree::LINUX_LIMIT;
use pmuboot_image::files;
use pmuboot_image::ti::overlay;
use pmuboot_system::files::entries;

use crate::job::Site;

/// The overlay for the first of `places` that has trees. Each is a tree or a folder, named as U-Boot names it.
pub fn overlay_for(site: &Site, places: &[String]) -> Result<&'static Overlay> {
    for place in places {
        let mut chosen = None;
        // Which of a folder's trees U-Boot takes depends on the board, so all must do.
        for path in at(site, place)? {
            let fitting = overlay::fitting(site.board, &files::read(&path, LINUX_LIMIT as u64)?);
            let fitting = fitting.with_context(|| format!("cannot use {}", path.display()))?;
            chosen = Some(fitting.with_context(|| {
                format!(
                    "no overlay for {} fits {}, so Linux would stop the counters",
                    site.board.name,
                    path.display()
                )
            })?);
        }
        if let Some(overlay) = chosen {
            return Ok(overlay);
        }
    }
    let hint = if site.system.is_none() {
        ": if it is outside this folder, name the system with --root"
    } else {
        ""
    };
    bail!(
        "found no device tree for {} in {}, to try the overlay on{hint}",
        site.board.name,
        places.join(", ")
    )
}

fn at(site: &Site, place: &str) -> Result<Vec<PathBuf>> {
    // U-Boot counts from the partition's root, which is either the boot folder or the system's.
    let in_folder = site.folder.place(place.strip_prefix("/boot/").unwrap_or(place))?;
    let path = site.root().filter(|_| !in_folder.exists()).map_or(in_folder, |root| root.path(place));
    if path.is_file() {
        return Ok(vec![path]);
    }
    let prefix = format!("{}-", site.board.name);
    let names = entries(&path).map(|entry| entry.file_name().to_string_lossy().into_owned());
    let is_tree = |name: &String| {
        let name = name.to_ascii_lowercase();
        name.starts_with(&prefix) && name.ends_with(".dtb")
    };
    let mut trees: Vec<_> = names.filter(is_tree).map(|name| path.join(name)).collect();
    trees.sort();
    // flash-kernel's are links, which must be followed as the system would.
    Ok(match site.root() {
        Some(root) => trees
            .iter()
            .map(|it| it.strip_prefix(root.folder()).map_or(it.clone(), |it| root.path(it)))
            .collect(),
        None => trees,
    })
}
