//! The device tree: what the loader reads from it and changes in it.

use alloc::vec::Vec;
use core::fmt::{self, Display, Formatter};
use dtoolkit::error::{FdtErrorKind, FdtParseError};
use dtoolkit::fdt::{Fdt, FdtNode};
use dtoolkit::memreserve::MemoryReservation;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property, ToPropertyValue};
use pmuboot_boards::Region;

/// The largest tree that the loader edits. The heap may limit it further: editing takes ten times its size.
pub const MAX_BYTES: usize = 1 << 20;
/// The deepest nesting that it edits; the stack limits it.
pub const MAX_DEPTH: usize = 24;
/// The size of a tree's header.
pub const HEADER_BYTES: usize = 40;

const MAGIC: u32 = 0xd00d_feed;
const AT_TOTAL_SIZE: usize = 4;
const AT_STRINGS_OFFSET: usize = 12;
const AT_STRINGS_SIZE: usize = 32;

/// Why a tree cannot be edited.
#[derive(Debug)]
pub enum Error {
    /// It does not start with the magic.
    Absent,
    /// It is larger than [`MAX_BYTES`].
    TooLarge,
    /// It is deeper than [`MAX_DEPTH`].
    TooDeep,
    /// It is malformed.
    Broken(FdtParseError),
    /// The attempt to edit it failed halfway.
    Failed,
}

impl Display for Error {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("the device tree is ")?;
        match self {
            Self::Absent => f.write_str("missing or broken (wrong magic)"),
            Self::TooLarge => write!(f, "broken, or larger than {} KiB", MAX_BYTES >> 10),
            Self::TooDeep => write!(f, "nested deeper than {MAX_DEPTH}"),
            Self::Broken(error) => write!(f, "broken ({error})"),
            Self::Failed => f.write_str("broken, or too large for the loader's heap"),
        }
    }
}

/// How long the tree with this header is without its padding, of which QEMU adds megabytes.
pub fn used_bytes(header: &[u8; HEADER_BYTES]) -> Result<usize, Error> {
    let word = |at: usize| u32::from_be_bytes(core::array::from_fn(|i| header[at + i]));
    if word(0) != MAGIC {
        return Err(Error::Absent);
    }
    let used =
        word(AT_STRINGS_OFFSET).saturating_add(word(AT_STRINGS_SIZE)).min(word(AT_TOTAL_SIZE)) as usize;
    if used > MAX_BYTES { Err(Error::TooLarge) } else { Ok(used.max(HEADER_BYTES)) }
}

/// A tree being edited.
pub struct Tree(DeviceTree);

impl Tree {
    /// Reads the first [`used_bytes`] of a tree. It may panic on damage that follows an overlong name.
    pub fn parse(used: &[u8]) -> Result<Self, Error> {
        let mut bytes = used.to_vec();
        bytes[AT_TOTAL_SIZE..][..4].copy_from_slice(&(used.len() as u32).to_be_bytes());
        let fdt = match Fdt::new(&bytes) {
            Ok(fdt) => fdt,
            // Many real trees have names beyond the specification's 31 characters, and Linux takes them.
            Err(error)
                if matches!(
                    error.kind,
                    FdtErrorKind::InvalidNodeName | FdtErrorKind::InvalidPropertyName
                ) =>
            {
                Fdt::new_unchecked(&bytes)
            }
            Err(error) => return Err(Error::Broken(error)),
        };
        let mut tree = DeviceTree::new();
        tree.root = copy(fdt.root(), MAX_DEPTH)?;
        tree.memory_reservations = fdt.memory_reservations().collect();
        Ok(Self(tree))
    }

    /// The tree, flattened again.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_dtb()
    }

    /// From the lowest to the highest address of the OS's RAM.
    pub fn ram(&self) -> Option<Region> {
        let root = &self.0.root;
        let cells = |name, default| value(root, name).map_or(default, number).min(4) as usize * 4;
        let (address, size) = (cells("#address-cells", 2), cells("#size-cells", 1));
        let (first, end) = root
            .children()
            .filter(|node| has_text(node, "device_type", "memory") && !has_text(node, "status", "disabled"))
            .filter_map(|node| value(node, "reg"))
            .flat_map(|reg| reg.chunks_exact((address + size).max(1)))
            .map(|bank| Region::new(number(&bank[..address]), number(&bank[address..])))
            .filter(|bank| bank.bytes != 0)
            .fold((u64::MAX, 0), |(first, end), bank| (first.min(bank.base), end.max(bank.end())));
        (first < end).then(|| Region::new(first, end - first))
    }

    fn cpus(&self) -> impl Iterator<Item = &DeviceTreeNode> {
        self.0.root.child("cpus").into_iter().flat_map(Node::children).filter(|node| is_cpu(node))
    }

    /// Each core's MPIDR affinity, in the tree's order.
    pub fn affinities(&self) -> impl Iterator<Item = u64> {
        self.cpus().map(|cpu| value(cpu, "reg").map_or(0, number))
    }

    /// Whether the OS starts every other core by an SMC with PSCI's standard IDs.
    pub fn starts_cores_by_smc(&self) -> bool {
        let standard = |node: &DeviceTreeNode| {
            ["arm,psci-0.2", "arm,psci-1.0"].iter().any(|name| has_text(node, "compatible", name))
                && has_text(node, "method", "smc")
                && !has_text(node, "status", "disabled")
        };
        let firmware = self.0.root.child("firmware").into_iter().flat_map(Node::children);
        self.cpus().count() == 1
            || self.0.root.children().chain(firmware).any(standard)
                && self.cpus().all(|cpu| has_text(cpu, "enable-method", "psci"))
    }

    /// Points the OS at the monitor's PSCI.
    pub fn add_psci(&mut self) {
        let psci = self.child("psci");
        *psci = DeviceTreeNode::new_unchecked("psci");
        set(psci, "compatible", ["arm,psci-1.0", "arm,psci-0.2"].as_slice());
        set(psci, "method", "smc");
        for cpu in self.child("cpus").children_mut().filter(|node| is_cpu(node)) {
            set(cpu, "enable-method", "psci");
        }
    }

    /// Keeps the kernel's PMU driver away.
    pub fn disable_pmu(&mut self) {
        disable_pmus(&mut self.0.root);
    }

    /// Sets a property of `/chosen`.
    pub fn choose(&mut self, name: &str, value: impl ToPropertyValue) {
        set(self.child("chosen"), name, value);
    }

    /// Keeps the OS out of a region.
    pub fn reserve(&mut self, region: Region) {
        self.0.memory_reservations.push(MemoryReservation::new(region.base, region.bytes));
    }

    /// A child of the root, added if need be.
    fn child(&mut self, name: &str) -> &mut DeviceTreeNode {
        self.0.root.add_child_mut(DeviceTreeNode::new_unchecked(name))
    }
}

fn copy(from: FdtNode<'_>, depth_left: usize) -> Result<DeviceTreeNode, Error> {
    let mut node = DeviceTreeNode::new_unchecked(from.name());
    for property in from.properties() {
        node.add_property(DeviceTreeProperty::from_property(&property));
    }
    for child in from.children() {
        node.add_child(copy(child, depth_left.checked_sub(1).ok_or(Error::TooDeep)?)?);
    }
    Ok(node)
}

fn disable_pmus(node: &mut DeviceTreeNode) {
    // Not `arm,dsu-pmu` and its like, which count for other parts of the chip.
    let is_core_pmu = |name: &[u8]| {
        let families: [&[u8]; 4] = [b"arm,cortex-", b"arm,neoverse-", b"arm,arm11", b"arm,armv8-"];
        families.iter().any(|family| name.starts_with(family))
            && (name.ends_with(b"-pmu") || name.ends_with(b"-pmuv3"))
    };
    if texts(node, "compatible").any(is_core_pmu) {
        set(node, "status", "disabled");
    }
    node.children_mut().for_each(disable_pmus);
}

fn is_cpu(node: &DeviceTreeNode) -> bool {
    node.name_without_address() == "cpu" || has_text(node, "device_type", "cpu")
}

fn value<'a>(node: &'a DeviceTreeNode, name: &str) -> Option<&'a [u8]> {
    <DeviceTreeNode as Node>::property(node, name).and_then(|property| property.value_as().ok())
}

fn texts<'a>(node: &'a DeviceTreeNode, name: &str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    value(node, name).unwrap_or_default().split(|byte| *byte == 0)
}

fn has_text(node: &DeviceTreeNode, name: &str, text: &str) -> bool {
    texts(node, name).any(|each| each == text.as_bytes())
}

fn number(cells: &[u8]) -> u64 {
    cells.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn set(node: &mut DeviceTreeNode, name: &str, value: impl ToPropertyValue) {
    node.add_property(DeviceTreeProperty::new_unchecked(name, value));
}

#[cfg(test)]
mod tests;
