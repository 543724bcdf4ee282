"""Boot folders for `pmuboot install`, and small kernels to put in them."""

import functools
import json
import struct
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .assets import ROOT, file_with, scratch
from .commands import pmuboot, run

Contents = Mapping[str, bytes]

# Prints its exception level and its text, on QEMU's virt, and stops.
_KERNEL = """
    b start
    .org 16
    .quad 0x20000, 8  // its size, and that it runs at any multiple of 2 MiB
    .org 56
    .ascii "ARM\\x64"
    .org 64
start:
    mov x1, 0x09000000
    adr x2, text
1:  ldrb w0, [x2], 1
    cbz w0, 2f
    strb w0, [x1]
    b 1b
2:  mrs x0, CurrentEL
    lsr x0, x0, 2
    add x0, x0, '0'
    strb w0, [x1]
    mov w0, '\\n'
    strb w0, [x1]
    b .
text:
"""

Z_IMAGE = struct.pack("<36xIII", 0x016F_2818, 0, 48)


@functools.cache
def _kernel_code() -> bytes:
    code = scratch("kernel.o")
    run("aarch64-linux-gnu-as", file_with(_KERNEL.encode()), "-o", code)
    run("aarch64-linux-gnu-objcopy", "-O", "binary", code)
    return code.read_bytes()


def kernel(version: str = "6.1.0", tryboot: bool = True) -> bytes:
    """An arm64 kernel that prints `Linux version VERSION at EL1`, or whichever level it is at."""
    return _kernel_code() + f"Linux version {version} at EL\0".encode() + b" tryboot\0" * tryboot


def fill(folder: Path, files: Contents) -> Contents:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return files


def snapshot(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def tree(folder: Path) -> tuple[dict[str, bytes], set[Path]]:
    """The files, and the folders too."""
    return snapshot(folder), set(folder.rglob("*"))


def released_system(name: str, folder: Path) -> tuple[Path, Path]:
    """Unpacks a system as it was, and as release 0.1.1 installed itself there."""
    with tarfile.open(ROOT / "tests/support/fixtures/release-0.1.1/systems.tar.xz") as archive:
        archive.extractall(folder, [it for it in archive if it.name.startswith(f"{name}/")])
    return folder / name / "original", folder / name / "installed"


def inspect(image: Path) -> Any:
    return json.loads(pmuboot("inspect", "--json", image).stdout)


def read_by(card: Path, *filters: str, name: str = "config.txt") -> dict[str, str]:
    """The settings that a Pi with these model filters reads, worked out apart from pmuboot."""
    settings: dict[str, str] = {}
    applies = True

    def read(path: Path) -> None:
        nonlocal applies
        for line in map(str.strip, path.read_text().splitlines() if path.exists() else []):
            if line.startswith("["):
                applies = line.strip("[]") in ("all", *filters)
            elif applies and line.startswith("include "):
                read(card / line.split()[1])
            elif applies and line and not line.startswith("#"):
                key, value = line.split(" " if line.startswith("initramfs ") else "=", 1)
                settings[key] = value

    read(card / name)
    return settings
