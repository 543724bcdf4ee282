"""`install` judges a Pi's card by what its firmware would start. The cards are laid out as
their distributions' are, with small files for the kernels and the firmware."""

import gzip
import struct
from pathlib import Path
from unittest.mock import ANY

import pytest

from harness.assets import ARM64, fetched
from harness.cards import Z_IMAGE, fill, inspect, kernel, read_by, snapshot, tree
from harness.commands import image, pmuboot

KERNEL = kernel()
U_BOOT = kernel().replace(b"Linux version", b"U-Boot 2023.0")
FIRMWARE = dict.fromkeys(["bootcode.bin", "start.elf", "start4.elf"], b"")
TREES = ["bcm2708-rpi-b.dtb", "bcm2710-rpi-3-b.dtb", "bcm2711-rpi-4-b.dtb", "bcm2712-rpi-5-b.dtb"]
FILTERS = {"rpi1": ["pi1"], "rpi3": ["pi3"], "rpi4": ["pi4"], "rpi5": ["pi5"]}


def card(text, files=(), prefix=""):
    trees = {prefix + name: b"" for name in TREES}
    return {"config.txt": text.encode()} | FIRMWARE | trees | dict(files)


KERNELS_64 = {"kernel8.img": gzip.compress(KERNEL), "kernel_2712.img": kernel("2712")}
KERNELS_32 = dict.fromkeys(["kernel.img", "kernel7.img", "kernel7l.img"], Z_IMAGE)
RAM_DISKS = {"initramfs8": b"8", "initramfs_2712": b"2712"}
PI_OS = card("auto_initramfs=1\narm_64bit=1\n[cm4]\notg_mode=1\n[all]\n", KERNELS_64 | RAM_DISKS)
PI_OS_32 = card("auto_initramfs=1\n", KERNELS_32 | {"kernel8.img": KERNEL})
UBUNTU_TEXT = "[all]\nkernel=vmlinuz\ninitramfs initrd.img followkernel\narm_64bit=1\n"
UBUNTU = card(UBUNTU_TEXT, {"vmlinuz": gzip.compress(KERNEL)})
UBUNTU_A_B = card(
    "[all]\nos_prefix=current/\n[tryboot]\nos_prefix=new/\n" + UBUNTU_TEXT,
    {"current/vmlinuz": KERNEL, "autoboot.txt": b"[all]\ntryboot_a_b=1\n"},
    "current/",
)
DEBIAN = card("arm_64bit=1\nupstream_kernel=1\nkernel=vmlinuz-6\n", {"vmlinuz-6": KERNEL})
FEDORA = card("arm_64bit=1\nkernel=rpi-u-boot.bin\n", {"rpi-u-boot.bin": U_BOOT})
ARCH = card("enable_uart=1\n", {"kernel8.img": U_BOOT})
ALPINE = card(
    "# do not modify: overwritten on upgrade.\n# use usercfg.txt instead.\n"
    "kernel=boot/vmlinuz-rpi\ninitramfs boot/initramfs-rpi\narm_64bit=1\ninclude usercfg.txt\n",
    {"boot/vmlinuz-rpi": KERNEL},
)
PREFIXED = card("os_prefix=os-\narm_64bit=1\n", {"os-kernel8.img": KERNEL}, "os-")
UPSTREAM = card("upstream_kernel=1\n", {"upstream/kernel8.img": KERNEL}, "upstream/")


def install(folder, *words):
    return pmuboot("install", "--access", "full", "--board", *words, folder).stdout


def notes(said):
    return "\n".join(line for line in said.splitlines() if line.startswith("note: "))


STUBS = {
    "Raspberry Pi OS": (PI_OS, ["rpi3", "rpi4"], ""),
    "Raspberry Pi OS, 32-bit": (PI_OS_32, ["rpi1", "rpi4"], ""),
    "Ubuntu": (UBUNTU, ["rpi3", "rpi4"], ""),
    "Ubuntu, A/B": (UBUNTU_A_B, ["rpi3", "rpi4"], "/"),
    "Debian, whose upstream/ is not there": (DEBIAN, ["rpi3", "rpi4"], ""),
    "Fedora": (FEDORA, ["rpi3", "rpi4"], ""),
    "Arch": (ARCH, ["rpi3", "rpi4"], ""),
    "Alpine": (ALPINE, ["rpi3", "rpi4"], ""),
    "a prefix that is no folder": (PREFIXED, ["rpi4"], "/"),
    "kernel.img of 64 bits": (
        card("arm_64bit=1\nkernel=kernel.img", {"kernel.img": KERNEL}),
        ["rpi3", "rpi4"],
        "",
    ),
    "upstream/": (UPSTREAM, ["rpi3"], "/"),
}


@pytest.mark.parametrize(("files", "boards", "slash"), STUBS.values(), ids=STUBS)
def test_the_firmware_finds_the_stub_and_reads_all_else_as_before(files, boards, slash, tmp_path):
    fill(tmp_path, files)
    before = tree(tmp_path)
    expected = {board: read_by(tmp_path, *filters) for board, filters in FILTERS.items()}
    for board in boards:
        install(tmp_path, board)
        expected[board] |= {"armstub": f"{slash}pmuboot-{board}.bin"}
        expected[board] |= {} if board == "rpi1" else {"arm_64bit": "1"}
        assert inspect(tmp_path / f"pmuboot-{board}.bin")["board"] == board
    assert {board: read_by(tmp_path, *filters) for board, filters in FILTERS.items()} == expected
    assert all("nothing to do" in install(tmp_path, board) for board in boards)
    pmuboot("uninstall", tmp_path)
    assert tree(tmp_path) == before


def changed(files, more):
    return files | {"config.txt": files["config.txt"] + more.encode()}


def only(files, *starts):
    return {name: data for name, data in files.items() if name.startswith(("config", *starts))}


# The GIC's window in the ranges of /soc.
HIGH = struct.pack(">4I", 0x4000_0000, 4, 0xC000_0000, 0x80_0000)
BY_OVERLAY = changed(PI_OS, "dtoverlay=highperi,a=1\ndtoverlay=b") | {
    "overlays/highperi.dtbo": HIGH
}
SPACED = changed(PI_OS, "kernel=kernel a,b.img") | {"kernel a,b.img": KERNEL, "initramfs a,b": b""}
REFUSED = {
    "32-bit": (PI_OS_32, "rpi3", "32-bit mode"),
    "kernel8-32.img": (card("", {"kernel8-32.img": b"", "kernel8.img": b""}), "rpi3", "8-32"),
    "32-bit under a prefix": (card("os_prefix=a/", {"a/kernel7.img": b""}, "a/"), "rpi3", "a/ke"),
    "32-bit by content": (UBUNTU | {"vmlinuz": Z_IMAGE}, "rpi4", "vmlinuz is a 32-bit kernel"),
    "32-bit Pi 4": (card("", {"kernel7l.img": b""}), "rpi4", "kernel7l.img"),
    "32-bit Pi 4 by choice": (changed(PI_OS_32, "[pi4]\narm_64bit=0"), "rpi4", "line 3"),
    "64-bit for a Pi 1": (UBUNTU, "rpi1", "is a 64-bit kernel"),
    "no kernel for a Pi 1": (PI_OS, "rpi1", "no kernel for them, such as kernel.img"),
    "a Pi 5's kernel": (only(PI_OS, "kernel_2712"), "rpi3", "no kernel"),
    "a Pi 5's trees": (only(PI_OS, "kernel", "bcm2712"), "rpi3", "bcm2710*.dtb"),
    "a Pi 4's firmware": (only(PI_OS, "kernel", "start4"), "rpi3", "no start.elf"),
    "a kernel that is gone": (changed(PI_OS, "kernel=gone"), "rpi4", "such as gone"),
    "UEFI": (card("armstub=RPI_EFI.fd", {"RPI_EFI.fd": bytes(2 << 20)}), "rpi4", "--board uefi"),
    "TF-A with U-Boot": (PI_OS | {"armstub8.bin": bytes(1 << 20)}, "rpi3", "whole boot loader"),
    "a stub and no kernel": (card("armstub=a.bin", {"a.bin": b"a"}), "rpi3", "no kernel"),
    "boot.img": (changed(PI_OS, "boot_ramdisk=1"), "rpi4", "boot.img"),
    "GIC moved": (changed(PI_OS, "[cm4]\narm_peri_high=1"), "rpi4", "moves the GIC"),
    "GIC moved by the tree": (PI_OS | {"bcm2711-rpi-4-b.dtb": HIGH}, "rpi4", "dtb moves the GIC"),
    "GIC moved by an overlay": (BY_OVERLAY, "rpi4", "highperi.dtbo moves the GIC"),
    "another stub": (changed(PI_OS, "armstub=a") | {"a": b"TF-A"}, "rpi4", "install --share"),
    "another stub, unnamed": (PI_OS | {"armstub8.bin": b"TF-A"}, "rpi3", "may rely on its stub"),
    "GIC bypassed": (changed(PI_OS, "enable_gic=0"), "rpi4", "bypasses the GIC"),
    "RAM disk on the stub": (changed(PI_OS, "initramfs a 0x4000"), "rpi3", "stub's memory"),
    "placeholder": ({"config.txt": b"The file has moved to /boot/firmware/"}, "rpi4", "mount"),
    "wrapping U-Boot": (FEDORA, "rpi4 --share", "is U-Boot, not a kernel"),
    "trying by a pin": (changed(PI_OS, "[gpio4=1]\nkernel=kernel8.img"), "rpi5 --try", "several"),
    "trying a name with a space": (SPACED, "rpi5 --try", "a space or a comma"),
    "wrapping nothing": ({"config.txt": b""}, "rpi5", "no kernel to wrap"),
    "RAM disk in the kernel": (changed(PI_OS, "initramfs a 0x400000"), "rpi5", "inside the wrap"),
    "kernel at 0x80000": (changed(PI_OS, "kernel_address=0x80000"), "rpi5", "multiple of 2 MiB"),
    "own tryboot.txt": (PI_OS | {"tryboot.txt": b"a=1"}, "rpi4 --try", "system's own"),
    "own use of the flag": (UBUNTU_A_B, "rpi4 --try", "tries its own updates"),
    "A/B partitions": (PI_OS | {"autoboot.txt": b"[tryboot]"}, "rpi5 --try", "its own updates"),
    "old firmware": (PI_OS | {"start.elf": b"config.txt"}, "rpi3 --try", "too old"),
}


@pytest.mark.parametrize(("files", "words", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_card_that_would_not_start_pmuboot_and_its_kernel_is_refused(
    files, words, cause, tmp_path
):
    fill(tmp_path, files)
    done = pmuboot("install", "--access=full", "--board", *words.split(), tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr and "pmuctl run" in done.stderr
    assert snapshot(tmp_path) == files


NOTED = {
    "long": (changed(PI_OS, "#\n" * 2048), "rpi3", "lie past byte 4096"),
    "generated": (card("# Generated, by a tool\n", KERNELS_64), "rpi3", "an update may drop"),
    "Pi 4 with both widths": (PI_OS_32, "rpi4", "an older one chose kernel7l.img"),
    "other partitions": (UBUNTU_A_B, "rpi4", "autoboot.txt"),
    "no hooks": (PI_OS, "rpi5", "install again after each kernel update"),
    "exposure": (PI_OS, "rpi4", "--access full, every process can read, stop and reprogram"),
    "exposure of a Pi 1": (PI_OS_32, "rpi1", "can also reset the board"),
    "recovery": (PI_OS, "rpi4", "does not boot, delete pmuboot's lines from config.txt"),
    "cost of a stub": (PI_OS, "rpi4", "KVM keeps working, and perf has no hardware events"),
    "cost of EL2": (PI_OS, "rpi5", "no KVM, and perf has no hardware events"),
    "cost of sharing": (PI_OS, "rpi3 --share", "no KVM, and perf keeps working"),
}


@pytest.mark.parametrize(("files", "words", "note"), NOTED.values(), ids=NOTED)
def test_a_doubt_or_a_cost_is_noted(files, words, note, tmp_path):
    fill(tmp_path, files)
    assert note in notes(install(tmp_path, *words.split()))


def test_a_plain_card_gets_no_note_but_the_exposure_the_way_back_and_the_cost(tmp_path):
    fill(tmp_path, PI_OS)
    assert len(notes(install(tmp_path, "rpi3")).splitlines()) == 3


def test_on_a_pi_1_the_user_must_name_the_level_of_access(tmp_path):
    fill(tmp_path, PI_OS_32)
    done = pmuboot("install", "--board", "rpi1", tmp_path, check=False)
    assert done.returncode == 2 and "reset the board" in done.stderr
    assert snapshot(tmp_path) == PI_OS_32


@pytest.mark.parametrize("length", [3900, 3960, 4030, 4095, 4096])
def test_firmware_that_stops_at_byte_4096_reads_all_of_our_settings_or_none(length, tmp_path):
    files = fill(tmp_path, changed(PI_OS, "#" * (length - len(PI_OS["config.txt"]))))
    install(tmp_path, "rpi3")
    text = (tmp_path / "config.txt").read_bytes()
    assert len(text) <= 4096 or b"=" not in text[length:4096]
    assert read_by(tmp_path, "pi3")["armstub"] == "pmuboot-rpi3.bin"
    assert "nothing to do" in install(tmp_path, "rpi3")
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == files


def test_rpi3_serves_the_zero_2_w_unless_the_card_starts_that_in_32_bit_mode(tmp_path):
    zero_2, zero_w = ("pi0", "pi0w", "pi02"), ("pi0", "pi0w")
    fill(tmp_path, PI_OS)
    install(tmp_path, "rpi3")
    assert read_by(tmp_path, *zero_2)["armstub"] == "pmuboot-rpi3.bin"
    assert "armstub" not in read_by(tmp_path, *zero_w)
    fill(tmp_path, changed(PI_OS_32, "[pi3]\narm_64bit=1\n"))
    assert "the Pi Zero 2 W is left as it is" in install(tmp_path, "rpi3")
    assert read_by(tmp_path, *zero_2) == {"auto_initramfs": "1"}


def test_a_stub_outlives_the_config_txt_that_alpine_replaces(tmp_path):
    fill(tmp_path, ALPINE)
    install(tmp_path, "rpi4")
    fill(tmp_path, ALPINE)
    assert read_by(tmp_path, "pi4")["armstub"] == "pmuboot-rpi4.bin"
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == ALPINE


WRAPPED = {
    "Pi 5": (PI_OS, "rpi5", "kernel_2712.img"),
    "Pi 5 on kernel8.img": (changed(PI_OS, "kernel=kernel8.img"), "rpi5", "kernel8.img"),
    "Pi 5, 32-bit system": (changed(PI_OS_32, "arm_64bit=0"), "rpi5", "kernel8.img"),
    "Pi 4, sharing": (changed(PI_OS, "enable_gic=0"), "rpi4", "kernel8.img"),
    "Pi 4 with TF-A": (PI_OS | {"armstub8-gic.bin": b"TF-A"}, "rpi4", "kernel8.img"),
    "Pi 3, sharing": (UBUNTU, "rpi3", "vmlinuz"),
    "under a prefix": (PREFIXED, "rpi5", "os-kernel8.img"),
    "A/B": (
        UBUNTU_A_B | {"new/vmlinuz": kernel("2"), f"new/{TREES[3]}": b""},
        "rpi5",
        "current/vmlinuz new/vmlinuz",
    ),
    "by a pin": (
        changed(PI_OS, "[gpio4=1]\nkernel=kernel8.img"),
        "rpi5",
        "kernel8.img kernel_2712.img",
    ),
}


@pytest.mark.parametrize(("files", "board", "names"), WRAPPED.values(), ids=WRAPPED)
def test_the_cards_kernels_are_wrapped_in_place_and_nothing_else_changes(
    files, board, names, tmp_path
):
    fill(tmp_path, files)
    expected = dict(files)
    for name in map(Path, names.split()):
        at_el2 = board if board == "rpi5" else "armv8-el2"
        expected[str(name)] = image(at_el2, "--share", "--next", tmp_path / name).read_bytes()
        expected[str(name.with_name(f"before-pmuboot-{name.name}"))] = files[str(name)]
    install(tmp_path, board, "--share")
    assert snapshot(tmp_path) == expected | {f"pmuboot-{board}.list": ANY}
    assert "nothing to do" in install(tmp_path, board, "--share")
    pmuboot("uninstall", "--board", board, tmp_path)
    assert snapshot(tmp_path) == files


DAMAGE = {
    "the kept file is gone": ("before-pmuboot-kernel_2712.img", None),
    "the kept file is another": ("before-pmuboot-kernel_2712.img", kernel("other")),
    "the record is gone": ("pmuboot-rpi5.list", None),
    "the wrapped file is empty": ("kernel_2712.img", b""),
}


@pytest.mark.parametrize(("name", "content"), DAMAGE.values(), ids=DAMAGE)
def test_the_stock_kernel_comes_back_from_whichever_file_still_has_it(name, content, tmp_path):
    fill(tmp_path, PI_OS)
    install(tmp_path, "rpi5")
    (tmp_path / name).unlink()
    fill(tmp_path, {} if content is None else {name: content})
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == PI_OS


def test_a_kernel_that_the_user_wrapped_is_neither_replaced_nor_restored(tmp_path):
    fill(tmp_path, PI_OS)
    own = image("rpi5", "--next", tmp_path / "kernel8.img").read_bytes()
    files = fill(tmp_path, PI_OS | {"kernel_2712.img": own})
    assert "already wrapped" in pmuboot("install", "--board", "rpi5", tmp_path, check=False).stderr
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == files


def test_two_boards_that_start_one_kernel_wrap_it_once(tmp_path):
    fill(tmp_path, PI_OS)
    install(tmp_path, "rpi4", "--share")
    assert "wrapped for another board" in install(tmp_path, "rpi3", "--share", "--quiet")
    pmuboot("uninstall", "--board", "rpi3", tmp_path)
    assert not inspect(tmp_path / "kernel8.img")["quiet"]
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == PI_OS


def test_share_and_the_stub_replace_each_other(tmp_path):
    fill(tmp_path, PI_OS)
    install(tmp_path, "rpi4")
    with_stub = snapshot(tmp_path)
    install(tmp_path, "rpi4", "--share")
    assert "armstub" not in read_by(tmp_path, "pi4") and not list(tmp_path.glob("*rpi4.bin"))
    install(tmp_path, "rpi4")
    assert snapshot(tmp_path) == with_stub


@pytest.mark.parametrize("words", ["rpi3", "rpi4 --share", "rpi5"])
def test_a_trial_leaves_config_txt_alone_and_starts_what_the_install_will(words, tmp_path):
    board, *options = words.split()
    fill(tmp_path, PI_OS)
    assert "reboot '0 tryboot'" in install(tmp_path, board, *options, "--try").splitlines()[-1]
    assert snapshot(tmp_path).items() > PI_OS.items()
    trial = read_by(tmp_path, *FILTERS[board], name="tryboot.txt")
    tried = (tmp_path / trial.get("armstub", trial.get("kernel"))).read_bytes()
    ram_disk = {"rpi4": "initramfs8 followkernel", "rpi5": "initramfs_2712 followkernel"}
    assert trial.get("initramfs") == ram_disk.get(board)
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == PI_OS

    install(tmp_path, board, *options, "--try")
    install(tmp_path, board, *options)
    assert list(snapshot(tmp_path).values()).count(tried) == 1
    assert not (tmp_path / "tryboot.txt").exists()
    done = pmuboot("install", "--board", board, "--try", tmp_path, check=False)
    assert "installed to stay" in done.stderr


def test_debians_firmware_could_make_a_trial_but_its_kernel_cannot_ask_for_one(tmp_path):
    folder = tmp_path / "boot/firmware"
    firmware = fetched("boot-hooks/raspi-firmware/usr/lib/raspi-firmware/start4.elf")
    fill(folder, DEBIAN | {"vmlinuz-6": ARM64.image.read_bytes()})
    fill(folder, {"start4.elf": firmware.read_bytes()})
    done = pmuboot("install", "--board", "rpi4", "--try", "--root", tmp_path, check=False)
    assert "vmlinuz-6 cannot pass the tryboot flag" in done.stderr
    assert "cannot pass the tryboot flag" in notes(install(folder, "rpi4", "--try"))


@pytest.mark.parametrize("has_flag", [False, True])
def test_behind_u_boot_it_is_the_running_kernel_that_must_pass_the_flag(has_flag, tmp_path):
    fill(tmp_path / "boot/firmware", FEDORA)
    fill(tmp_path, {"proc/sys/kernel/osrelease": b"6\n", "boot/vmlinuz-6": kernel("6", has_flag)})
    done = pmuboot("install", "--board", "rpi4", "--try", "--root", tmp_path, check=False)
    assert ("tryboot flag" in done.stderr, done.returncode) == (not has_flag, not has_flag)
