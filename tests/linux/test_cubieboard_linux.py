"""Debian's SPL, the monitor, Debian's U-Boot and Debian's kernel on QEMU's cubieboard."""

import re

import pytest

from harness import cubieboard, monitor, u_boot
from harness.armv7 import SUNIDEN, GdbStub, check_pmuctl_toggle
from harness.assets import ARMHF, file_with, shipped
from harness.commands import image
from harness.cubieboard import SPL_ON_CARD, U_BOOT_ON_CARD, stock
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.pmuctl import doctor, tools

MONITOR_LIMIT, SRAM_END = 0x5000, 0x8000


def wrapped(*options):
    return image("cubieboard", "--next", stock(), *options)


def boot(boot_loader, *arguments, overlay=True, files=None):
    """From an extlinux entry, as the board's page says."""
    entry = "label linux\n linux /vmlinuz\n initrd /initrd\n fdt /board.dtb\n"
    entry += " fdtoverlays /cubieboard.dtbo\n" * overlay + f" append {command_line('ttyS0')}\n"
    on_card = {
        "vmlinuz": ARMHF.image,
        "initrd": initramfs(ARMHF, tools(ARMHF) | (files or {})),
        "board.dtb": ARMHF.dtb("sun4i-a10-cubieboard.dtb"),
        "cubieboard.dtbo": shipped("overlays/cubieboard.dtbo"),
        "extlinux/extlinux.conf": file_with(entry.encode()),
    }
    card = cubieboard.card(boot_loader, files=on_card)
    return Linux(u_boot.boot(cubieboard.start(card, *arguments)))


class TestDefaultImage:
    @pytest.fixture(scope="class")
    @classmethod
    def stub(cls):
        return GdbStub()

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls, stub):
        with boot(wrapped(), *stub.arguments, files=monitor.module_file(ARMHF)) as linux:
            yield linux

    def test_the_monitor_comes_between_the_spl_and_u_boot(self, linux):
        stages = re.findall(r"^(U-Boot SPL|pmuboot:|U-Boot) ", linux.boot_log, re.MULTILINE)
        assert stages == ["U-Boot SPL", "pmuboot:", "U-Boot"]
        assert "cubieboard, 1 core, cycles and 4 event counters" in linux.boot_log

    def test_user_space_counts_with_no_module(self, linux):
        assert linux.check("cat /proc/modules") == ""
        monitor.check_perf_is_refused(linux, 1)
        assert linux.probe("counters") == ["4"]
        assert doctor(linux)["cores"][0]["counting"]

    def test_linux_is_non_secure_with_floating_point(self, linux, stub):
        assert stub.read_back("SCR")[0] & 1
        assert stub.read_back("SDER") == [SUNIDEN]
        assert "neon" in linux.check("grep Features /proc/cpuinfo")

    def test_pmuctl_toggles_access_by_smc(self, linux):
        check_pmuctl_toggle(linux, 1)


def test_without_the_monitor_a_read_faults():
    with boot(stock()) as linux:
        assert linux.probe() == ["fault"]


def test_without_the_overlay_the_counters_stand_still_and_doctor_names_it():
    with boot(wrapped(), overlay=False) as linux:
        assert linux.probe() == ["frozen"]
        assert "overlay" in doctor(linux)["cores"][0]["remedy"]


def test_a_wrapped_u_boot_img_boots_under_the_cards_own_spl_with_its_options():
    plain = file_with(stock().read_bytes()[U_BOOT_ON_CARD - SPL_ON_CARD :])
    options = ["--access", "off", "--secure-counting", "off"]
    card, stub = (
        cubieboard.card(image("cubieboard", "--next", plain, *options), U_BOOT_ON_CARD),
        GdbStub(),
    )
    with u_boot.boot(cubieboard.start(card, *stub.arguments), "") as qemu:
        assert "access off" in qemu.output
        assert stub.read_back("SDER") == [0]
        assert stub.read_back("PMUSERENR") == [0]


def test_u_boots_first_stack_stays_clear_of_the_monitor():
    """U-Boot starts with its heap and stack at the top of the same SRAM, which QEMU zeroes."""
    stub = GdbStub()
    qemu = cubieboard.start(cubieboard.card(wrapped()), *stub.arguments)
    with u_boot.boot(qemu, ""), stub.stopped() as debugger:
        above = debugger.read(MONITOR_LIMIT, SRAM_END - MONITOR_LIMIT)
    lowest = SRAM_END - len(above.lstrip(b"\0"))
    assert MONITOR_LIMIT + 1024 <= lowest < SRAM_END


def test_started_non_secure_it_says_so_and_goes_on():
    """The copy that the SPL loaded is still in DRAM, and U-Boot now runs Non-secure."""
    with u_boot.boot(cubieboard.start(cubieboard.card(wrapped())), "go 0x49ffa000") as qemu:
        qemu.expect("pmuboot: not started in Secure state")
        qemu.expect("^U-Boot 20")


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        (b"\x7fPMUBOOT", "options block is damaged.*the counters stay closed"),
        (b"Hit any key", "what it carries has the wrong checksum"),
        (b"not started in Secure", "the firmware has the wrong checksum: no monitor"),
    ],
    ids=["options", "u-boot", "firmware"],
)
def test_damage_is_named_and_u_boot_still_starts(marker, message):
    content = bytearray(wrapped().read_bytes())
    content[content.index(marker) + 1] ^= 1
    with cubieboard.start(cubieboard.card(file_with(content))) as qemu:
        qemu.expect(f"^pmuboot: .*{message}")
        qemu.expect("^U-Boot 20")
