"""`pmuboot image --next`, given kernels as they are shipped, and what people mistake for one."""

import gzip
import lzma
import os
import re
import struct
import subprocess
import zlib

import pytest

from harness.assets import ARM64, ARMHF, fetched, file_with, flipped, scratch, shipped
from harness.commands import image, run
from harness.images import INSTALLER, inspect, refusal, tiny_kernel

MIB = 1 << 20
KERNEL = tiny_kernel() + bytes(range(256)) * 40
UEFI_FIRMWARE = "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd"
GRUB = INSTALLER / "grubaa64.efi"


def content(path, length=None):
    with open(path, "rb") as file:
        return file.read(length)


def zstd(data):
    """With the kernel's own window of 128 MiB, as `zstd -22 --ultra` makes from a pipe."""
    return subprocess.run(["zstd", "--long=27"], input=data, capture_output=True, check=True).stdout


def zboot(payload, compressor):
    """An EFI zboot file: header, the unpacker, the payload, its unpacked size, and a signature."""
    offset = 0x5123
    header = struct.pack("<8sII8x32sI", b"MZ\0\0zimg", offset, len(payload), compressor, 0x818223CD)
    return header.ljust(offset, b"\xd5") + payload + struct.pack("<I", len(KERNEL)) + b"signed" * 99


PACKED = {
    "gzip": lambda: gzip.compress(KERNEL),
    "gzip of two members": lambda: gzip.compress(KERNEL[:30]) + gzip.compress(KERNEL[30:]),
    "gzip with a tree after it": lambda: gzip.compress(KERNEL) + b"\xd0\x0d\xfe\xed" + bytes(99),
    "zstd": lambda: zstd(KERNEL),
    "zstd of two frames, and its size": lambda: zstd(KERNEL[:99]) + zstd(KERNEL[99:]) + bytes(4),
    "zboot, gzip": lambda: zboot(gzip.compress(KERNEL), b"gzip"),
    "zboot, zstd": lambda: zboot(zstd(KERNEL), b"zstd22"),
    "gzip of zboot": lambda: gzip.compress(zboot(zstd(KERNEL), b"zstd")),
}


@pytest.mark.parametrize("packing", PACKED)
@pytest.mark.parametrize("board", ["armv8-el2", "qemu-a53"])
def test_a_packed_kernel_gives_the_image_of_the_plain_one(board, packing):
    plain, packed = (image(board, "--next", file_with(it)) for it in (KERNEL, PACKED[packing]()))
    assert packed.read_bytes() == plain.read_bytes()


def test_the_command_in_a_zboot_refusal_unpacks_the_kernel(tmp_path):
    (tmp_path / "FILE").write_bytes(zboot(lzma.compress(KERNEL), b"xzkern"))
    arguments = ["--board", "armv8-el2", "--next", tmp_path / "FILE", "-o", tmp_path / "out"]
    command = re.search("`(.*)`", refusal(1, "image", *arguments))[1]
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert (tmp_path / "Image").read_bytes() == KERNEL


def test_the_el2_image_is_a_kernel_that_covers_the_real_one():
    kernel = ARM64.image.read_bytes()
    wrapped = image("armv8-el2", "--next", ARM64.image).read_bytes()
    text_offset, size = struct.unpack_from("<QQ", kernel, 8)
    assert wrapped[56:60] == b"ARM\x64"
    assert wrapped[2 * MIB + text_offset :] == kernel
    (claimed,) = struct.unpack_from("<Q", wrapped, 16)
    # The edited device tree goes after the kernel.
    assert MIB < claimed - (2 * MIB + text_offset + size) < 2 * MIB
    packed = file_with(zboot(zstd(kernel), b"zstd"))
    assert image("armv8-el2", "--next", packed).read_bytes() == wrapped


def test_a_kernel_may_hold_a_pmuboot_in_its_own_initramfs():
    kernel = KERNEL.ljust(2 * MIB, b"\0") + image("rpi3").read_bytes()
    assert inspect(image("armv8-el2", "--next", file_with(kernel)))["next_bytes"] == len(kernel)


def zeros_gzipped(start, mebibytes):
    """An unfinished stream of so many zeros, without packing them all: each block stands alone."""
    packer = zlib.compressobj(wbits=31)
    parts = (start.ljust(MIB, b"\0"), bytes(MIB))
    first, block = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in parts)
    return first + block * (mebibytes - 1)


def nested(layers):
    return gzip.compress(nested(layers - 1)) if layers else KERNEL


BAD_NEXT = {
    "empty": ("qemu-a53", lambda: b"", "is empty"),
    "gzip of nothing": ("qemu-a53", lambda: gzip.compress(b""), "is empty"),
    "xz": ("armv8-el2", lambda: lzma.compress(KERNEL), "compressed with xz"),
    "lzma": ("qemu-a53", lambda: lzma.compress(KERNEL, lzma.FORMAT_ALONE), "`unlzma`"),
    "UEFI firmware": ("qemu-a53", lambda: content(UEFI_FIRMWARE), "UEFI firmware"),
    "GRUB": ("qemu-a53", lambda: content(GRUB), "an EFI program"),
    "initrd": ("qemu-a53", lambda: gzip.compress(b"070701" + b"0" * 104), "an initrd"),
    "config": ("qemu-a53", lambda: content(fetched("linux/arm64/config")), "text, not a program"),
    "elf": ("qemu-a53", lambda: content(shipped("pmuboot"), 4096), "ELF"),
    "oversized": ("qemu-a53", lambda: bytes(64 * MIB), "too large"),
    "32-bit": ("qemu-a53", ARMHF.image.read_bytes, "wrong architecture"),
    "64-bit": ("qemu-a15", ARM64.image.read_bytes, "wrong architecture"),
    "32-bit U-Boot": ("qemu-a53", fetched("u-boot/qemu_arm/u-boot.bin").read_bytes, "32-bit ARM"),
    "64-bit U-Boot": ("qemu-a15", fetched("u-boot/qemu_arm64/u-boot.bin").read_bytes, "arm64"),
    "cut Image": ("armv8-el2", lambda: content(ARM64.image, 8 * MIB), "truncated"),
    "cut zImage": ("qemu-a15", lambda: content(ARMHF.image, MIB), "truncated"),
    "cut gzip": ("armv8-el2", lambda: gzip.compress(KERNEL)[:-4], "truncated"),
    "cut zstd": ("armv8-el2", lambda: zstd(KERNEL)[:-9], "truncated"),
    "damaged zstd": ("armv8-el2", lambda: flipped(zstd(KERNEL), -1), "wrong checksum"),
    "cut zboot": ("armv8-el2", lambda: zboot(zstd(KERNEL), b"zstd")[:4096], "truncated"),
    "bomb": ("armv8-el2", lambda: zeros_gzipped(KERNEL, 600), "the limit is 512 MiB"),
    "nested": ("armv8-el2", lambda: nested(9), "packed more than 4 times"),
    "no header": ("armv8-el2", lambda: bytes(4096), "no Image header"),
    "wild offset": ("armv8-el2", lambda: tiny_kernel(text_offset=2**64 - 1), "text_offset"),
    "wild size": ("armv8-el2", lambda: tiny_kernel(image_size=2**64 - 1), "too large"),
    "wrapped": ("qemu-a53", lambda: content(image("qemu-a53")), "already wrapped"),
    "wrapped gzip": ("armv8-el2", lambda: gzip.compress(content(image("rpi3"))), "already wrapped"),
}


@pytest.mark.parametrize(("board", "make", "cause"), BAD_NEXT.values(), ids=BAD_NEXT)
def test_a_bad_next_is_refused_and_the_old_output_stays(tmp_path, board, make, cause):
    stage, output = tmp_path / "stage", tmp_path / "output"
    stage.write_bytes(make())
    output.write_text("old")
    message = refusal(1, "image", "--board", board, "--next", stage, "-o", output)
    assert cause in message and str(stage) in message
    stage.unlink()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("output", "old")]


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "No such file"), (".", "directory"), ("/dev/zero", "too large")]
)
def test_a_next_that_is_no_file(tmp_path, name, cause):
    arguments = ["--board", "qemu-a53", "--next", tmp_path / name, "-o", tmp_path / "out"]
    assert cause in refusal(1, "image", *arguments)


def with_memory(kibibytes, *arguments):
    script = f'ulimit -v {kibibytes}; exec "$@"'
    return run("sh", "-c", script, "sh", shipped("pmuboot"), *arguments, check=False)


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_kernel_of_100_mib_is_in_memory_once(is_packed):
    kernel, output = file_with(KERNEL), scratch("out")
    os.truncate(kernel, 100 * MIB)
    if is_packed:
        kernel.write_bytes(gzip.compress(KERNEL.ljust(MIB, b"\0")) * 100)
    arguments = ["image", "--board", "armv8-el2", "--next", kernel, "-o", output]
    starved = with_memory(80_000, *arguments)
    assert starved.returncode == 1 and "not enough memory" in starved.stderr
    assert with_memory(150_000, *arguments).returncode == 0
    assert str(100 * MIB) in with_memory(150_000, "inspect", output).stdout
    output.unlink()
