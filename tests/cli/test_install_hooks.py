"""At every instant of an update, the kernel that would boot without pmuboot boots."""

import dataclasses
import re

import pytest

from harness import systems
from harness.cards import fill, inspect, kernel, read_by, snapshot, tree
from harness.commands import pmuboot, run
from harness.debian_root import DebianRoot
from harness.systems import NEW, OLD, Boot, stock, wrapped

PIS = [systems.DebianPi5, systems.RaspberryPiOs, systems.Ubuntu24, systems.Ubuntu26]
MENUS = [systems.UBootMenu, systems.Jetson, systems.Arch, systems.Alpine]


def during(system):
    boots = map(system.boots, system.root.instants())
    return [dataclasses.replace(boot, under_pmuboot=False) for boot in boots]


@pytest.mark.parametrize("kind", [*PIS, systems.DebianPi4Sharing, *MENUS])
def test_an_install_follows_the_kernel_and_an_uninstall_is_final(kind, tmp_path):
    system, control = kind(tmp_path / "system"), kind(tmp_path / "control")
    before = system.state()
    system.install("--dry-run")
    assert system.state() == before
    system.install()
    assert "nothing to do" in system.install()
    system.root.sh("pmuboot uninstall")
    assert system.state() == before

    system.install("--access", "read", "--event", "0x11", "--divider", "--lock", "--quiet")
    assert system.boots() == wrapped(OLD)
    options = inspect(system.files(system.root.boot)[0])
    for each in system, control:
        assert "hook failed" not in each.add(NEW)
    assert (system.boots(), control.boots()) == (wrapped(NEW), stock(NEW))
    sizes = {"image_bytes": 0, "next_bytes": 0}
    assert inspect(system.files(system.root.boot)[0]) | sizes == options | sizes
    for each in system, control:
        each.go_back()
    assert system.boots() == wrapped(OLD)
    assert during(system) == during(control) != []

    system.root.sh("pmuboot uninstall")
    for part in "etc", "boot":
        assert snapshot(system.root.path / part) == snapshot(control.root.path / part)


@pytest.mark.parametrize("kind", [systems.RaspberryPiOs, systems.UBootMenu, systems.Jetson])
def test_a_hook_that_fails_leaves_the_stock_kernel_and_the_next_one_recovers(kind, tmp_path):
    system = kind(tmp_path)
    system.install()
    said = system.add(NEW, b"\x7fELF Linux version " + NEW.encode())
    assert "ELF" in said and "the stock kernel will boot" in said
    assert system.boots() == stock(NEW)
    system.add(NEW)
    assert system.boots() == wrapped(NEW)

    system.root.pmuboot.unlink()
    assert "a hook failed" in system.add(NEW, kernel(NEW + "+1"))
    assert system.boots() == Boot(NEW + "+1", NEW)
    assert b"/pmuboot-" not in snapshot(system.root.boot).get("extlinux/extlinux.conf", b"")


def test_another_hook_that_fails_leaves_no_stale_kernel(tmp_path):
    system = systems.RaspberryPiOs(tmp_path)
    system.install()
    system.root.program("z60-broken", "exit 1", "etc/kernel/postinst.d")
    with pytest.raises(AssertionError, match="z60-broken exited"):
        system.add(NEW)
    assert system.boots() == wrapped(NEW)


@pytest.mark.parametrize(
    ("kind", "name", "meanwhile"),
    [
        (systems.RaspberryPiOs, "firmware/kernel_2712.img", Boot("mine", OLD)),
        (systems.Jetson, "Image", wrapped(OLD)),
    ],
)
def test_a_kernel_copied_by_hand_is_wrapped_at_shutdown(kind, name, meanwhile, tmp_path):
    system = kind(tmp_path)
    system.install()
    fill(system.root.boot, {name: kernel("mine")})
    assert system.boots() == meanwhile
    system.root.run_unit("renew", "ExecStop")
    assert system.boots() == Boot("mine", OLD, True)
    system.root.sh("pmuboot uninstall")
    assert (system.root.boot / name).read_bytes() == kernel("mine")


def test_a_hook_with_nothing_to_do_writes_no_kernel_again(tmp_path):
    for kind in systems.RaspberryPiOs, systems.Jetson:
        system = kind(tmp_path / kind.__name__)
        system.install()
        image = system.files(system.root.boot)[0]
        before = system.state(), image.stat().st_mtime_ns
        system.root.apt(system.root.deb("other", {"usr/share/other": b""}, {}))
        assert (system.state(), image.stat().st_mtime_ns) == before


def test_flash_kernels_backup_is_stock_even_if_no_kernel_hook_came_first(tmp_path):
    system = systems.Ubuntu24(tmp_path)
    card = system.root.boot / "firmware"
    original = (card / "vmlinuz").read_bytes()
    system.install()
    system.root.apt(system.root.deb("firmware", {}, {"postinst": "dpkg-trigger flash-kernel"}))
    assert system.boots() == wrapped(OLD) and (card / "vmlinuz.bak").read_bytes() == original


def test_a_backup_of_the_boot_folder_is_no_install(tmp_path):
    system = systems.RaspberryPiOs(tmp_path)
    settings = tree(tmp_path / "etc")
    system.install()
    run("cp", "-a", system.root.boot / "firmware", system.root.boot / "firmware.bak")
    backup = snapshot(system.root.boot / "firmware.bak")
    system.add(NEW)
    system.root.sh("pmuboot uninstall")
    assert (snapshot(system.root.boot / "firmware.bak"), tree(tmp_path / "etc")) == (
        backup,
        settings,
    )


def test_an_uninstall_that_has_only_the_card_is_final(tmp_path):
    system = systems.DebianPi5(tmp_path)
    system.install()
    system.root.update_initramfs(OLD)
    assert system.boots() == wrapped(OLD)
    pmuboot("uninstall", system.root.boot / "firmware")
    system.add(NEW)
    assert system.boots() == stock(NEW)


@pytest.mark.parametrize("kind", [systems.RaspberryPiOs, systems.Jetson])
def test_the_printed_way_to_recover_is_final_too(kind, tmp_path):
    system = kind(tmp_path)
    folder = system.root.boot / ("firmware" if kind is systems.RaspberryPiOs else "")
    (advice,) = re.findall("if the machine does not boot, (.*)", system.install())
    for old, new in re.findall(r"rename (\S+) to (\S+)", advice):
        (folder / old).rename(folder / new)
    for name in re.findall(r"pmuboot-\S+", advice.partition("delete")[2]):
        (folder / name).unlink()
    system.root.run_unit("renew", "ExecStop")
    assert system.boots() == stock(OLD)


def test_the_line_follows_a_menu_that_the_user_has_made_anew(tmp_path):
    system = systems.UBootMenu(tmp_path)
    system.install()
    system.root.sh("echo U_BOOT_PARAMETERS=mine >>/etc/default/u-boot; u-boot-update")
    assert system.boots() == wrapped(OLD)
    menu = (system.root.boot / "extlinux/extlinux.conf").read_text()
    assert " mine\n" in menu.partition("label without-pmuboot")[2].partition(": end")[0]


@pytest.mark.parametrize("custom", [None, b"", b"[pi3]\ngpu_mem=16\n"])
def test_a_stub_lasts_through_debians_hook_only_with_root(custom, tmp_path):
    root = DebianRoot(tmp_path, "raspi-firmware")
    card = root.boot / "firmware"
    fill(tmp_path, {} if custom is None else {"etc/default/raspi-firmware-custom": custom})
    root.add_kernel(OLD)
    settings = tree(tmp_path / "etc")

    said = pmuboot("install", "--board", "rpi4", card).stdout
    assert re.search(r"^note: .*generated.*/etc/default/raspi-firmware-custom", said, re.M)
    assert tree(tmp_path / "etc") == settings
    root.update_initramfs(OLD)
    assert "armstub" not in read_by(card, "pi4")

    for board in "rpi4", "rpi3":
        assert "generated" not in pmuboot("install", "--board", board, "--root", tmp_path).stdout
    for change in root.add_kernel, root.update_initramfs, root.remove_kernel:
        change(NEW)
        assert read_by(card, "pi4")["armstub"] == "pmuboot-rpi4.bin"
        assert read_by(card, "pi02")["armstub"] == "pmuboot-rpi3.bin"
    assert "nothing to do" in pmuboot("install", "--board", "rpi4", "--root", tmp_path).stdout

    root.sh("pmuboot uninstall")
    assert tree(tmp_path / "etc") == settings
    uninstalled = snapshot(card)
    root.update_initramfs(OLD)
    assert "armstub" not in read_by(card, "pi4")
    if custom != b"":
        assert snapshot(card) == uninstalled
