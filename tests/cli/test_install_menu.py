"""`extlinux.conf`, as Debian's U-Boot reads it after `install`."""

import re

import pytest

from harness import systems, u_boot
from harness.assets import ARM64, ARM64_BACKPORTS, fetched, shipped
from harness.cards import fill, kernel, snapshot
from harness.commands import image, pmuboot, run
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.systems import NEW, OLD
from harness.uefi import Disk
from harness.virt import Virt

MENU = "extlinux/extlinux.conf"
KERNELS = {"Image": kernel("good"), "initrd": b"a", "bad": kernel("bad"), "other": kernel("other")}
GOOD = "label good\n linux /boot/Image\n initrd /boot/initrd\n append root=a\n"
BAD, OTHER = "label bad\n linux /boot/bad\n", "label other\n linux /boot/other\n"


def install(folder, text):
    files = fill(folder, KERNELS | {MENU: text.encode()})
    pmuboot("install", "--board", "armv8-el2", folder)
    return files


def start(boot, settings="true"):
    """Debian's U-Boot, on a disk with the files of a /boot."""
    disk = Disk({f"boot/{name}": content for name, content in snapshot(boot).items()})
    firmware = ["-bios", fetched("u-boot/qemu_arm64/u-boot.bin")]
    qemu = Virt(cores=1).start(*firmware, "-drive", f"if=virtio,format=raw,file={disk.path}")
    # Its own addresses leave no room for Debian's kernel below the initrd.
    return u_boot.boot(qemu, f"setenv ramdisk_addr_r 0x48000000; {settings}; run bootcmd_virtio0")


def starts(boot, settings="true"):
    """The small kernel's version, its exception level and its command line."""
    with start(boot, settings) as qemu:
        found = qemu.expect(r"Linux version (\S+) at EL(\d)\n|^=> ")
        return found[1], found[2], (re.findall("append: (.*)", qemu.output) or [""])[-1]


@pytest.mark.parametrize("kind", [systems.UBootMenu, systems.Jetson])
def test_debians_kernel_boots_before_during_and_after_an_upgrade(kind, tmp_path):
    def package(debians):
        files = {"/made-for": debians.image.resolve().name}
        return debians.image.read_bytes(), initramfs(debians, files).read_bytes()

    def check(boot, debians, answer):
        with Linux(start(boot)) as linux:
            booted = linux.check("echo vmlinuz-$(uname -r); cat /made-for").split()
            assert booted == [debians.image.resolve().name] * 2
            assert linux.probe() == [answer]

    system = kind(tmp_path, *package(ARM64))
    if kind is systems.UBootMenu:
        system.root.sh(
            f"echo 'U_BOOT_PARAMETERS=\"{command_line()}\"' >>/etc/default/u-boot; u-boot-update"
        )
    system.install()
    check(system.root.boot, ARM64, "counting")
    system.add(NEW, *package(ARM64_BACKPORTS))
    # The power fails as the package's last script ends.
    check(system.root.instants()[-1], ARM64_BACKPORTS, "fault")
    check(system.root.boot, ARM64_BACKPORTS, "counting")
    assert not (system.root.boot / f"pmuboot-vmlinuz-{OLD}").exists()


@pytest.mark.parametrize("text", [f"{GOOD}{BAD}", f"timeout 1\ndefault good\n{BAD}{GOOD}{OTHER}"])
def test_without_the_copy_the_users_default_boots(text, tmp_path):
    install(tmp_path, text)
    assert starts(tmp_path) == ("good", "1", "root=a")
    (tmp_path / "pmuboot-Image").unlink()
    assert starts(tmp_path) == ("good", "2", "root=a")


def test_so_it_does_with_no_prompt_if_only_the_stock_kernel_fits_below_the_initrd(tmp_path):
    install(tmp_path, f"menu title One entry, no timeout\n{GOOD}")
    addresses = "setenv kernel_addr_r 0x40400000; setenv ramdisk_addr_r 0x40500000"
    assert starts(tmp_path, addresses) == ("good", "2", "root=a")


EDITS = {
    "the command line": ("root=a", "root=b", 1, ("good", "1", "root=b")),
    "the default": ("default good", "default other", 1, ("other", "2", "")),
    "the kernel's name throughout": ("Image", "other", -1, ("other", "2", "root=a")),
}


@pytest.mark.parametrize(("old", "new", "count", "started"), EDITS.values(), ids=EDITS)
def test_an_edit_holds_with_no_hook(old, new, count, started, tmp_path):
    install(tmp_path, f"default good\n{GOOD}{OTHER}")
    (tmp_path / MENU).write_text((tmp_path / MENU).read_text().replace(old, new, count))
    assert starts(tmp_path) == started


def test_what_the_user_writes_beside_our_line_stays(tmp_path):
    install(tmp_path, GOOD)
    text = (tmp_path / MENU).read_text().replace("/boot/pmuboot-Image", "/boot/other")
    (tmp_path / MENU).write_text(text)
    pmuboot("install", "--board", "armv8-el2", tmp_path)
    assert {path.name for path in tmp_path.glob("pmuboot-[Io]*")} == {"pmuboot-other"}
    pmuboot("uninstall", tmp_path)
    assert (tmp_path / MENU).read_text() == GOOD.replace("Image\n", "Image\n\tlinux /boot/other\n")


MENUS = {
    "the first": ("label a\n kernel /Image\n append x\nlabel b\n kernel /b", "kernel /"),
    "named": ("DEFAULT c d\nLABEL b\nLINUX /b\nLABEL c d\nappend x\nLINUX /Image", "LINUX /"),
    "marked": (
        "label b\r\nlinux /b\r\nlabel a\r\nmenu default\r\nlinux /boot/Image\r\nappend x\r\n"
        "label c\r\nmenu default\r\nlinux /c\r\ntimeout 1\r\n",
        "linux /boot/",
    ),
    "named over marked": (
        "default a\nlabel b\nmenu default\nlinux /b\nlabel a\nlinux /Image",
        "linux /",
    ),
    "relative": ("\ufefflabel a\n\tlinux ../Image\n\n\t# a b\n\tappend x\n", "linux ../"),
    "one line, unended": ("label a\nlinux /Image", "linux /"),
}


@pytest.mark.parametrize(("text", "line"), MENUS.values(), ids=MENUS)
def test_the_default_entry_gets_one_line_and_an_uninstall_restores_every_byte(text, line, tmp_path):
    files = install(tmp_path, text)
    lines = [it.strip() for it in (tmp_path / MENU).read_text().splitlines() if "#" not in it]
    assert lines[lines.index(f"{line}pmuboot-Image") - 1] == f"{line}Image"
    expected = image("armv8-el2", "--next", tmp_path / "Image").read_bytes()
    assert (tmp_path / "pmuboot-Image").read_bytes() == expected
    assert "nothing to do" in pmuboot("install", "--board", "armv8-el2", tmp_path).stdout
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == files


REFUSED = {
    "too long": ({MENU: (GOOD + "#\n" * (1 << 19)).encode()}, "the limit is 1 MiB"),
    "an include": ({MENU: f"include a\n{GOOD}".encode()}, "includes another file"),
    "no entry": ({MENU: b"timeout 1\n"}, "no entries"),
    "half of our lines": (
        {MENU: f"{GOOD}# pmuboot armv8-el2: begin\n".encode()},
        "put that line back",
    ),
    "a file in the way": ({MENU: GOOD.encode(), "pmuboot-Image": b"mine"}, "in the way"),
    "a space": ({MENU: b"label a\nlinux /a b\n", "a b": kernel()}, "rename the kernel"),
}


@pytest.mark.parametrize(("files", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_its_cause_and_changes_nothing(files, cause, tmp_path):
    files = fill(tmp_path, KERNELS | files)
    done = pmuboot("install", "--board", "armv8-el2", tmp_path, check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert snapshot(tmp_path) == files


def test_an_entry_as_long_as_the_limit_can_be_installed_and_uninstalled(tmp_path):
    files = install(tmp_path, GOOD + "append a\n" * ((1 << 20) // 9 - len(GOOD)))
    pmuboot("uninstall", tmp_path)
    assert snapshot(tmp_path) == files


@pytest.mark.parametrize(
    ("board", "name", "text"), [("armv8-el2", MENU, GOOD), ("rpi3", "config.txt", "")]
)
def test_many_of_our_comments_take_little_memory(board, name, text, tmp_path):
    pair = f"# pmuboot {board}: begin\n[all]\n# pmuboot {board}: end\n# a\n"
    fill(tmp_path, KERNELS | {name: (text + pair * 15_000).encode()})
    for command in "install", "uninstall":
        run("prlimit", f"--as={200 << 20}", shipped("pmuboot"), command, "--board", board, tmp_path)
    assert "pmuboot" not in (tmp_path / name).read_text()
