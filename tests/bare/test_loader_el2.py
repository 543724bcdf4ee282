"""The EL2 loader: what it hands to the kernel, on any tree and whether or not the monitor stays."""

import json
import re
import struct
from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import Call, Standard, Status
from bare.elf import firmware
from bare.handover import BLOCK_MAGIC, handover, options_block
from bare.isa import A64, Level
from bare.machine import Machine
from bare.setups import EL2, Launch
from harness import spin_table
from harness.assets import ARM64, ARM64_BACKPORTS, fetched, file_with, scratch
from harness.commands import image, pmuboot, run
from harness.devicetree import DeviceTree
from harness.pi import PI_3
from harness.qemu import load, single_step
from harness.virt import Virt

MIB = 1 << 20
RAM, IMAGE, TREE, BOOT_LOADER = 0x4000_0000, 0x4020_0000, 0x4800_0000, 0x4F00_0000
SETUP = replace(EL2, cores=2)
VIRT = Virt(cores=2, memory="256M")
MEMORY = f"/memory@{RAM:x}"
MARKS = ["pmuboot,board", "pmuboot,version", "pmuboot,options"]


def wrapped(*options):
    return SETUP.image("--next", SETUP.guest, *options)


def image_size(path):
    return struct.unpack_from("<Q", path.read_bytes(), 16)[0]


def start(tree, file=None, *, virt=VIRT, at=IMAGE, tree_at=TREE, extra=()):
    """Starts a wrapped guest as a boot loader would. QEMU's own would rewrite the tree."""
    # ldr x0, tree; ldr x4, image; br x4
    code = struct.pack("<4I2Q", 0x5800_0080, 0x5800_00A4, 0xD61F_0080, 0, tree_at, at)
    arguments = [*replace(virt, memory=None).arguments(), *load(file_with(code), BOOT_LOADER)]
    arguments += ["-device", f"loader,addr={BOOT_LOADER:#x},cpu-num=0"]
    arguments += [*load(file or wrapped(), at), *load(tree.path, tree_at)]
    return Machine(SETUP, Launch(arguments, RAM, 256 * MIB, at + 2 * MIB), extra)


def started(tree, file=None, **how):
    with start(tree, file, **how) as machine:
        return handover(machine)


def test_the_monitor_is_not_mapped_and_the_tree_lies_outside_its_block():
    given = VIRT.device_tree()
    found = started(given)
    assert found.level == Level.KERNEL
    kernel_end = IMAGE + 2 * MIB + image_size(SETUP.guest)
    assert kernel_end == found.address == IMAGE + image_size(wrapped()) - MIB - (64 << 10)

    node = f"/reserved-memory/pmuboot@{IMAGE:x}"
    assert found.tree.raw(node, "reg") == struct.pack(">QQ", IMAGE, 64 << 10)
    assert "no-map" in found.tree.properties(node)
    assert found.chosen("board") == "armv8-el2"
    assert found.chosen("version") == pmuboot("--version").stdout.split()[1]
    assert found.tree.raw("/chosen", "pmuboot,options") == options_block(wrapped())
    assert found.tree.get("/pmu", "status") == "disabled"

    # Linux refuses to resume from hibernation on another amount of RAM.
    above = (IMAGE + (64 << 10), RAM + 256 * MIB - IMAGE - (64 << 10))
    assert found.tree.raw(MEMORY, "reg") == struct.pack(">4Q", *above, RAM, IMAGE - RAM)

    found.tree.unset(MEMORY, "reg")
    given.unset(MEMORY, "reg")
    found.tree.remove("/reserved-memory")
    found.tree.unset("/chosen", *MARKS)
    found.tree.unset("/pmu", "status")
    assert found.tree.source() == given.source()


@pytest.mark.parametrize("option", ["--latch=off", "--share"])
def test_the_pmus_node_stays_for_perf_and_all_of_the_monitor_is_reserved(option):
    found = started(VIRT.device_tree(), wrapped(option))
    assert found.level == Level.KERNEL
    assert "status" not in found.tree.properties("/pmu")
    resident = json.loads(pmuboot("inspect", wrapped(option), "--json").stdout)["resident_bytes"]
    _, reserved = struct.unpack(">QQ", found.tree.raw(f"/reserved-memory/pmuboot@{IMAGE:x}", "reg"))
    assert resident <= reserved <= 128 << 10


@pytest.mark.parametrize(("cores", "reserved_kib"), [(2, 64), (80, 256), (256, 704), (257, None)])
def test_memory_is_reserved_in_proportion_to_up_to_256_cores(cores, reserved_kib):
    given = VIRT.device_tree()
    cpu = 'cpu@{0:x} {{ device_type = "cpu"; reg = <{0}>; enable-method = "psci"; }};'
    more = "".join(cpu.format(0x100 + index) for index in range(cores - 2))
    source = given.source() + f"/ {{ cpus {{ {more} }}; }};"
    run("dtc", "-q", "-I", "dts", "-o", given.path, file_with(source.encode()))
    found = started(given)
    if reserved_kib is None:
        assert found.level == Level.EL2 and "more cores" in found.chosen("declined")
    else:
        assert found.level == Level.KERNEL
        reg = found.tree.raw(f"/reserved-memory/pmuboot@{IMAGE:x}", "reg")
        assert reg == struct.pack(">QQ", IMAGE, reserved_kib << 10)


def test_a_tree_of_1_mib_with_no_chosen_node():
    given = VIRT.device_tree()
    given.remove("/chosen")
    given.grow(MIB)
    found = started(given)
    assert (found.level, found.chosen("board")) == (Level.KERNEL, "armv8-el2")
    assert found.tree.children("/reserved-memory") == [f"pmuboot@{IMAGE:x}"]


def unknown_method(tree):
    tree.set("/cpus/cpu@1", "enable-method", "qcom,kpss-acc-v2")


@pytest.mark.parametrize(
    ("change", "el2", "reason"),
    [
        (lambda tree: None, False, "not started at EL2"),
        (lambda tree: tree.grow(1_120_000), True, "larger than 1 MiB"),
        (unknown_method, True, "neither by a spin table nor by PSCI"),
        (lambda tree: tree.set("/psci", "method", "hvc"), True, "with method smc"),
        (lambda tree: tree.set("/cpus/cpu@0", "reg", 7), True, "boot core"),
    ],
    ids=["EL1", "too large", "method", "hvc", "boot core"],
)
def test_the_os_is_told_why_there_is_no_monitor(change, el2, reason):
    given = VIRT.device_tree()
    change(given)
    found = started(given, virt=replace(VIRT, el2=el2))
    assert found.level == (Level.EL2 if el2 else Level.KERNEL)
    assert reason in found.chosen("declined")
    found.tree.unset("/chosen", "pmuboot,declined", *MARKS[1:])
    assert found.tree.source() == given.source()


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        (lambda file: file.index(BLOCK_MAGIC) + 40, "options block"),
        (lambda _: 0x100, "wrong checksum"),
        (lambda file: file.index(b"larger than 1 MiB"), "wrong checksum"),
    ],
    ids=["block", "monitor", "loader"],
)
def test_a_damaged_image_starts_the_kernel_without_the_monitor(place, reason):
    file = bytearray(wrapped().read_bytes())
    file[place(file)] ^= 1
    found = started(VIRT.device_tree(), file_with(file))
    assert found.level == Level.EL2
    assert reason in found.chosen("declined")
    assert "status" not in found.tree.properties("/pmu")


def test_the_loaders_time_is_linear_in_the_roots_properties_and_its_memory_nodes():
    def blocks_run(count):
        properties = "".join(f"p{index} = <0>;" for index in range(count))
        bank = 'memory@{0:x} {{ device_type = "memory"; reg = <1 {0} 0 1>; }};'
        nodes = "".join(bank.format(index) for index in range(count))
        tree, trace = VIRT.device_tree(), scratch("trace")
        source = tree.source().replace("/ {", "/ {" + properties, 1) + f"/ {{ {nodes} }};"
        run("dtc", "-q", "-I", "dts", "-o", tree.path, file_with(source.encode()))
        loader = f"{IMAGE + (128 << 10):#x}+{64 << 10:#x}"
        started(tree, extra=["-d", "exec,nochain", "-dfilter", loader, "-D", trace])
        return trace.read_bytes().count(b"\n")

    none, some, twice = (blocks_run(count) for count in (0, 60, 120))
    assert 0 < twice - some < 1.2 * (some - none)


def test_after_a_kexec_the_tree_still_tells_of_the_first_monitor():
    given = started(VIRT.device_tree()).tree
    assert started(given, virt=replace(VIRT, el2=False)).address == TREE


def ignored_node(tree):
    tree.set("/reserved-memory", "#address-cells", 1)
    return {}


def initrd_in_the_room(tree):
    tree.choose("", SETUP.guest, IMAGE + image_size(wrapped()) - MIB)
    return {}


def tree_in_the_room(_):
    return {"tree_at": IMAGE + image_size(wrapped()) - MIB}


def kernel_of_unknown_size(_):
    guest = SETUP.guest.read_bytes()
    return {"file": image("armv8-el2", "--next", file_with(guest[:16] + bytes(8) + guest[24:]))}


@pytest.mark.parametrize(
    "obstacle", [ignored_node, initrd_in_the_room, tree_in_the_room, kernel_of_unknown_size]
)
def test_where_a_node_will_not_do_the_monitor_is_reserved_by_an_entry(obstacle):
    given = VIRT.device_tree()
    how = obstacle(given)
    given.set("/chosen", "bootargs", "quiet -- single")
    found = started(given, **how)
    assert found.level == Level.KERNEL
    assert found.tree.get("/chosen", "bootargs") == "nohibernate quiet -- single"
    assert IMAGE + (128 << 10) <= found.address < IMAGE + 2 * MIB
    source = found.tree.source()
    assert re.search(rf"/memreserve/\s+0x0*{IMAGE:x} 0x0*10000;", source)
    assert "no-map" not in source


def test_both_trees_are_cleaned_from_the_cache_and_the_new_one_again_when_written():
    """QEMU has no caches, so this follows the addresses that the instruction is given."""
    cleans = {
        IMAGE + code.address: int(code.operands.removeprefix("civac, x"))
        for code in firmware("armv8-el2", "loader").instructions
        if code.mnemonic == "dc"
    }
    given, trace = VIRT.device_tree(), scratch("trace")
    only = ",".join(f"{address:#x}+4" for address in cleans)
    found = started(
        given, extra=[*single_step(), "-d", "cpu,nochain", "-dfilter", only, "-D", trace]
    )
    lines = [
        int(re.search(rf"X{cleans[int(address, 16)]:02}=(\w+)", registers)[1], 16)
        for address, registers in re.findall(r"PC=(\w+)((?s:.*?))PSTATE", trace.read_text())
    ]
    old = range(TREE, TREE + given.path.stat().st_size, 64)
    new = range(found.address, found.address + found.tree.path.stat().st_size, 64)
    assert set(old) <= set(lines[: lines.index(new[0])])
    assert {lines.count(line) for line in new} == {2}


@pytest.mark.parametrize("offset", [0x20_0000, 0x8_0000], ids=hex)
def test_rpi5_on_the_pi_5s_own_tree(offset):
    """Its firmware starts a kernel at the first offset, and other files at the second."""
    given = DeviceTree(ARM64_BACKPORTS.dtb("broadcom/bcm2712-rpi-5-b.dtb"))
    given.set("/memory@0", "reg", 0, RAM, 0, 256 * MIB)
    file, at = image("rpi5", "--next", SETUP.guest), IMAGE + offset
    with start(given, file, virt=replace(VIRT, cpu="cortex-a76"), at=at) as machine:
        found = handover(machine)
        assert (found.level, found.chosen("board")) == (Level.KERNEL, "rpi5")
        assert {f"pmuboot@{at:x}", "atf@0"} <= set(found.tree.children("/reserved-memory"))
        assert machine.cores[0].call(Standard.PSCI_VERSION).status >= 0x1_0000
        assert pmu.user_cycles_rise(machine.cores[0])


@pytest.mark.parametrize("board", ["rpi_3", "rpi_4", "rpi_arm64", "qemu_arm64"])
def test_debians_kernel_wrapped_ends_below_u_boots_tree_and_initrd(board):
    pairs = re.findall(
        rb"\0(\w+)_addr_r=(0x\w+)", fetched(f"u-boot/{board}/u-boot.bin").read_bytes()
    )
    addresses = {name.decode(): int(address, 16) for name, address in pairs}
    # booti moves a kernel up to the next multiple of 2 MiB.
    base = addresses["kernel"] + -addresses["kernel"] % (2 * MIB)
    end = base + image_size(SETUP.image("--next", ARM64.image))
    assert end <= min(addresses["ramdisk"], addresses.get("fdt", end))


class TestOnASpinTable:
    @staticmethod
    def machine(tree):
        arguments = spin_table.arguments(wrapped(), tree)
        return Machine(EL2, Launch(arguments, 0, 1 << 30, spin_table.KERNEL + 2 * MIB))

    @staticmethod
    def release_all(machine):
        """Starts the other cores as Linux would, and gives the state that each core came in."""
        assert machine.ram[spin_table.SLOTS : spin_table.SLOTS + 32] == bytes(32)
        entry = machine.guest.entry_point(0)
        machine.cores[0].store({spin_table.SLOTS + 8 * number: entry for number in (1, 2, 3)})
        return [core.wait_for_start(1).pstate for core in machine.cores]

    def test_every_core_enters_at_el1_and_no_smc_goes_below(self):
        with self.machine(PI_3.tree()) as machine:
            assert self.release_all(machine) == [A64.pstate(Level.KERNEL)] * 4
            for core in machine.cores:
                assert core.call(Call.INFO).status == Status.DONE
                assert core.call(Standard.PSCI_VERSION).status == -1

    def test_if_a_core_does_not_come_all_enter_at_el2_and_the_monitor_stays_reserved(self):
        tree = PI_3.tree()
        tree.set("/cpus/cpu@4", "reg", 4)
        tree.set("/cpus/cpu@4", "enable-method", "spin-table")
        tree.set("/cpus/cpu@4", "cpu-release-addr", 0, 0x100)
        with self.machine(tree) as machine:
            found = handover(machine)
            assert "did not leave the spin table" in found.chosen("declined")
            assert found.chosen("board") is None
            assert f"pmuboot@{spin_table.KERNEL:x}" in found.tree.children("/reserved-memory")
            assert "status" not in found.tree.properties("/arm-pmu")
            assert self.release_all(machine) == [A64.pstate(Level.EL2)] * 4
