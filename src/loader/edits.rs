//! What the loader changes in a device tree.

use crate::reservation::{self, Reservation};
use pmuboot_abi::handover::{STANDARD_PSCI, chosen};
use pmuboot_boards::Region;
use pmuboot_tree::{Error, Node, Outline, Properties};

/// The changes, which one pass makes.
#[derive(Clone, Copy)]
pub struct Edits<'a> {
    /// The board's name.
    pub board: &'a str,
    /// The image's options block.
    pub block: &'a [u8],
    /// Why there is no monitor, if there is none.
    pub declined: Option<&'a str>,
    /// If there is a monitor, keep the kernel's PMU driver away.
    pub hide_pmu: bool,
    /// If there is a monitor, point the OS at its PSCI.
    pub add_psci: bool,
    /// Leave out RAM that is not the OS's.
    pub drop_disabled_memory: bool,
    /// Memory to keep the OS out of.
    pub reservation: Option<Reservation>,
    /// A new command line, with its terminator.
    pub command_line: Option<&'a [u8]>,
    /// An initrd to tell of, unless it is empty.
    pub initrd: Region,
}

impl<'a> Edits<'a> {
    /// Edits that only tell the OS of this image's monitor.
    pub const fn new(board: &'a str, block: &'a [u8]) -> Self {
        Self {
            board,
            block,
            declined: None,
            hide_pmu: false,
            add_psci: false,
            drop_disabled_memory: false,
            reservation: None,
            command_line: None,
            initrd: Region::new(0, 0),
        }
    }

    /// Writes the edited tree to the start of `room`, and returns its length in words.
    pub fn write(&self, outline: &Outline<'_>, room: &mut [u32]) -> Result<usize, Error> {
        let (hide_pmu, add_psci) = (self.hide_pmu && self.stays(), self.add_psci && self.stays());
        let entry =
            self.reservation.filter(|kept| !kept.no_map).map(|kept| kept.region.base..kept.region.end());
        let monitor = self.reservation.filter(|_| self.stays()).map(|kept| kept.region);
        let cut = monitor.and_then(|monitor| Some((reservation::bank_around(outline, monitor)?, monitor)));
        let may_hibernate = monitor.is_none() || cut.is_some() && entry.is_none();
        let mut next_cpu = outline.cpus.filter(|_| add_psci).and_then(|cpus| cpus.children().next());

        outline.tree.edit(room, entry, |node, edit| {
            let is = |other: Option<Node<'_>>| other == Some(node);
            if node == outline.tree.root() {
                self.add_missing(outline, edit.change());
            } else if is(outline.chosen) {
                let mut properties = edit.change();
                // An empty line stays so: any other would replace the kernel's built-in one.
                if !may_hibernate && let Some(line @ [1..=u8::MAX, ..]) = node.property("bootargs") {
                    properties.set_joined("bootargs", &[b"nohibernate ", line]);
                }
                self.choose(node.property(chosen::BOARD).is_some(), properties);
            } else if let Some((bank, monitor)) = cut.as_ref().filter(|(bank, _)| bank.node == node) {
                reservation::cut_out(edit.change(), bank, *monitor, outline.cells);
            } else if let (true, Some(region)) = (is(outline.reserved_memory), self.no_map()) {
                reservation::add_node(edit.change(), region, outline.cells);
            } else if is(next_cpu) {
                next_cpu = node.next_sibling();
                if node.is_cpu() {
                    edit.change().set_text("enable-method", "psci");
                }
            } else if hide_pmu && node.is_core_pmu() {
                edit.change().set_text("status", "disabled");
            } else if add_psci && is(outline.psci)
                || self.drop_disabled_memory && node.is_memory() && !node.is_enabled()
            {
                edit.remove();
            }
        })
    }

    fn stays(&self) -> bool {
        self.declined.is_none()
    }

    fn no_map(&self) -> Option<Region> {
        self.reservation.filter(|kept| kept.no_map).map(|kept| kept.region)
    }

    fn add_missing(&self, outline: &Outline<'_>, root: Properties<'_, '_>) {
        let mut children = root.children();
        if outline.chosen.is_none() {
            children.add(b"chosen", |node| self.choose(false, node));
        }
        if self.add_psci && self.stays() {
            children.add(b"psci", |mut node| {
                node.set_texts("compatible", STANDARD_PSCI);
                node.set_text("method", "smc");
            });
        }
        if let (None, Some(region)) = (outline.reserved_memory, self.no_map()) {
            children.add(b"reserved-memory", |mut node| {
                let cells = outline.cells;
                node.set("#address-cells", &(cells.address as u32).to_be_bytes());
                node.set("#size-cells", &(cells.size as u32).to_be_bytes());
                node.set("ranges", &[]);
                reservation::add_node(node, region, cells);
            });
        }
    }

    /// `is_marked` says that the tree tells of a monitor already, which then runs below this one.
    fn choose(&self, is_marked: bool, mut node: Properties<'_, '_>) {
        match self.declined {
            Some(reason) => node.set_text(chosen::DECLINED, reason),
            None => {
                node.unset(chosen::DECLINED);
                node.set_text(chosen::BOARD, self.board);
            }
        }
        if self.stays() || !is_marked {
            node.set_text(chosen::VERSION, env!("CARGO_PKG_VERSION"));
            node.set(chosen::OPTIONS, self.block);
        }
        if let Some(line) = self.command_line {
            node.set("bootargs", line);
        }
        if self.initrd.bytes != 0 {
            node.set("linux,initrd-start", &self.initrd.base.to_be_bytes());
            node.set("linux,initrd-end", &self.initrd.end().to_be_bytes());
        }
    }
}
