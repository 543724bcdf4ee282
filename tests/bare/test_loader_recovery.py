"""What the loader cannot use must not cost the boot, on the boards that hand it a device tree."""

import struct

import pytest

from bare.handover import BLOCK_MAGIC
from harness.assets import ARM64, file_with
from harness.commands import image
from harness.pi import PI_3, TREE
from harness.qemu import Qemu, load
from harness.virt import Virt

PI_KERNEL = 0x8_0000
PI_LOADER = 0x2000
# Prints a K and the top byte of x0 on the Pi's PL011, which shows the tree that it was given.
PI_MARKER = struct.pack(
    "<7I",
    0x52820001,  # mov w1, #0x1000
    0x72A7E401,  # movk w1, #0x3f20, lsl #16
    0x52800962,  # mov w2, #'K'
    0xB9000022,  # str w2, [x1]
    0x53187C02,  # lsr w2, w0, #24
    0x1100C042,  # add w2, w2, #'0'
    0xB9000022,  # str w2, [x1]
) + struct.pack("<I", 0x14000000)  # b .


def damaged_block(firmware):
    content = bytearray(firmware.read_bytes())
    content[content.index(BLOCK_MAGIC) + 40] ^= 1
    return file_with(content)


def pi(tree, stub=None):
    files = [*load(file_with(PI_MARKER), PI_KERNEL), *load(file_with(tree), TREE)]
    return PI_3.start(file_with(stub) if stub else image("rpi3"), PI_KERNEL, *files)


def pi_tree():
    return ARM64.dtb(PI_3.packaged_tree).read_bytes()


def huge_tree():
    tree = PI_3.tree()
    tree.grow(450_000)
    return tree.path.read_bytes()


def test_control_a_good_tree_is_edited_and_moved():
    with pi(pi_tree()) as qemu:
        assert qemu.expect(r"K(\d)")[1] == "0"
        assert "unedited" not in qemu.output


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (lambda: bytes(64), "wrong magic"),
        (lambda: pi_tree()[:4096] + b"\xee" * 4096 + pi_tree()[8192:], "broken"),
        (huge_tree, "too large"),
    ],
    ids=["absent", "damaged", "too large"],
)
def test_the_pi_passes_on_a_tree_that_it_cannot_edit(tree, cause):
    with pi(tree()) as qemu:
        assert cause in qemu.expect(r"^pmuboot: (.*): passing it on unedited")[1]
        assert qemu.expect(r"K(\d)")[1] == "8"


def test_the_pis_resident_page_reports_an_exception():
    stub = bytearray(image("rpi3").read_bytes())
    stub[PI_LOADER : PI_LOADER + 4] = bytes(4)
    with pi(pi_tree(), stub) as qemu:
        qemu.expect(f"^pmuboot: unexpected exception, syndrome 0x02000000 at 0x{PI_LOADER:016x}")


def test_a_carried_kernel_outlives_a_damaged_block():
    firmware = damaged_block(image("qemu-a53", "--next", ARM64.image))
    # QEMU takes a command line only with a kernel, which this one is not.
    other = ["-kernel", file_with(b"\x7fELF"), "-append", "earlycon=pl011,0x9000000"]
    with Virt(firmware, cores=1).start(*other) as qemu:
        qemu.expect("^pmuboot: the options block is damaged")
        qemu.expect("Booting Linux")


def test_the_pi_names_a_damaged_block_and_starts_the_kernel():
    with pi(pi_tree(), damaged_block(image("rpi3")).read_bytes()) as qemu:
        qemu.expect("^pmuboot: the options block is damaged: wrong checksum")
        qemu.expect(r"K\d")


def test_the_zynqmp_names_a_damaged_block():
    program = damaged_block(image("zynqmp", suffix=".elf"))
    machine = ["-M", "xlnx-zcu102,secure=on,virtualization=on"]
    with Qemu(*machine, "-device", f"loader,file={program},cpu-num=0") as qemu:
        qemu.expect("^pmuboot: the options block is damaged: wrong checksum")
