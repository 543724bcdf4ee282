"""Debian's unmodified MLO and U-Boot run the TI stages, on the model in tests/support/models."""

import functools
import re
import struct

import pytest

from harness.assets import ARMHF, file_with, scratch, shipped
from harness.commands import image, pmuboot, run
from models import client
from models.ti_files import U_BOOT, link, mkimage, sd_card, stock, with_gp_header

BOARDS = ["omap3", "am335x"]
HIGH = 0x8200_0000
# Where the stage runs when it carries U-Boot: below it in a legacy image, apart from it in a FIT.
STAGE = {"omap3": U_BOOT - 0x1000, "am335x": HIGH}
SRAM = {"omap3": 0x4020_0000, "am335x": 0x402F_0400}
DBGAUTHSTATUS = {"omap3": 0x5401_1FB8, "am335x": 0x4B14_1FB8}
GOOD = "pmuboot: cycles on, events on, NIDEN high, user access full"
ALL_COUNTERS = 0x8000_000F
BLOCK_MAGIC = b"\x7fPMUBOOT"


def boot(board, payload, watch=None, files=None, **scenario):
    """Starts the board's MLO on a card whose u-boot.img is `payload`."""
    disk = sd_card({"u-boot.img": payload, **(files or {})})
    mlo = str(stock(board, "MLO"))
    return client.run(client.Scenario(board, mlo, watch or STAGE[board], disk, **scenario))


def wrapped(board, *options):
    return image(board, *options, "--next", stock(board, "u-boot.img"))


def alone(board, *options, damage=None, **scenario):
    """Starts the stage with no MLO, to be quick, and stops where it enters a program."""
    contained = image(board, *options, "--next", idle_program()).read_bytes()
    at = contained.index(BLOCK_MAGIC)
    stage = bytearray(contained[at - bare_stage(board).index(BLOCK_MAGIC) :])
    if damage is not None:
        stage[stage.index(BLOCK_MAGIC) + damage] ^= 0x40
    first = file_with(struct.pack("<II", len(stage), HIGH) + stage)
    record = {"start": HIGH, "end": 0x8000_0000}
    report = client.run(client.Scenario(board, str(first), HIGH, record=record, **scenario))
    assert report["stop"] == "end"
    assert_handed_over(report["visits"]["start"], report["visits"]["end"])
    return report


@functools.cache
def idle_program():
    return with_gp_header(link("b .", 0x8000_0000), 0x8000_0000)


@functools.cache
def bare_stage(board):
    return image(board).read_bytes()


def assert_handed_over(before, after):
    """The next stage finds the core as this one did, but for the scratch register r12."""
    for state in before, after:
        state["r"][12] = None
    assert after == before


def lines(report):
    return re.findall(r"^pmuboot: .*", report["console"], re.MULTILINE)


@pytest.mark.parametrize("board", BOARDS)
def test_mlo_starts_the_stage_and_then_u_boot_as_it_would_have(board):
    model = {"omap3": "Model: TI OMAP3 BeagleBoard", "am335x": "Model: TI AM335x BeagleBone Black"}
    watch = {"record": {"stage": STAGE[board], "u-boot": U_BOOT}, "until": model[board]}
    report = boot(board, wrapped(board, "--event", "8", "--event", "3"), **watch)
    control = boot(board, stock(board, "u-boot.img"), **watch)

    # The model's name comes from the device tree: on AM335x, not the default configuration's.
    assert report["stop"] == control["stop"] == "console"
    assert re.search(f"^U-Boot SPL .*^{GOOD}\n.*^U-Boot 20", report["console"], re.M | re.S)
    assert report["console"].replace(GOOD + "\n", "") == control["console"]
    assert_handed_over(report["visits"]["stage"], report["visits"]["u-boot"])
    assert report["visits"]["u-boot"]["r"][0] == control["visits"]["u-boot"]["r"][0] != 0

    pmu = report["pmu"]
    assert (pmu["control"], pmu["enabled"], pmu["user"]) == (1, ALL_COUNTERS, 1)
    assert (pmu["events"], pmu["interrupts"], pmu["overflows"]) == ([8, 3, 0, 0], 0, 0)
    assert 0 < pmu["counts"][0] == pmu["cycles"] < 100_000
    assert report["secure_accesses"] == report["exceptions"] == []
    assert (control["pmu"]["enabled"], control["pmu"]["user"]) == (0, 0)


def test_the_am335x_image_boots_from_raw_sectors():
    disk = file_with(bytes(768 * 512) + wrapped("am335x").read_bytes())
    mlo, until = str(stock("am335x", "MLO")), "Model: TI AM335x BeagleBone Black"
    scenario = client.Scenario("am335x", mlo, HIGH, str(disk), raw_sectors=True, until=until)
    report = client.run(scenario)
    assert (report["stop"], lines(report)) == ("console", [GOOD])


def test_a_legacy_u_boot_whose_entry_is_0_starts_at_its_load_address():
    expected = bytes(range(1, 201))
    payload = image("omap3", "--next", mkimage(file_with(expected), "-e", "0"))
    report = boot("omap3", payload, record={"end": U_BOOT}, dump=[(U_BOOT, len(expected))])
    assert (report["stop"], lines(report)) == ("end", [GOOD])
    assert report["dump"] == [expected.hex()]


@pytest.mark.parametrize("board", BOARDS)
def test_raw_code_boots_once_it_has_the_header_that_the_refusal_asks_for(board):
    expected, given = bytes(range(1, 201)), scratch("given")
    raw = file_with(expected)
    refusal = pmuboot("image", "--board", board, "--next", raw, "-o", given, check=False).stderr
    blanks = {"ADDRESS": hex(U_BOOT), "FILE": raw, "OUT": given}
    run(*(blanks.get(word, word) for word in refusal[refusal.index("mkimage") :].split()))
    payload = image(board, "--next", given)
    report = boot(board, payload, record={"end": U_BOOT}, dump=[(U_BOOT, len(expected))])
    assert (report["stop"], lines(report)) == ("end", [GOOD])
    assert report["dump"] == [expected.hex()]


@pytest.mark.parametrize("board", BOARDS)
def test_with_a_dead_clock_the_stage_says_so_and_u_boot_still_starts(board):
    report = boot(board, wrapped(board, "--quiet"), dead_clock=True, until="\nU-Boot 20")
    assert report["stop"] == "console"
    assert lines(report) == [
        "pmuboot: cycles on, events OFF, NIDEN unknown, user access full;"
        " the debug domain's clock did not come up"
    ]


@pytest.mark.parametrize("board", BOARDS)
def test_an_elf_application_may_take_the_memory_that_mlo_ran_in(board):
    source = 'b .\n.data\n.ascii "seven b"\n.bss\n.space 64'
    elf = link(source, 0x8000_0000, f"-Wl,-Tdata={SRAM[board]:#x}")
    payload = image(board, "--next", elf)
    report = boot(board, payload, HIGH, record={"end": 0x8000_0000}, dump=[(SRAM[board], 71)])
    assert (report["stop"], lines(report)) == ("end", [GOOD])
    assert report["dump"] == [b"seven b".ljust(71, b"\0").hex()]


def test_the_stage_gives_way_to_an_application_at_its_own_address():
    application = with_gp_header(link("b .\n.word 0x12345678", HIGH), HIGH)
    payload = image("am335x", "--next", application)
    report = boot("am335x", payload, HIGH + 0x10_0000, record={"end": HIGH}, dump=[(HIGH + 4, 4)])
    assert (report["stop"], lines(report), report["dump"]) == ("end", [GOOD], ["78563412"])


def test_install_wraps_a_starterware_app_under_its_own_kind_of_header(tmp_path):
    (tmp_path / "app").write_bytes(idle_program().read_bytes())
    pmuboot("install", "--board", "am335x", tmp_path)
    scenario = client.Scenario("am335x", str(tmp_path / "app"), HIGH, record={"end": 0x8000_0000})
    report = client.run(scenario)
    assert (report["stop"], lines(report)) == ("end", [GOOD])


@pytest.mark.parametrize(
    ("board", "tree", "pmu"),
    [
        ("omap3", "omap3-beagle.dtb", "/pmu@54000000"),
        ("am335x", "am335x-boneblack.dtb", "/target-module@4b000000/target-module@140000/pmu@0"),
    ],
    ids=BOARDS,
)
def test_go_and_the_boot_script_return_to_the_prompt(board, tree, pmu):
    """The script runs twice: on the board's tree, and on one that the overlay does not fit."""
    files = {
        "pmuboot.img": mkimage(image(board), "-T", "standalone", load=0x8010_0000),
        "pmuboot.dtbo": shipped(f"overlays/{board}.dtbo"),
        "boot.scr": mkimage(shipped("overlays/ti-boot.cmd"), "-T", "script"),
        "own.dtb": ARMHF.dtb(tree),
        "other.dtb": ARMHF.dtb("sun4i-a10-cubieboard.dtb"),
    }
    commands = [
        "setenv devtype mmc; setenv devnum 0; setenv distro_bootpart 1; setenv prefix /",
        "load mmc 0:1 ${scriptaddr} boot.scr",
        "load mmc 0:1 ${fdt_addr_r} own.dtb; source ${scriptaddr}",
        f"fdt print {pmu} status",
        "load mmc 0:1 ${fdt_addr_r} other.dtb; source ${scriptaddr}; fdt print / model",
    ]
    report = boot(board, stock(board, "u-boot.img"), 0x8010_0000, files, commands=commands)
    assert (report["stop"], lines(report)) == ("prompt", [GOOD, GOOD])
    assert report["console"].count("## Application terminated, rc = 0x0") == 2
    assert '\nstatus = "disabled"' in report["console"]
    assert '\nmodel = "Cubietech Cubieboard"' in report["console"]
    assert (report["pmu"]["enabled"], report["pmu"]["user"]) == (ALL_COUNTERS, 1)


@pytest.mark.parametrize(
    ("scenario", "line"),
    [
        ({"niden": False}, "events OFF, NIDEN LOW, user access full; the SoC holds NIDEN low"),
        ({"firewall": True}, "events on, NIDEN unknown, user access full"),
        ({"device_type": "hs"}, "events on, NIDEN high, user access full"),
        (
            {"device_type": "emu", "secure": True, "spniden": True},
            "events on, NIDEN high, SUNIDEN set, user access full",
        ),
        (
            {"device_type": "test", "secure": True},
            "events OFF, NIDEN high, SUNIDEN set, user access full;"
            " Secure privileged code is not counted (SPNIDEN low?)",
        ),
    ],
    ids=["niden-low", "firewall", "hs", "secure", "spniden-low"],
)
def test_other_parts_are_probed_and_reported(scenario, line):
    report = alone("am335x", **scenario)
    assert lines(report) == [f"pmuboot: cycles on, {line}"]
    if scenario.get("secure"):
        assert (report["sder"], report["exceptions"]) == (2, [])
    elif "device_type" in scenario:
        assert (report["secure_accesses"], report["exceptions"]) == (["read SCR"], ["undefined"])
    else:
        assert report["secure_accesses"] == []
        assert report["exceptions"] == ["data abort"] * scenario.get("firewall", False)


@pytest.mark.parametrize("gated", [False, True], ids=["from-reset", "gated"])
@pytest.mark.parametrize("board", BOARDS)
def test_events_count_however_the_debug_clocks_were_left(board, gated):
    assert lines(alone(board, gated=gated)) == [GOOD]


def test_options_reach_the_registers():
    options = ["--access", "off", "--divider", "--quiet", "--secure-counting", "off"]
    report = alone("omap3", *options, device_type="emu", secure=True, spniden=True)
    assert (report["console"], report["sder"]) == ("", 0)
    assert (report["pmu"]["control"], report["pmu"]["user"]) == (9, 0)


@pytest.mark.parametrize("offset", [0, 8, 132])
def test_a_damaged_options_block_closes_access_and_costs_no_boot(offset):
    report = alone("am335x", damage=offset)
    assert lines(report)[0].endswith("user access off; the options block is damaged")
    assert report["pmu"]["user"] == 0


@pytest.mark.parametrize("board", BOARDS)
def test_the_stage_keeps_within_its_stack_and_its_page(board):
    stage = bare_stage(board)
    assert len(stage) <= 4096
    stack = alone(board, device_type="hs", dump=[(HIGH + len(stage) - 512, 512)])["dump"][0]
    assert stage[-512:] == bytes(512)
    assert 64 <= (len(stack) - len(stack.lstrip("0"))) // 2 < 512


@pytest.mark.parametrize("board", BOARDS)
def test_the_model_punishes_what_the_stage_avoids(board):
    def outcome(source):
        program = with_gp_header(link(f"{source}\nb .", HIGH), HIGH)
        return client.run(client.Scenario(board, str(program), HIGH, record={"end": HIGH + 0x40}))

    unclocked = outcome(f"ldr r0, ={DBGAUTHSTATUS[board]:#x}\nldr r0, [r0]")
    assert unclocked["stop"] == "abort: the debug block has no clock"
    assert outcome("mcr p15, 0, r0, c1, c1, 1")["stop"] == "abort: SDER is a Secure register"
    assert outcome(".arch_extension sec\nsmc #0")["stop"] == "abort: SMC"

    # All that a textbook asks for, but nothing to wake the debug domain.
    textbook = outcome(
        """mov r0, #8; mcr p15, 0, r0, c9, c13, 1
        mov r0, #7; mcr p15, 0, r0, c9, c12, 0
        mvn r0, #0; mcr p15, 0, r0, c9, c12, 1
        .rept 11; nop; .endr"""
    )["pmu"]
    assert (textbook["cycles"], textbook["events"][3], textbook["counts"][3]) == (10, 8, 0)
