//! The device tree that the Pi 3's GPU would hand over, for QEMU's `raspi3b`.

use anyhow::{Result, anyhow};
use dtoolkit::fdt::Fdt;
use dtoolkit::memreserve::MemoryReservation;
use dtoolkit::model::{DeviceTree, DeviceTreeNode, DeviceTreeProperty};
use dtoolkit::{Node, ToPropertyValue};

use super::guest::Guest;

/// The rest of the 1 GiB is the GPU's.
const RAM_BYTES: u32 = 0x3c00_0000;

/// The user's tree or a minimal one, with memory, command line and initrd filled in.
pub fn make(guest: &Guest, initrd_address: u64) -> Result<Vec<u8>> {
    let mut tree = match &guest.device_tree {
        Some(bytes) => DeviceTree::from_fdt(&Fdt::new(bytes).map_err(|error| anyhow!("{error}"))?),
        None => minimal(),
    };
    let mut chosen = tree.root.remove_child("chosen").unwrap_or_else(|| node("chosen", []));
    chosen.add_property(property("bootargs", guest.command_line.as_str()));
    if let Some(initrd) = &guest.initrd {
        chosen.add_property(property("linux,initrd-start", initrd_address));
        chosen.add_property(property("linux,initrd-end", initrd_address + initrd.len() as u64));
    }
    tree.root.add_child(chosen);
    tree.root
        .add_child(node("memory@0", [property("device_type", "memory"), property("reg", [0, RAM_BYTES])]));
    // QEMU's console is the PL011, which a stock tree gives to Bluetooth.
    if let Some(uart) = tree.find_node_mut("/soc/serial@7e201000")
        && uart.child("bluetooth").is_some()
    {
        uart.remove_child("bluetooth");
    }
    Ok(tree.to_dtb())
}

/// Cores, timer, PMU and one UART. Like the stock trees, it reserves one page and leaves the PMU enabled.
fn minimal() -> DeviceTree {
    const LOCAL_INTC: u32 = 1;
    const GPU_INTC: u32 = 2;
    const UART_CLOCK: u32 = 3;
    const LEVEL_HIGH: u32 = 4;
    let cells =
        |address: u32, size: u32| [property("#address-cells", address), property("#size-cells", size)];
    let flag = |name| property(name, &[0u8; 0][..]);

    let mut cpus = node("cpus", cells(1, 0));
    for core in 0..4u32 {
        let properties = [
            property("device_type", "cpu"),
            property("compatible", "arm,cortex-a53"),
            property("reg", core),
            property("enable-method", "spin-table"),
            property("cpu-release-addr", u64::from(0xd8 + 8 * core)),
        ];
        cpus.add_child(node(&format!("cpu@{core}"), properties));
    }
    let local_intc = [
        property("compatible", "brcm,bcm2836-l1-intc"),
        property("reg", [0x4000_0000u32, 0x100]),
        flag("interrupt-controller"),
        property("#interrupt-cells", 2u32),
        property("phandle", LOCAL_INTC),
    ];
    let gpu_intc = [
        property("compatible", "brcm,bcm2836-armctrl-ic"),
        property("reg", [0x3f00_b200u32, 0x200]),
        flag("interrupt-controller"),
        property("#interrupt-cells", 2u32),
        property("interrupts", [8, LEVEL_HIGH]),
        property("phandle", GPU_INTC),
    ];
    let timer = [
        property("compatible", "arm,armv7-timer"),
        property("interrupts", [0, LEVEL_HIGH, 1, LEVEL_HIGH, 3, LEVEL_HIGH, 2, LEVEL_HIGH]),
        flag("always-on"),
    ];
    let pmu = [property("compatible", "arm,cortex-a53-pmu"), property("interrupts", [9, LEVEL_HIGH])];
    let clock = [
        property("compatible", "fixed-clock"),
        property("#clock-cells", 0u32),
        property("clock-frequency", 48_000_000u32),
        property("phandle", UART_CLOCK),
    ];
    let uart = [
        property("compatible", &["arm,pl011", "arm,primecell"][..]),
        property("reg", [0x3f20_1000u32, 0x1000]),
        property("interrupts-extended", [GPU_INTC, 2, 25]),
        property("clocks", [UART_CLOCK, UART_CLOCK]),
        property("clock-names", &["uartclk", "apb_pclk"][..]),
    ];

    let mut tree = DeviceTree::new();
    tree.memory_reservations.push(MemoryReservation::new(0, 0x1000));
    let compatible = property("compatible", &["raspberrypi,3-model-b", "brcm,bcm2837"][..]);
    tree.root =
        node("", cells(1, 1).into_iter().chain([compatible, property("interrupt-parent", LOCAL_INTC)]));
    for child in [
        cpus,
        node("interrupt-controller@40000000", local_intc),
        node("interrupt-controller@3f00b200", gpu_intc),
        node("timer", timer),
        node("arm-pmu", pmu),
        node("clock", clock),
        node("serial@3f201000", uart),
    ] {
        tree.root.add_child(child);
    }
    tree
}

fn property(name: &str, value: impl ToPropertyValue) -> DeviceTreeProperty {
    DeviceTreeProperty::new_unchecked(name, value)
}

fn node(name: &str, properties: impl IntoIterator<Item = DeviceTreeProperty>) -> DeviceTreeNode {
    let mut node = DeviceTreeNode::new_unchecked(name);
    properties.into_iter().for_each(|property| node.add_property(property));
    node
}
