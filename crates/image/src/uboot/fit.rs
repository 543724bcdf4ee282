//! U-Boot's flattened image tree (FIT): a device tree that lists images, and configurations that choose among them.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use dtoolkit::model::{DeviceTree, DeviceTreeNode};
use dtoolkit::{Node, Property, ToPropertyValue};
use sha2::Digest;

use crate::device_tree::{self, property, strings};

/// Real files nest 4 deep, and have two or three nodes for each board and one or two hashes for each image.
const DEPTH_LIMIT: usize = 8;
const NODE_LIMIT: usize = 2000;
const HASH_LIMIT: usize = 8;

/// A checked FIT whose configurations each start a program for 32-bit ARM.
pub struct Fit {
    /// Every image in it has a `data-offset` into `data`, and a `data-size`.
    tree: DeviceTree,
    data: Vec<u8>,
}

/// What a configuration starts.
pub struct Program<'a> {
    /// Where it belongs.
    pub load: u32,
    /// Where it starts.
    pub entry: u32,
    /// What is loaded.
    pub code: &'a [u8],
    /// What the SPL puts right after the code; may be empty.
    pub device_tree: &'a [u8],
}

impl Fit {
    /// Whether `bytes` claim to be a device tree.
    pub fn is(bytes: &[u8]) -> bool {
        bytes.starts_with(&device_tree::MAGIC)
    }

    /// Checks and reads a file, whose data may be inside its tree or after it.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let (tree, tree_bytes) = device_tree::parse(bytes)?;
        check_shape(&tree.root, 1, &mut 0)?;

        let mut fit = Self { tree, data: Vec::new() };
        let images =
            fit.tree.root.child_mut("images").context("it is a device tree, not a FIT: it has no images")?;
        for image in images.children_mut() {
            let embedded = image.remove_property("data");
            let data = match &embedded {
                Some(property) => property.value_as()?,
                None => external(image, bytes, tree_bytes.next_multiple_of(4))?,
            };
            ensure!(fit.data.len() + data.len() <= bytes.len(), "it is corrupt: its images overlap");
            check_hashes(image, data)?;
            image.remove_property("data-position");
            append(&mut fit.data, image, data);
        }
        ensure!(fit.configurations().next().is_some(), "it has no configurations, so no SPL would start it");
        fit.programs()?;
        Ok(fit)
    }

    /// A FIT of one program, which the SPL calls at `entry`.
    pub fn new(description: &str, time: u32, load: u32, entry: u32, code: &[u8]) -> Self {
        let mut image = program_node("firmware-1", description, "firmware", load, code);
        set(&mut image, "os", "u-boot");
        set(&mut image, "entry", entry);
        let mut fit = Self { tree: DeviceTree::new(), data: Vec::new() };
        append(&mut fit.data, &mut image, code);

        let mut configuration = DeviceTreeNode::new_unchecked("conf-1");
        set(&mut configuration, "description", description);
        set(&mut configuration, "firmware", "firmware-1");
        let root = &mut fit.tree.root;
        set(root, "description", description);
        set(root, "timestamp", time);
        set(root, "#address-cells", 1_u32);
        root.add_child_mut(DeviceTreeNode::new_unchecked("images")).add_child(image);
        let configurations = root.add_child_mut(DeviceTreeNode::new_unchecked("configurations"));
        set(configurations, "default", "conf-1");
        configurations.add_child(configuration);
        fit
    }

    /// The data of all images.
    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The memory that images with a load address take.
    pub fn extents(&self) -> Vec<Range<u64>> {
        let extent = |image| {
            let load = u64::from(number(image, "load")?);
            Some(load..load + self.bytes_of(image).len() as u64)
        };
        self.children_of("images").filter_map(extent).collect()
    }

    /// What each configuration starts, the default one first.
    pub fn programs(&self) -> Result<Vec<Program<'_>>> {
        let default = self.tree.find_node("/configurations").and_then(|node| text(node, "default"));
        let mut configurations: Vec<_> = self.configurations().collect();
        configurations.sort_by_key(|node| Some(node.name()) != default);
        configurations.into_iter().map(|node| self.program(node)).collect()
    }

    /// The file, with all data after the tree, where every SPL that reads FITs looks for it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.tree.to_dtb();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes.extend(&self.data);
        bytes
    }

    /// Adds a program that every configuration loads, and that is entered in place of the configuration's own.
    ///
    /// The others stay as they are, so the SPL still chooses and places their device trees. `code` comes first in
    /// the file, directly before [`Self::data`], and its length must be a multiple of 4.
    pub fn enter_through(&mut self, name: &str, load: u32, code: &[u8]) -> Result<()> {
        ensure!(
            !self.is_signed(),
            "it is signed, and a change would break the signature: wrap it, then sign it"
        );
        let entered: Vec<String> = self.configurations().filter_map(entered_name).map(String::from).collect();
        let images = self.tree.root.child_mut("images").context("it has no images")?;
        ensure!(images.child(name).is_none(), "it already has an image called {name}");
        for image in images.children_mut() {
            let offset = number(image, "data-offset").unwrap_or(0);
            set(image, "data-offset", offset + code.len() as u32);
            if entered.iter().any(|name| name == image.name()) {
                set(image, "entry", load);
            }
        }
        // With no `os`, so that the SPL puts no device tree after it.
        let mut image = program_node(name, name, "standalone", load, code);
        set(&mut image, "entry", load);
        let mut data = Vec::new();
        append(&mut data, &mut image, code);
        images.add_child(image);
        self.data.splice(..0, data);

        for configuration in
            self.tree.root.child_mut("configurations").into_iter().flat_map(|node| node.children_mut())
        {
            // An SPL gives up at a configuration that has none, and `mkimage -f auto` writes such.
            if configuration.property("description").is_none() {
                set(configuration, "description", name);
            }
            let mut loadables: Vec<String> =
                strings(configuration, "loadables").into_iter().map(String::from).collect();
            loadables.push(name.into());
            set(configuration, "loadables", loadables.iter().map(String::as_str).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn is_signed(&self) -> bool {
        let mut parts =
            self.children_of("images").chain(self.configurations()).flat_map(|node| node.children());
        parts.any(|part| part.name().starts_with("signature") && part.property("value").is_some())
    }

    fn children_of(&self, name: &str) -> impl Iterator<Item = &DeviceTreeNode> {
        self.tree.root.child(name).into_iter().flat_map(|node| node.children())
    }

    fn configurations(&self) -> impl Iterator<Item = &DeviceTreeNode> {
        self.children_of("configurations")
    }

    fn image(&self, name: &str) -> Result<&DeviceTreeNode> {
        let image = self.tree.root.child("images").and_then(|images| images.child(name));
        image
            .filter(|image| image.name() == name)
            .with_context(|| format!("it is corrupt: it has no image {name:?}"))
    }

    fn bytes_of(&self, image: &DeviceTreeNode) -> &[u8] {
        let [offset, size] =
            ["data-offset", "data-size"].map(|name| number(image, name).unwrap_or(0) as usize);
        &self.data[offset..][..size]
    }

    fn program<'a>(&'a self, configuration: &'a DeviceTreeNode) -> Result<Program<'a>> {
        ensure!(
            text(configuration, "kernel").is_none() || text(configuration, "firmware").is_some(),
            "it holds a kernel, which needs U-Boot to start it: name u-boot.img"
        );
        let name = entered_name(configuration)
            .with_context(|| format!("its configuration {} names no firmware", configuration.name()))?;
        let image = self.image(name)?;
        match text(image, "arch") {
            Some("arm") => {}
            arch => bail!("it is for the wrong architecture: {:?}, not 32-bit ARM", arch.unwrap_or("none")),
        }
        ensure!(text(image, "os") != Some("linux"), "it holds Linux, which needs U-Boot to start it");
        let load =
            number(image, "load").with_context(|| format!("its image {name} has no 32-bit load address"))?;
        let code = self.bytes_of(image);
        ensure!(!code.is_empty(), "its image {name} is empty");

        let (trees, loadables) = (strings(configuration, "fdt"), strings(configuration, "loadables"));
        for name in trees.iter().chain(&loadables) {
            self.image(name)?;
        }
        Ok(Program {
            load,
            // Older makefiles leave the entry at 0, where older SPLs never looked.
            entry: number(image, "entry").filter(|&entry| entry != 0).unwrap_or(load),
            code,
            device_tree: trees
                .first()
                .map_or(Ok(&[][..]), |name| self.image(name).map(|tree| self.bytes_of(tree)))?,
        })
    }
}

/// The image that an SPL enters.
fn entered_name(configuration: &DeviceTreeNode) -> Option<&str> {
    text(configuration, "firmware").or_else(|| text(configuration, "loadables"))
}

fn check_shape(node: &DeviceTreeNode, depth: usize, nodes: &mut usize) -> Result<()> {
    *nodes += 1;
    ensure!(depth <= DEPTH_LIMIT, "its tree nests more than {DEPTH_LIMIT} deep");
    ensure!(*nodes <= NODE_LIMIT, "its tree has more than {NODE_LIMIT} nodes");
    node.children().try_for_each(|child| check_shape(child, depth + 1, nodes))
}

/// The data of an image that lies outside the tree, which ends at `tree_end`.
fn external<'a>(image: &DeviceTreeNode, file: &'a [u8], tree_end: usize) -> Result<&'a [u8]> {
    let field = |name| number(image, name).map(|value| value as usize);
    let start = field("data-position").or_else(|| tree_end.checked_add(field("data-offset")?));
    let (start, size) = start
        .zip(field("data-size"))
        .with_context(|| format!("it is corrupt: image {} has no data", image.name()))?;
    file.get(start..start.saturating_add(size))
        .with_context(|| format!("it is truncated: it ends inside image {}", image.name()))
}

/// Checks the hashes whose algorithm is known here. The others stay in the file for the SPL.
fn check_hashes(image: &DeviceTreeNode, data: &[u8]) -> Result<()> {
    for (index, hash) in image.children().filter(|node| node.name().starts_with("hash")).enumerate() {
        ensure!(index < HASH_LIMIT, "its image {} has more than {HASH_LIMIT} hashes", image.name());
        let (Some(algorithm), Some(value)) = (text(hash, "algo"), hash.property("value")) else { continue };
        let computed = match algorithm {
            "crc32" => crc32fast::hash(data).to_be_bytes().to_vec(),
            "md5" => md5::Md5::digest(data).to_vec(),
            "sha1" => sha1::Sha1::digest(data).to_vec(),
            "sha256" => sha2::Sha256::digest(data).to_vec(),
            "sha384" => sha2::Sha384::digest(data).to_vec(),
            "sha512" => sha2::Sha512::digest(data).to_vec(),
            _ => continue,
        };
        ensure!(
            value.value() == computed,
            "it is corrupt: image {} has the wrong {algorithm} checksum",
            image.name()
        );
    }
    Ok(())
}

/// Adds an image's bytes to the data, and records their place in its node.
fn append(data: &mut Vec<u8>, image: &mut DeviceTreeNode, bytes: &[u8]) {
    data.resize(data.len().next_multiple_of(4), 0);
    set(image, "data-offset", data.len() as u32);
    set(image, "data-size", bytes.len() as u32);
    data.extend(bytes);
}

fn program_node(name: &str, description: &str, kind: &str, load: u32, code: &[u8]) -> DeviceTreeNode {
    let mut image = DeviceTreeNode::new_unchecked(name);
    for (name, value) in
        [("description", description), ("type", kind), ("arch", "arm"), ("compression", "none")]
    {
        set(&mut image, name, value);
    }
    set(&mut image, "load", load);
    let hash = image.add_child_mut(DeviceTreeNode::new_unchecked("hash-1"));
    set(hash, "algo", "crc32");
    set(hash, "value", crc32fast::hash(code));
    image
}

fn set(node: &mut DeviceTreeNode, name: &str, value: impl ToPropertyValue) {
    node.add_property(property(name, value));
}

/// A property of one cell, or of two that fit in one.
fn number(node: &DeviceTreeNode, name: &str) -> Option<u32> {
    match node.property(name)?.value() {
        &[a, b, c, d] | &[0, 0, 0, 0, a, b, c, d] => Some(u32::from_be_bytes([a, b, c, d])),
        _ => None,
    }
}

fn text<'a>(node: &'a DeviceTreeNode, name: &str) -> Option<&'a str> {
    strings(node, name).first().copied()
}
