"""`pmuboot exec --count`, and the gate that is built on it."""

import functools
import json
import re
import shutil
import subprocess

import pytest

from harness.assets import DIST, ROOT, fetched, file_with, guest, scratch, shipped
from harness.commands import TIMEOUT, run
from harness.exec import ARM64, ARMHF, GUESTS, cc, on_path
from harness.images import refusal

WATCHED = ["--function", "outer", "--function", "touch", "--function", "escape"]
# Four threads in two processes each call outer(5,000,000).
SPIN = 2 * 5_000_000 + 1 + 2 * 10 + 1


@functools.cache
def counted(triplet, *flags):
    return cc(triplet, scratch("counted"), GUESTS / "counted.c", *flags)


def finished(command, **how):
    how |= {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": TIMEOUT}
    return subprocess.run(command, check=False, **how)


class Count:
    def __init__(self, *arguments, **how):
        self.path = scratch("counts.json")
        done = finished([shipped("pmuboot"), "exec", "--json", self.path, *arguments], **how)
        self.status, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        assert self.path.exists(), done
        self.json = json.loads(self.path.read_text())
        self.own = {each["name"]: each["instructions"] for each in self.json["functions"]}
        self.calls = {
            each["name"]: (each["calls"], each["per_call"]) for each in self.json["calls"]
        }


@pytest.fixture(scope="module")
def base():
    return Count(*WATCHED, counted(ARM64))


def test_a_whole_program_is_counted_to_the_instruction():
    source = b"_start: mov x0, #50000; 1: subs x0, x0, #1; b.ne 1b; mov x8, #93; nop; svc #0"
    flags = ["-static", "-nostdlib", "-xassembler", file_with(b".global _start; " + source + b"\n")]
    count = Count(cc(ARM64, scratch("loop"), *flags))
    assert (count.status, count.stdout, count.own) == (0, "", {"_start": 100_004})
    assert count.stderr.endswith("loop: 100,004 instructions in user mode\n")


OTHERS = {
    "static, beside the monitor at EL2": lambda: [
        "--share",
        "--cpu",
        "cortex-a76",
        counted(ARM64, "-static"),
    ],
    "32-bit": lambda: [counted(ARMHF)],
    "32-bit kernel": lambda: ["--cpu", "cortex-a15", counted(ARMHF, "-static")],
}


def assert_exact(count):
    assert (count.status, count.own["spin"], count.own["touch"]) == (0, 4 * SPIN, 501)
    assert (count.calls["outer"], count.calls["touch"]) == ((4, SPIN + 5), (1, 501))
    # It ends with its jump, and takes in nothing that follows.
    assert count.calls["escape"][0] == 3 and count.calls["escape"][1] < 2000
    assert (
        sum(each["instructions"] for each in count.json["functions"]) == count.json["instructions"]
    )


def test_threads_children_page_faults_and_jumps_are_followed(base):
    assert_exact(base)


@pytest.mark.parametrize("other", OTHERS)
def test_other_programs_and_machines_are_as_exact(other):
    assert_exact(Count(*WATCHED, *OTHERS[other]()))


def test_debian_13s_qemu_agrees_and_is_named_as_a_difference(base):
    options = [*WATCHED, "--seed", "2", "--baseline", base.path, "--limit", "0"]
    count = Count(*options, counted(ARM64), env=on_path(fetched("qemu-trixie")))
    assert_exact(count)
    assert "the baseline's seed was 1, and this run's is 2" in count.stderr
    assert ("baseline's QEMU" in count.stderr) == (count.json["qemu"] != base.json["qemu"])


def test_another_folder_gives_the_same_counts(base, tmp_path):
    (tmp_path / "a/much/longer/path").mkdir(parents=True)
    moved = shutil.copy(counted(ARM64), tmp_path / "a/much")
    count = Count(*WATCHED, moved, cwd=tmp_path / "a/much/longer/path")
    assert count.json | {"command": []} == base.json | {"command": []}


def test_a_profile_opens_in_callgrinds_viewer(tmp_path):
    count = Count("--profile", tmp_path / "profile", counted(ARM64))
    shown = run("callgrind_annotate", "--threshold=100", tmp_path / "profile").stdout
    assert re.search(rf"{count.json['instructions']:,} .*PROGRAM TOTALS", shown)
    assert re.search(rf"{4 * SPIN:,} .*:spin \[counted\]", shown)
    assert re.search(r":pthread_create \[libc.so.6\]", shown)
    listed = count.stderr.partition("The largest functions:\n")[2].splitlines()
    assert len(listed) == 10 and listed[0].endswith("spin in counted")


def test_a_stripped_programs_names_come_from_its_debug_file(tmp_path):
    program, built = tmp_path / "usr/bin/counted", counted(ARM64, "-Wl,--build-id=0x0123456789")
    debug = tmp_path / "usr/lib/debug/.build-id/01/23456789.debug"
    program.parent.mkdir(parents=True), debug.parent.mkdir(parents=True)
    run(f"{ARM64}-strip", "-o", program, built)
    assert Count(program, "child").own["(no symbol in the program)"] > SPIN
    run(f"{ARM64}-objcopy", "--only-keep-debug", built, debug)
    assert Count(program, "child").own["spin"] == SPIN


def test_a_slower_function_fails_the_gate_and_is_named(base):
    slower = counted(ARM64, "-DTURNS=1050000")
    whole = Count("--baseline", base.path, "--limit", "3", slower)
    assert whole.status == 3 and "is past the limit of 3%" in whole.stderr
    assert re.search(r"changed most:\n +\+2,000,000 +\+5.00%  spin in counted\n", whole.stderr)

    each = Count(*WATCHED, "--baseline", base.path, "--limit", "3", slower)
    errors = [line for line in each.stderr.splitlines() if line.startswith("error")]
    assert (each.status, errors) == (3, ["error: outer is past the limit of 3%, at +5.00%"])
    assert Count("--function", "touch", "--baseline", base.path, "--limit", "0", slower).status == 0


def test_other_calls_cannot_hide_a_slower_function_in_the_mean():
    def calling(*turns):
        calls = "".join(f"mov x0, #{each}; bl spin; " for each in turns)
        source = f".global _start; _start: {calls} mov x8, #93; svc #0\n"
        source += ".type spin, %function; spin: subs x0, x0, #1; b.ne spin; ret; .size spin, 12\n"
        flags = ["-static", "-nostdlib", "-xassembler", file_with(source.encode())]
        return ["--function", "spin", cc(ARM64, scratch("calls"), *flags)]

    before = Count(*calling(1000, 5000))
    gate = ["--baseline", before.path, "--limit", "3"]
    for turns, past in [
        ((10, 1100, 5500), ["spin's costliest call"]),
        ((10, 5500), ["spin's costliest call"]),
        ((1100, 5000), []),
        ((1100,), ["spin's cheapest call"]),
        ((10, 1000, 5000), []),
    ]:
        count = Count(*gate, *calling(*turns))
        assert re.findall(r"error: (.*) is past", count.stderr) == past
        assert count.status == (3 if past else 0)
        assert ("number of calls of spin was 2" in count.stderr) == (len(turns) != 2)

    (calls,) = before.json["calls"]
    assert (calls.pop("cheapest"), calls.pop("costliest")) == (2001, 10_001)
    before.path.write_text(json.dumps(before.json))
    assert Count(*gate, *calling(1100, 5500)).status == 3


def test_a_baseline_names_each_condition_that_differs(base):
    other = base.json | {"core": "max", "qemu": "6.2", "kernel": "4.19"}
    other["libraries"] = base.json["libraries"] | {"libc.so.6": "0", "libz.so.1": "0"}
    edited = file_with(json.dumps(other, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    count = Count(*WATCHED, "--baseline", edited, counted(ARM64))
    named = re.findall(r"warning: the baseline's (\S+)", count.stderr)
    assert (count.status, named) == (0, ["core", "QEMU", "kernel", "libc.so.6", "libz.so.1"])


def test_a_gate_that_would_hold_nothing_is_refused(base):
    program = counted(ARM64)
    assert "no function outre (but it has outer)" in refusal(
        125, "exec", "--function", "outre", program
    )
    assert "one of several functions" in refusal(125, "exec", "--function", "memcpy", program)
    assert "no calls of spin" in refusal(
        2, "exec", "--function", "spin", "--baseline", base.path, program
    )
    count = Count("--function", "never", program)
    assert count.status == 125 and "never was never called" in count.stderr


def guide(heading):
    """The first commands under a heading of the guide."""
    section = (ROOT / "docs/guide/ci.md").read_text().partition(f"## {heading}\n")[2]
    return re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[0]


def test_the_guides_job_passes_debians_zstd_against_itself_from_another_folder(tmp_path):
    for checkout in tmp_path / "main", tmp_path / "pull-request":
        shutil.copytree(fetched("zstd/root"), checkout / "build", symlinks=True)
        shutil.copy(ROOT / "Cargo.lock", checkout / "sample")
    done = finished(["sh", "-ec", guide("Gate a pull request")], cwd=tmp_path, env=on_path(DIST))
    before, now = re.findall(r"zstd: ([\d,]+) instructions", done.stderr)
    assert (done.returncode, before) == (0, now) and "warning" not in done.stderr


def test_a_slower_criterion_benchmark_fails_the_guides_gate_and_keeps_its_own_baseline(tmp_path):
    """`cargo` is a stand-in, which starts the built benchmark as cargo starts a runner."""
    cargo = tmp_path / "cargo"
    cargo.write_text(
        '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift\n'
        'exec $CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER $PWD/gated --bench "$@"\n'
    )
    program = guest("exec/gated").read_bytes()
    for checkout, length in ("main", b"length=1000"), ("pull-request", b"length=1050"):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / "gated").write_bytes(program.replace(b"length=1000", length))
    cargo.chmod(0o755)
    (tmp_path / "pmuboot").symlink_to(shipped("pmuboot"))
    done = finished(["sh", "-ec", guide("Gate one function")], cwd=tmp_path, env=on_path(tmp_path))
    assert done.returncode == 3, done
    assert re.search(r"error: checksum is past the limit of 3%, at \+(4\.9|5\.0)", done.stderr)

    brief = [
        "--warm-up-time=0.001",
        "--measurement-time=0.01",
        "--nresamples=1001",
        "--sample-size=10",
    ]
    start = [shipped("pmuboot"), "exec", "--copy-back", "target/criterion"]
    finished([*start, "main/gated", "--bench", *brief, "--save-baseline=old"], cwd=tmp_path)
    done = finished(
        [*start, "pull-request/gated", "--bench", *brief, "--baseline=old"], cwd=tmp_path
    )
    assert "Performance has regressed" in done.stdout, done
