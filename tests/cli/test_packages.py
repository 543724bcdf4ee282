"""The Debian packages, as dpkg installs and removes them on a scratch root."""

import os
import re
import shutil

import pytest

from harness.assets import ROOT, TARGET, scratch, shipped
from harness.cards import inspect, released_system
from harness.commands import pmuboot, run

ARCHES = {"arm64": ("aarch64", "aarch64-linux-gnu"), "armhf": ("armv7", "arm-linux-gnueabihf")}
STOCK_CARD = ROOT / "tests/support/fixtures/version-1/original"
INSTALLED_CARD = ROOT / "tests/support/fixtures/version-1/installed"

pytestmark = pytest.mark.parametrize("arch", ARCHES)


def version():
    return pmuboot("--version").stdout.split()[1]


def package(arch):
    return shipped(f"pmuboot_{version()}_{arch}.deb")


def dpkg(root, *arguments):
    """The package's scripts run on the host, and find the host's build of the command."""
    path = f"PATH={shipped('pmuboot').parent}:{os.environ['PATH']}:/usr/sbin:/sbin"
    forced = "--force-script-chrootless,not-root,architecture,depends"
    return run("env", path, "dpkg", f"--root={root}", "--log=/dev/null", forced, *arguments)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def system(card):
    root = scratch("root")
    shutil.copytree(card, root / "boot/firmware")
    (root / "var/lib/dpkg").mkdir(parents=True)
    return root


def test_it_holds_all_that_is_promised_and_changes_no_boot_file(arch):
    root, (programs, multiarch) = system(STOCK_CARD), ARCHES[arch]
    dpkg(root, "--install", package(arch))
    assert files(root / "boot/firmware") == files(STOCK_CARD)
    assert {path.name for path in root.iterdir()} == {"boot", "usr", "var"}

    installed = files(root / "usr")
    for command in "pmuboot", "pmuctl":
        assert installed[f"bin/{command}"] == shipped(f"{programs}/{command}").read_bytes()
        assert "no dynamic section" in run("readelf", "-d", root / "usr/bin" / command).stdout
        assert os.access(root / "usr/bin" / command, os.X_OK)
        assert command in run("man", "-M", root / "usr/share/man", command).stdout
        assert set(installed) >= {
            f"share/bash-completion/completions/{command}",
            f"share/fish/vendor_completions.d/{command}.fish",
            f"share/zsh/vendor-completions/_{command}",
        }
    overlays = {path.name: path.read_bytes() for path in shipped("overlays").glob("*.dtbo")}
    assert files(root / "usr/share/pmuboot/overlays") == overlays != {}
    assert files(root / "usr/share/doc/pmuboot/docs") == files(ROOT / "docs")
    source = root / f"usr/src/pmuboot-{version()}"
    assert files(source) == files(shipped("linux-module"))
    assert f'PACKAGE_VERSION="{version()}"' in (source / "dkms.conf").read_text()

    found = [
        f"PKG_CONFIG_SYSROOT_DIR={root}",
        f"PKG_CONFIG_LIBDIR={root}/usr/lib/{multiarch}/pkgconfig",
    ]
    flags = run("env", *found, "pkg-config", "--cflags", "--libs", "pmuboot").stdout.split()
    example = root / "usr/share/doc/pmuboot/examples/measure.c"
    for linking in [], ["-static"]:
        run(f"{multiarch}-gcc", *linking, example, *flags, "-o", scratch("measure"))


def test_an_upgrade_keeps_an_install_and_a_removal_takes_it_out(arch):
    root = system(INSTALLED_CARD)
    for _ in "install", "upgrade":
        dpkg(root, "--install", package(arch))
        assert files(root / "boot/firmware") == files(INSTALLED_CARD)
    dpkg(root, "--remove", "pmuboot")
    assert files(root / "boot/firmware") == files(STOCK_CARD)
    assert not (root / "usr").exists()


def test_it_takes_over_a_kernel_that_the_last_release_wrapped(arch, tmp_path):
    original, root = released_system("pi5", tmp_path)
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg(root, "--install", package(arch))
    assert inspect(root / "boot/firmware/kernel_2712.img")["access"] == "read"
    dpkg(root, "--remove", "pmuboot")
    assert [files(root / it) == files(original / it) for it in ("boot", "etc")] == [True, True]


def test_it_gives_hooks_to_an_install_that_had_only_the_card(arch, tmp_path):
    root, _ = released_system("menu", tmp_path)
    (root / "var/lib/dpkg").mkdir(parents=True)
    pmuboot("install", "--board", "armv8-el2", root / "boot")
    assert not (root / "etc/dpkg").exists()
    dpkg(root, "--install", package(arch))
    assert (root / "etc/dpkg/dpkg.cfg.d/pmuboot").is_file()


def test_it_records_no_owner_and_no_time_of_building(arch):
    listing = run("env", "TZ=UTC", "dpkg-deb", "--contents", package(arch)).stdout
    assert len(set(re.findall(r"(root/root) +\d+ (\S+ \S+)", listing))) == 1
    assert listing.count("root/root") == listing.count("\n")


def test_the_command_carries_the_same_firmware_as_the_hosts(arch):
    host, static = (
        shipped(name).read_bytes() for name in ("pmuboot", f"{ARCHES[arch][0]}/pmuboot")
    )
    built = [path.read_bytes() for path in (TARGET / "firmware/out").glob("*/firmware.bin")]
    carried = [firmware for firmware in built if firmware in host]
    assert len(carried) > 5 and all(firmware in static for firmware in carried)
    assert bytes(ROOT) + b"/" not in static


@pytest.mark.parametrize(("machine", "status"), [("armv6l", 1), ("armv7l", 0), ("aarch64", 0)])
def test_an_armv6_machine_is_refused_before_anything_is_unpacked(arch, machine, status, tmp_path):
    run("dpkg-deb", "--control", package(arch), tmp_path)
    (tmp_path / "uname").write_text(f"#!/bin/sh\necho {machine}\n")
    (tmp_path / "uname").chmod(0o755)
    done = run("env", f"PATH={tmp_path}", tmp_path / "preinst", "install", check=False)
    assert (done.returncode, "armv6/pmuctl" in done.stderr) == (status, bool(status))
