"""`pmuboot image` for OMAP3 and AM335x, on Debian's own files."""

import json
import struct

import pytest

from harness.assets import ARMHF, fetched, file_with, flipped, scratch
from harness.cards import snapshot
from harness.commands import image, pmuboot, run
from models.ti_files import STOCK, U_BOOT, link, mkimage, stock, with_gp_header

BOARDS = list(STOCK)


def damaged_at(path, at):
    return file_with(flipped(path.read_bytes(), at))


def cut(path, length):
    return file_with(path.read_bytes()[:length])


def code():
    return file_with(bytes(range(256)))


def fit(*edits):
    """A FIT with its data inside, after some `fdtput` edits."""
    path = mkimage(code(), "-f", "auto")
    for edit in edits:
        kind, *rest = edit.split()
        run("fdtput", "-p", kind, path, *rest)
    return path


def test_mkimage_reads_the_legacy_image():
    listing = run("mkimage", "-l", image("omap3", "--next", stock("omap3", "u-boot.img"))).stdout
    for line in "+pmuboot", "ARM U-Boot Firmware (uncompressed)", "Entry Point:  807ff000":
        assert line in listing


def test_mkimage_reads_the_fit_and_every_image_of_the_original_is_in_it():
    original = fetched("u-boot/am335x_evm/u-boot.img")
    wrapped = image("am335x", "--next", original)
    listing = run("mkimage", "-l", wrapped).stdout
    assert "Image 11 (pmuboot)" in listing
    assert listing.count("Configuration ") == 10

    def part(path, index):
        output = scratch("part")
        run("dumpimage", "-T", "flat_dt", "-p", index, "-o", output, path)
        return output.read_bytes()

    assert all(part(wrapped, index) == part(original, index) for index in range(11))


@pytest.mark.parametrize("board", BOARDS)
def test_images_are_reproducible_and_inspect_checks_them(board):
    made = image(board, "--divider", "--next", stock(board, "u-boot.img"))
    again = image(board, "--divider", "--next", stock(board, "u-boot.img"))
    assert made.read_bytes() == again.read_bytes()
    report = json.loads(pmuboot("inspect", "--json", made).stdout)
    assert (report["board"], report["divider"], report["resident_bytes"]) == (board, True, 0)
    assert "truncated" in pmuboot("inspect", cut(made, -100), check=False).stderr
    assert "checksum" in pmuboot("inspect", damaged_at(made, -100), check=False).stderr


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256", "sha512"])
def test_a_fit_with_embedded_data_is_checked_by_its_own_hash(algorithm):
    source = f"""/dts-v1/; / {{ description = "own";
        images {{ uboot {{ description = "U-Boot"; data = /incbin/("{code()}"); type = "firmware";
            arch = "arm"; os = "u-boot"; compression = "none"; load = <0x80800000>;
            hash {{ algo = "{algorithm}"; }}; }}; }};
        configurations {{ default = "c"; c {{ description = "c"; loadables = "uboot"; }}; }}; }};"""
    own = scratch("own.itb")
    run("mkimage", "-f", file_with(source.encode()), own)
    assert algorithm in run("mkimage", "-l", image("am335x", "--next", own)).stdout
    damaged = damaged_at(own, own.read_bytes().index(bytes(range(256))))
    done = pmuboot("image", "--board", "am335x", "--next", damaged, "-o", scratch("x"), check=False)
    assert f"wrong {algorithm} checksum" in done.stderr


BAD = {
    "empty": (lambda: file_with(b""), "empty"),
    "legacy cut in its header": (lambda: cut(stock("omap3", "u-boot.img"), 40), "truncated"),
    "legacy cut in its data": (lambda: cut(stock("omap3", "u-boot.img"), -1), "truncated"),
    "legacy, bad header": (lambda: damaged_at(stock("omap3", "u-boot.img"), 17), "corrupt"),
    "legacy, bad data": (lambda: damaged_at(stock("omap3", "u-boot.img"), 9999), "corrupt"),
    "legacy for arm64": (lambda: mkimage(code(), "-A", "arm64"), "wrong architecture: arm64"),
    "legacy, compressed": (lambda: mkimage(code(), "-C", "gzip"), "compressed"),
    "legacy kernel": (lambda: mkimage(code(), "-O", "linux", "-T", "kernel"), "Linux kernel"),
    "legacy script": (lambda: mkimage(code(), "-T", "script"), "not a program"),
    "legacy for sunxi": (lambda: mkimage(code(), load=0x4A00_0000), "another board"),
    "legacy, stray entry": (lambda: mkimage(code(), "-e", "0x80000000"), "entry point"),
    "FIT cut in its tree": (lambda: cut(stock("am335x", "u-boot.img"), 500), "truncated"),
    "FIT cut in its data": (lambda: cut(stock("am335x", "u-boot.img"), -5000), "truncated"),
    "FIT, bad tree": (lambda: damaged_at(stock("am335x", "u-boot.img"), 0x3B), "corrupt"),
    "FIT, bad data": (lambda: damaged_at(stock("am335x", "u-boot.img"), 9999), "corrupt"),
    "FIT for arm64": (lambda: fit("-ts /images/firmware-1 arch arm64"), "wrong architecture"),
    "FIT, lost image": (lambda: fit("-ts /configurations/conf-1 fdt gone"), 'no image "gone"'),
    "device tree": (lambda: ARMHF.dtb("omap3-beagle.dtb"), "not a FIT"),
    "ELF for arm64": (lambda: fetched("u-boot/rpi_3/uboot.elf"), "wrong architecture"),
    "ELF cut": (lambda: cut(link("b .", 0x8000_0000), 60), "truncated"),
    "ELF outside RAM": (lambda: link("b .", 0x1_0000), "another board"),
    "GP cut": (lambda: cut(with_gp_header(link(".space 64", 0), 0x8000_0000), 50), "truncated"),
    "MLO": (lambda: stock("am335x", "MLO"), "it is an MLO"),
    "raw code": (lambda: fetched("u-boot/qemu_arm/u-boot.bin"), "format is unknown"),
    "wrapped legacy": (lambda: image("omap3", "--next", mkimage(code())), "already wrapped"),
    "wrapped FIT": (lambda: image("am335x", "--next", fit()), "already wrapped"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_next_is_refused_by_name_and_the_output_is_untouched(case, tmp_path):
    make, cause = BAD[case]
    bad = make()
    (tmp_path / "old").write_bytes(b"old")
    for board, output in zip(BOARDS, ["new", "old"], strict=True):
        done = pmuboot(
            "image", "--board", board, "--next", bad, "-o", tmp_path / output, check=False
        )
        assert done.returncode == 1
        assert bad.name in done.stderr
        assert cause in done.stderr.replace(str(bad), "")
    assert snapshot(tmp_path) == {"old": b"old"}


def test_a_signed_fit_is_refused():
    signed = fit("-tx /configurations/conf-1/signature-1 value 1")
    done = pmuboot("image", "--board", "am335x", "--next", signed, "-o", scratch("x"), check=False)
    assert (done.returncode, "it is signed" in done.stderr) == (1, True)


def u_boot(name):
    return fetched(f"u-boot/{name}/u-boot.img")


def without_a_tree(soc):
    """A U-Boot from before device trees, with its default environment."""
    return mkimage(file_with(b"\xfe\xff\xff\xeabootdelay=1\0soc=%s\0\0" % soc))


@pytest.mark.parametrize(
    ("make", "chip"),
    [
        (lambda: u_boot("am335x_evm"), "ti,am33xx"),
        (lambda: u_boot("igep00x0"), "ti,omap3"),
        (lambda: u_boot("am57xx_evm"), "ti,dra7"),
        (lambda: u_boot("dra7xx_evm"), "ti,dra7"),
        (lambda: u_boot("omap4_panda"), "ti,omap4"),
        (lambda: without_a_tree(b"am33xx"), "ti,am33xx"),
        (lambda: without_a_tree(b"omap3"), "ti,omap3"),
        (lambda: without_a_tree(b"omap5"), "ti,omap5"),
    ],
)
def test_a_u_boot_is_taken_for_its_own_chip_alone(make, chip):
    for board, own in ("am335x", "ti,am33xx"), ("omap3", "ti,omap3"):
        done = pmuboot("image", "--board", board, "--next", make(), "-o", scratch("x"), check=False)
        assert done.returncode == (chip != own), done.stderr
        assert (f'another chip: it was built for "{chip}"' in done.stderr) == (chip != own)


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("make", [lambda: mkimage(code()), fit], ids=["legacy", "FIT"])
def test_the_format_is_kept_with_a_note_if_debians_mlo_loads_the_other(board, make):
    given, made = make(), scratch("made")
    note = pmuboot("image", "--board", board, "--next", given, "-o", made).stderr
    magic = given.read_bytes()[:4]
    assert made.read_bytes()[:4] == magic
    assert ("Debian's MLO" in note) == (magic != stock(board, "u-boot.img").read_bytes()[:4])


@pytest.mark.parametrize(
    ("board", "load"), [("am335x", U_BOOT), ("omap3", U_BOOT), ("cubieboard", 0x4A00_0000)]
)
def test_an_entry_point_of_0_is_the_load_address(board, load):
    old = image(board, "--next", mkimage(code(), "-e", "0", load=load)).read_bytes()
    assert struct.unpack_from("<II", old, old.index(b"\x7fPMUBOOT") + 128) == (load, load)


def test_a_fit_may_have_long_names():
    name = "fdt-am335x-sancloud-bbe-extended-wifi.dtb"
    long = fit(f"-ts /images/{name} description long", f"-tx /images/{name} data 1 2")
    made = image("am335x", "--next", long)
    assert name in run("mkimage", "-l", made).stdout
    pmuboot("inspect", made)
