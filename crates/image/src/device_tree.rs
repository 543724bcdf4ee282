//! Device trees as `dtc` and `mkimage` write them.
//!
//! dtoolkit holds and writes the tree. Its own reader keeps to the specification's 31 characters a name, which
//! many real trees and FITs pass.

use std::ffi::CStr;

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::memreserve::MemoryReservation;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property, ToPropertyValue};

/// A tree's first bytes.
pub const MAGIC: [u8; 4] = [0xd0, 0x0d, 0xfe, 0xed];
/// The most bytes that arm64 Linux accepts.
pub const LINUX_LIMIT: usize = 2 << 20;
/// As in Linux.
const DEPTH_LIMIT: usize = 64;
const NAME_LIMIT: usize = 256;

const BEGIN_NODE: u32 = 1;
const END_NODE: u32 = 2;
const PROPERTY: u32 = 3;
const NOP: u32 = 4;

/// The tree that `file` starts with, and its length in the file.
pub fn parse(file: &[u8]) -> Result<(DeviceTree, usize)> {
    ensure!(file.starts_with(&MAGIC), "it does not start as a device tree does");
    let mut header = Reader(&file[MAGIC.len()..]);
    let blob = header.word().ok().and_then(|length| file.get(..length as usize));
    let blob = blob.context("it is truncated: it ends inside its tree")?;
    let mut read = || -> Result<_> {
        let mut block =
            || blob.get(header.word()? as usize..).map(Reader).context("a block lies outside its tree");
        let (mut structure, strings, mut reservations) = (block()?, block()?, block()?);
        let mut tree = DeviceTree::new();
        while let (address, size @ 1..) = (reservations.double_word()?, reservations.double_word()?) {
            tree.memory_reservations.push(MemoryReservation::new(address, size));
        }
        ensure!(structure.token()? == BEGIN_NODE, "its tree has no root");
        tree.root = structure.node(strings.0, 1)?;
        Ok((tree, blob.len()))
    };
    read().context("it is corrupt")
}

/// Refuses what is no tree, or one that describes no machine.
pub fn check_for_linux(file: &[u8]) -> Result<()> {
    let (tree, _) = parse(file)?;
    ensure!(tree.root.child("cpus").is_some(), "it has no /cpus: an overlay or a FIT image, perhaps");
    Ok(())
}

/// A property with this value.
pub fn property(name: &str, value: impl ToPropertyValue) -> DeviceTreeProperty {
    DeviceTreeProperty::new_unchecked(name, value)
}

/// A node with these properties and no children.
pub fn node(name: &str, properties: impl IntoIterator<Item = DeviceTreeProperty>) -> DeviceTreeNode {
    let mut node = DeviceTreeNode::new_unchecked(name);
    properties.into_iter().for_each(|property| node.add_property(property));
    node
}

/// The strings of a property; none if it is missing or holds something else.
pub fn strings<'a>(node: &'a DeviceTreeNode, name: &str) -> Vec<&'a str> {
    node.property(name).and_then(|property| property.value_as().ok()).unwrap_or_default()
}

/// What is left of a block.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// The next bytes, which padding follows up to a whole word.
    fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        let padded = length.checked_next_multiple_of(4).and_then(|padded| self.0.split_off(..padded));
        Ok(&padded.context("a block runs past the end of its tree")?[..length])
    }

    fn word(&mut self) -> Result<u32> {
        Ok(u32::from_be_bytes(self.bytes(4)?.try_into()?))
    }

    fn double_word(&mut self) -> Result<u64> {
        Ok(u64::from_be_bytes(self.bytes(8)?.try_into()?))
    }

    fn token(&mut self) -> Result<u32> {
        loop {
            match self.word()? {
                NOP => {}
                token => return Ok(token),
            }
        }
    }

    /// The node whose first token has just been read.
    fn node(&mut self, strings: &[u8], depth: usize) -> Result<DeviceTreeNode> {
        ensure!(depth <= DEPTH_LIMIT, "its tree nests more than {DEPTH_LIMIT} deep");
        let own_name = name(self.0)?;
        self.bytes(own_name.len() + 1)?;
        let mut node = node(own_name, []);
        loop {
            match self.token()? {
                BEGIN_NODE => node.add_child(self.node(strings, depth + 1)?),
                PROPERTY => {
                    let (length, name_offset) = (self.word()? as usize, self.word()? as usize);
                    let name = name(strings.get(name_offset..).unwrap_or_default())?;
                    node.add_property(property(name, self.bytes(length)?));
                }
                END_NODE => return Ok(node),
                token => bail!("its tree has a stray token, {token:#x}"),
            }
        }
    }
}

fn name(bytes: &[u8]) -> Result<&str> {
    let name = CStr::from_bytes_until_nul(&bytes[..bytes.len().min(NAME_LIMIT + 1)]).ok();
    name.and_then(|name| name.to_str().ok())
        .with_context(|| format!("a name in its tree is not text of at most {NAME_LIMIT} bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_with_long_names_reads_back_as_written() {
        let mut tree = DeviceTree::new();
        tree.memory_reservations.push(MemoryReservation::new(0, 0x1000));
        let long = property("regulator-over-current-protection", "odd");
        tree.root.add_child(node("fdt-am335x-boneblack-wireless.dtb@1", [long, property("reg", 7u32)]));
        let file = tree.to_dtb();
        assert_eq!(parse(&[&file[..], b"more"].concat()).unwrap(), (tree, file.len()));
        assert!((0..file.len()).all(|length| parse(&file[..length]).is_err()));
    }
}
