//! `armv8-el2` by U-Boot's `extlinux.conf`, which loads one file: a wrapped copy of the default entry's kernel.

mod menu;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use pmuboot_boards::{Board, armv8_el2};
use pmuboot_kernel_formats::{Format, HEADER_BYTES};

pub use self::menu::{FILE, Menu, remove_lines};
use crate::chain::{Chain, Layout, Outcome, Stale, Update};
use crate::folder::{self, Folder};
use crate::job::{Job, Site};
use crate::plan::Plan;
use crate::record::{Entry, Record};

pub struct Extlinux;

impl Layout for Extlinux {
    fn name(&self) -> &'static str {
        "U-Boot's menu"
    }

    fn serves(&self, board: &Board) -> bool {
        board.name == armv8_el2::BOARD.name
    }

    fn places(&self) -> &'static [&'static str] {
        &["/boot", "/boot/firmware"]
    }

    fn check(&self, folder: &Folder) -> Result<()> {
        ensure!(folder.find(FILE)?.is_some(), "{} has no {}", folder.root().display(), FILE);
        Ok(())
    }

    fn admit(&self, site: &Site, _share: bool) -> Result<()> {
        site.admit_at_el2()?;
        let path = kernel(site, &Menu::read(site)?)?;
        // Only root may read some systems' kernels, and `install` then looks at the whole.
        let start = folder::head(&path, HEADER_BYTES as u64).unwrap_or_default();
        if let Format::ZImage { .. } = Format::of(&start) {
            bail!("{} is a 32-bit kernel, and the monitor takes a 64-bit one", path.display());
        }
        Ok(())
    }

    fn loads_own_tree(&self, site: &Site) -> bool {
        let keywords = ["fdt", "devicetree", "fdtdir", "devicetreedir"];
        Menu::read(site).is_ok_and(|menu| menu.value(&keywords).is_some())
    }

    fn stale(&self, site: &Site, record: &Record) -> Option<Stale> {
        let menu = Menu::read(site).ok()?;
        let copy = site.folder.find(&menu.started()?).ok()??;
        let source = kernel(site, &menu).ok()?;
        let is_recorded = record.entries.iter().any(|entry| matches!(entry, Entry::Source { .. }));
        let now = Entry::source(menu.kernel(), &source).ok()?;
        (is_recorded && !record.entries.contains(&now)).then_some(Stale { copy, source })
    }
}

impl Chain for Extlinux {
    fn install(&self, job: &Job, plan: &mut Plan) -> Result<Outcome> {
        let site = job.site;
        if site.system.is_some_and(|system| system.firmware.uefi.is_some()) {
            plan.note("this system was started by UEFI, which does not read U-Boot's menu: see --board uefi");
        }
        let menu = Menu::read(site)?;
        let (kernel_name, kernel) = (menu.kernel(), kernel(site, &menu)?);
        // Not `vmlinuz-*`, which every tool would list as one more kernel. The whole old name is in it, so that
        // whoever replaces that throughout the menu also takes the copy out of use.
        let name = format!("pmuboot-{}", kernel_name.rsplit('/').next().unwrap_or_default());
        let (file, path) = (Entry::file(name.clone())?, site.folder.place(&name)?);
        ensure!(
            !path.exists() || job.record.entries.contains(&file),
            "{} is in the way, and install did not make it: move it",
            path.display()
        );
        // Summed first: if the kernel changes meanwhile, the copy counts as stale.
        let source = Entry::source(kernel_name, &kernel)?;
        plan.write(path.clone(), job.wrap(pmuboot_image::kernel::read(&kernel)?, &kernel)?);
        menu.add(format!("{} {}", menu.kernel_keyword(), menu.as_named(&name)), plan);

        let recovery = format!(
            "delete {name} and {} from its boot folder, and run `pmuboot uninstall` once it is up",
            Record::name(site.board)
        );
        Ok(Outcome::following(recovery, vec![file, source]))
    }

    fn withdraw(&self, site: &Site, record: &Record, plan: &mut Plan) -> Result<()> {
        self.pause(site, record, Update::Kernel, plan)
    }

    fn pause(&self, site: &Site, record: &Record, update: Update, plan: &mut Plan) -> Result<()> {
        remove_lines(site, plan)?;
        // A new kernel may need the room. For other packages the copy stays, which saves writing it again.
        if update == Update::Kernel && self.check(&site.folder).is_ok() {
            for name in record.files() {
                plan.remove(site.folder.place(name)?);
            }
        }
        Ok(())
    }
}

/// The file that the user's default entry starts.
fn kernel(site: &Site, menu: &Menu) -> Result<PathBuf> {
    let (folder, name) = (&site.folder, menu.kernel());
    let found = folder.find(&name)?;
    found.with_context(|| {
        format!("{} has no {name}, which is what U-Boot would start", folder.root().display())
    })
}
