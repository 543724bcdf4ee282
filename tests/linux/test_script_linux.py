"""Debian's kernels under the monitor that a boot script starts.

`make boot-scripts` upgrades every kind of script, and `make test` the two that differ most.
"""

import os

import pytest

from harness import monitor, u_boot
from harness.assets import ARM64, ARM64_BACKPORTS, fetched, scratch
from harness.boot_scripts import KINDS, ScriptSystem, compile_script
from harness.cards import snapshot
from harness.commands import pmuboot
from harness.disk import boot_disk
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.pi import ONE_THREAD, PI_3
from harness.qemu import Qemu, load

OLD, NEW = "6.1.0-arm64", "6.12.0-arm64"
UPGRADED = KINDS if os.environ.get("EVERY_SCRIPT") else ["armbian-sunxi", "flash-kernel"]


def package(kernel, version):
    return version, kernel.image.read_bytes(), initramfs(kernel, {"/for": version}).read_bytes()


@pytest.mark.parametrize("kind", UPGRADED)
def test_before_during_and_after_an_upgrade_a_kernel_counts_with_its_own_initrd(kind, tmp_path):
    def check_boots(version):
        with Linux(system.start()) as linux:
            assert linux.check("uname -r").startswith(version.partition("0-")[0])
            assert linux.check("cat /for") == version
            monitor.check_counting(linux, 1)

    system = ScriptSystem(tmp_path, kind)
    system.add(*package(ARM64, OLD))
    system.install()
    check_boots(OLD)
    system.unpack(*package(ARM64_BACKPORTS, NEW))
    check_boots(OLD)
    system.configure(NEW)
    check_boots(NEW)


def test_control_the_same_script_without_pmuboot_faults(tmp_path):
    system = ScriptSystem(tmp_path, "armbian-sunxi")
    system.add(*package(ARM64, OLD))
    with Linux(system.start()) as linux:
        assert linux.probe() == ["fault"]


def test_on_a_pi_3_whose_u_boot_loads_its_own_tree_perf_cannot_close_a_core():
    """QEMU's card is too slow for a kernel, so that load fails and finds the file in RAM."""
    folder, initrd = scratch("boot"), initramfs(ARM64)
    compile_script(
        folder,
        f"""setenv bootargs {command_line("ttyS1")}
        load mmc 0 0xc080000 Image
        load mmc 0 0x9000000 initrd
        load mmc 0 ${{fdt_addr_r}} tree.dtb
        booti 0xc080000 0x9000000:{initrd.stat().st_size:x} ${{fdt_addr_r}}
        """,
    )
    pmuboot("install", "--board", "armv8-el2", folder)
    files = {name: folder / name for name in snapshot(folder)}
    card = boot_disk({**files, "tree.dtb": ARM64.dtb(PI_3.packaged_tree)})
    qemu = Qemu(
        *["-M", "raspi3b", *ONE_THREAD, "-dtb", ARM64.dtb(PI_3.packaged_tree)],
        *["-kernel", fetched("u-boot/rpi_arm64/u-boot.bin")],
        *["-drive", f"if=sd,format=raw,file={card}"],
        *[*load(ARM64.image, 0xC08_0000), *load(initrd, 0x900_0000)],
        serial=1,
    )
    with Linux(u_boot.boot(qemu, "run bootcmd_mmc0")) as linux:
        assert linux.probe() == ["counting"] * 4
        assert linux.probe("perf-raw 17") == ["ENOENT"] * 4
        assert linux.probe() == ["counting"] * 4
