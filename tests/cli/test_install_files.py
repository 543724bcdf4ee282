"""No file is lost or left behind: by two commands at once, a killed one, a full disk or an
upgrade from an earlier release."""

import fcntl
import itertools
import os
import shutil
import subprocess
from unittest.mock import ANY

import pytest

from harness.assets import ROOT, shipped
from harness.cards import fill, inspect, kernel, snapshot, tree
from harness.commands import pmuboot, run
from harness.debian_root import in_namespace

RELEASED = ROOT / "tests/support/fixtures/version-1"
MENU = b"label a\n linux /Image\n"
FOLDERS = {
    "rpi3": {"config.txt": b"arm_64bit=1\n", "kernel8.img": kernel()},
    "rpi5": {"config.txt": b"", "kernel8.img": kernel()},
    "armv8-el2": {"extlinux/extlinux.conf": MENU, "Image": kernel()},
    "uefi": {"EFI/debian/grub.cfg": b"source custom.cfg\n", "EFI/debian/custom.cfg": b"a\n"},
}


@pytest.mark.parametrize("board", FOLDERS)
def test_a_command_looks_at_the_folder_only_once_the_other_is_done(board, tmp_path):
    folder = tmp_path
    fill(folder, FOLDERS[board])
    pmuboot("install", "--board", board, folder)
    installed = snapshot(folder)
    other = os.open(folder, os.O_RDONLY)
    fcntl.flock(other, fcntl.LOCK_EX)
    command = [shipped("pmuboot"), "install", "--board", board, folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
        try:
            assert b"waiting for another command" in waiting.stderr.readline()
            # The other command is an uninstall.
            for name in installed:
                (folder / name).unlink()
            fill(folder, FOLDERS[board])
        finally:
            os.close(other)
        assert waiting.wait(60) == 0
    assert snapshot(folder) == installed


@pytest.mark.parametrize("board", FOLDERS)
def test_what_a_killed_command_left_is_swept_up(board, tmp_path):
    files = fill(tmp_path, FOLDERS[board] | {".pmuboot-notes": b"mine", ".pmubootrc": b"mine"})
    before = tree(tmp_path)
    pmuboot("install", "--board", board, tmp_path)
    touched = {name for name, content in snapshot(tmp_path).items() if files.get(name) != content}
    for name in touched:
        (tmp_path / name).with_name(".pmubootA1b2C3").write_bytes(b"half")
    assert "killed" in pmuboot("uninstall", "--board", board, tmp_path).stdout
    assert tree(tmp_path) == before


def on_a_small_disk(folder, script):
    """Runs `script` on a copy of `folder` on 8 MiB, and gives what it printed and left there."""
    disk, result = folder.with_name("disk"), folder.with_name("result")
    disk.mkdir()
    frame = f"""
        mount -t tmpfs -o size=8m none "$2"; cp -r "$1/." "$2"; cd "$2"; pmuboot=$4
        leave() {{ head -c "$1" /dev/zero >spare; cat /dev/zero >filler 2>&- || rm spare; }}
        {script}
        rm filler; cp -r . "$3"
    """
    return in_namespace(frame, folder, disk, result, shipped("pmuboot")).stderr, snapshot(result)


@pytest.mark.parametrize("board", FOLDERS)
def test_uninstall_needs_no_free_space(board, tmp_path):
    files = fill(tmp_path / "boot", FOLDERS[board])
    script = f"$pmuboot install --board {board} .; leave 0; $pmuboot uninstall ."
    assert on_a_small_disk(tmp_path / "boot", script)[1] == files


def test_nor_does_it_with_lines_added_below_ours(tmp_path):
    files = fill(tmp_path / "boot", FOLDERS["rpi3"])
    script = "$pmuboot install --board rpi3 .; echo a=1 >>config.txt; leave 0; $pmuboot uninstall ."
    left = on_a_small_disk(tmp_path / "boot", script)[1]
    assert left == files | {"config.txt": b"arm_64bit=1\na=1\n"}


@pytest.mark.parametrize("board", FOLDERS)
def test_an_install_that_runs_out_of_space_leaves_nothing(board, tmp_path):
    files = fill(tmp_path / "boot", FOLDERS[board])
    script = f"leave 4096; if $pmuboot install --board {board} .; then exit 1; fi"
    said, left = on_a_small_disk(tmp_path / "boot", script)
    assert "No space left" in said and left == files


def test_an_uninstall_that_is_killed_on_a_full_disk_is_finished_by_the_next(tmp_path):
    files = fill(tmp_path / "boot", FOLDERS["rpi3"])
    script = f"""$pmuboot install --board rpi3 .; echo a=1 >>config.txt; leave 0
        if {" ".join(killed_at("ftruncate", 1))} $pmuboot uninstall .; then exit 1; fi
        $pmuboot uninstall ."""
    left = on_a_small_disk(tmp_path / "boot", script)[1]
    assert left == files | {"config.txt": b"arm_64bit=1\na=1\n"}


@pytest.mark.parametrize("board", ["rpi5", "armv8-el2"])
def test_an_install_that_fails_leaves_the_one_before_it(board, tmp_path):
    fill(tmp_path / "boot", FOLDERS[board])
    pmuboot("install", "--board", board, "--access", "read", tmp_path / "boot")
    script = f"leave 65536; if $pmuboot install --board {board} --access full .; then exit 1; fi"
    said, left = on_a_small_disk(tmp_path / "boot", script)
    assert "No space left" in said and left == snapshot(tmp_path / "boot")


@pytest.mark.parametrize("board", ["rpi5", "armv8-el2"])
def test_a_hook_on_a_full_disk_deselects_and_makes_room(board, tmp_path):
    files = fill(tmp_path / "boot", FOLDERS[board])
    script = f"""mkdir -p ../root/boot; mount --bind . ../root/boot
        $pmuboot install --board {board} --root ../root; leave 0
        $pmuboot install --hook=kernel --root ../root"""
    left = on_a_small_disk(tmp_path / "boot", script)[1]
    assert left == files | {f"pmuboot-{board}.list": ANY}


def killed_at(call, nth):
    """The start of a command that is killed as it makes a system call for the nth time."""
    return ["strace", "-o/dev/null", f"-etrace={call}", f"-einject={call}:signal=KILL:when={nth}"]


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize("board", ["rpi5", "armv8-el2", "uefi"])
def test_a_kill_after_any_step_leaves_a_kernel_and_then_no_trace(board, command, tmp_path):
    fill(tmp_path / "boot", FOLDERS[board])
    before = tree(tmp_path)
    words = ["--board", board, "--root", tmp_path]
    for nth in itertools.count(1):
        if command == "uninstall":
            pmuboot("install", *words)
        done = run(*killed_at("fsync", nth), shipped("pmuboot"), command, *words, check=False)
        now = snapshot(tmp_path / "boot")
        assert all(content in now[name] for name, content in FOLDERS[board].items())
        assert (
            b"/pmuboot-Image" not in now.get("extlinux/extlinux.conf", b"")
            or "pmuboot-Image" in now
        )
        pmuboot("uninstall", *words)
        assert tree(tmp_path) == before, nth
        if done.returncode == 0:
            break
    assert nth > 1


@pytest.mark.parametrize(("board", "name"), [("rpi3", "config.txt"), ("rpi5", "kernel8.img")])
def test_a_file_that_is_changed_keeps_its_owner_and_mode(board, name, tmp_path):
    fill(tmp_path, FOLDERS[board])
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getgroups()[-1])
    os.chown(tmp_path / name, *owner)
    (tmp_path / name).chmod(0o640)
    for command in "install", "uninstall":
        pmuboot(command, "--board", board, tmp_path)
        found = (tmp_path / name).stat()
        assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (*owner, 0o640)


UNUSUAL = {
    "grown past the limit": (b"#" * ((1 << 20) - 1) + b"\n", b""),
    "a carriage return since": (b"", b"a=1\rb=2\n"),
    "a loop of includes since": (b"", b"include config.txt\n"),
}


@pytest.mark.parametrize(("text", "added"), UNUSUAL.values(), ids=UNUSUAL)
def test_a_config_txt_that_install_would_refuse_can_still_be_uninstalled(text, added, tmp_path):
    fill(tmp_path, {"config.txt": text})
    pmuboot("install", "--board", "rpi3", tmp_path)
    fill(tmp_path, {"config.txt": (tmp_path / "config.txt").read_bytes() + added})
    pmuboot("uninstall", "--board", "rpi3", tmp_path)
    assert snapshot(tmp_path) == {"config.txt": text + added}


OF_VERSION_1 = {
    ".": {"rpi3": "pmuboot-rpi3.bin"},
    "two-pis": {"rpi3": "pmuboot-rpi3.bin", "rpi1": "pmuboot-rpi1.bin"},
}


def unordered(folder):
    """The files' lines. Which board's come first in config.txt does not matter."""
    remark = b", after a newline that was missing"
    files = snapshot(folder).items()
    return {name: sorted(data.replace(remark, b"").splitlines()) for name, data in files}


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("name", OF_VERSION_1)
def test_what_version_1_installed_is_upgraded_and_restored(name, upgrade, tmp_path):
    old, fresh = tmp_path / "old", tmp_path / "fresh"
    shutil.copytree(RELEASED / name / "installed", old)
    shutil.copytree(RELEASED / name / "original", fresh)
    for board, file in OF_VERSION_1[name].items() if upgrade else []:
        for folder in old, fresh:
            pmuboot("install", "--board", board, "--divider", "--access=full", folder)
        assert inspect(old / file)["divider"]
    assert not upgrade or unordered(old) == unordered(fresh)
    for board in OF_VERSION_1[name]:
        pmuboot("uninstall", "--board", board, old)
    assert snapshot(old) == snapshot(RELEASED / name / "original")
