"""`pmuboot exec`: programs that users would bring, under Debian's kernels."""

import functools
import json
import os
import shutil
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.assets import ARM64_BACKPORTS, ROOT, fetched, file_with, scratch, shipped
from harness.commands import TIMEOUT, run
from harness.exec import ARM64, ARMHF, GUESTS, cc, on_path
from harness.images import refusal, tiny_kernel

SUBJECT = GUESTS / "subject.c"
ARGUMENTS = [b"", b"a b", b"--", b"--help", b"--cpu", b"'\"$*\\", b"x=\n\xff", b"y" * 5000]
INPUT = bytes(range(256))
HWCAP2_CRC32 = 1 << 4
HWCAPS = {
    "aes": 3,
    "pmull": 4,
    "sha1": 5,
    "sha2": 6,
    "crc32": 7,
    "atomics": 8,
    "sha512": 21,
    "sve": 22,
}


@functools.cache
def subject(triplet, *flags):
    return cc(triplet, scratch("subject"), SUBJECT, *flags)


@functools.cache
def with_libraries(triplet):
    """bin/subject needs lib/libouter.so, which needs lib/libinner.so."""
    folder = scratch("project")
    lib, program = folder / "lib", folder / "bin/subject"
    lib.mkdir(parents=True), program.parent.mkdir()
    linked = [f"-L{lib}", f"-Wl,--no-as-needed,-rpath-link={lib},-rpath=$ORIGIN/../lib"]
    for name, source, needs in [
        ("inner", b"int half(void) { return 21; }", []),
        ("outer", b"int half(void); int answer(void) { return 2 * half(); }", [*linked, "-linner"]),
    ]:
        cc(triplet, lib / f"lib{name}.so", "-shared", "-fPIC", "-xc", file_with(source), *needs)
    return cc(triplet, program, SUBJECT, *linked, "-louter")


class Ran:
    def __init__(self, *arguments, command=None, **how):
        how = how if "input" in how else {"stdin": subprocess.DEVNULL, **how}
        command = [*(command or [shipped("pmuboot")]), "exec", *arguments]
        done = subprocess.run(command, capture_output=True, timeout=TIMEOUT, check=False, **how)
        self.status, self.stdout, self.stderr = done.returncode, done.stdout, done.stderr
        self.all = defaultdict(list)
        for line in done.stdout.decode().splitlines():
            name, value = line.split("=", 1)
            self.all[name].append(value)

    def __getitem__(self, name):
        assert len(self.all[name]) == 1, (self.status, self.stdout, self.stderr)
        return self.all[name][0]

    def assert_counts_exactly(self):
        assert (self["short"], self["long_in_user_mode"]) == ("200001", "20000001")
        # The kernel's ticks.
        assert 20_000_001 < int(self["long"]) < 20_200_000


@pytest.fixture(scope="module")
def folder():
    folder = scratch("a folder")
    (folder / "data/inner").mkdir(parents=True)
    for name in "data/inner/file", "other":
        (folder / name).write_bytes(b"\x01")
    shutil.copy(subject(ARM64, "-static"), folder / "my program")
    return folder


def start_static(folder, **variables):
    options = ["--env", "SUBJECT=counts input noise", "--env", "STATUS", "--copy", "data"]
    how = {"cwd": folder, "env": {**os.environ, "STATUS": "42", **variables}}
    with file_with(INPUT).open() as stdin:
        return Ran(*options, "./my program", *ARGUMENTS, stdin=stdin, **how)


@pytest.fixture(scope="module")
def ran(folder):
    return start_static(folder)


def test_counts_are_exact(ran):
    ran.assert_counts_exactly()


def test_a_second_run_is_the_same_to_the_byte(ran, folder):
    assert start_static(folder, UNRELATED="x" * 999).stdout == ran.stdout
    assert [len(bytes.fromhex(word)) for word in ran.all["random"]] == [8, 8, 16]


def test_it_is_unprivileged(ran):
    assert ran["user"] == "65534 65534 -1"


def test_arguments_arrive_unchanged(ran):
    assert list(map(bytes.fromhex, ran.all["argument"])) == [b"./my program", *ARGUMENTS]


def test_streams_and_status_are_the_programs_alone(ran):
    assert ran.stdout.startswith(b"short=") and ran.stdout.endswith(b"fdfeff\n")
    assert (ran.status, ran.stderr, ran["input"]) == (42, INPUT * 300, INPUT.hex())


def test_it_sees_only_what_it_was_given(ran, folder):
    names = [variable.split("=")[0] for variable in ran.all["variable"]]
    assert names == ["HOME", "PATH", "STATUS", "SUBJECT"]
    assert (ran["folder"], ran["copied"], ran["not_copied"]) == (str(folder), "01", "")
    assert ran["can_write"] == "1"


def test_a_dynamic_armhf_program_with_libraries_of_its_own():
    ran = Ran("--cpu", "rpi3", "--env", "SUBJECT=counts features", with_libraries(ARMHF))
    assert int(ran["hwcap2"], 16) == HWCAP2_CRC32
    assert (ran.status, ran.stderr, ran["answer"], ran["thread"]) == (0, b"", "42", "ended")
    ran.assert_counts_exactly()


def test_an_armhf_program_on_a_32_bit_core():
    ran = Ran("--cpu", "Cortex-A15", "--env", "SUBJECT=counts", subject(ARMHF, "-static"))
    assert (ran.status, ran.stderr, ran["platform"], ran["user"]) == (
        0,
        b"",
        "v7l",
        "65534 65534 -1",
    )
    ran.assert_counts_exactly()


@pytest.mark.parametrize("way", ["input", "epoll input", "glance input"])
def test_a_dynamic_program_reads_a_pipe_and_its_output_comes_once(way):
    ran = Ran("--env", f"SUBJECT={way}", subject(ARM64), input=INPUT)
    assert (ran.status, ran.stderr, ran["thread"], ran["input"]) == (0, b"", "ended", INPUT.hex())


def test_a_boards_file_system_as_the_sysroot_on_another_core_that_shares():
    sysroot, program = scratch("sysroot"), shutil.copy(with_libraries(ARM64), scratch("moved"))
    real = sysroot / "usr/lib" / ARM64
    shutil.copytree(with_libraries(ARM64).parent.parent / "lib", real)
    for name in "libc.so.6", "ld-linux-aarch64.so.1", "libgcc_s.so.1":
        shutil.copy(f"/usr/{ARM64}/lib/{name}", sysroot / name)
        (real / name).symlink_to(f"/{name}")
    (sysroot / "lib").symlink_to("usr/lib")
    options = ["--sysroot", sysroot, "--cpu", "cortex-a76", "--share", "--env", "SUBJECT=counts"]
    ran = Ran(*options, program)
    assert (ran.status, ran.stderr, ran["answer"], ran["short"]) == (0, b"", "42", "200001")


def test_without_access_the_signal_is_named_and_a_silent_pipe_is_not_waited_for():
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer):
        ran = Ran("--access", "off", "--env", "SUBJECT=counts", subject(ARM64), stdin=stdin)
    assert (ran.status, ran.stdout) == (128 + 4, b"")
    assert b"killed by signal 4 (SIGILL)" in ran.stderr


def test_it_is_cargos_runner_and_pmuctl_counts_a_whole_program_under_it():
    """With the flags of the build that made dist/, so that cargo has nothing to compile."""
    # One instruction, two for each turn, and three to exit.
    source = b"_start: mov x0, #50000; 1: subs x0, x0, #1; b.ne 1b; mov x8, #93; nop; svc #0"
    flags = ["-static", "-nostdlib", "-xassembler", file_with(b".global _start; " + source + b"\n")]
    program = cc(ARM64, scratch("loop"), *flags)
    runner = f"{shipped('pmuboot')} exec --copy {program}"
    arguments = f"stat --json -e instructions:u {program}"
    recipe = f"--eval=run-it: ; @$(call pmuctl_cargo,run,aarch64) -- {arguments}"
    variable = f"CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER={runner}"
    done = run("env", variable, "make", "--no-print-directory", "-C", ROOT, recipe, "run-it")
    count = json.loads(done.stdout)["results"][-1]
    # pmuctl's own part in starting a command is counted too, and varies with its allocator's state.
    assert count["name"] == "INST_RETIRED:u" and 100_004 <= count["min"] < 130_000
    assert count["max"] - count["min"] < 500


def test_pmuctl_counts_a_program_that_prints_and_draws_random_bytes():
    """The supervisor then runs on its core, and is no disturbance."""
    stat = [shipped("aarch64/pmuctl"), "stat", "-r", "2", "--json", subject(ARM64)]
    done = run(shipped("pmuboot"), "exec", "--copy", subject(ARM64), *stat)
    assert "disturbed:" not in done.stderr and '"min"' in done.stdout


def test_a_program_that_glances_at_a_silent_pipe_finds_it_empty():
    reader, writer = os.pipe()
    with open(reader) as stdin, open(writer):
        ran = Ran("--env", "SUBJECT=glance input", subject(ARM64), stdin=stdin)
    assert (ran.status, ran["input"]) == (0, "none")


def test_random_bytes_follow_the_seed_alone(ran, tmp_path):
    """Not the folder, the files, the program or the core."""
    for number in range(300):
        (tmp_path / str(number)).write_text("x")
    other = Ran("--copy", ".", "--cpu", "rpi3", subject(ARM64, "-static", "-O2"), cwd=tmp_path)
    assert other.all["random"] == ran.all["random"]
    assert not {*Ran("--seed", "2", subject(ARM64, "-static")).all["random"]} & {*ran.all["random"]}


def features(*options):
    ran = Ran(*options, "--env", "SUBJECT=features", subject(ARM64))
    hwcap = int(ran["hwcap"], 16)
    return {name for name, bit in HWCAPS.items() if hwcap >> bit & 1}, int(ran["isar0"], 16)


def test_a_pi_has_no_cryptographic_extension():
    assert features() == ({"aes", "pmull", "sha1", "sha2", "crc32"}, 0x11120)
    assert features("--cpu", "rpi3") == ({"crc32"}, 0x10000)


def test_features_are_hidden_one_by_one_from_another_kernel():
    hidden = ["--without", "PMULL,sha512", "--without", "atomics,sve"]
    shown, isar0 = features("--cpu", "max", "--kernel", ARM64_BACKPORTS.image, *hidden)
    assert (shown, isar0 & 0xFFFFFF) == ({"aes", "sha1", "sha2", "crc32"}, 0x11110)


def test_it_has_a_loopback_and_terminals():
    ran = Ran("--env", "SUBJECT=services", subject(ARM64))
    assert (ran["localhost"], ran["own_name"], ran["terminal"]) == ("1", "1", "1")


@pytest.mark.parametrize("counting", [[], ["--count"]])
def test_what_it_writes_is_brought_back_or_named(tmp_path, counting):
    results = tmp_path / "results"
    results.mkdir()
    for name in "kept", "changed":
        (results / name).write_text("A")
    before = (results / "kept").stat()
    options = [*counting, "--env", "SUBJECT=writes", "--copy-back", "results"]
    ran = Ran(*options, subject(ARM64), cwd=tmp_path)
    assert (ran.status, ran["kept"]) == (0, "41")
    assert {(results / name).read_text() for name in ("new/file", "changed", "link")} == {"written"}
    assert (results / "link").is_symlink() and (results / "kept").stat().st_ino == before.st_ino
    assert b"wrote lost, /tmp/lost, which only --copy-back" in ran.stderr
    assert os.listdir(tmp_path) == ["results"]


def test_a_real_folder_is_copied_with_its_links_and_its_programs_libraries(tmp_path):
    tree, odd = tmp_path / "tree", os.fsdecode(b"caf\xe9")
    (tree / "many").mkdir(parents=True)
    (tmp_path / "cwd").mkdir()
    for number in range(5000):
        (tree / "many" / str(number)).write_text("x")
    (tree / odd).write_text("A")
    (tmp_path / "outside").write_text("B")
    links = {"self": ".", "up": "..", "loop": "loop", "dangling": "/no", "null": "/dev/null"}
    for name, target in {**links, "in": tree / odd, "out": "../outside"}.items():
        (tree / name).symlink_to(target)
    os.mkfifo(tree / "pipe")
    shutil.copy(with_libraries(ARM64), tree / "needs-what-is-missing")
    for triplet in ARM64, ARMHF:
        cc(
            triplet,
            tree / triplet,
            "-xc",
            file_with(b'#include <stdio.h>\nint main() { puts("ran=1"); }'),
        )
    used = [f"../tree/{name}" for name in (f"self/self/{odd}", "in", "out", "null", ARM64, ARMHF)]
    options = ["--count", "--env", "SUBJECT=uses", "--copy", "../tree", subject(ARM64, "-static")]
    command = ["prlimit", "--as=4000000000", shipped("pmuboot")]
    ran = Ran(*options, *used, cwd=tmp_path / "cwd", command=command)
    assert (ran.status, ran.all["file"], ran.all["ran"]) == (0, ["41", "41", "42", ""], ["1", "1"])


def test_the_saved_machine_is_only_a_cache(ran, folder, tmp_path):
    """Made twice at once, damaged, or with nowhere to keep it: even the kernel's counts stay."""
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda _: start_static(folder, PMUBOOT_CACHE=str(tmp_path)), range(2))
        assert [each.stdout for each in both] == [ran.stdout] * 2
    (saved,) = (tmp_path / "saved-machines").iterdir()
    made = saved.stat().st_ino
    assert start_static(folder, PMUBOOT_CACHE=str(tmp_path)).stdout == ran.stdout
    assert saved.stat().st_ino == made
    with saved.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damaged")
    assert start_static(folder, PMUBOOT_CACHE=str(tmp_path)).stdout == ran.stdout
    assert saved.stat().st_ino != made
    assert start_static(folder, PMUBOOT_CACHE="/dev/null").stdout == ran.stdout


def test_the_clock_ticks_on_under_debian_13s_qemu_with_the_kernel_at_el2():
    """Its timer is one that QEMU does not save."""
    options = ["--cpu", "rpi5", "--env", "SUBJECT=counts"]
    Ran(*options, subject(ARM64), env=on_path(fetched("qemu-trixie"))).assert_counts_exactly()


def without(name):
    project = shutil.copytree(with_libraries(ARMHF).parent.parent, scratch("project"))
    (project / "lib" / name).unlink()
    return project / "bin/subject"


def changed(at, content):
    program = bytearray(subject(ARM64).read_bytes())
    program[at : at + len(content)] = content
    return file_with(program)


NOT_RUN = {
    "No such file": lambda: ["/no/program"],
    "directory": lambda: [ROOT],
    "is empty": lambda: [file_with(b"")],
    "a script": lambda: [ROOT / "tools/setup"],
    "no ELF file": lambda: [SUBJECT],
    "another architecture, x86-64": lambda: [changed(18, b"\x3e")],
    "another architecture, RISC-V": lambda: [changed(18, b"\xf3")],
    "truncated": lambda: [file_with(subject(ARM64).read_bytes()[:3000])],
    "an object file": lambda: [f"/usr/{ARM64}/lib/crt1.o"],
    "a shared library": lambda: [f"/usr/{ARM64}/lib/libm.so.6"],
    "libouter.so is missing (a library that subject needs)": lambda: [without("libouter.so")],
    "libinner.so is missing (a library that libouter.so needs)": lambda: [without("libinner.so")],
    "ld-linux-aarch64.so.1 is missing": lambda: ["--sysroot", f"/usr/{ARMHF}", subject(ARM64)],
    "the sysroot /no is no folder": lambda: ["--sysroot", "/no", subject(ARM64)],
    "cannot copy /no": lambda: ["--copy", "/no", subject(ARM64)],
    "neither a file nor a folder": lambda: ["--copy", "/dev/zero", subject(ARM64)],
    "not Linux": lambda: ["--kernel", file_with(tiny_kernel()), subject(ARM64)],
    "cortex-a5x": lambda: ["--cpu", "cortex-a5x", subject(ARM64)],
}


@pytest.mark.parametrize("cause", NOT_RUN)
def test_what_cannot_be_run_is_named(cause):
    assert cause in refusal(125, "exec", *NOT_RUN[cause]())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--cpu cortex-a7", "is an arm64 program, and cortex-a7 is a 32-bit core"),
        ("--event cache-misses", "QEMU does not count L1D_CACHE_REFILL"),
        ("--env =1", "names no variable"),
        ("--board rpi3", "unexpected argument"),
        ("--without aes,wings", "possible values: aes"),
        ("--limit 3", "--baseline"),
        ("--baseline /no.json", "/no.json"),
        (f"--baseline {SUBJECT}", "subject.c"),
        ("--json /no/counts.json", "cannot write /no/counts.json"),
    ],
)
def test_a_wrong_call_is_named(options, cause):
    assert cause in refusal(2, "exec", *options.split(), subject(ARM64))


def test_the_help_says_what_the_counts_are():
    assert "instructions, not a real core's cycles" in run(shipped("pmuboot"), "exec", "-h").stdout
