"""What `pmuboot exec` adds to an empty program, and what counting adds to one that works."""

import resource
from collections.abc import Iterator
from pathlib import Path

from harness.assets import CACHE, ROOT, fetched, file_with, scratch, shipped
from harness.commands import run
from harness.exec import ARM64, ARMHF, cc

from .row import Row

RUNS = 3
# The last release that booted Linux for every run.
BOOTING_RELEASE = "07354fc"


def _booting_release() -> Path:
    """Its command, built once from the repository's history."""
    folder = CACHE / f"release-{BOOTING_RELEASE}"
    command = folder / "target/release/pmuboot"
    if not command.exists():
        folder.mkdir(parents=True, exist_ok=True)
        run("git", "-C", ROOT, "archive", "-o", archive := scratch("source.tar"), BOOTING_RELEASE)
        run("tar", "-xf", archive, "-C", folder)
        run("env", "-C", folder, "cargo", "build", "--locked", "--release", "-p", "pmuboot")
    return command


def _spent() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _seconds(*commands: list[object]) -> list[float]:
    """For each, the least processor time of a few runs in turn, QEMU's included.

    That leaves out the host's other work, and the run that makes the saved machine.
    """
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(RUNS):
        for command, own in zip(commands, times, strict=True):
            start = _spent()
            run(*command)
            own.append(_spent() - start)
    return [min(own) for own in times]


def execution() -> Iterator[Row]:
    ours = [shipped("pmuboot"), "exec"]
    source = file_with(b"int main(void) { return 0; }")
    for arch, triplet in ("arm64", ARM64), ("armhf", ARMHF):
        program = cc(triplet, scratch("nothing"), "-xc", source)
        now, before = _seconds([*ours, program], [_booting_release(), "exec", program])
        name = f"`pmuboot exec` of an empty dynamic {arch} program, host processor seconds"
        yield Row(name, round(now, 2), round(before / 2, 2), f"{BOOTING_RELEASE}: {before:.2f}")

    sample = file_with(fetched("linux/arm64/vmlinuz").read_bytes()[: 8 << 20])
    zstd = ["--copy", sample, fetched("zstd/root/usr/bin/zstd"), "-q", sample, "-o", "/dev/null"]
    ways: list[tuple[list[object], float | None]] = [
        (["--count"], 1.5),
        (["--profile", scratch("profile")], 3),
        (["--function", "malloc"], None),
    ]
    plain, *others = _seconds([*ours, *zstd], *([*ours, *flags, *zstd] for flags, _ in ways))
    for (flags, limit), seconds in zip(ways, others, strict=True):
        name = f"`pmuboot exec {flags[0]}` of zstd on 8 MiB, times a plain run's processor time"
        yield Row(name, round(seconds / plain, 2), limit, f"plain: {plain:.2f} s")
