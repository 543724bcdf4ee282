//! What a tree says about the machine as a whole: its RAM, and how its cores start.

use crate::node::{Cells, Node};
use crate::tree::Tree;
use core::ops::Range;
use pmuboot_abi::handover::STANDARD_PSCI;

/// The children of the root that a boot depends on, found in one walk.
#[derive(Clone, Debug)]
pub struct Outline<'a> {
    /// The tree itself.
    pub tree: &'a Tree<'a>,
    /// `/cpus`.
    pub cpus: Option<Node<'a>>,
    /// `/chosen`.
    pub chosen: Option<Node<'a>>,
    /// `/reserved-memory`.
    pub reserved_memory: Option<Node<'a>>,
    /// `/psci`.
    pub psci: Option<Node<'a>>,
    /// From the lowest to the highest address of the OS's RAM; empty if the tree does not say.
    pub ram: Range<u64>,
    /// Those of the root's children.
    pub cells: Cells,
}

/// One range of the OS's RAM.
#[derive(Clone, Debug, PartialEq)]
pub struct Bank<'a> {
    /// The node that lists it.
    pub node: Node<'a>,
    /// The property that does.
    pub property: &'static str,
    /// Its place in that list.
    pub index: usize,
    /// Its addresses.
    pub range: Range<u64>,
}

/// Up to `N` cores, in the tree's order, that will all come through a monitor at EL2.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cores<const N: usize> {
    /// How many there are.
    pub count: usize,
    /// Each one's MPIDR affinity.
    pub affinities: [u64; N],
    /// Each one's slot in the spin table; 0 for the boot core, and for those that PSCI starts.
    pub releases: [u64; N],
    /// Whether the tree has the OS make SMCs, so that there must be firmware to take them.
    pub firmware_below: bool,
}

impl<'a> Outline<'a> {
    /// The outline of a tree. Where a name stands twice the first counts, as in Linux.
    pub fn of(tree: &'a Tree<'a>) -> Self {
        let cells = tree.root().cells();
        let mut outline =
            Self { tree, cpus: None, chosen: None, reserved_memory: None, psci: None, ram: 0..0, cells };
        for node in tree.root().children() {
            let place = match node.name() {
                b"cpus" => &mut outline.cpus,
                b"chosen" => &mut outline.chosen,
                b"reserved-memory" => &mut outline.reserved_memory,
                b"psci" => &mut outline.psci,
                _ => {
                    banks_of(node, cells).for_each(|bank| outline.add_ram(bank.range));
                    continue;
                }
            };
            place.get_or_insert(node);
        }
        outline
    }

    fn add_ram(&mut self, bank: Range<u64>) {
        self.ram = if self.ram.is_empty() {
            bank
        } else {
            self.ram.start.min(bank.start)..self.ram.end.max(bank.end)
        };
    }

    /// The OS's RAM, in the tree's order.
    pub fn banks(&self) -> impl Iterator<Item = Bank<'a>> {
        self.tree.root().children().flat_map(|node| banks_of(node, self.cells))
    }

    /// The memory at fixed addresses that the OS must leave alone.
    pub fn reserved(&self) -> impl Iterator<Item = Range<u64>> {
        let nodes = self.reserved_memory.into_iter().flat_map(|parent| {
            let cells = parent.cells();
            parent.children().flat_map(move |node| node.ranges("reg", cells))
        });
        self.tree.memreserve().chain(nodes)
    }

    /// Where the boot loader has put an initrd; empty if there is none.
    pub fn initrd(&self) -> Range<u64> {
        let address = |name| self.chosen.and_then(|chosen| chosen.number(name)).unwrap_or(0);
        address("linux,initrd-start")..address("linux,initrd-end")
    }

    /// The cores, or why the OS might start one behind the back of a monitor at EL2.
    pub fn cores<const N: usize>(&self, boot_affinity: u64) -> Result<Cores<N>, &'static str> {
        let is_standard = |node: Node<'_>| STANDARD_PSCI.iter().any(|name| node.has_text("compatible", name));
        let is_psci = |node: &Node<'_>| is_standard(*node) || node.has_text("compatible", "arm,psci");
        let psci = self.psci.filter(is_psci).or_else(|| self.tree.nodes().find(is_psci));
        let psci = psci.filter(|node| node.is_enabled() && node.has_text("method", "smc"));
        // Behind a spin table there may still be a Trusted OS, or Qualcomm's firmware.
        let takes_smc = |node: Node<'_>| {
            (node.has_text("method", "smc") || node.has_text("compatible", "qcom,scm")) && node.is_enabled()
        };
        let firmware_below = psci.is_some() || self.tree.nodes().any(takes_smc);

        let mut cores = Cores { count: 0, affinities: [0; N], releases: [0; N], firmware_below };
        let (mut has_boot_core, mut stray) = (false, None);
        for cpu in self.cpus.into_iter().flat_map(Node::children).filter(|node| node.is_cpu()) {
            let (Some(affinity), Some(release)) =
                (cores.affinities.get_mut(cores.count), cores.releases.get_mut(cores.count))
            else {
                return Err("more cores than the monitor serves");
            };
            cores.count += 1;
            *affinity = cpu.number("reg").unwrap_or(0);
            if *affinity == boot_affinity {
                has_boot_core = true;
            } else if cpu.has_text("enable-method", "spin-table") {
                *release = cpu.number("cpu-release-addr").unwrap_or(0);
                if *release == 0 || !release.is_multiple_of(8) {
                    stray = Some("a spin-table core has no usable cpu-release-addr");
                }
            } else if !(cpu.has_text("enable-method", "psci") && psci.is_some_and(is_standard)) {
                stray = Some(
                    "a core is started neither by a spin table nor by PSCI 0.2 or later with method smc",
                );
            }
        }
        if !has_boot_core {
            return Err("the boot core is not under /cpus");
        }
        stray.map_or(Ok(cores), Err)
    }
}

/// None, unless the node is one for RAM that the OS may use.
fn banks_of(node: Node<'_>, cells: Cells) -> impl Iterator<Item = Bank<'_>> {
    const USABLE: &str = "linux,usable-memory";
    let is_ram = node.is_memory() && node.is_enabled();
    let property = is_ram.then(|| if node.property(USABLE).is_some() { USABLE } else { "reg" });
    let banks = property.into_iter().flat_map(move |property| {
        node.ranges(property, cells).enumerate().map(move |(index, range)| Bank {
            node,
            property,
            index,
            range,
        })
    });
    banks.filter(|bank| !bank.range.is_empty())
}
