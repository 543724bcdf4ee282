"""`install` and `uninstall` on the files of OMAP3 and AM335x. tests/stage boots what they leave."""

import re
import shutil

import pytest

from harness.assets import ROOT, fetched, file_with, shipped
from harness.cards import fill, inspect, snapshot, tree
from harness.commands import image, pmuboot, run
from harness.debian_root import DebianRoot
from models import ti_cards as cards
from models.ti_files import mkimage, stock

BOARDS = list(cards.TREES)
KEPT = "u-boot.img.before-pmuboot"
RELEASED = ROOT / "tests/support/fixtures/version-1"
UENV = cards.UENV.format(version="6")


def refusal(folder, *arguments, command="install"):
    before = tree(folder)
    done = pmuboot(command, *arguments, check=False)
    assert (done.returncode, tree(folder)) == (1, before), done
    return done.stderr


def laid_out(layout, board, folder):
    """Makes a card, and gives the arguments that name it."""
    if layout == "uenv":
        return "--board", board, "--root", cards.beagleboard(folder, board, "6")
    if layout == "two partitions":
        cards.fat_card(folder / "boot", board, menu=True)
        (folder / "boot/uboot").mkdir()
        for name in "MLO", "u-boot.img":
            (folder / "boot" / name).rename(folder / "boot/uboot" / name)
        return "--board", board, "--root", folder
    return "--board", board, cards.fat_card(folder, board, menu=layout == "menu")


@pytest.mark.parametrize("layout", ["uenv", "script", "menu", "two partitions"])
@pytest.mark.parametrize("board", BOARDS)
def test_uninstall_restores_every_byte(board, layout, tmp_path):
    where = laid_out(layout, board, tmp_path)
    before = tree(tmp_path)
    assert f"pmuboot-{board}.dtbo" in pmuboot("install", *where, "--dry-run").stdout
    assert tree(tmp_path) == before
    trial = [["--try"]] if layout in ("uenv", "script") else []
    for options in [], *trial, ["--divider"]:
        pmuboot("install", *where, *options)
        assert bool(list(tmp_path.rglob("*.try"))) == (options == ["--try"])
    assert "nothing to do" in pmuboot("install", *where, "--divider").stdout
    holder = f"pmuboot-{board}.img" if trial else "u-boot.img"
    assert inspect(next(tmp_path.rglob(holder)))["divider"]
    overlay = next(tmp_path.rglob(f"pmuboot-{board}.dtbo")).read_bytes()
    assert overlay[:-4] == shipped(f"overlays/{board}.dtbo").read_bytes()

    for options in trial:
        pmuboot("install", *where, *options)
    pmuboot("uninstall", *where)
    assert tree(tmp_path) == before
    assert "nothing to do" in pmuboot("uninstall", *where).stdout


@pytest.mark.parametrize("board", BOARDS)
def test_the_commands_on_the_boards_page_need_no_argument(board, tmp_path):
    system = DebianRoot(tmp_path)
    (tmp_path / "usr/lib").mkdir(exist_ok=True)
    cards.beagleboard(tmp_path, board)
    chip = {"am335x": b"ti,am335x-bone\0ti,am33xx\0", "omap3": b"ti,omap3-beagle\0ti,omap3\0"}
    fill(tmp_path, {"sys/firmware/devicetree/base/compatible": chip[board]})
    page = (ROOT / f"docs/reference/boards/{board}.md").read_text()
    install, undo = re.findall(r"```sh\nsudo (.*)\n```", page)
    before = tree(system.boot)
    assert f"chose {board} in /boot" in system.sh(install)
    assert f"pmuboot-{board}.dtbo" in (system.boot / "uEnv.txt").read_text()
    system.sh(undo)
    assert tree(system.boot) == before


UNFIT = {"boot/dtbs/6/am335x-bonegreen.dtb": b"/dts-v1/; / { pmu { }; };"}
MENU = "label Linux\n kernel /boot/vmlinuz-6\n fdtdir /boot/dtbs/6/\n"
REFUSED = {
    "no overlay for am335x fits": UNFIT,
    "cannot use": {"boot/dtbs/6/am335x-boneblack.dtb": b"\xd0\x0d\xfe\xed"},
    "found no device tree": {"boot/uEnv.txt": UENV + "\nuname_r=7\n"},
    "DOS line ends": {"boot/uEnv.txt": UENV.replace("\n", "\r\n")},
    "a loadfdt of its own": {"boot/uEnv.txt": UENV + "\n  loadfdt=tftp ${fdtaddr} tree\n"},
    "before it looks in": {"boot/firmware/uEnv.txt": "uenvcmd=run mine\n"},
    "overlays of its own": {"boot/extlinux/extlinux.conf": MENU + " fdtoverlays /boot/a.dtbo\n"},
    "names no device tree": {"boot/extlinux/extlinux.conf": "label a\n kernel /boot/vmlinuz-6\n"},
    "cannot start the stage": {"boot/extlinux/extlinux.conf": MENU.replace("/boot", "")},
    "is in the way": {"boot/extlinux/extlinux.conf": MENU, "boot.scr.uimg": "mine"},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_system_that_cannot_be_served_in_full_is_left_alone(cause, tmp_path):
    where = laid_out("uenv", "am335x", tmp_path)
    for name, content in REFUSED[cause].items():
        if REFUSED[cause] is UNFIT:
            content = cards.compiled(content.decode())
        fill(tmp_path, {name: content if isinstance(content, bytes) else content.encode()})
    assert cause in refusal(tmp_path, *where)


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("if true; then bootz 1 2 3; fi\n# bootz 1 2 3\n", "lines that end in `bootz"),
        ("bootz 1 2 3\n" * 17, "from 1 to 16"),
        ("# flash-kernel: bootscr.beaglebone\n" + cards.OWN_SCRIPT, "--root"),
    ],
    ids=["no place", "too many", "flash-kernel's"],
)
def test_a_script_that_cannot_be_served_in_full_is_left_alone(script, cause, tmp_path):
    where = laid_out("script", "am335x", tmp_path)
    fill(tmp_path, {"boot.scr": cards.script(script)})
    assert cause in refusal(tmp_path, *where)


def test_a_scripts_source_gets_the_same_lines(tmp_path):
    where = laid_out("script", "am335x", tmp_path)
    fill(tmp_path, {"boot.cmd": cards.OWN_SCRIPT.encode()})
    pmuboot("install", *where)
    source = (tmp_path / "boot.cmd").read_bytes()
    assert b"run pmuboot" in source and (tmp_path / "boot.scr").read_bytes().endswith(source)


def test_a_trial_that_u_boot_could_not_end_is_refused(tmp_path):
    assert "--try needs" in refusal(tmp_path, *laid_out("menu", "omap3", tmp_path / "a"), "--try")
    where = laid_out("uenv", "am335x", tmp_path / "b")
    (tmp_path / "b/boot/firmware/ID.txt").unlink()
    assert "--try needs" in refusal(tmp_path, *where, "--try")


def test_a_u_boot_with_no_linux_in_sight_or_no_overlays_is_left_alone(tmp_path):
    fill(tmp_path, cards.boot_loader("am335x"))
    assert "--root" in refusal(tmp_path, "--board", "am335x", tmp_path)
    where = laid_out("menu", "am335x", tmp_path)
    shutil.copy(mkimage(file_with(b"U-Boot 2016.03")), tmp_path / "u-boot.img")
    assert "cannot apply overlays" in refusal(tmp_path, *where)


@pytest.mark.parametrize(
    ("board", "chip", "said"),
    [
        ("am335x", "omap3_beagle", "omap3"),
        ("omap3", "am335x_evm", "am335x"),
        *((board, chip, "another") for board in BOARDS for chip in ("am57xx_evm", "omap4_panda")),
    ],
)
def test_a_card_for_another_of_tis_chips_is_refused(board, chip, said, tmp_path):
    where = laid_out("script", board, tmp_path)
    shutil.copy(fetched(f"u-boot/{chip}/MLO"), tmp_path)
    assert f"MLO is for {said}" in refusal(tmp_path, *where)


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("board", BOARDS)
def test_a_program_that_version_1_wrapped_is_upgraded_and_restored(board, upgrade, tmp_path):
    shutil.copytree(RELEASED / board / "installed", tmp_path, dirs_exist_ok=True)
    if upgrade:
        pmuboot("install", "--board", board, "--divider", tmp_path)
        assert inspect(tmp_path / "u-boot.img")["divider"]
    pmuboot("uninstall", "--board", board, tmp_path)
    assert snapshot(tmp_path) == snapshot(RELEASED / board / "original")


@pytest.mark.parametrize("layout", ["uenv", "script", "menu"])
def test_a_u_boot_that_an_earlier_release_wrapped_is_taken_over(layout, tmp_path):
    where = laid_out(layout, "omap3", tmp_path)
    before, u_boot = tree(tmp_path), next(tmp_path.rglob("u-boot.img"))
    shutil.copy(image("omap3", "--next", u_boot.rename(u_boot.with_name(KEPT))), u_boot)
    pmuboot("install", *where)
    assert (u_boot.read_bytes() == stock("omap3", "u-boot.img").read_bytes()) == (layout != "menu")
    pmuboot("uninstall", *where)
    assert tree(tmp_path) == before


def test_a_name_in_capitals_and_the_format_that_mlo_loads_are_kept(tmp_path):
    shutil.copy(mkimage(file_with(bytes(range(256)))), tmp_path / "U-BOOT.IMG")
    pmuboot("install", "--board", "am335x", tmp_path)
    assert set(snapshot(tmp_path)) == {"U-BOOT.IMG", KEPT}
    assert "ARM U-Boot Firmware" in run("mkimage", "-l", tmp_path / "U-BOOT.IMG").stdout


def test_an_upgraded_u_boot_is_never_replaced_by_the_old_one(tmp_path):
    where, newer = laid_out("menu", "am335x", tmp_path), fetched("u-boot/am335x_evm/u-boot.img")
    upgraded = snapshot(tmp_path) | {"u-boot.img": newer.read_bytes()}
    pmuboot("install", *where)
    shutil.copy(newer, tmp_path)
    assert "was replaced" in pmuboot("uninstall", *where).stdout
    assert snapshot(tmp_path) == upgraded | {KEPT: stock("am335x", "u-boot.img").read_bytes()}

    assert "has changed" in pmuboot("install", *where).stdout
    pmuboot("uninstall", *where)
    assert snapshot(tmp_path) == upgraded


@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_without_a_sound_original_nothing_is_changed(command, tmp_path):
    where = laid_out("menu", "omap3", tmp_path)
    pmuboot("install", *where)
    (tmp_path / KEPT).write_bytes(b"x")
    assert f"{KEPT} is damaged" in refusal(tmp_path, *where, command=command)
    (tmp_path / KEPT).unlink()
    assert f"{KEPT} is missing" in refusal(tmp_path, *where, command=command)


@pytest.mark.parametrize("length", [None, 0, 100, 5000])
def test_uninstall_mends_a_wrapped_file_that_is_lost_or_cut_short(length, tmp_path):
    where, wrapped = laid_out("menu", "omap3", tmp_path), tmp_path / "u-boot.img"
    before = tree(tmp_path)
    pmuboot("install", *where)
    if length is None:
        wrapped.unlink()
    else:
        wrapped.write_bytes(wrapped.read_bytes()[:length])
    pmuboot("uninstall", *where)
    assert tree(tmp_path) == before


def test_an_empty_folder_or_a_corrupt_u_boot_is_refused(tmp_path):
    assert "no u-boot.img" in refusal(tmp_path, "--board", "omap3", tmp_path)
    where = laid_out("menu", "omap3", tmp_path)
    fill(tmp_path, {"u-boot.img": stock("omap3", "u-boot.img").read_bytes()[:-9]})
    assert "truncated" in refusal(tmp_path, *where)
