"""Boot scripts: Debian's U-Boot starts the stock kernel under the monitor, or else without it."""

import gzip
import struct
from dataclasses import replace

import pytest

from harness.boot_scripts import KINDS, ONE_CORE, SCRIPTS, START, ScriptSystem, compile_script
from harness.cards import fill, inspect, kernel, snapshot, tree
from harness.commands import pmuboot

OLD, NEW = "6.1.0-9-arm64", "6.1.0-10-arm64"
MIB = 1 << 20


def installed(path, kind="armbian-rockchip", image=None, virt=ONE_CORE):
    system = ScriptSystem(path, kind, virt)
    system.add(OLD, image)
    system.install()
    return system


def large_kernel(size):
    """The stand-in at the end of a file: it runs only if the file's two ends are in place."""
    stand_in = kernel(OLD).ljust(4096, b"\0")
    header = bytearray(stand_in[:64])
    struct.pack_into("<I12xQ", header, 0, 0x1400_0000 | (size - 4096) // 4, size)
    return bytes(header).ljust(size - 4096, b"\0") + stand_in


@pytest.mark.parametrize("kind", KINDS)
def test_the_monitor_follows_an_upgrade_with_no_copy_and_no_hook(kind, tmp_path):
    system = ScriptSystem(tmp_path, kind)
    system.add(OLD)
    before = tree(tmp_path / "etc"), tree(system.boot)
    system.install("--access", "read")
    assert set(snapshot(system.boot)) - set(before[1][0]) == {"pmuboot.scr"}
    hook = {"flash-kernel/preboot.d/zzz-pmuboot"} if system.is_flash_kernel else set()
    assert set(snapshot(tmp_path / "etc")) - set(before[0][0]) == hook
    assert inspect(system.boot / "pmuboot.scr")["access"] == "read"
    assert "nothing to do" in system.install("--access", "read")
    pmuboot("uninstall", "--root", tmp_path)
    assert (tree(tmp_path / "etc"), tree(system.boot)) == before

    system.install()
    system.add(NEW)
    assert system.boots() == (NEW, True)
    assert "nothing to do" in system.install()
    pmuboot("uninstall", "--root", tmp_path)
    left = snapshot(tmp_path / "etc") | snapshot(system.boot)
    assert [name for name, content in left.items() if b"pmuboot" in name.encode() + content] == []


@pytest.mark.parametrize("kind", ["dietpi", "flash-kernel"])
def test_without_a_whole_image_the_stock_kernel_boots(kind, tmp_path):
    system = installed(tmp_path, kind)
    image = system.boot / "pmuboot.scr"
    damaged = bytearray(image.read_bytes())
    damaged[4096] ^= 0xFF
    image.write_bytes(damaged)
    assert system.boots(verify="n") == (OLD, False)
    image.unlink()
    assert system.boots() == (OLD, False)


def test_a_source_that_is_compiled_again_keeps_the_monitor(tmp_path):
    system = installed(tmp_path)
    compile_script(system.boot, "echo edited\n" + (system.boot / "boot.cmd").read_text())
    assert system.boots() == (OLD, True)


@pytest.mark.parametrize(
    ("environment", "stays"),
    [
        ({"ramdisk_addr_r": "0x40c00000"}, True),
        ({"kernel_addr_r": "0x40480000", "pxefile_addr_r": "0x40e00000"}, True),
        ({"initrd_high": "0x40b00000"}, True),
        ({"pxefile_addr_r": "0x40500000", "kernel_addr_c": "0x45480000"}, True),
        ({"pxefile_addr_r": "0x40500000"}, False),
        ({"pxefile_addr_r": "0x40300100"}, False),
        ({"pxefile_addr_r": ""}, False),
    ],
    ids=[
        "the initrd straight after the kernel",
        "our image just past a kernel that must move",
        "a limit that would put the initrd on the kernel",
        "one scratch address within the kernel",
        "all within the kernel",
        "none aligned",
        "none at all",
    ],
)
@pytest.mark.parametrize("u_boot", START)
def test_any_layout_of_memory_boots(u_boot, environment, stays, tmp_path):
    size = (9 if "kernel_addr_r" in environment else 8) * MIB
    system = installed(tmp_path, image=large_kernel(size))
    system.u_boot = u_boot
    assert system.boots(**environment) == (OLD, stays)


def test_a_gzipped_kernel_is_unpacked_as_booti_would(tmp_path):
    system = installed(tmp_path, "flash-kernel", gzip.compress(kernel(OLD)))
    room = {"kernel_comp_addr_r": "0x4a000000", "kernel_comp_size": "0x100000"}
    assert system.boots(**room) == (OLD, True)
    assert system.boots(**room, pxefile_addr_r="") == (OLD, False)


def test_with_no_el2_the_kernel_still_starts(tmp_path):
    system = installed(tmp_path, "armbian-sunxi", virt=replace(ONE_CORE, el2=False))
    assert system.boots() == (OLD, True)


RELEASED_LINES = {
    "armbian-rockchip": "if test -e a b Image.pmuboot; then\n\tload a b c Image.pmuboot\nfi\n",
    "flash-kernel": "if test -e a b pmuboot-${fk_kvers}; then\n  booti c\nfi\n",
}


@pytest.mark.parametrize("kind", RELEASED_LINES)
@pytest.mark.parametrize("take_over", [True, False], ids=["install", "uninstall"])
def test_what_release_0_1_1_installed_is_taken_over_or_removed(kind, take_over, tmp_path):
    system = ScriptSystem(tmp_path, kind)
    system.add(OLD)
    settings, files = snapshot(tmp_path / "etc"), set(snapshot(system.boot))
    lines = f"# pmuboot armv8-el2: begin\n{RELEASED_LINES[kind]}# pmuboot armv8-el2: end\n"
    if system.is_flash_kernel:
        copy = f"pmuboot-{OLD}"
        fill(tmp_path, {"etc/flash-kernel/preboot.d/pmuboot": lines.encode()})
        system.configure(OLD)
    else:
        copy = "Image.pmuboot"
        compile_script(system.boot, SCRIPTS[kind].replace("Image\n", f"Image\n{lines}"))
    record = f"options --access full --latch on\nfile {copy}\n"
    fill(system.boot, {copy: kernel("stale"), "pmuboot-armv8-el2.list": record.encode()})
    for folder in "kernel/preinst.d", "kernel/postinst.d", "initramfs/post-update.d":
        system.root.program("zzz-pmuboot", "exit 1", f"etc/{folder}")

    if take_over:
        system.install()
        assert not (system.boot / copy).exists()
        system.add(NEW)
        assert system.boots() == (NEW, True)
    pmuboot("uninstall", "--root", tmp_path)
    assert snapshot(tmp_path / "etc") == settings
    assert files <= set(snapshot(system.boot))
    left = snapshot(system.boot).items()
    assert [name for name, content in left if b"pmuboot" in name.encode() + content] == []


@pytest.mark.parametrize(
    ("files", "text", "cause"),
    [
        ({}, "load mmc 0 $k uImage\nbootm $k\n", "no booti"),
        ({}, "run load_all\nbooti $k $r $f\n", "no booti"),
        ({}, "load mmc 0 $k Image\n" + "booti $k\n" * 17, "more than 16"),
        ({"boot.scr": b"\xd0\x0d\xfe\xed"}, "", "not a legacy"),
        ({"pmuboot.scr": b"the user's"}, SCRIPTS["dietpi"], "in the way"),
    ],
    ids=["bootm", "hidden loads", "too many", "FIT", "in the way"],
)
def test_a_script_that_cannot_be_served_is_left_alone(files, text, cause, tmp_path):
    compile_script(tmp_path, text or "echo\n")
    fill(tmp_path, files)
    before = snapshot(tmp_path)
    done = pmuboot("install", "--board", "armv8-el2", tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr and "pmuctl run" in done.stderr
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == before
