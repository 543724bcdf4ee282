"""What the Pis' stubs hand over, beside the values in armstub8.S of raspberrypi/tools."""

import re
import struct
from collections import defaultdict
from typing import NamedTuple

import pytest

from bare.elf import firmware
from harness.assets import file_with, guest, scratch
from harness.commands import image
from harness.pi import INPUT, PI_3, PI_4, TREE
from harness.qemu import load, single_step

CORES = 4
KERNEL = 0x8_0000
SCR_FIQ, SCR_SMD = 1 << 2, 1 << 7
GICD, GICC = 0xFF84_1000, 0xFF84_2000


class Stock(NamedTuple):
    timer_hz: int
    devices: dict[int, int]
    """What it writes outside the cores."""


STOCK = {
    PI_3: Stock(19_200_000, {0x4000_0000: 0, 0x4000_0008: 0x8000_0000}),
    PI_4: Stock(
        54_000_000,
        {0xFF80_0000: 0, 0xFF80_0008: 0x8000_0000, GICD: 3, GICC: 0x1E7, GICC + 4: 0xFF}
        | {GICD + 0x80 + 4 * bank: 0xFFFF_FFFF for bank in range(8)},
    ),
}
# As binutils names them. QEMU ignores the first three, and the kernel cannot read the others.
REGISTERS = {
    "actlr_el3": 0x73,
    "s3_1_c15_c2_1": 0x40,  # CPUECTLR_EL1
    "s3_1_c11_c0_2": 0x22,  # L2CTLR_EL1, beside the bits that it had
    "cptr_el3": 0,
    "scr_el3": 0x5B1,
}


class Handoff(NamedTuple):
    cores: list[dict[str, int]]
    """What each core printed in the kernel's place."""
    registers: dict[str, list[int]]
    """Every value written to each of REGISTERS."""
    devices: list[dict[int, int]]
    """Each core's last write to each address from the per-core block up."""


@pytest.fixture(scope="module", params=[PI_3, PI_4], ids=str)
def pi(request):
    return request.param


def in_the_kernels_place(pi):
    program = guest("linux/rpi3-handoff.bin").read_bytes() + struct.pack("<I", pi.peripherals)
    return [*load(file_with(program), KERNEL), *load(pi.tree().path, TREE)]


@pytest.fixture(scope="module")
def handoff(pi):
    trace, writes = scratch("trace"), {}
    for code in firmware(pi.board).instructions:
        name, _, source = code.operands.partition(", ")
        if code.mnemonic == "msr" and name in REGISTERS:
            writes[code.address] = name, source
    with pi.start(
        image(pi.board),
        0,
        *in_the_kernels_place(pi),
        *single_step(pi.backports),
        *["-d", "cpu,nochain,trace:memory_region_ops_write", "-D", trace],
        *["-dfilter", ",".join(f"{address:#x}+4" for address in writes)],
    ) as qemu:
        lines = [qemu.expect(r"^ x0=.*\n")[0] for _ in range(CORES)]

    cores = [{name: int(v, 16) for name, v in re.findall(r"(\w+)=(\w+)", line)} for line in lines]
    registers, devices = defaultdict(list), [{} for _ in cores]
    for address, dump in re.findall(r"PC=(\w+)((?s:.*?))PSTATE", trace.read_text()):
        name, source = writes[int(address, 16)]
        value = "0" if source == "xzr" else re.search(rf"X{source[1:]:0>2}=(\w+)", dump)[1]
        registers[name].append(int(value, 16))
    for write in re.findall(r"cpu (\d) mr \w+ addr (\w+) value (\w+)", trace.read_text()):
        core, address, value = (int(word, 0) for word in write)
        if address >= min(STOCK[pi].devices):
            devices[core][address] = value
    return Handoff(cores, registers, devices)


def test_every_core_leaves_the_spin_table_in_the_same_state(pi, handoff):
    stock = dict(x0=0, x1=0, x2=0, x3=0, currentel=2 << 2, daif=0x3C0, sctlr_el2=0x30C5_0830)
    stock |= dict(cntfrq_el0=STOCK[pi].timer_hz, cntvoff_el2=0, one=0x3FF << 52)
    tree = handoff.cores[0]["x0"]
    assert tree != 0
    assert handoff.cores == [stock | dict(x0=tree), stock, stock, stock]


@pytest.mark.parametrize("name", REGISTERS)
def test_every_core_writes_the_stock_values_but_for_the_smc_and_the_doorbell(pi, handoff, name):
    expected, written = REGISTERS[name], handoff.registers[name]
    if name == "scr_el3":
        expected = expected & ~SCR_SMD | SCR_FIQ * (pi == PI_3)
    if name == "s3_1_c11_c0_2":
        written = [value & 0xFF for value in written]  # higher bits count the cores
    assert set(written) == {expected}
    assert len(written) >= CORES


def test_every_core_sets_the_timer_and_the_gic_as_the_stock_stub_does(pi, handoff):
    for core, written in enumerate(handoff.devices):
        doorbell = {0x4000_0050 + 4 * core: 0x80} if pi == PI_3 else {}
        assert written == STOCK[pi].devices | doorbell


def test_nothing_is_printed_on_a_pl011_that_is_not_on_the_header(pi):
    """There it may lead to the Bluetooth modem. The tests under Linux find the banner on it."""
    with pi.start(image(pi.board), KERNEL, *in_the_kernels_place(pi), uart=INPUT) as qemu:
        qemu.expect(r"^ x0=")
        assert "pmuboot: " not in qemu.output
