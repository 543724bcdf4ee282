"""Where things are: what make built, and what tools/setup fetched."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DIST = ROOT / "dist"
TARGET = ROOT / "target"
CACHE = Path(os.environ.get("PMUBOOT_CACHE") or Path.home() / ".cache/pmuboot")

_SCRATCH = tempfile.TemporaryDirectory(prefix="pmuboot-test-")


def scratch(name: str) -> Path:
    """A path that nothing else uses, removed when the tests end."""
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name)) / name


def file_with(content: bytes | bytearray) -> Path:
    """A scratch file that holds `content`."""
    path = scratch("file")
    path.write_bytes(content)
    return path


def flipped(content: bytes, at: int) -> bytes:
    """`content`, with one bit of one byte changed."""
    changed = bytearray(content)
    changed[at] ^= 1
    return bytes(changed)


def _existing(path: Path, remedy: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: run `{remedy}`")
    return path


def shipped(name: str) -> Path:
    """A file under dist/."""
    return _existing(DIST / name, "make dist")


def guest(name: str) -> Path:
    """A test program under target/guests/."""
    return _existing(TARGET / "guests" / name, "make guests")


def fetched(name: str) -> Path:
    """A file in the cache, such as `u-boot/rpi_3/u-boot.bin` or `tf-a/gicv2/flash.bin`."""
    return _existing(CACHE / name, "tools/setup test")


@dataclass(frozen=True)
class Kernel:
    """One of Debian's unmodified kernels."""

    name: str
    debian_arch: str
    cross_compile: str

    @property
    def is_64_bit(self) -> bool:
        return self.debian_arch == "arm64"

    @property
    def image(self) -> Path:
        return fetched(f"linux/{self.name}/vmlinuz")

    @property
    def headers(self) -> Path:
        return fetched(f"linux/{self.name}/headers")

    def dtb(self, name: str) -> Path:
        """A device tree of the kernel's package, such as `broadcom/bcm2837-rpi-3-b.dtb`."""
        return fetched(f"linux/{self.name}/dtbs/{name}")

    def __str__(self) -> str:
        return self.name


ARM64 = Kernel("arm64", "arm64", "aarch64-linux-gnu-")
ARM64_BACKPORTS = Kernel("arm64-backports", "arm64", "aarch64-linux-gnu-")
ARMHF = Kernel("armhf", "armhf", "arm-linux-gnueabihf-")
ARMHF_BACKPORTS = Kernel("armhf-backports", "armhf", "arm-linux-gnueabihf-")
ARMEL = Kernel("armel", "armel", "arm-linux-gnueabi-")
