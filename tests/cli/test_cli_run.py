"""`pmuboot run`: the demo on each emulated board, the user's own files, and what is missing."""

import gzip
import json
import os
import re
import select
import subprocess

import pytest

from harness.assets import ARM64, ARM64_BACKPORTS, fetched, file_with, scratch, shipped
from harness.commands import TIMEOUT, pmuboot, run
from harness.images import INSTALLER, RELEASE, refusal

QUICK = "cryptomgr.notests kpti=0"

# Prints "!" on the ZynqMP's UART if it runs at EL2 with cycles counting, then ends QEMU.
BARE_METAL = """
    .global _start
_start:
    mrs x0, CurrentEL
    mrs x1, pmccntr_el0
    cmp x0, #8
    ccmp x1, #0, #4, eq
    b.eq 1f
    mov x0, #0xff000000
    mov w1, #0x14
    str w1, [x0]
    mov w1, #'!'
    str w1, [x0, #0x30]
1:  mov x0, #0x18
    adr x1, 2f
    hlt #0xf000
    .balign 8
2:  .quad 0x20026, 0
"""


def counts(output):
    return [int(count) for count in re.findall(r"^cpu\d: (\d+) cycles", output, re.MULTILINE)]


BOARDS = json.loads(pmuboot("boards", "--json").stdout)
EMULATED = [board["name"] for board in BOARDS if board["qemu_machine"]]


@pytest.mark.parametrize("board", [board for board in EMULATED if board != "zynqmp"])
def test_the_demo_counts_on_every_core(board):
    output = pmuboot("run", "--board", board, "--append", QUICK).stdout
    assert len(counts(output)) == 4 and all(counts(output)), output
    assert "4 of 4 cores count" in output and "\x1b" not in output
    assert ("pmuboot" in output) == (board not in ("armv8-el2", "rpi5")), output


def test_share_finds_a_qemu_that_will_do_and_the_demo_counts():
    options = ["--board", "armv8-el2", "--share", "--append", QUICK, "--", "-smp", "2"]
    assert "2 of 2 cores count" in pmuboot("run", *options).stdout


@pytest.mark.parametrize(
    ("options", "lack"),
    [("--board armv8-el2 --share", "ignores MDCR_EL2.TPMCR"), ("--board rpi4", "has no raspi4b")],
)
def test_an_older_qemu_is_said_not_to_do(tmp_path, options, lack):
    if "raspi4b" in run("qemu-system-aarch64", "-M", "help").stdout:
        # Debian 12's own is one. On a newer system, this answers as that does.
        stand_in = tmp_path / "qemu-system-aarch64"
        stand_in.write_text("#!/bin/sh\necho virt\n")
        stand_in.chmod(0o755)
    variables = [f"PMUBOOT_CACHE={tmp_path}", f"PATH={tmp_path}:{os.environ['PATH']}"]
    done = run("env", *variables, shipped("pmuboot"), "run", *options.split(), check=False)
    assert done.returncode == 1 and lack in done.stderr and "Debian 13" in done.stderr


@pytest.mark.parametrize("kernel", [ARM64, ARM64_BACKPORTS], ids=str)
def test_a_pi_with_the_users_tree_and_initrd_ends_when_linux_powers_off(kernel, tmp_path):
    source = b"#include <sys/reboot.h>\nint main() { reboot(RB_POWER_OFF); }"
    run("aarch64-linux-gnu-gcc", "-static", "-xc", file_with(source), "-o", tmp_path / "init")
    run("sh", "-c", 'cd "$0" && echo init | cpio -o -H newc | zstd >initrd', tmp_path)
    tree = kernel.dtb("broadcom/bcm2837-rpi-3-b.dtb")
    options = ["--initrd", tmp_path / "initrd", "--dtb", tree, "--append", f"{QUICK} quiet"]
    options += ["--kernel", kernel.image]
    assert "reboot: " in pmuboot("run", "--board", "rpi3", *options).stdout


NO_INITRD = {
    "it is a kernel": lambda: ARM64.image,
    "it is empty": lambda: file_with(bytes(99)),
    "`pmuboot exec` runs one": lambda: shipped("pmuboot"),
    "neither a cpio archive": lambda: file_with(gzip.compress(b"some text")),
    "damaged or truncated": lambda: file_with(gzip.compress(b"070701")[:12]),
    "an old format": lambda: file_with(b"070707" + b"0" * 70),
    "tail -c +65": lambda: fetched("u-boot/omap3_beagle/u-boot.img"),
}


@pytest.mark.parametrize("cause", NO_INITRD)
def test_a_file_that_is_no_initrd_is_refused(cause):
    assert cause in refusal(1, "run", "--board", "qemu-a15", "--initrd", NO_INITRD[cause]())


def test_debians_initrd_and_a_file_system_pass_as_initrds():
    disk = scratch("ext2")
    run("mke2fs", "-q", disk, "1M")
    for initrd in INSTALLER / "initrd.gz", disk:
        pmuboot("run", "--board", "qemu-a15", "--initrd", initrd, "--", "-version")


def test_debian_13s_folder_and_qemu_serve(tmp_path):
    folder = tmp_path / "13/arm64/text/debian-installer/arm64"
    folder.mkdir(parents=True)
    (folder / "linux").symlink_to(ARM64_BACKPORTS.image)
    path = f"PATH={fetched('qemu-trixie')}:{os.environ['PATH']}"
    command = [
        shipped("pmuboot"),
        "run",
        "--board",
        "qemu-a53",
        "--append",
        QUICK,
        "--",
        "-smp",
        "1",
    ]
    output = run("env", path, f"PMUBOOT_DEBIAN_IMAGES={tmp_path}", *command).stdout
    assert "1 of 1 cores count" in output


def test_without_the_latch_the_demo_reports_no_access():
    output = pmuboot("run", "--board", "qemu-a53", "--latch", "off", "--", "-smp", "2").stdout
    assert output.count("no access") == 2 and "0 of 2 cores count" in output


def test_the_demo_counts_the_named_events_with_read_access():
    options = ["--access", "read", "--event", "instructions", "--kernel", ARM64.image]
    qemu = ["-smp", "1", "-icount", "shift=0,sleep=off"]
    output = pmuboot("run", "--board", "qemu-a53", *options, "--", *qemu).stdout
    assert 200_000 <= int(re.search(r"(\d+) INST_RETIRED", output)[1]) < 200_010


def test_a_demo_that_never_runs_is_a_failure():
    arguments = ["--board", "qemu-a53", "--append", "rdinit=/none", "--", "-smp", "1"]
    done = pmuboot("run", *arguments, check=False)
    assert done.returncode == 1 and "before the demo's end" in done.stderr


@pytest.mark.parametrize("is_flat", [False, True])
def test_zynqmp_starts_a_bare_metal_program(tmp_path, is_flat):
    source, program = tmp_path / "start.s", tmp_path / "a,b"
    source.write_text(BARE_METAL)
    run("aarch64-linux-gnu-as", source, "-o", tmp_path / "start.o")
    run("aarch64-linux-gnu-ld", "-N", "-Ttext=0x100000", tmp_path / "start.o", "-o", program)
    if is_flat:
        run("aarch64-linux-gnu-objcopy", "-O", "binary", program)
    done = pmuboot("run", "--board", "zynqmp", "--kernel", program, "--", "-semihosting")
    assert done.stdout.endswith("!")


def test_qemu_does_not_outlive_a_killed_pmuboot():
    command = [shipped("pmuboot"), "run", "--board", "qemu-a53", "--", "-S", "-trace", "loader_*"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert b"loader_write_rom" in process.stderr.readline()
        process.kill()
        # QEMU shares the pipe, which ends only when both are gone.
        while select.select([process.stderr], [], [], TIMEOUT)[0]:
            if not os.read(process.stderr.fileno(), 4096):
                return
        pytest.fail("QEMU is still running")


@pytest.mark.parametrize(
    ("variable", "remedy"),
    [
        ("PATH", "apt install qemu-system-arm"),
        ("PMUBOOT_DEBIAN_IMAGES", f"apt install debian-installer-{RELEASE.name}-netboot-arm64"),
    ],
)
def test_what_is_missing_comes_with_its_remedy(tmp_path, variable, remedy):
    command = [shipped("pmuboot"), "run", "--board", "qemu-a53"]
    done = run("env", f"{variable}={tmp_path}", *command, check=False)
    assert done.returncode == 1 and remedy in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--board omap3", 2, "no QEMU machine"),
        ("--board zynqmp", 2, "use --board armv8-el2"),
        ("--board qemu-a53 --kernel /no/Image", 1, "/no/Image: No such file"),
        ("--board qemu-a53 --kernel /dev/null", 1, "is empty"),
        ("--board qemu-a53 --initrd /no/initrd", 1, "/no/initrd: No such file"),
        ("--board rpi3 --dtb /dev/null", 1, "not a usable device tree"),
        (f"--board rpi3 --dtb {fetched('u-boot/am335x_evm/u-boot.img')}", 1, "it has no /cpus"),
        (f"--board qemu-a53 --kernel {shipped('images/qemu-a53.bin')}", 1, "already wrapped"),
        ("--board qemu-a53 -- -cpu none", 1, "QEMU failed"),
    ],
)
def test_a_refusal_names_its_cause(arguments, status, cause):
    done = pmuboot("run", *arguments.split(), check=False)
    assert done.returncode == status and cause in done.stderr
