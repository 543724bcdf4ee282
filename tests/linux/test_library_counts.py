"""Counts that are the program's own, on a Cortex-A72 whose instructions QEMU counts exactly."""

import hashlib
import re

import pytest

from harness.assets import ARM64, guest, shipped
from harness.commands import image
from harness.virt import Virt
from library import (
    ERROR,
    OK,
    PYTHON,
    SOURCES,
    compile_c,
    from_the_manual,
    linux_program,
    pkg_config,
    python_files,
    reports,
)

AARCH64 = "aarch64-unknown-linux-gnu"
TARGETS = {"aarch64": AARCH64, "armv7": "armv7-unknown-linux-gnueabihf"}
RUNS = 12
# What a timer interrupt may add to a sample.
TICKS = 1.05

both_widths = pytest.mark.parametrize("program", TARGETS)


@pytest.fixture(scope="module")
def linux():
    files = python_files()
    for name, target in TARGETS.items():
        files[f"/bin/{name}"] = linux_program(target, SOURCES / "own_counts.c")
        files[f"/{name}/pmuboot"] = shipped(f"{name}/pmuboot")
    files |= {
        "/lib/libpmuboot.so": shipped(f"lib/{AARCH64}/libpmuboot.so"),
        "/bin/compare": compile_c(AARCH64, shipped("examples/compare.c"), *pkg_config(AARCH64)),
        "/bin/criterion": guest("library/criterion"),
        "/manual.py": from_the_manual("python"),
        "/package.py": SOURCES / "package.py",
    }
    machine = Virt(image("qemu-a53"), cpu="cortex-a72", cores=1, icount=True)
    with machine.boot(ARM64, files) as linux:
        yield linux


def case(linux, program, arguments):
    output = linux.check(f"{program} {arguments}", user="nobody")
    assert output.startswith("Cortex-A72\n")
    return reports(output)


@both_widths
def test_an_event_is_counted_or_refused_by_name(linux, program):
    unknown, absent = [ERROR["EVENT"], ERROR["EVENT"], 0], ERROR["UNSUPPORTED"]
    expected = {
        "CRYPTO_SPEC": [OK, OK, 0x77],
        "r08": [OK, OK, 8],
        "cycles:u": [OK, ERROR["ARGUMENT"], 0],
        "branches": unknown,
        "LD_DEP_STALL": unknown,
        "cycles:p": unknown,
        "r400": unknown,
        "r0c": [absent, OK, 0x0C],
        # A real A72 has this one. QEMU's says that it has not.
        "cache-misses": [absent, OK, 3],
    }
    assert case(linux, program, "events " + " ".join(expected)) == expected


@both_widths
def test_user_mode_and_the_kernel_are_counted_apart(linux, program):
    report = case(linux, program, "modes")
    assert report["select"] == [OK]
    assert report["loop"][-3:] == [10_000, 0, 10_000]
    user, kernel, total = report["calls"][-3:]
    assert user + kernel == total and kernel > 5 * user > 0


@both_widths
def test_a_cycle_filter_that_was_left_on_is_taken_off(linux, program):
    report = case(linux, program, "filter")
    (raw,), clean, filtered = report["raw"], report["clean"][4], report["filtered"][4]
    assert filtered == clean > 5 * raw


def test_an_empty_sample_is_no_longer_than_in_the_first_release(linux):
    assert 0 < case(linux, "aarch64", "empty")["empty"][0] <= 62


def test_beside_a_busy_process_disturbed_runs_are_named_and_left_out(linux):
    report = case(linux, "aarch64", "crowd")
    result, cycles, switches = report["alone"]
    assert (result, switches) == (OK, 0) and 200_000 < cycles < 200_000 * TICKS
    result, cycles, switches = report["crowded"]
    assert (result, cycles) == (ERROR["DISTURBED"], 0) and switches > 0
    result, cycles, switches = report["kept"]
    assert result == OK and switches > 0 and cycles > 30_000_000

    result, accepted, rejected, disturbed, least, most, *_ = report["short"]
    assert (result, accepted, rejected) == (OK, RUNS, 0) and 0 < disturbed < RUNS
    assert least == 1_000_000 and most < 1_000_000 * TICKS
    assert report["long"][0] == ERROR["DISTURBED"]
    assert report["long kept"][:4] == [OK, RUNS, 0, RUNS] and report["long kept"][4] > 13_000_000


def test_on_an_idle_core_the_library_is_switched_out_no_more_than_a_raw_reader(linux):
    """The kernel's own threads wake by chance, but what the library causes is in every try."""
    tries = [case(linux, "aarch64", "quiet")["quiet"] for _ in range(3)]
    raw, library, failed = zip(*tries, strict=True)
    assert min(library) <= min(raw) + 2 < RUNS and not any(failed)


@both_widths
def test_an_outer_sample_is_whole_or_refused_whatever_inner_ones_count(linux, program):
    report = case(linux, program, "nested r08:u instructions:k")
    assert report["r08:u"][0] == OK and 1_000_000 < report["r08:u"][1] < 1_100_000
    assert report["instructions:k"] == [ERROR["RESET"], 0]


def test_the_comparison_reaches_its_verdict_through_the_shared_library(linux):
    said = linux.check("compare", user="nobody")
    by_bit, by_table = map(int, re.findall(r"median (\d+)", said))
    # Eight turns of a loop against one look-up; the exact figure is the compiler's.
    assert by_bit > 5 * by_table
    assert said.endswith(f"by_table is {by_bit / by_table:.1f} times as fast")
    assert "libpmuboot.so => /lib" in linux.check("/lib/ld-linux-aarch64.so.1 --list /bin/compare")


def test_the_python_package_counts_and_raises(linux):
    said = linux.check(f"{PYTHON} /package.py /manual.py", user="nobody").splitlines()
    cycles, instructions = map(int, said[0].split())
    assert cycles > 100_000 and instructions == pytest.approx(cycles, abs=200)
    assert said[-1] == "registers: all that the core does"


def criterion(linux, before=""):
    quickly = "--warm-up-time 0.001 --measurement-time 0.02 --sample-size 10 --nresamples 1001"
    run = f"CRITERION_HOME=/tmp/$EVENT criterion --bench --noplot {quickly}"
    return linux.run(
        f"cd /tmp; {before} {run}; status=$?; [ -z $! ] || kill $!; exit $status", user="nobody"
    )


def test_criterion_fails_where_it_would_report_a_wrong_count_or_none(linux):
    for before, cause in [
        ("export EVENT=SW_INCR;", "the event counted 0"),
        ("while :; do :; done &", "shared its core for"),
    ]:
        refused = criterion(linux, before)
        assert refused.status != 0 and cause in refused.stderr and "time:" not in refused.stdout


def test_criterion_reports_counts(linux):
    for setting, unit in ("", "cycles"), ("export EVENT=instructions:u;", "events"):
        done = criterion(linux, setting)
        output = done.stdout
        assert done.status == 0 and "pmuboot" not in done.stderr
        total = float(re.search(rf"time: +\[ *\S+ {unit} +(\S+) {unit}", output)[1])
        each = float(re.search(rf"thrpt: +\[ *\S+ \S+ +(\S+) {unit}/elem", output)[1])
        # A turn of the loop is a few instructions.
        assert 3 <= round(each) < 20 and total == pytest.approx(10_000 * round(each), rel=0.05)

    refused = linux.run("EVENT=branches criterion --bench", user="nobody")
    assert refused.status == 1 and "Cortex-A72 has no event" in refused.stderr


@both_widths
def test_the_static_command_makes_the_same_image_on_the_board(linux, program):
    expected = hashlib.sha256(image("rpi3", "--event", "r08").read_bytes()).hexdigest()
    made = f"/{program}/pmuboot image --board rpi3 --event r08 -o /tmp/{program}.bin"
    assert expected in linux.check(f"{made}; sha256sum /tmp/{program}.bin", user="nobody")
