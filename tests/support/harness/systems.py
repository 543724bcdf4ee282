"""The systems that people run, as far as they bear on which kernel boots.

Debian's have its real packages. The others have hooks of the same shape as their makers'.
"""

import gzip
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .cards import fill, kernel, read_by, tree
from .commands import pmuboot
from .packaged_root import PackagedRoot

OLD, NEW = "6.1.0-9-arm64", "6.1.0-10-arm64"
_NEWEST = "v=$(ls /boot/vmlinuz-* | grep -v dpkg- | sort -V | tail -n 1); v=${v#*-}"


@dataclass(frozen=True)
class Boot:
    """What would start, worked out apart from pmuboot."""

    version: str | None
    initrd: str | None
    under_pmuboot: bool = False

    @classmethod
    def of(cls, image: Path, initrd: Path) -> "Boot":
        content = image.read_bytes() if image.is_file() else b""
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        version = re.search(rb"Linux version (\S+)", content)
        text = initrd.read_text() if initrd.is_file() else None
        return cls(version[1].decode() if version else None, text, b"\x7fPMUBOOT" in content)


def stock(version: str) -> Boot:
    return Boot(version, version)


def wrapped(version: str) -> Boot:
    return Boot(version, version, True)


class System:
    """A system with the kernel OLD."""

    words = "--board armv8-el2"
    packages: tuple[str, ...] = ()

    def __init__(self, path: Path, image: bytes | None = None, initrd: bytes | None = None) -> None:
        self.root = PackagedRoot(path, *self.packages)
        self.prepare()
        self.add(OLD, image, initrd)
        self.root.instants()

    def prepare(self) -> None:
        raise NotImplementedError

    def files(self, boot: Path) -> tuple[Path, Path]:
        """The kernel and the initrd that would be loaded from a /boot."""
        raise NotImplementedError

    def boots(self, boot: Path | None = None) -> Boot:
        return Boot.of(*self.files(boot or self.root.boot))

    def add(self, version: str, image: bytes | None = None, initrd: bytes | None = None) -> str:
        return self.unpack(version, image or kernel(version), initrd or version.encode())

    def unpack(self, version: str, image: bytes, initrd: bytes) -> str:
        return self.root.apt(self.root.kernel_deb(version, image, initrd))

    def go_back(self) -> None:
        """From NEW to OLD, by dpkg alone."""
        self.root.sh(f"dpkg --remove linux-image-{NEW}")

    def install(self, *options: str) -> str:
        return pmuboot("install", *self.words.split(), *options, "--root", self.root.path).stdout

    def state(self) -> object:
        """What an uninstall must restore."""
        return tree(self.root.path / "etc"), tree(self.root.boot)


class DebianPi5(System):
    words, model = "--board rpi5", "pi5"
    packages: tuple[str, ...] = ("raspi-firmware",)

    def prepare(self) -> None:
        pass

    def files(self, boot: Path) -> tuple[Path, Path]:
        settings = read_by(boot / "firmware", self.model)
        folder = boot / "firmware" / settings.get("os_prefix", "")
        name = settings.get("kernel", "kernel_2712.img")
        automatic = name.replace("kernel", "initramfs").removesuffix(".img")
        return folder / name, folder / settings.get("initramfs", automatic).split()[0]


class DebianPi4Sharing(DebianPi5):
    words, model = "--board rpi4 --share", "pi4"


class RaspberryPiOs(DebianPi5):
    """Its hook copies the newest kernel to a fixed name, and leaves config.txt alone."""

    packages = ()

    def prepare(self) -> None:
        fill(self.root.boot, {"firmware/config.txt": b"auto_initramfs=1\n[cm5]\na=1"})
        copy = "cp vmlinuz-$v firmware/kernel_2712.img; cp initrd.img-$v firmware/initramfs_2712"
        for when in "postinst", "postrm":
            self.root.program("z50-copy", f"{_NEWEST}; cd /boot; {copy}", f"etc/kernel/{when}.d")


class Ubuntu24(DebianPi5):
    """Its flash-kernel does all its work in a trigger, and moves what it replaces to NAME.bak."""

    packages = ()
    CONFIG = "[all]\nkernel=vmlinuz\ninitramfs initrd.img followkernel\n"
    FLASH = """for f in vmlinuz initrd.img; do [ ! -e $f ] || mv $f $f.bak; done
        gzip -n </boot/vmlinuz-$v >vmlinuz; cp /boot/initrd.img-$v initrd.img"""

    def prepare(self) -> None:
        fill(self.root.boot, {"firmware/config.txt": self.CONFIG.encode()})
        work = (
            f'[ "$1" = triggered ] || exit 0; {_NEWEST}; cd /boot/firmware\n{self.FLASH}\ninstant'
        )
        control = {"triggers": "interest-noawait flash-kernel", "postinst": work}
        self.root.sh(f"dpkg --install {self.root.deb('flash-kernel', {}, control)}")
        for when in "postinst", "postrm":
            defer = "dpkg-trigger --no-await flash-kernel"
            self.root.program("zz-flash-kernel", defer, f"etc/kernel/{when}.d")


class Ubuntu26(Ubuntu24):
    """It puts a kernel into new/, which becomes current/ after a good boot by the tryboot flag."""

    CONFIG = "[all]\nos_prefix=current/\n[tryboot]\nos_prefix=new/\n" + Ubuntu24.CONFIG
    FLASH = f"rm -rf old new; mkdir new; cd new\n{Ubuntu24.FLASH}"

    def unpack(self, version: str, image: bytes, initrd: bytes) -> str:
        said = super().unpack(version, image, initrd)
        self.promote()
        return said

    def go_back(self) -> None:
        super().go_back()
        self.promote()

    def promote(self) -> None:
        for old, new in ("current", "old"), ("new", "current"):
            if (self.root.boot / "firmware" / old).exists():
                (self.root.boot / "firmware" / old).rename(self.root.boot / "firmware" / new)


class UBootMenu(System):
    packages: tuple[str, ...] = ("u-boot-menu",)

    def prepare(self) -> None:
        fill(self.root.path, {"etc/default/u-boot": b"U_BOOT_TIMEOUT=1\n"})

    def files(self, boot: Path) -> tuple[Path, Path]:
        """As U-Boot: the default entry, and then the others in their order."""
        entries: dict[str, dict[str, Path]] = {}
        default = ""
        text = (boot / "extlinux/extlinux.conf").read_text()
        for word, value in re.findall(r"(?im)^\s*(default|label|linux|initrd) (\S+)", text):
            if word.lower() == "default":
                default = value
            elif word.lower() == "label":
                entry = entries[value] = {}
            else:
                entry[word.lower()] = boot / value.removeprefix("/boot/")
        in_order = sorted(entries, key=lambda label: label != default)
        whole = (entries[it] for it in in_order if all(map(Path.is_file, entries[it].values())))
        entry = next(whole, {"linux": boot, "initrd": boot})
        return entry["linux"], entry["initrd"]


class Jetson(UBootMenu):
    """Up to JetPack 4. Its package replaces /boot/Image, and runs nothing in /etc/kernel."""

    packages = ()
    MENU = """TIMEOUT 1
DEFAULT primary

MENU TITLE L4T boot options

LABEL primary
      MENU LABEL primary kernel
      LINUX /boot/Image
      INITRD /boot/initrd
      APPEND ${cbootargs} console=ttyAMA0 quiet panic=-1 cryptomgr.notests kpti=0
"""

    def prepare(self) -> None:
        fill(self.root.boot, {"extlinux/extlinux.conf": self.MENU.encode()})

    def unpack(self, version: str, image: bytes, initrd: bytes) -> str:
        files = {"boot/Image": image, "boot/initrd": initrd}
        scripts = {"preinst": "instant", "postinst": "instant"}
        return self.root.apt(self.root.deb("nvidia-l4t-kernel", files, scripts))

    def go_back(self) -> None:
        self.add(OLD)


class Arch(Jetson):
    def prepare(self) -> None:
        super().prepare()
        shutil.rmtree(self.root.path / "var/lib/dpkg")
        fill(self.root.path, {"etc/pacman.conf": b"[options]\nSigLevel = Never\n"})
        (self.root.path / "var/lib/pacman").mkdir()

    def unpack(self, version: str, image: bytes, initrd: bytes) -> str:
        return self.root.pacman({"boot/Image": image, "boot/initrd": initrd})


class Alpine(Jetson):
    """A script plays apk, which calls each commit hook twice."""

    def prepare(self) -> None:
        super().prepare()
        (self.root.path / "etc/apk").mkdir()

    def unpack(self, version: str, image: bytes, initrd: bytes) -> str:
        fill(self.root.path, {"tmp/Image": image, "tmp/initrd": initrd})
        return self.root.sh("""
            hooks() { for hook in /etc/apk/commit_hooks.d/*; do [ ! -x $hook ] || $hook $1; done; }
            hooks pre-commit; mv /tmp/Image /tmp/initrd /boot; instant; hooks post-commit""")
