"""`pmuboot install` and `uninstall` on Raspberry Pi boot folders as people have them."""

import pytest

from harness.cards import fill, inspect, snapshot
from harness.commands import image, pmuboot

STUB = "pmuboot-rpi3.bin"
RASPBERRY_PI_OS = b"""# For more options and information see the documentation
dtparam=audio=on
auto_initramfs=1
arm_64bit=1

[cm4]
otg_mode=1

[pi4]
arm_boost=1
"""


@pytest.fixture
def boot(tmp_path):
    folder = tmp_path / "boot folder"
    folder.mkdir()
    return folder


def install(folder, *options, board="rpi3"):
    return pmuboot("install", "--board", board, *options, folder).stdout


def uninstall(folder, *options, board="rpi3"):
    return pmuboot("uninstall", "--board", board, *options, folder).stdout


def config(text, **others):
    return {"config.txt": text} | {name.replace("_", "."): data for name, data in others.items()}


ACCEPTED = {
    "stock": config(RASPBERRY_PI_OS, kernel7_img=b"", kernel8_img=b""),
    "crlf": config(RASPBERRY_PI_OS.replace(b"\n", b"\r\n")),
    "no final newline": config(RASPBERRY_PI_OS.rstrip()),
    "empty": config(b""),
    "byte-order mark": config(b"\xef\xbb\xbfarm_64bit=1\n", kernel7_img=b""),
    "latin-1": config(b"# caf\xe9\narm_64bit=1\n"),
    "as typed": config(b" [PI3] \n\tARM_64BIT = 1  # yes\n", kernel7_img=b""),
    "upper-case name": {"CONFIG.TXT": RASPBERRY_PI_OS},
    "ends in [none]": config(b"arm_64bit=1\n[gpio4=1]\n[none]\n"),
    "32-bit for others": config(b"arm_64bit=1\n[pi4]\narm_64bit=0\n[pi2]\nkernel=kernel7.img\n"),
    "32-bit overridden": config(b"arm_64bit=0\n[pi3]\narm_64bit=1\n"),
    "32-bit commented out": config(b"arm_64bit=1\n#arm_64bit=0\n"),
    "past the line limit": config(b"arm_64bit=1\n" + b" " * 98 + b"arm_64bit=0\n"),
    "old spelling": config(b"arm_control=0x200\n", kernel7_img=b""),
    "kernel8 named": config(b"kernel=kernel8.img\n", kernel7_img=b""),
    "included": config(b"kernel=vmlinuz\ninclude SYS.txt\ninclude gone\n", sys_txt=b"arm_64bit=1"),
}


@pytest.mark.parametrize("files", ACCEPTED.values(), ids=ACCEPTED)
def test_install_twice_then_uninstall_byte_for_byte(boot, files):
    fill(boot, files)
    name = next(iter(files))
    assert f"+armstub={STUB}" in install(boot)
    installed = snapshot(boot)
    assert installed == files | {name: installed[name], STUB: image("rpi3").read_bytes()}

    newline = b"\r\n" if b"\r\n" in files[name] else b"\n"
    lines = [b"", b"[all]", b"[pi3]", b"arm_64bit=1", b"armstub=" + STUB.encode(), b"[all]", b""]
    assert installed[name].startswith(files[name]) and newline.join(lines) in installed[name]
    assert max(map(len, installed[name][len(files[name]) :].splitlines())) <= 78

    assert "nothing to do" in install(boot)
    assert snapshot(boot) == installed
    assert f"-armstub={STUB}" in uninstall(boot)
    assert snapshot(boot) == files
    assert "nothing to do" in uninstall(boot)


REFUSED = {
    "32-bit": (
        config(b"#\r\narm_64bit=0\r\n"),
        "32-bit mode: it has arm_64bit=0 (config.txt, line 2)",
    ),
    "32-bit for a Pi 3": (config(b"arm_64bit=1\n[pi3]\narm_64bit=0"), "line 3"),
    "32-bit for a 3B+": (config(b"arm_64bit=1\n[pi3+]\narm_64bit=0"), "line 3"),
    "32-bit by a pin": (config(b"arm_64bit=1\n[gpio4=1]\narm_64bit=0"), "line 3"),
    "32-bit kernel named": (config(b"kernel=kernel7.img\n"), "kernel=kernel7.img"),
    "32-bit by default": (config(b"", KERNEL7_IMG=b"", kernel8_img=b""), "kernel7.img and no"),
    "64-bit for a Pi 4": (config(b"[pi4]\narm_64bit=1\n", kernel7_img=b""), "32-bit mode"),
    "32-bit U-Boot": (config(b"kernel=u-boot.bin\n"), "without arm_64bit=1"),
    "32-bit included": (config(b"include a.txt\n", a_txt=b"arm_64bit=0"), "(a.txt, line 1)"),
    "includes itself": (config(b"include config.txt\n"), "include itself"),
    "no stub": (config(b"arm_64bit=1\nkernel_old=1\n"), "kernel_old=1"),
    "tree over the stub": (config(b"device_tree_address=0x100\n"), "stub's memory"),
    "atags over the stub": (config(b"device_tree=\n"), "ATAGS"),
    "utf-16": (config("arm_64bit=1\n".encode("utf-16")), "UTF-16"),
    "carriage returns": (config(b"a=1\rb=2\r"), "carriage return"),
    "huge": (config(b"#\n" * 600_000), "the limit is 1 MiB"),
    "no config.txt": ({"kernel8.img": b""}, "no config.txt"),
    "two of them": ({"config.txt": b"", "Config.txt": b""}, "remove one"),
    "placeholder": ({"config.txt": b"moved", "firmware/config.txt": b""}, "firmware/config.txt"),
    "another stub": (config(b"armstub=bl31.bin", bl31_bin=b"a"), "bl31.bin (config.txt, line 1)"),
    "name taken": ({"config.txt": b"", STUB: b"mine"}, "in the way"),
}


@pytest.mark.parametrize(("files", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_its_cause_and_changes_nothing(boot, files, cause):
    fill(boot, files)
    done = pmuboot("install", "--board", "rpi3", boot, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert snapshot(boot) == files


def test_a_board_without_a_boot_folder_is_a_wrong_call(boot):
    done = pmuboot("install", "--board", "qemu-a53", boot, check=False)
    assert done.returncode == 2 and "no boot folder" in done.stderr


def test_a_dry_run_shows_the_same_changes_and_makes_none(boot):
    fill(boot, config(RASPBERRY_PI_OS))
    for command in install, uninstall:
        before = snapshot(boot)
        shown = command(boot, "--dry-run")
        assert snapshot(boot) == before
        assert shown.splitlines()[:-1] == command(boot).splitlines()[:-1] != []


def test_new_options_replace_the_stub_alone(boot):
    fill(boot, config(RASPBERRY_PI_OS))
    install(boot)
    assert "edit " not in install(boot, "--access", "read")
    assert inspect(boot / STUB)["access"] == "read"


EDITS = {
    "line above": (lambda text: b"gpu_mem=16\n" + text, b"gpu_mem=16\n[pi4]\na=1"),
    "line below": (lambda text: text + b"b=2\n", b"[pi4]\na=1\n[all]\nb=2\n"),
    "line inside": (
        lambda text: text.replace(b"[pi3]\n", b"[pi3]\nb=2\n"),
        b"[pi4]\na=1\n[all]\n[pi3]\nb=2\narm_64bit=1\n[all]\n[pi02]\narm_64bit=1\n[all]\n",
    ),
    "saved as crlf": (lambda text: text.replace(b"\n", b"\r\n"), b"[pi4]\r\na=1"),
    "replaced by an update": (lambda text: b"c=3\n", b"c=3\n"),
}


@pytest.mark.parametrize(("edit", "left"), EDITS.values(), ids=EDITS)
def test_edits_made_after_install_survive_with_their_meaning(boot, edit, left):
    fill(boot, config(b"[pi4]\na=1"))
    install(boot)
    fill(boot, config(edit(snapshot(boot)["config.txt"])))
    uninstall(boot)
    assert snapshot(boot) == config(left)


def test_a_missing_stub_named_later_is_overridden_by_the_next_install(boot):
    fill(boot, config(b""))
    install(boot)
    fill(boot, config(snapshot(boot)["config.txt"] + b"armstub=late.bin\n"))
    install(boot)
    text = snapshot(boot)["config.txt"]
    assert text.startswith(b"armstub=late.bin\n") and text.count(b": begin") == 1


def test_the_stub_stays_while_an_included_file_selects_it(boot):
    fill(boot, config(b"include mine.txt\n"))
    install(boot)
    fill(boot, {"mine.txt": f"armstub={STUB}".encode()})
    done = pmuboot("uninstall", "--board", "rpi3", boot, check=False)
    assert done.returncode == 1 and "mine.txt, line 1" in done.stderr
    assert (boot / STUB).exists()


def test_rpi1_shares_a_card_with_rpi3(boot):
    files = fill(boot, config(b"[pi3]\narm_64bit=1", kernel_img=b""))
    install(boot)
    assert "+[pi1]\n+armstub=pmuboot-rpi1.bin\n" in install(boot, "--access=full", board="rpi1")
    assert (boot / "pmuboot-rpi1.bin").read_bytes() == image("rpi1").read_bytes()
    assert "nothing to do" in install(boot)
    assert "nothing to do" in install(boot, "--access=full", board="rpi1")
    uninstall(boot)
    uninstall(boot, board="rpi1")
    assert snapshot(boot) == files
