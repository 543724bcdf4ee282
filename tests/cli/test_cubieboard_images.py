"""`pmuboot image --board cubieboard`, given what users have and what they may give by mistake."""

import json
import struct

import pytest

from harness.assets import ARMHF, fetched, flipped
from harness.commands import image, pmuboot, run
from harness.cubieboard import SPL_ON_CARD, U_BOOT_ON_CARD, stock

SPL_BYTES = U_BOOT_ON_CARD - SPL_ON_CARD


def for_an_a20():
    """The SPL names another board, under a good checksum."""
    content = bytearray(stock().read_bytes().replace(b"sun4i-a10", b"sun7i-a20", 1))
    (length,) = struct.unpack_from("<I", content, 16)
    struct.pack_into("<I", content, 12, 0x5F0A6C39)
    total = sum(struct.unpack_from(f"<{length // 4}I", content))
    struct.pack_into("<I", content, 12, total % (1 << 32))
    return content


def legacy(folder, arch="arm", entry="4a000000", size=64):
    data, output = folder.with_suffix(".bin"), folder.with_suffix(".img")
    data.write_bytes(bytes(size))
    header = ["-A", arch, "-O", "u-boot", "-T", "firmware", "-C", "none", "-a", "4a000000"]
    run("mkimage", *header, "-e", entry, "-d", data, output)
    return output.read_bytes()


def test_the_spl_and_u_boot_are_kept_and_mkimage_reads_the_rest(tmp_path):
    original, plain = stock().read_bytes(), tmp_path / "u-boot.img"
    plain.write_bytes(original[SPL_BYTES:])
    whole, part = (image("cubieboard", "--next", path) for path in (stock(), plain))
    assert whole.read_bytes() == original[:SPL_BYTES] + part.read_bytes()
    assert whole.read_bytes().endswith(original[SPL_BYTES + 64 :])
    assert "ARM U-Boot Firmware" in run("mkimage", "-l", part).stdout
    for path in (whole, part):
        report = json.loads(pmuboot("inspect", "--json", path).stdout)
        assert report["board"] == "cubieboard"
        assert report["next_bytes"] == len(original) - SPL_BYTES - 64


@pytest.mark.parametrize("at", [1000, SPL_BYTES + 20, SPL_BYTES + 1000, -1])
def test_inspect_notices_damage_in_each_part(tmp_path, at):
    content = bytearray(image("cubieboard", "--next", stock()).read_bytes())
    content[at] ^= 1
    (tmp_path / "damaged").write_bytes(content)
    done = pmuboot("inspect", tmp_path / "damaged", check=False)
    assert done.returncode == 1 and "wrong checksum" in done.stderr


BAD = {
    "ends inside the SPL": lambda _: stock().read_bytes()[:9000],
    "no U-Boot after it": lambda _: stock().read_bytes()[:SPL_BYTES],
    "truncated": lambda _: stock().read_bytes()[:-1],
    "SPL has the wrong checksum": lambda _: flipped(stock().read_bytes(), 1000),
    "data has the wrong checksum": lambda _: flipped(stock().read_bytes(), -1),
    "sun7i-a20": lambda _: for_an_a20(),
    "another chip": lambda _: fetched(f"u-boot/Cubieboard2/{stock().name}").read_bytes()[
        SPL_BYTES:
    ],
    "a FIT": lambda _: fetched("u-boot/am335x_boneblack/u-boot.img").read_bytes(),
    "loads at 0x80800000": lambda _: fetched("u-boot/omap3_beagle/u-boot.img").read_bytes(),
    "neither": lambda _: ARMHF.image.read_bytes(),
    "already wrapped": lambda _: image("cubieboard", "--next", stock()).read_bytes(),
    "wrong architecture": lambda path: legacy(path, arch="arm64"),
    "entry point": lambda path: legacy(path, entry="4a000040"),
    "overwrite a partition": lambda path: legacy(path, size=980 << 10),
    "too large": lambda path: legacy(path, size=16 << 20),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_next_is_refused_by_name_and_leaves_no_file(tmp_path, cause):
    given, folder = tmp_path / "next", tmp_path / "out"
    given.write_bytes(BAD[cause](given))
    folder.mkdir()
    arguments = ["--board", "cubieboard", "--next", given, "-o", folder / "image"]
    done = pmuboot("image", *arguments, check=False)
    assert done.returncode == 1 and cause in done.stderr, done.stderr
    assert list(folder.iterdir()) == []


def test_an_image_that_would_start_nothing_is_not_made(tmp_path):
    done = pmuboot("image", "--board", "cubieboard", "-o", tmp_path / "image", check=False)
    assert done.returncode == 2 and "needs --next" in done.stderr
