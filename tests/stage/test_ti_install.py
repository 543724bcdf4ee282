"""Debian's MLO and U-Boot run what `pmuboot install` leaves, on the register model."""

import shutil

import pytest

from harness.assets import fetched
from harness.cards import fill
from harness.cards import tree as contents
from harness.commands import pmuboot, run
from harness.debian_root import DebianRoot
from models import ti_cards as cards
from models.ti_cards import TREES, Card
from models.ti_files import U_BOOT

BOARDS = list(TREES)
AS_BEAGLEBOARD = (
    "load mmc 0:2 ${scriptaddr} vendor.env; env import -t ${scriptaddr} ${filesize}",
    "run vendor_boot",
)
WRAPPED_STAGE = {"omap3": U_BOOT - 0x1000, "am335x": 0x8200_0000}


def outcome(booted):
    return booted.version, booted.counts, booted.has_overlay


def beagleboard_card(board, root):
    return Card(board, root / "boot/firmware", root)


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("board", BOARDS)
def test_beagleboards_layout_counts_before_and_after_a_kernel_upgrade(board, tmp_path):
    """The AM335x's first tree is of the older kind, so the upgrade needs the other overlay."""
    root = cards.beagleboard(tmp_path, board, "5.10.168-ti")
    if board == "am335x":
        cards.add_beagleboard_kernel(root, board, "5.10.168-ti", cards.compiled(cards.OLDER_AM335X))
    pmuboot("install", "--board", board, "--root", root)
    booted = beagleboard_card(board, root).boot(*AS_BEAGLEBOARD)
    assert outcome(booted) == ("5.10.168-ti", True, True)
    assert booted.get("/", "cape") == "on"

    cards.add_beagleboard_kernel(root, board, "6.1.83-ti-r40", cards.tree(board))
    booted = beagleboard_card(board, root).boot(*AS_BEAGLEBOARD)
    assert outcome(booted) == ("6.1.83-ti-r40", True, True)


def later_kernel_that_fits_nothing(boot):
    cards.add_beagleboard_kernel(boot.parent, "am335x", "7", cards.compiled("/dts-v1/; / { };"))


TROUBLES = {
    "no stage": lambda boot: (boot / "pmuboot-am335x.img").unlink(),
    "damaged stage": lambda boot: flip(boot / "pmuboot-am335x.img", 1000),
    "no overlay": lambda boot: (boot / "pmuboot-am335x.dtbo").unlink(),
    # In a property's name, where libfdt would not notice.
    "damaged overlay": lambda boot: flip(boot / "pmuboot-am335x.dtbo", -20),
    "no overlay fits": later_kernel_that_fits_nothing,
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_any_trouble_with_our_files_leaves_the_stock_boot(trouble, tmp_path):
    root = cards.beagleboard(tmp_path, "am335x", "6")
    pmuboot("install", "--board", "am335x", "--root", root)
    TROUBLES[trouble](root / "boot")
    booted = beagleboard_card("am335x", root).boot(*AS_BEAGLEBOARD)
    assert outcome(booted) == ("7" if trouble == "no overlay fits" else "6", False, False)
    assert booted.get("/", "cape") == "on"


def test_a_trial_lasts_for_one_boot(tmp_path):
    root = cards.beagleboard(tmp_path, "am335x", "6")
    pmuboot("install", "--board", "am335x", "--root", root, "--try")
    card = beagleboard_card("am335x", root)
    assert outcome(card.boot(*AS_BEAGLEBOARD)) == ("6", True, True)
    assert outcome(card.boot(*AS_BEAGLEBOARD)) == ("6", False, False)


class Debian(DebianRoot):
    """With the armhf flash-kernel, which has the BeagleBone's template, or with u-boot-menu."""

    def __init__(self, path, package):
        super().__init__(path, package)
        self.program("dpkg", "echo armhf")
        if package == "flash-kernel":
            templates = "etc/flash-kernel/bootscript"
            shutil.copytree(fetched("ti-hooks") / templates, path / templates, dirs_exist_ok=True)
            machine = b"TI AM335x BeagleBone Black"
            fill(path, {"etc/flash-kernel/machine": machine, "etc/flash-kernel/db": b""})

    def upgrade(self, board, version):
        fill(self.path, {f"usr/lib/linux-image-{version}/{TREES[board]}": cards.tree(board)})
        self.add_kernel(version, cards.kernel(version))
        fill(self.boot, {f"initrd.img-{version}": cards.initrd(version)})


@pytest.mark.parametrize("package", ["flash-kernel", "u-boot-menu"])
def test_debians_layouts_count_before_and_after_a_kernel_upgrade(package, tmp_path):
    """U-Boot is in raw sectors. Debian's own hooks make the script and the menu."""
    system = Debian(tmp_path, package)
    old, new = "6.1.0-9-armmp", "6.1.0-10-armmp"
    system.upgrade("am335x", old)
    before = contents(system.path)
    system.sh("pmuboot install --board am335x --root /; pmuboot uninstall")
    assert contents(system.path) == before

    system.sh("pmuboot install --board am335x --root /")
    assert outcome(Card("am335x", root=system.path).boot()) == (old, True, True)
    system.upgrade("am335x", new)
    assert outcome(Card("am335x", root=system.path).boot()) == (new, True, True)
    system.sh("pmuboot uninstall")
    assert not run("grep", "-rl", "pmuboot", system.boot, system.path / "etc", check=False).stdout


@pytest.mark.parametrize("menu", [False, True], ids=["script", "menu"])
@pytest.mark.parametrize("board", BOARDS)
def test_a_fat_card_counts(board, menu, tmp_path):
    card = cards.fat_card(tmp_path, board, menu)
    pmuboot("install", "--board", board, card)
    watch = WRAPPED_STAGE[board] if menu else cards.STAGE
    assert outcome(Card(board, card).boot(watch=watch)) == ("1", True, True)


def test_a_menu_falls_back_to_the_users_entry_when_the_overlay_does_not_fit(tmp_path):
    card = cards.fat_card(tmp_path, "am335x", menu=True)
    pmuboot("install", "--board", "am335x", card)
    fill(card, {TREES["am335x"]: cards.compiled(cards.OLDER_AM335X)})
    booted = Card("am335x", card).boot(watch=WRAPPED_STAGE["am335x"])
    assert (booted.version, booted.has_overlay) == ("1", False)


def test_a_script_that_loads_into_our_memory_is_left_alone(tmp_path):
    card = cards.fat_card(tmp_path, "am335x", menu=False)
    fill(card, {"boot.scr": cards.script("setenv fdt_addr_r 0x80130000\n" + cards.OWN_SCRIPT)})
    pmuboot("install", "--board", "am335x", card)
    assert outcome(Card("am335x", card).boot()) == ("1", False, False)
