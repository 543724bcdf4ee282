//! The device tree that Linux runs with.

use std::fs;
use std::path::Path;

use pmuboot_abi::handover::{STANDARD_PSCI, is_core_pmu};
use pmuboot_boards::Board;

use crate::files::{entries, printable};
use crate::root::Root;

/// Where Linux shows it.
pub const ROOT: &str = "/sys/firmware/devicetree/base";
/// AM335x keeps its PMU below several buses.
const DEPTH: usize = 6;

/// What the tree says that bears on counting.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// What the board calls itself.
    pub model: Option<String>,
    /// The root's names, from the board to its SoC.
    pub compatibles: Vec<String>,
    /// Whether the cores' PMU is enabled; `None` if it is not listed.
    pub pmu: Option<bool>,
    /// PSCI's `method`. The firmware behind it also keeps the kernel Non-secure.
    pub psci: Option<String>,
    /// Whether cores wait in a spin table.
    pub spin_table: bool,
    /// Only `kexec_file_load` leaves this mark, so its absence proves nothing.
    pub kexec: bool,
}

impl Tree {
    /// `None` under ACPI, where Linux may show a tree with little in it.
    pub fn now() -> Option<Self> {
        Self::of(&Root::default())
    }

    pub(crate) fn of(root: &Root) -> Option<Self> {
        [ROOT, "/proc/device-tree"].iter().find_map(|name| Self::at(&root.path(name)))
    }

    fn at(root: &Path) -> Option<Self> {
        ["cpus", "compatible"].iter().any(|name| root.join(name).exists()).then(|| {
            let mut tree = Self {
                model: text(root, "model"),
                compatibles: compatibles(root),
                kexec: root.join("chosen/linux,booted-from-kexec").exists(),
                ..Self::default()
            };
            tree.visit(root, DEPTH);
            tree
        })
    }

    fn visit(&mut self, node: &Path, depth: usize) {
        let names = compatibles(node);
        let enabled = || text(node, "status").is_none_or(|status| status == "okay" || status == "ok");
        if names.iter().any(|name| is_core_pmu(name.as_bytes())) {
            self.pmu = self.pmu.max(Some(enabled()));
        } else if names.iter().any(|name| STANDARD_PSCI.contains(&name.as_str())) && enabled() {
            self.psci = text(node, "method");
        }
        for entry in entries(node) {
            if entry.file_name() == "cpu-release-addr" {
                self.spin_table = true;
            } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.visit(&entry.path(), depth - 1);
            }
        }
    }

    /// The boards made for this machine's SoC, for kernels of either width.
    pub fn boards(&self) -> impl Iterator<Item = &'static Board> {
        let named =
            |board: &&Board| self.compatibles.iter().any(|name| board.compatibles.contains(&name.as_str()));
        pmuboot_boards::ALL.iter().filter(named)
    }
}

fn text(node: &Path, property: &str) -> Option<String> {
    Some(printable(&fs::read(node.join(property)).ok()?))
}

fn compatibles(node: &Path) -> Vec<String> {
    let list = fs::read(node.join("compatible")).unwrap_or_default();
    list.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(printable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(properties: &[(&str, &str)]) -> Option<Tree> {
        let root = tempfile::tempdir().unwrap();
        for (path, value) in properties {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{value}\0")).unwrap();
        }
        Tree::at(root.path())
    }

    #[test]
    fn nodes_are_known_by_what_they_are_wherever_they_stand() {
        let found = tree(&[
            ("compatible", "raspberrypi,4-model-b\0brcm,bcm2711"),
            ("cpus/cpu@0/cpu-release-addr", ""),
            ("firmware/power/compatible", "arm,psci-1.0\0arm,psci"),
            ("firmware/power/method", "smc"),
            ("soc/bus/counters/compatible", "arm,cortex-a72-pmu"),
            ("soc/bus/counters/status", "disabled"),
            ("dsu/compatible", "arm,dsu-pmu"),
        ])
        .unwrap();
        assert_eq!((found.pmu, found.psci.as_deref(), found.spin_table), (Some(false), Some("smc"), true));
        assert_eq!(found.boards().map(|board| board.name).collect::<Vec<_>>(), ["rpi4"]);
    }

    #[test]
    fn another_blocks_pmu_is_not_the_cores_and_acpis_stub_is_no_tree() {
        assert_eq!(tree(&[("cpus/name", ""), ("dsu/compatible", "arm,dsu-pmu")]).unwrap().pmu, None);
        assert!(tree(&[("chosen/bootargs", "quiet")]).is_none());
    }
}
