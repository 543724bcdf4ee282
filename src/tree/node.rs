//! Reading nodes and their properties.

use crate::format::{PROPERTY_WORDS, Token, after_name, is_named, token};
use crate::tree::Tree;
use bytemuck::must_cast_slice;
use core::iter::{from_fn, successors};
use core::ops::Range;
use pmuboot_abi::handover;

/// How many 32-bit cells an address and a size have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cells {
    /// `#address-cells`.
    pub address: usize,
    /// `#size-cells`.
    pub size: usize,
}

/// A node. Two are equal if they are the same node.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a> {
    tree: &'a Tree<'a>,
    /// Its first token.
    pub(crate) at: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.at == other.at && core::ptr::eq(self.tree, other.tree)
    }
}

impl<'a> Tree<'a> {
    /// The root.
    pub fn root(&'a self) -> Node<'a> {
        Node { tree: self, at: 0 }
    }

    /// Every node, each before its children.
    pub fn nodes(&'a self) -> impl Iterator<Item = Node<'a>> {
        successors(Some(self.root()), |node| self.node_from(node.body()))
    }

    /// The first node that starts at or after the token at `at`.
    pub(crate) fn node_from(&'a self, mut at: usize) -> Option<Node<'a>> {
        loop {
            match token(self.structure, at)? {
                (Token::BeginNode, _) => return Some(Node { tree: self, at }),
                (_, next) => at = next,
            }
        }
    }

    /// The same, unless the node that holds that token ends first.
    fn sibling_from(&'a self, mut at: usize) -> Option<Node<'a>> {
        loop {
            match token(self.structure, at)? {
                (Token::BeginNode, _) => return Some(Node { tree: self, at }),
                (Token::EndNode, _) => return None,
                (_, next) => at = next,
            }
        }
    }
}

impl<'a> Node<'a> {
    /// Its name, without the unit address.
    pub fn name(self) -> &'a [u8] {
        let name = self.bytes_from(self.at + 1);
        name.split(|byte| matches!(byte, 0 | b'@')).next().unwrap_or_default()
    }

    /// A property's value.
    pub fn property(self, name: &str) -> Option<&'a [u8]> {
        let Tree { structure, strings, .. } = *self.tree;
        let mut at = self.body();
        loop {
            match token(structure, at)? {
                (Token::Property { name: offset, bytes }, _) if is_named(strings, offset, name) => {
                    return self.bytes_from(at + PROPERTY_WORDS).get(..bytes);
                }
                (Token::Property { .. } | Token::Nop, next) => at = next,
                (Token::BeginNode | Token::EndNode, _) => return None,
            }
        }
    }

    /// A property that is a number of one or two cells.
    pub fn number(self, name: &str) -> Option<u64> {
        self.property(name).map(number)
    }

    /// The cells of its children's addresses and sizes. The defaults are Linux's.
    pub fn cells(self) -> Cells {
        let cells = |name| self.number(name).unwrap_or(1).min(4) as usize;
        Cells { address: cells("#address-cells"), size: cells("#size-cells") }
    }

    /// A property that is a list of addresses and sizes.
    pub fn ranges(self, name: &str, cells: Cells) -> impl Iterator<Item = Range<u64>> + use<'a> {
        let mut rest = self.property(name).unwrap_or_default();
        from_fn(move || {
            let (address, size);
            (address, rest) = rest.split_at_checked(4 * cells.address)?;
            (size, rest) = rest.split_at_checked(4 * cells.size.max(1))?;
            Some(number(address)..number(address).saturating_add(number(size)))
        })
    }

    /// Whether a property is a list of strings with `text` among them.
    pub fn has_text(self, name: &str, text: &str) -> bool {
        self.texts(name).any(|each| each == text.as_bytes())
    }

    /// Whether the OS may use it.
    pub fn is_enabled(self) -> bool {
        matches!(self.property("status"), None | Some(b"okay\0" | b"ok\0"))
    }

    /// Whether it describes the cores' PMU.
    pub fn is_core_pmu(self) -> bool {
        self.texts("compatible").any(handover::is_core_pmu)
    }

    /// Whether it describes RAM, usable or not.
    pub fn is_memory(self) -> bool {
        self.has_text("device_type", "memory")
    }

    /// Whether this child of `/cpus` is a core.
    pub fn is_cpu(self) -> bool {
        self.name() == b"cpu" || self.has_text("device_type", "cpu")
    }

    /// Its children. Going from one to the next walks all below the first.
    pub fn children(self) -> impl Iterator<Item = Self> {
        successors(self.tree.sibling_from(self.body()), |child| child.next_sibling())
    }

    /// Its parent's next child.
    pub fn next_sibling(self) -> Option<Self> {
        self.tree.sibling_from(self.end())
    }

    /// The first child with this name and any unit address.
    pub fn child(self, name: &str) -> Option<Self> {
        self.children().find(|child| child.name() == name.as_bytes())
    }

    /// The token after its name.
    pub(crate) fn body(self) -> usize {
        after_name(self.tree.structure, self.at).unwrap_or(self.tree.structure.len())
    }

    /// The token after its properties.
    pub(crate) fn properties_end(self) -> usize {
        let mut at = self.body();
        while let Some((Token::Property { .. } | Token::Nop, next)) = token(self.tree.structure, at) {
            at = next;
        }
        at
    }

    /// The token after its last.
    pub(crate) fn end(self) -> usize {
        let (mut at, mut depth) = (self.body(), 1_usize);
        while depth != 0
            && let Some((token, next)) = token(self.tree.structure, at)
        {
            match token {
                Token::BeginNode => depth += 1,
                Token::EndNode => depth -= 1,
                Token::Property { .. } | Token::Nop => {}
            }
            at = next;
        }
        at
    }

    #[inline(always)]
    fn texts(self, name: &str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.property(name).unwrap_or_default().split(|byte| *byte == 0)
    }

    #[inline(always)]
    fn bytes_from(self, at: usize) -> &'a [u8] {
        must_cast_slice(self.tree.structure.get(at..).unwrap_or_default())
    }
}

/// The low 64 bits of big-endian cells.
fn number(cells: &[u8]) -> u64 {
    cells.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
