//! A system's root file system: what it tells of its machine, and the files that we add to it.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use pmuboot_image::files::{self, MIB};

use super::plan::Plan;

/// As many as Linux follows in one path.
const LINK_LIMIT: usize = 40;
/// Ends each file of ours, so that the folders go with it.
const FOLDERS_MADE: &str = "# Folders that pmuboot made for this file: ";

pub struct System {
    root: PathBuf,
}

impl System {
    pub fn open(root: &Path) -> Result<Self> {
        ensure!(
            root.is_dir(),
            "{} is not a folder: --root names a system's root file system",
            root.display()
        );
        Ok(Self { root: root.into() })
    }

    /// Where the system's `name` is. Links are followed as the system would, so none leads out of it.
    pub fn path(&self, name: &str) -> PathBuf {
        let (mut done, mut rest, mut links) = (PathBuf::new(), PathBuf::from(name), 0);
        loop {
            let mut parts = rest.components();
            let Some(part) = parts.next() else { return self.root.join(done) };
            let mut next = parts.as_path().to_owned();
            match part {
                Component::RootDir | Component::Prefix(_) => done.clear(),
                Component::CurDir => {}
                Component::ParentDir => _ = done.pop(),
                Component::Normal(part) => match fs::read_link(self.root.join(&done).join(part)) {
                    Ok(target) if links < LINK_LIMIT => (next, links) = (target.join(next), links + 1),
                    _ => done.push(part),
                },
            }
            rest = next;
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// A small file that tells something, if it is there.
    pub fn fact(&self, name: &str) -> Option<Vec<u8>> {
        files::read(&self.path(name), MIB).ok()
    }

    /// How the root of the device tree names the machine, the most exact name first.
    pub fn compatibles(&self) -> Vec<String> {
        let names = self.tree_property("compatible").unwrap_or_default();
        String::from_utf8_lossy(&names).split_terminator('\0').map(String::from).collect()
    }

    /// Whether PSCI is reached by HVC, as it is under a hypervisor.
    pub fn is_virtual(&self) -> bool {
        const AT_ARM_BOOT_ARCH: usize = 129;
        const PSCI_USE_HVC: u8 = 1 << 1;
        let fadt = self.fact("/sys/firmware/acpi/tables/FACP").unwrap_or_default();
        self.tree_property("psci/method").is_some_and(|method| method.starts_with(b"hvc"))
            || fadt.get(AT_ARM_BOOT_ARCH).is_some_and(|flags| flags & PSCI_USE_HVC != 0)
    }

    fn tree_property(&self, name: &str) -> Option<Vec<u8>> {
        ["/sys/firmware/devicetree/base", "/proc/device-tree"]
            .iter()
            .find_map(|tree| self.fact(&format!("{tree}/{name}")))
    }

    /// Writes a file that is ours alone, and whose comments start with `#`.
    pub fn add(&self, name: &str, text: &str, plan: &mut Plan) -> PathBuf {
        let path = self.path(name);
        let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists()).count();
        let text = match self.folders_made(name).unwrap_or(missing) {
            0 => text.into(),
            made => format!("{text}{FOLDERS_MADE}{made}\n"),
        };
        plan.write(path.clone(), text.into());
        path
    }

    /// Takes away what [`Self::add`] made.
    pub fn remove(&self, name: &str, plan: &mut Plan) {
        let path = self.path(name);
        plan.remove(path.clone());
        let folders = path.ancestors().skip(1).take_while(|folder| *folder != self.root);
        for folder in folders.take(self.folders_made(name).unwrap_or(0)) {
            plan.remove_if_empty(folder.into());
        }
    }

    fn folders_made(&self, name: &str) -> Option<usize> {
        String::from_utf8(self.fact(name)?).ok()?.split_once(FOLDERS_MADE)?.1.trim().parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_out_of_the_root() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        for (link, target) in
            [("absolute", "/etc"), ("climbing", "../../../etc"), ("twice", "absolute/kernel")]
        {
            symlink(target, root.join(link)).unwrap();
        }
        symlink("endless", root.join("endless")).unwrap();
        let system = System::open(root).unwrap();
        for name in ["/absolute/kernel/a", "/climbing/kernel/a", "/twice/a", "/../etc/./kernel/a"] {
            assert_eq!(system.path(name), root.join("etc/kernel/a"), "{name}");
        }
        assert!(!system.has("/endless"));
    }
}
