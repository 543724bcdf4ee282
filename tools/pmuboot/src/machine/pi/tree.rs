//! The device tree that a Pi's GPU would hand over.

use anyhow::Result;
use dtoolkit::memreserve::MemoryReservation;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, Property};
use pmuboot_boards::Board;
use pmuboot_image::device_tree::{self, node, property};

use super::soc::{Controller, Soc};
use crate::machine::guest::Guest;

/// The rest of the first GiB is the GPU's.
const RAM_BYTES: u32 = 0x3c00_0000;

// Handles.
const ROOT_CONTROLLER: u32 = 1;
const GPU_CONTROLLER: u32 = 2;
const UART_CLOCK: u32 = 3;
const FIRST_CORE: u32 = 4;

const LEVEL_HIGH: u32 = 4;

/// The user's tree or a minimal one, with memory, command line and initrd filled in.
pub fn make(soc: &Soc, board: &Board, guest: &Guest, initrd_address: u64) -> Result<Vec<u8>> {
    let mut tree = match &guest.device_tree {
        Some(bytes) => device_tree::parse(bytes)?.0,
        None => minimal(soc, board),
    };
    let mut chosen = tree.root.remove_child("chosen").unwrap_or_else(|| node("chosen", []));
    chosen.add_property(property("bootargs", guest.command_line.as_str()));
    if let Some(initrd) = &guest.initrd {
        chosen.add_property(property("linux,initrd-start", initrd_address));
        chosen.add_property(property("linux,initrd-end", initrd_address + initrd.len() as u64));
    }
    tree.root.add_child(chosen);

    let in_cells = |count: &str, value: u32| {
        let is_wide = tree.root.property(count).is_some_and(|count| count.value() == 2u32.to_be_bytes());
        is_wide.then_some(0).into_iter().chain([value]).flat_map(u32::to_be_bytes)
    };
    let ram: Vec<u8> = in_cells("#address-cells", 0).chain(in_cells("#size-cells", RAM_BYTES)).collect();
    tree.root.add_child(node("memory@0", [property("device_type", "memory"), property("reg", &ram[..])]));

    for path in soc.lacks {
        if let Some(device) = tree.find_node_mut(path) {
            device.add_property(property("status", "disabled"));
        }
    }
    Ok(tree.to_dtb())
}

/// A chip's interrupt controllers, and how its devices are wired to them.
struct Interrupts {
    controllers: Vec<DeviceTreeNode>,
    timer: DeviceTreeProperty,
    pmu: Vec<DeviceTreeProperty>,
    uart: DeviceTreeProperty,
}

/// Cores, timer, PMU and one UART. Like the stock trees, it reserves one page and leaves the PMU enabled.
fn minimal(soc: &Soc, board: &Board) -> DeviceTree {
    let cells =
        |address: u32, size: u32| [property("#address-cells", address), property("#size-cells", size)];
    let mut cpus = node("cpus", cells(1, 0));
    for core in 0..4u32 {
        let properties = [
            property("device_type", "cpu"),
            property("compatible", soc.core),
            property("reg", core),
            property("enable-method", "spin-table"),
            property("cpu-release-addr", u64::from(0xd8 + 8 * core)),
            property("phandle", FIRST_CORE + core),
        ];
        cpus.add_child(node(&format!("cpu@{core}"), properties));
    }

    let wiring = match soc.controller {
        Controller::Broadcom { local } => broadcom_interrupts(local, soc.peripherals),
        Controller::Gic { distributor, cpu_interface } => gic_interrupts(distributor, cpu_interface),
    };
    let timer = [property("compatible", "arm,armv8-timer"), wiring.timer, flag("always-on")];
    let pmu = wiring.pmu.into_iter().chain([property("compatible", format!("{}-pmu", soc.core).as_str())]);
    let clock = [
        property("compatible", "fixed-clock"),
        property("#clock-cells", 0u32),
        property("clock-frequency", 48_000_000u32),
        property("phandle", UART_CLOCK),
    ];
    let pl011 = soc.peripherals + 0x20_1000;
    let uart = [
        property("compatible", &["arm,pl011", "arm,primecell"][..]),
        property("reg", [pl011, 0x1000]),
        wiring.uart,
        property("clocks", [UART_CLOCK, UART_CLOCK]),
        property("clock-names", &["uartclk", "apb_pclk"][..]),
    ];

    let mut tree = DeviceTree::new();
    tree.memory_reservations.push(MemoryReservation::new(0, 0x1000));
    let identity = [property("compatible", board.compatibles), property("interrupt-parent", ROOT_CONTROLLER)];
    tree.root = node("", cells(1, 1).into_iter().chain(identity));
    let devices = [
        node("timer", timer),
        node("arm-pmu", pmu),
        node("clock", clock),
        node(&format!("serial@{pl011:x}"), uart),
    ];
    for child in [cpus].into_iter().chain(wiring.controllers).chain(devices) {
        tree.root.add_child(child);
    }
    tree
}

fn broadcom_interrupts(local: u32, peripherals: u32) -> Interrupts {
    let local = controller("brcm,bcm2836-l1-intc", [local, 0x100], 2, ROOT_CONTROLLER);
    let mut gpu = controller("brcm,bcm2836-armctrl-ic", [peripherals + 0xb200, 0x200], 2, GPU_CONTROLLER);
    gpu.add_property(property("interrupts", [8, LEVEL_HIGH]));
    Interrupts {
        controllers: vec![local, gpu],
        timer: property("interrupts", [0, LEVEL_HIGH, 1, LEVEL_HIGH, 3, LEVEL_HIGH, 2, LEVEL_HIGH]),
        pmu: vec![property("interrupts", [9, LEVEL_HIGH])],
        uart: property("interrupts-extended", [GPU_CONTROLLER, 2, 25]),
    }
}

fn gic_interrupts(distributor: u32, cpu_interface: u32) -> Interrupts {
    const SPI: u32 = 0;
    const PPI: u32 = 1;
    let lines = |kind, numbers: &[u32]| {
        let cells = numbers.iter().flat_map(|&number| [kind, number, LEVEL_HIGH]);
        property("interrupts", &cells.flat_map(u32::to_be_bytes).collect::<Vec<_>>()[..])
    };
    let registers = [distributor, 0x1000, cpu_interface, 0x2000];
    let affinity = property("interrupt-affinity", [0, 1, 2, 3].map(|core| FIRST_CORE + core));
    Interrupts {
        controllers: vec![controller("arm,gic-400", registers, 3, ROOT_CONTROLLER)],
        timer: lines(PPI, &[13, 14, 11, 10]),
        pmu: vec![lines(SPI, &[16, 17, 18, 19]), affinity],
        uart: lines(SPI, &[121]),
    }
}

fn controller<const N: usize>(
    compatible: &str,
    registers: [u32; N],
    cells: u32,
    handle: u32,
) -> DeviceTreeNode {
    let properties = [
        property("compatible", compatible),
        property("reg", registers),
        flag("interrupt-controller"),
        property("#interrupt-cells", cells),
        property("phandle", handle),
    ];
    node(&format!("interrupt-controller@{:x}", registers[0]), properties)
}

fn flag(name: &str) -> DeviceTreeProperty {
    property(name, &[0u8; 0][..])
}
