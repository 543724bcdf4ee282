//! All the facts together.

use crate::cores;
use crate::firmware::Boot;
use crate::kernel::Kernel;
use crate::root::Root;
use crate::tree::{self, Tree};

/// A system, and the machine that it runs on. One that is only mounted tells nothing of a machine.
#[derive(Clone, Debug, Default)]
pub struct System {
    /// Its files.
    pub root: Root,
    /// What the machine calls itself, in its device tree or in SMBIOS.
    pub model: Option<String>,
    /// Its running kernel.
    pub kernel: Kernel,
    /// `None` under ACPI.
    pub tree: Option<Tree>,
    /// What ran before the kernel.
    pub firmware: Boot,
    /// How many cores it has, online or not.
    pub cores: Option<usize>,
    /// Whether it is a hypervisor's guest; `None` if only root can tell.
    pub is_virtual: Option<bool>,
}

impl System {
    /// The one that this program runs on.
    pub fn now() -> Self {
        Self::at(Root::default())
    }

    /// The one with these files.
    pub fn at(root: Root) -> Self {
        let tree = Tree::of(&root);
        Self {
            model: tree.as_ref().and_then(|tree| tree.model.clone()).or_else(|| product(&root)),
            kernel: Kernel::of(&root),
            firmware: Boot::of(&root),
            cores: cores::count(&root),
            is_virtual: calls_psci_by_hvc(&root, tree.as_ref()),
            tree,
            root,
        }
    }

    /// How the root of the device tree names the machine, the most exact name first.
    pub fn compatibles(&self) -> &[String] {
        self.tree.as_ref().map_or(&[], |tree| &tree.compatibles)
    }
}

fn product(root: &Root) -> Option<String> {
    let field = |name| root.line(&format!("/sys/class/dmi/id/{name}"));
    Some(format!("{} {}", field("sys_vendor")?, field("product_name")?))
}

/// Only a hypervisor answers HVC.
fn calls_psci_by_hvc(root: &Root, tree: Option<&Tree>) -> Option<bool> {
    const FADT: &str = "/sys/firmware/acpi/tables/FACP";
    const AT_ARM_BOOT_ARCH: usize = 129;
    const PSCI_USE_HVC: u8 = 1 << 1;
    if root.has(FADT) {
        return Some(root.fact(FADT)?.get(AT_ARM_BOOT_ARCH).is_some_and(|flags| flags & PSCI_USE_HVC != 0));
    }
    // The node of PSCI 0.1 is not among the tree's facts.
    let method = tree.and_then(|tree| tree.psci.clone());
    Some(method.or_else(|| root.line(&format!("{}/psci/method", tree::ROOT))).as_deref() == Some("hvc"))
}
