"""What the firmware says at boot about things that are wrong, and that it boots where it can."""

import gzip
import lzma
import socket
import struct
from contextlib import closing

import pytest

from bare.gdb import Debugger
from bare.handover import BLOCK_MAGIC
from harness import monitor
from harness.assets import ARM64, ARMHF, file_with, flipped, scratch
from harness.commands import image
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.qemu import PATIENCE
from harness.virt import Virt

TREE = 0x4000_0000


def virt(*options, **machine):
    return Virt(image("qemu-a53", *options), **{"cores": 1, **machine})


def kernel_start():
    return ARM64.image.read_bytes()[:4096]


def claiming_size(size):
    return kernel_start()[:16] + struct.pack("<Q", size) + kernel_start()[24:]


def first_message(qemu):
    with qemu:
        return qemu.expect(r"^pmuboot: (.*)\n")[1]


def test_no_kernel():
    assert "no kernel" in first_message(virt().start())


BAD_KERNELS = {
    "empty": (lambda: b"", "empty"),
    "xz": (lambda: lzma.compress(kernel_start()), "compressed with xz"),
    # QEMU itself takes off one layer of gzip.
    "gzip": (lambda: gzip.compress(gzip.compress(kernel_start())), "compressed with gzip"),
    "lzma": (lambda: lzma.compress(kernel_start(), lzma.FORMAT_ALONE), "compressed with lzma"),
    "32-bit": (lambda: ARMHF.image.read_bytes(), "32-bit"),
    "endless": (lambda: claiming_size(2**64 - 1), "too large"),
}


@pytest.mark.parametrize("name", BAD_KERNELS)
def test_a_kernel_that_cannot_start(name):
    content, cause = BAD_KERNELS[name]
    assert cause in first_message(virt().start("-kernel", file_with(content())))


def test_a_kernel_larger_than_ram():
    message = first_message(virt(memory="24M").start_linux())
    assert "too large" in message
    assert "RAM has 24" in message


def test_an_initrd_larger_than_ram():
    initrd = file_with(bytes(40 << 20))
    qemu = virt(memory="64M").start("-kernel", ARM64.image, "-initrd", initrd)
    assert "too large" in first_message(qemu)


@pytest.mark.parametrize(
    ("offset", "damage"),
    [(0, b"oops"), (8, b"\x7f\xff\xff\xf0"), (0x100, b"\xee" * 256)],
    ids=["magic", "header", "nodes"],
)
def test_a_broken_device_tree(offset, damage):
    """QEMU refuses a broken -dtb, so the tree is damaged in RAM before the first instruction."""
    path = scratch("gdb")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE)
        listener.bind(str(path))
        listener.listen()
        qemu = virt().start("-kernel", ARM64.image, "-S", "-gdb", f"unix:{path}")
        with qemu, listener.accept()[0] as connection:
            connection.settimeout(PATIENCE)
            with closing(Debugger(connection)) as debugger:
                debugger.write(TREE + offset, damage)
            qemu.expect(r"^pmuboot: the device tree is .*broken")


def test_a_core_with_no_pmu_still_boots():
    with virt(cpu="cortex-a53,pmu=off", cores=2).boot() as linux:
        assert "no PMU" in linux.boot_log
        assert linux.probe() == ["fault"] * 2
        assert linux.complaints() == []


@pytest.mark.parametrize("el2", [True, False], ids=["EL2", "EL1"])
def test_a_start_below_el3_still_boots(el2):
    qemu = Virt(cores=2, el2=el2).start(
        *["-bios", image("qemu-a53"), "-kernel", ARM64.image],
        *["-initrd", initramfs(ARM64), "-append", command_line()],
    )
    with Linux(qemu) as linux:
        assert "EL3" in linux.boot_log
        assert linux.probe() == ["fault"] * 2
        assert linux.complaints() == []


def test_more_cores_than_it_serves_still_boots():
    with virt(cores=10, gic=3).boot() as linux:
        assert "only the first 8" in linux.boot_log
        assert linux.probe() == ["counting"] * 8


def test_damaged_options_boot_with_the_counters_closed():
    content = image("qemu-a53").read_bytes()
    damaged = file_with(flipped(content, content.index(BLOCK_MAGIC) + 40))
    with Virt(damaged, cores=1).boot() as linux:
        assert "options block is damaged" in linux.boot_log
        assert linux.probe() == ["fault"]


def test_damaged_firmware_is_named():
    content = image("qemu-a53").read_bytes()
    # In a message that this boot does not print, so that the code still runs.
    damaged = file_with(flipped(content, content.index(b"unpack it with")))
    assert "image is damaged" in first_message(Virt(damaged, cores=1).start_linux())


def test_a_truncated_next_stage_gives_way_to_the_kernel():
    whole = image("qemu-a53", "--next", ARM64.image).read_bytes()
    with Virt(file_with(whole[: len(whole) // 2]), cores=1).boot() as linux:
        assert "image is damaged" in linux.boot_log
        monitor.check_counting(linux, 1)


def test_quiet_silences_the_banner_but_not_errors():
    with virt("--quiet").boot() as linux:
        assert "pmuboot" not in linux.boot_log
        monitor.check_counting(linux, 1)
    assert "no kernel" in first_message(virt("--quiet").start())
