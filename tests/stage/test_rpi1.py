"""The Pi 1's stub: its c15 writes on a register model, and Debian's kernel after it on raspi0."""

import struct

from harness.assets import ARMEL, file_with
from harness.commands import image
from harness.devicetree import DeviceTree
from harness.pi import PI_ZERO
from harness.qemu import Qemu, load
from models import client

MACHINE_TYPE = 3138
KERNEL, TREE = 0x8000, 0x0800_0000


def run(stub, entry=KERNEL, **scenario):
    scenario = client.Scenario("rpi1", str(stub), 0, record={"end": entry}, **scenario)
    report = client.run(scenario)
    assert report["stop"] == "end"
    kernel = report["visits"]["end"]
    assert kernel["r"][:3] == [0, MACHINE_TYPE, scenario.device_tree]
    assert kernel["mode_and_masks"] == 0x1D3
    return report


def test_it_sets_v_and_suniden_and_starts_the_counters():
    stub = image("rpi1", "--event", "7", "--event", "0x0b")
    assert stub.stat().st_size <= 4096
    report = run(stub, 0x20_0000, kernel=0x20_0000, spniden=True)
    assert report["console"] == (
        "pmuboot: cycles on, events on, NIDEN unknown, SUNIDEN set, user access full\n"
    )
    pmu = report["pmu"]
    assert (pmu["control"], pmu["overflows"], pmu["user"], report["sder"]) == (0x70B001, 0, 1, 2)
    assert 0 < pmu["cycles"] == pmu["counts"][0] < 100_000


def test_options_close_what_the_defaults_open():
    options = ["--access", "off", "--secure-counting", "off", "--divider", "--quiet"]
    report = run(image("rpi1", *options), spniden=True)
    assert (report["console"], report["sder"]) == ("", 0)
    assert (report["pmu"]["control"], report["pmu"]["user"]) == (9, 0)


def test_with_spniden_low_it_says_why_its_own_events_were_not_counted():
    report = run(image("rpi1"), kernel=0)
    assert "events OFF" in report["console"]
    assert "SPNIDEN" in report["console"]
    assert (report["pmu"]["user"], report["sder"]) == (1, 2)


def test_a_damaged_options_block_closes_access_and_costs_no_boot():
    stub = bytearray(image("rpi1").read_bytes())
    stub[stub.index(b"PMUBOOT") + 30] ^= 1
    report = run(file_with(stub), spniden=True)
    assert "the options block is damaged" in report["console"]
    assert (report["pmu"]["user"], report["sder"]) == (0, 0)


def test_a_uart_that_is_off_costs_a_single_wait():
    report = run(image("rpi1"), dead_uart=True)
    assert (report["console"], report["pmu"]["user"]) == ("", 1)
    # One wait is 2**17 polls of a few instructions, and the line has some hundred bytes.
    assert 2**17 < report["pmu"]["cycles"] < 10 * 2**17


def test_boot_data_written_over_the_stub_costs_the_counters_but_not_the_boot():
    report = run(image("rpi1"), device_tree=0x100)
    assert (report["console"], report["pmu"]["user"]) == ("", 0)


def test_debians_kernel_boots_after_it_on_raspi0():
    tree = DeviceTree(ARMEL.dtb("bcm2835-rpi-zero.dtb"))
    # QEMU lacks the power controller, whose driver would abort.
    early = "earlycon=pl011,0x20201000 initcall_blacklist=bcm2835_power_driver_init"
    tree.set("/chosen", "bootargs", f"{early} keep_bootcon cryptomgr.notests panic=-1")
    tree.set("/memory@0", "device_type", "memory")
    tree.set("/memory@0", "reg", 0, 0x1C00_0000)
    # QEMU has no GPU to fill in the stub's four words.
    stub = bytearray(image("rpi1").read_bytes())
    stub[0xF0:0x100] = b"".join(word.to_bytes(4, "little") for word in (0, 0, TREE, KERNEL))
    memory = [*load(file_with(stub), 0), *load(ARMEL.image, KERNEL), *load(tree.path, TREE)]
    # Nor to give GPIO 14 to the PL011: ldr r1, =GPIO; mov r2, #ALT0; str r2, [r1, #4]; mov pc, #0
    code = struct.pack("<5I", 0xE59F_1008, 0xE3A0_2901, 0xE581_2004, 0xE3A0_F000, 0x2020_0000)
    setter = file_with(code)
    memory += ["-device", f"loader,file={setter},addr=0x10000000,force-raw=on,cpu-num=0"]
    with Qemu(*PI_ZERO, *memory, arch="arm") as pi:
        # QEMU's c15 counters read as zero, and the stage must not claim otherwise.
        pi.expect("^pmuboot: cycles OFF, events OFF, .*; this PMU does not count$")
        pi.expect("Machine model: Raspberry Pi Zero")
        pi.expect("VFS: Cannot open root device|Unable to mount root")
