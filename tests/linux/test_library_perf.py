"""With no pmuboot in the boot chain, the library counts the calling thread through perf."""

import re

import pytest

from harness.assets import ARM64, ARM64_BACKPORTS, ARMHF, ROOT, fetched, guest, scratch
from harness.virt import Virt
from library import (
    ERROR,
    OK,
    PYTHON,
    SOURCES,
    from_the_manual,
    linux_program,
    python_files,
    reports,
)

TARGETS = {"aarch64": "aarch64-unknown-linux-gnu", "armv7": "armv7-unknown-linux-gnueabihf"}
GUIDE = "guide/measure.md"
PERF, THREAD, USER_MODE = 1, 1, 2
# A program, and whether it may read its counters itself.
WAYS = [("aarch64", 1), ("aarch64", 0), ("armv7", 0)]


def programs():
    return {f"/bin/{name}": linux_program(it, SOURCES / "perf.c") for name, it in TARGETS.items()}


def from_the_guide():
    source = scratch("count.c")
    source.write_text(from_the_manual("c", GUIDE))
    assert (
        from_the_manual("rust", GUIDE) in (ROOT / "crates/counters/examples/first.rs").read_text()
    )
    return {
        "/bin/count-c": linux_program(TARGETS["aarch64"], source),
        "/bin/count-rust": guest("library/first"),
        "/count.py": from_the_manual("python", GUIDE),
    }


def allow(linux, paranoid=2, direct=0):
    linux.check(f"""
        cd /proc/sys/kernel
        echo {paranoid} >perf_event_paranoid
        [ ! -e perf_user_access ] || echo {direct} >perf_user_access
    """)


@pytest.fixture(scope="module", params=[ARM64, ARM64_BACKPORTS], ids=str)
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def linux(kernel):
    files = programs() | python_files() | from_the_guide()
    files |= {"/package.py": SOURCES / "package.py", "/manual.py": from_the_manual("python")}
    files |= {"/bin/valgrind": fetched("valgrind/none-arm64-linux")}
    with Virt(cores=1, icount=True).boot(kernel, files) as linux:
        yield linux


@pytest.fixture(params=WAYS, ids=lambda way: f"{way[0]}-{'direct' if way[1] else 'read'}")
def case(request, linux):
    program, direct = request.param
    allow(linux, direct=direct)

    def run(name, user="nobody"):
        return reports(linux.check(f"{program} {name}", user=user))

    run.direct = direct
    return run


def assert_instructions(report, expected):
    """What the library itself executes in a sample is a few hundred."""
    assert report[0] == OK and expected <= report[2] < expected + 1000, report


once = pytest.mark.parametrize("kernel", [ARM64], ids=str, indirect=True)


def test_a_paranoid_kernel_refuses_all_but_root(linux):
    allow(linux, paranoid=3)
    assert linux.probe() == ["fault"]
    assert reports(linux.check("aarch64", user="nobody")) == {"open": [ERROR["NO_ACCESS"]]}
    assert reports(linux.check("aarch64")) == {"open": [OK], "source": [PERF, THREAD]}


def test_a_loop_is_counted_exactly_and_the_kernel_only_where_that_is_allowed(case):
    for user, coverage in ("nobody", USER_MODE), ("root", THREAD):
        report = case("loop", user)
        assert report["source"] == [PERF, coverage]
        assert report["loop"] == [OK, 1000, 1000, 1000, 0, 0]
        in_user_mode, in_all = report["calls"]
        assert in_all > 5 * in_user_mode if user == "root" else in_all == in_user_mode
    # Root's samples would show a system call of the library's own.
    assert (abs(report["overhead"][0]) < 100) == bool(case.direct)


def test_what_perf_cannot_count_is_refused(case):
    report = case("refusals")
    assert report["absent"] == [ERROR["UNSUPPORTED"]]
    assert report["kernel"] == report["watch"] == report["registers"] == [ERROR["NO_ACCESS"]]
    assert (report["seven"], report["six"]) == ([ERROR["NO_SUCH_COUNTER"]], [OK])


def test_a_busy_process_on_the_same_core_adds_nothing(case):
    report = case("crowd")
    assert_instructions(report["crowded"], 20_000_000)
    assert report["cycles alone"][:2] == [OK, pytest.approx(20_000_000, abs=1000)]


def test_cycles_count_while_another_holds_the_cycle_counter(case):
    report = case("second", "root")
    assert_instructions(report["second"], 1_000_000)
    for name in "second", "cycles alone":
        assert report[name][:2] == [OK, pytest.approx(1_000_000, rel=0.1)]


def test_each_thread_and_child_counts_its_own_work_and_leaves_no_file_open(case):
    report = case("family")
    for name in "thread", "child", "later thread":
        assert_instructions(report[name], 1_000_000)
    for name in "beside a thread", "beside a child":
        assert report[name][0] == OK and report[name][2] < 100_000
    assert report["leaked"] == [0]


def test_an_outer_sample_is_whole_or_refused_whatever_inner_ones_count(case):
    report = case("nested")
    result, _, instructions = report["around cycles"]
    assert result == OK and 2_000_000 < instructions < 2_200_000
    assert report["around another event"][0] == ERROR["RESET"]
    assert_instructions(report["afterwards"], 1_000_000)


def test_a_sample_whose_counter_is_taken_fails_and_the_next_is_right(case):
    report = case("displaced", "root")
    assert report["displaced"][0] == ERROR["CONTENDED"]
    assert_instructions(report["afterwards"], 1_000_000)


def test_a_sample_outlasts_the_end_of_direct_reads(linux):
    allow(linux, direct=1)
    assert_instructions(reports(linux.check("aarch64 withdrawn"))["withdrawn"], 1_000_000)


@once
def test_a_direct_sample_outlasts_the_reload_of_its_counters(linux):
    allow(linux, direct=1)
    report = reports(linux.check("aarch64 reloaded", user="nobody"))
    assert_instructions(report["reloaded"], 2_200_000_000)
    for cycles in report["reloaded"][1], report["raw"][0]:
        assert cycles == pytest.approx(2_200_000_000, rel=0.001)


@once
def test_the_python_package_counts_and_raises(linux):
    allow(linux)
    said = linux.check(f"{PYTHON} /package.py /manual.py", user="nobody")
    assert said.endswith("perf: this thread, in user mode only")


@once
@pytest.mark.parametrize("example", ["count-c", "count-rust", f"{PYTHON} /count.py"])
def test_the_guides_examples_count(linux, example):
    allow(linux)
    said = re.fullmatch(r"(\d+) cycles, (\d+) instructions", linux.check(example, user="nobody"))
    assert int(said[1]) > 30_000 and int(said[2]) == pytest.approx(int(said[1]), rel=0.01)


@once
def test_under_valgrind_the_program_goes_on(linux):
    allow(linux, direct=1)
    said = linux.check(
        "VALGRIND_LAUNCHER=/ valgrind --tool=none -q /bin/aarch64 nested", user="nobody"
    )
    assert reports(said)["afterwards"][0] == OK


def test_a_32_bit_kernel_serves_too():
    machine = Virt(cpu="cortex-a15", cores=1, icount=True)
    with machine.boot(ARMHF, programs(), tree=machine.device_tree()) as linux:
        allow(linux)
        assert linux.probe() == ["fault"]
        assert reports(linux.check("armv7 loop", user="nobody"))["loop"] == [OK, *[1000] * 3, 0, 0]
        assert_instructions(reports(linux.check("armv7 crowd"))["crowded"], 20_000_000)
