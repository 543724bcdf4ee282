"""Cards for the TI boards as their makers lay them out, and their boot on the model."""

import functools
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.assets import ARMHF, file_with, scratch
from harness.cards import fill
from harness.commands import run

from . import client
from .ti_files import link, mkimage, stock, with_gp_header

TREES = {"omap3": "omap3-beagle-xm-ab.dtb", "am335x": "am335x-boneblack.dtb"}
KERNEL = 0x8200_0000
# Past the page in which a wrapped U-Boot's stage runs.
IN_KERNEL = KERNEL + 0x2000
# Where the stage runs when U-Boot's commands start it.
STAGE = 0x8014_0000
SECTOR, FIRST_SECTOR, PARTITION_SECTORS = 512, 8192, 16384

# Debian's U-Boot lacks BeagleBoard.org's variables. These do as theirs do, with one cape.
BEAGLEBOARD_ENVIRONMENT = """\
vendor_boot=setenv devtype mmc; setenv mmcdev 0; run findfdt; for i in 1 2; do \
setenv bootpart 0:${i}; if load mmc ${bootpart} ${loadaddr} /boot/uEnv.txt; then \
env import -t ${loadaddr} ${filesize}; run uname_boot; fi; done
uname_boot=load ${devtype} ${bootpart} ${loadaddr} /boot/vmlinuz-${uname_r}; \
setenv fdtdir /boot/dtbs/${uname_r}; run loadfdt; \
if load ${devtype} ${bootpart} ${rdaddr} /lib/firmware/cape.dtbo; then \
fdt addr ${fdtaddr}; fdt resize 0x60000; fdt apply ${rdaddr}; fi; \
load ${devtype} ${bootpart} ${rdaddr} /boot/initrd.img-${uname_r}; \
bootz ${loadaddr} ${rdaddr}:${filesize} ${fdtaddr}
loadfdt=load ${devtype} ${bootpart} ${fdtaddr} ${fdtdir}/${fdtfile}
"""
UENV = """\
#Docs: http://elinux.org/Beagleboard:U-boot_partitioning_layout_2.0

uname_r={version}
#uuid=
#dtb=

enable_uboot_overlays=1
#uboot_overlay_addr4=<file4>.dtbo

console=ttyS0,115200n8
cmdline=coherent_pool=1M net.ifnames=0 quiet"""
OLDER_AM335X = """/dts-v1/; / { compatible = "ti,am33xx"; ocp { ti,hwmods = "l3_main"; };
    pmu@4b000000 { compatible = "arm,cortex-a8-pmu"; ti,hwmods = "debugss"; }; };"""
OWN_SCRIPT = """\
load mmc 0:1 ${kernel_addr_r} zImage
load mmc 0:1 ${fdt_addr_r} ${fdtfile}
load mmc 0:1 ${ramdisk_addr_r} initrd
bootz ${kernel_addr_r} ${ramdisk_addr_r}:${filesize} ${fdt_addr_r}
"""
OWN_MENU = "label Linux\n  kernel /zImage\n  initrd /initrd\n  fdtdir /\n"


def compiled(source: str) -> bytes:
    tree = scratch("tree.dtb")
    run("dtc", "-q", "-I", "dts", "-O", "dtb", "-o", tree, file_with(source.encode()))
    return tree.read_bytes()


def script(text: str) -> bytes:
    return mkimage(file_with(text.encode()), "-T", "script").read_bytes()


@functools.cache
def kernel(version: str) -> bytes:
    """A zImage that jumps to its version."""
    source = (
        f'b 1f\n.org 0x24\n.word 0x016f2818, 0, 0x2100\n.org 0x2000\n1: b .\n.asciz "{version}"'
    )
    return with_gp_header(link(source, KERNEL), KERNEL).read_bytes()[8:].ljust(0x2100, b"\0")


def initrd(version: str) -> bytes:
    """Its length tells whose it is."""
    return version.encode() * 100


def tree(board: str) -> bytes:
    return ARMHF.dtb(TREES[board]).read_bytes()


def boot_loader(board: str, folder: str = ".") -> dict[str, bytes]:
    return {f"{folder}/{name}": stock(board, name).read_bytes() for name in ("MLO", "u-boot.img")}


def fat_card(folder: Path, board: str, menu: bool) -> Path:
    """All on one FAT partition, as Buildroot and Yocto make it."""
    own = (
        {"extlinux/extlinux.conf": OWN_MENU.encode()} if menu else {"boot.scr": script(OWN_SCRIPT)}
    )
    linux = {"zImage": kernel("1"), "initrd": initrd("1"), TREES[board]: tree(board)}
    fill(folder, boot_loader(board) | linux | own)
    return folder


def beagleboard(root: Path, board: str, version: str = "6.1.83-ti-r40") -> Path:
    """A root file system like that of BeagleBoard.org's newer images."""
    fstab = b"/dev/mmcblk0p2 / ext4 defaults 0 1\n/dev/mmcblk0p1  /boot/firmware vfat user 0 2\n"
    files = {"etc/fstab": fstab, "boot/firmware/ID.txt": b"BeagleBoard.org\n"}
    files["boot/uEnv.txt"] = UENV.format(version=version).encode()
    files["lib/firmware/cape.dtbo"] = compiled('/dts-v1/; /plugin/; &{/} { cape = "on"; };')
    files["vendor.env"] = BEAGLEBOARD_ENVIRONMENT.encode()
    fill(root, files | (boot_loader(board, "boot/firmware") if board == "omap3" else {}))
    add_beagleboard_kernel(root, board, version, tree(board))
    return root


def add_beagleboard_kernel(root: Path, board: str, version: str, its_tree: bytes) -> None:
    """Their hook replaces the one line."""
    files = {f"vmlinuz-{version}": kernel(version), f"initrd.img-{version}": initrd(version)}
    fill(root / "boot", files | {f"dtbs/{version}/{TREES[board]}": its_tree})
    settings = root / "boot/uEnv.txt"
    settings.write_text(re.sub("uname_r=.*", f"uname_r={version}", settings.read_text()))


class Card:
    """A disk with `fat` and then `root`, if given. U-Boot is in the former, or in raw sectors."""

    def __init__(self, board: str, fat: Path | None = None, root: Path | None = None) -> None:
        self.board, self.disk = board, scratch("card.img")
        self.raw = not (fat and (fat / "MLO").exists())
        self.fat = f"{self.disk}@@{SECTOR * FIRST_SECTOR}"
        kinds = [0x0E] * bool(fat) + [0x83] * bool(root)
        starts = [FIRST_SECTOR + n * PARTITION_SECTORS for n in range(len(kinds))]
        entries = zip(kinds, starts, strict=True)
        table = b"".join(struct.pack("<B3xB3xII", 0x80, *it, PARTITION_SECTORS) for it in entries)
        head = struct.pack("<446x64sH", table, 0xAA55).ljust(768 * SECTOR, b"\0")
        head += stock(board, "u-boot.img").read_bytes() * self.raw
        self.disk.write_bytes(head.ljust(SECTOR * (starts[-1] + PARTITION_SECTORS), b"\0"))
        if fat:
            run("mformat", "-i", self.fat, "-T", PARTITION_SECTORS, "::")
            run("mcopy", "-s", "-i", self.fat, *fat.iterdir(), "::")
        if root:
            unread = shutil.ignore_patterns("bin", "sbin", "share", "dev", "tmp", "u-boot.img*")
            files = shutil.copytree(root, scratch("root"), symlinks=True, ignore=unread)
            place = [f"-Eoffset={SECTOR * starts[-1]}", self.disk, f"{PARTITION_SECTORS // 2}k"]
            run("/usr/sbin/mke2fs", "-q", "-F", "-t", "ext4", "-d", files, *place)

    def boot(self, *commands: str, watch: int = STAGE) -> "Booted":
        """Starts Debian's MLO, and types `commands` at its U-Boot's prompt."""
        scenario = client.Scenario(
            self.board,
            str(stock(self.board, "MLO")),
            watch,
            str(self.disk),
            raw_sectors=self.raw,
            commands=list(commands or ["boot"]),
            record={"end": IN_KERNEL},
            dump=[(IN_KERNEL + 4, 32)],
            linux=True,
        )
        report = client.run(scenario)
        assert report["stop"] == "end", f"{report['stop']}\n{report['console']}"
        return Booted(report, file_with(bytes.fromhex(report["tree"])))


@dataclass
class Booted:
    """A board at its kernel's first instructions."""

    report: dict[str, Any]
    tree: Path

    def get(self, node: str, name: str, kind: str = "s") -> str:
        return run("fdtget", "-t", kind, "-d", "absent", self.tree, node, name).stdout.strip()

    @property
    def version(self) -> str:
        """The kernel's, which must have its own initrd."""
        version = bytes.fromhex(self.report["dump"][0]).partition(b"\0")[0].decode()
        start, end = (self.get("/chosen", f"linux,initrd-{it}", "u") for it in ("start", "end"))
        assert int(end.split()[-1]) - int(start.split()[-1]) == len(initrd(version))
        return version

    @property
    def has_overlay(self) -> bool:
        source = run("dtc", "-q", "-I", "dtb", self.tree).stdout
        pmu = re.search(r'[^{]*"arm,cortex-a8-pmu"[^}]*', source)
        return pmu is not None and '"disabled"' in pmu[0]

    @property
    def counts(self) -> bool:
        """Whether the stage ran, once, and left every counter running and open."""
        lines = re.findall(r"^pmuboot: .*", self.report["console"], re.MULTILINE)
        pmu = self.report["pmu"]
        if not lines and not pmu["user"]:
            return False
        assert lines == ["pmuboot: cycles on, events on, NIDEN high, user access full"]
        return (pmu["control"], pmu["enabled"], pmu["user"]) == (1, 0x8000_000F, 1)
