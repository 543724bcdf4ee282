"""`pmuboot boards`, `image` and `inspect`, as a user calls them."""

import json
import re
import shlex
from operator import itemgetter

import pytest

from harness.assets import ROOT, fetched, file_with, flipped, scratch, shipped
from harness.commands import image, pmuboot, run
from harness.cubieboard import stock
from harness.images import inspect, refusal, tiny_kernel

MAGIC = b"\x7fPMUBOOT"
BOARDS = json.loads(pmuboot("boards", "--json").stdout)
RELEASED = "qemu-a53 rpi3 zynqmp armv8-el2 qemu-a15 cubieboard omap3 am335x rpi1 rm46"


def test_boards_lists_each_with_how_it_was_checked():
    names = [board["name"] for board in BOARDS]
    assert set(names) >= set(RELEASED.split())
    assert {board["checked"] for board in BOARDS} <= {"emulated", "register model", "not run"}
    assert [board["name"] for board in BOARDS if board["kind"] == "library"] == ["rm46"]
    assert [row.split()[0] for row in pmuboot("boards").stdout.splitlines()[1:]] == names


def next_for(board):
    """`--next` and a file that the board takes, if it needs one."""
    arguments = ["image", "--board", board, "-o", scratch("out")]
    if "needs --next" not in pmuboot(*arguments, check=False).stderr:
        return []
    return ["--next", stock() if board == "cubieboard" else file_with(tiny_kernel())]


@pytest.mark.parametrize("board", [board["name"] for board in BOARDS if board["kind"] == "monitor"])
def test_defaults(board):
    path = image(board, *next_for(board))
    report = inspect(path)
    assert report["board"] == board
    assert (report["access"], report["secure_counting"], report["events"]) == ("full", True, [])
    assert report["latch"] == (board != "zynqmp")
    assert not (report["divider"] or report["lock"] or report["quiet"] or report["share"])
    assert report["image_bytes"] == path.stat().st_size
    assert report["resident_bytes"] > 0


def test_every_option_reaches_the_block_and_nothing_else_changes():
    options = "--access READ --latch off --secure-counting Off --divider --lock --quiet"
    events = "--event Inst_Retired --event 0x11,3 --event branch-misses"
    path = image("QEMU-A53", *options.split(), *events.split())
    report = inspect(path)
    assert (report["access"], report["latch"], report["secure_counting"]) == ("read", False, False)
    assert report["divider"] and report["lock"] and report["quiet"]
    assert report["events"] == [0x08, 0x11, 0x03, 0x10]
    assert "INST_RETIRED, CPU_CYCLES" in pmuboot("inspect", path).stdout

    plain, chosen = image("qemu-a53").read_bytes(), path.read_bytes()
    at = plain.index(MAGIC)
    assert (plain[:at], plain[at + 144 :]) == (chosen[:at], chosen[at + 144 :])


@pytest.mark.parametrize(
    "board", [board for board in BOARDS if board["kind"] != "library"], ids=itemgetter("name")
)
def test_share_is_taken_or_the_board_to_use_is_named(board):
    name = board["name"]
    if board["can_share"]:
        path = image(name, "--share", *next_for(name))
        assert inspect(path)["share"] is True
        assert re.search(r"^share +on$", pmuboot("inspect", path).stdout, re.MULTILINE)
    else:
        message = refusal(2, "image", "--board", name, "--share", "-o", scratch("out"))
        assert f"{name} has no --share" in message and "--board armv8-el2" in message
        assert ("install --share" in message) == (name in ("rpi3", "rpi4"))


def test_event_names_follow_the_core():
    assert inspect(image("rpi1", "--event", "instructions"))["events"] == [0x07]
    assert inspect(image("rpi3", "--event", "instructions"))["events"] == [0x08]
    assert inspect(image("qemu-a53", "--event", "0x4004"))["events"] == [0x4004]
    report = inspect(image("rpi4", "--event", "crypto_spec"))
    assert (report["events"][0], report["event_names"][0]) == (0x77, "CRYPTO_SPEC")
    assert inspect(image("rpi5", "--event", "branches", *next_for("rpi5")))["events"] == [0x21]


def test_events_as_perf_spells_them():
    spellings = "r08,R11,r4004,cpu-cycles,branch-instructions,instructions:uk"
    assert inspect(image("qemu-a53", "--event", spellings))["events"] == [8, 17, 0x4004, 17, 12, 8]


def test_a_board_for_any_core_warns_of_a_name_that_cores_differ_on():
    def warning(event):
        arguments = ["--board", "armv8-el2", *next_for("armv8-el2"), "-o", scratch("out")]
        return pmuboot("image", "--event", event, *arguments).stderr

    assert "0x21 on Cortex-A55" in warning("branches")
    assert "warning" not in warning("instructions,cache-misses,r0c")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--board rpi33", "similar value exists: 'rpi3'"),
        ("--board rm46", "link the counter library"),
        ("--board rpi3 --event inst_retird", "Did you mean INST_RETIRED"),
        ("--board rpi3 --event qqq", "one of: cycles"),
        ("--board rpi3 --event r08:u", "count in every mode"),
        ("--board rpi3 --event cycles:p", "the only modifiers"),
        ("--board rpi3 --event r400", "out of range"),
        ("--board rpi3 --event 0x400", "out of range"),
        ("--board qemu-a53 --event 65536", "out of range"),
        ("--board qemu-a53 --event 1,2,3,4,5,6,7", "at most 6 event counters"),
        ("--board am335x --event 1,2,3,4,5", "at most 4 event counters"),
        ("--board rpi1 --event 1,2,3", "at most 2 event counters"),
        ("--board rpi3 --access all", "off, read, full"),
        ("--board qemu-a15 --access read", "no --access read"),
        ("--board omap3 --lock", "no --lock"),
        ("--board armv8-el2 --secure-counting off", "no --secure-counting"),
        ("--board armv8-el2 --share --latch off", "--share needs the latch"),
        ("--board armv8-el2", "needs --next"),
        (f"--board rpi3 --next {shlex.quote(__file__)}", "takes no --next"),
    ],
)
def test_a_wrong_call_names_its_cause(tmp_path, arguments, cause):
    assert cause in refusal(2, "image", *shlex.split(arguments), "-o", tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_the_output(tmp_path):
    kernel, link = tmp_path / "Image", tmp_path / "link"
    kernel.write_bytes(b"precious")
    link.symlink_to(kernel)
    assert "lost" in refusal(2, "image", "--board", "qemu-a53", "--next", kernel, "-o", link)
    assert kernel.read_bytes() == b"precious"


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    output = tmp_path / "out"
    output.write_text("old")
    script = 'trap "" XFSZ; ulimit -f 1; exec "$0" image --board qemu-a53 -o "$1"'
    done = run("sh", "-c", script, shipped("pmuboot"), output, check=False)
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    assert "no folder" in refusal(1, "image", "--board", "rpi3", "-o", tmp_path / "a/b")


def test_output_goes_through_a_link_and_keeps_the_mode(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(mode=0o640)
    link.symlink_to(real)
    pmuboot("image", "--board", "rpi3", "-o", link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert inspect(real)["board"] == "rpi3"


def test_binutils_reads_the_zynqmp_elf(tmp_path):
    elf = image("zynqmp", suffix=".ELF")
    header = run("aarch64-linux-gnu-readelf", "--file-header", "--segments", elf)
    assert "0xfffea000" in header.stdout and header.stderr == ""
    run("aarch64-linux-gnu-objcopy", "-O", "binary", elf, tmp_path / "flat")
    assert (tmp_path / "flat").read_bytes() == image("zynqmp").read_bytes()
    assert inspect(elf)["board"] == "zynqmp"


DAMAGE = {
    "empty": (lambda data, block: b"", "empty"),
    "foreign": (lambda data, block: b"text", "not a pmuboot image"),
    "first byte": (lambda data, block: flipped(data, 0), "firmware is damaged"),
    "code": (lambda data, block: flipped(data, 100), "firmware is damaged"),
    "option": (lambda data, block: flipped(data, block + 28), "options block is damaged"),
    "carried": (lambda data, block: flipped(data, len(data) - 1), "carries is damaged"),
    "no head": (lambda data, block: data[8:], "truncated"),
    "cut block": (lambda data, block: data[: block + 50], "truncated"),
    "cut tail": (lambda data, block: data[:-1], "truncated"),
    "newer": (lambda data, block: data[: block + 8] + b"\2" + data[block + 9 :], "version 2"),
}


@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_inspect_names_the_damage(damage, cause):
    path = image("qemu-a53", "--next", fetched("u-boot/qemu_arm64/u-boot.bin"))
    data = path.read_bytes()
    path.write_bytes(damage(data, data.index(MAGIC)))
    assert cause in refusal(1, "inspect", "--json", path)


def test_an_image_of_version_1_still_opens():
    report = inspect(ROOT / "tests/support/fixtures/version-1/image.bin")
    expected = {
        "board": "qemu-a53",
        "access": "read",
        "latch": True,
        "secure_counting": False,
        "events": [8, 17],
        "divider": True,
        "lock": True,
        "quiet": False,
        "share": False,
        "image_bytes": 270,
        "resident_bytes": 4000,
    }
    assert report.items() >= expected.items()
