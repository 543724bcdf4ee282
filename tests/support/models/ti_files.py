"""Boot media and small programs for the TI boards' tests."""

import struct
from pathlib import Path

from harness.assets import fetched, file_with, scratch
from harness.commands import run

STOCK = {"omap3": "omap3_beagle", "am335x": "am335x_boneblack"}
U_BOOT = 0x8080_0000


def stock(board: str, name: str) -> Path:
    """Debian's `MLO` or `u-boot.img` for a board."""
    return fetched(f"u-boot/{STOCK[board]}/{name}")


def sd_card(files: dict[str, Path]) -> str:
    """A disk with one FAT partition that holds these files."""
    start, sectors = 2048, 14336
    table = struct.pack("<446xB3xB3xII48xH", 0x80, 0x0E, start, sectors, 0xAA55)
    disk = file_with(table.ljust(512 * (start + sectors), b"\0"))
    partition = f"{disk}@@{512 * start}"
    run("mformat", "-i", partition, "-T", sectors, "::")
    for name, path in files.items():
        run("mcopy", "-i", partition, path, f"::{name}")
    return str(disk)


def link(assembly: str, text: int, *flags: str) -> Path:
    """An ELF file whose code is at `text`."""
    source = scratch("program.S")
    source.write_bytes(f".global _start\n_start:\n{assembly}\n".encode())
    elf = source.with_suffix(".elf")
    flags += ("-nostdlib", "-static", "-marm", f"-Wl,-n,--build-id=none,-Ttext={text:#x}")
    run("arm-linux-gnueabihf-gcc", *flags, source, "-o", elf)
    return elf


def with_gp_header(elf: Path, address: int) -> Path:
    """A program as StarterWare's `tiimage` writes it."""
    flat = scratch("program.bin")
    run("arm-linux-gnueabihf-objcopy", "-O", "binary", elf, flat)
    code = flat.read_bytes()
    return file_with(struct.pack("<II", len(code) + 8, address) + code)


def mkimage(data: Path, *flags: object, load: int = U_BOOT) -> Path:
    """A U-Boot image for 32-bit ARM, unless later `flags` say otherwise."""
    output = scratch("made.img")
    usual = f"-A arm -O u-boot -T firmware -C none -a {load:#x} -e {load:#x}".split()
    run("mkimage", *usual, *flags, "-d", data, output)
    return output
