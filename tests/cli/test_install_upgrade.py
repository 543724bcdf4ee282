"""What release 0.1.1 installed is taken over, or removed byte for byte, its hooks included."""

import shutil

import pytest

from harness import systems
from harness.cards import inspect, released_system, snapshot, tree
from harness.commands import pmuboot
from harness.systems import NEW, OLD, wrapped

OPTIONS = {
    "pi5": "--access read",
    "pi5-try": "--try",
    "pi4-try": "--try",
    "debian-pi4": "",
    "debian-pi4-share": "--share --access read",
    "menu": "--access read",
    "grub": "",
    "grub-try": "--try",
    "systemd-boot": "",
}


def contents(root):
    files, paths = tree(root)
    return files, {path.relative_to(root) for path in paths}


@pytest.mark.parametrize("name", OPTIONS)
def test_it_is_removed(name, tmp_path):
    original, installed = released_system(name, tmp_path)
    assert contents(installed) != contents(original)
    pmuboot("uninstall", "--root", installed)
    assert contents(installed) == contents(original)


@pytest.mark.parametrize("name", OPTIONS)
def test_it_is_replaced_by_what_a_fresh_install_makes(name, tmp_path):
    original, installed = released_system(name, tmp_path)
    fresh = shutil.copytree(original, tmp_path / "fresh")
    for root in installed, fresh:
        pmuboot("install", *OPTIONS[name].split(), "--root", root)
    assert snapshot(installed) == snapshot(fresh)
    pmuboot("uninstall", "--root", installed)
    assert contents(installed) == contents(original)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("pi5", systems.RaspberryPiOs), ("menu", systems.UBootMenu)],
)
def test_its_hook_hands_over_at_the_next_kernel_and_the_options_stay(name, kind, tmp_path):
    _, installed = released_system(name, tmp_path)
    system = kind(tmp_path / "system")
    for part in "etc", "boot":
        shutil.copytree(installed / part, system.root.path / part, dirs_exist_ok=True)
    assert system.boots() == wrapped(OLD)
    system.add(NEW)
    assert system.boots() == wrapped(NEW)
    assert inspect(system.files(system.root.boot)[0])["access"] == "read"
    assert not any(
        b"sed -i" in text
        for name, text in snapshot(system.root.path / "etc").items()
        if "pmuboot" in name
    )
    system.root.sh("pmuboot uninstall")
    left = snapshot(system.root.path / "etc") | snapshot(system.root.boot)
    assert [name for name, content in left.items() if b"pmuboot" in name.encode() + content] == []
