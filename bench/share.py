"""What `--share` costs, under Debian's Linux and the QEMU that honours its trap."""

from collections.abc import Iterator
from dataclasses import replace

from bare import uncached
from bare.elf import firmware
from harness.assets import ARM64, guest
from harness.linux import Linux
from harness.share import MACHINE, shared

from .firmware import INSTRUCTIONS_PER_TICK
from .row import Row


def _costs(linux: Linux, what: str) -> dict[str, float]:
    lines = linux.check(f"costs {what}", user="nobody").splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def _instructions(ticks: float) -> int:
    return round(ticks * INSTRUCTIONS_PER_TICK)


def _sample(linux: Linux) -> int:
    costs = _costs(linux, "sample")
    assert costs["samples-lost"] == 0
    return _instructions(costs["sample"])


def _code_bytes(build: str) -> int:
    symbols = firmware(build).symbols
    return symbols["__code_end"] - symbols["_start"]


def share() -> Iterator[Row]:
    machine, files = replace(MACHINE, cores=1), {"/bin/costs": guest("share/costs")}
    with machine.boot(ARM64, files) as linux:
        alone = _sample(linux)
    with machine.boot(ARM64, files, image=shared(ARM64)) as linux:
        reads, sample = _costs(linux, "reads"), _sample(linux)
    assert reads["live-instructions"] > 0, "the monitor's instructions were not counted"

    yield Row("`--share`: a cycle read while perf is idle", _instructions(reads["idle"]), 1)
    name = "`--share`: the monitor's instructions in a million of those"
    yield Row(name, round(reads["idle-instructions"]), 0)
    yield Row("`--share`: a cycle read while perf is live", _instructions(reads["live"]), 120)
    yield Row("`--share`: an event counter's, likewise", _instructions(reads["live-event"]), 120)
    name = f"`--share`: added to one of perf's samples, which takes {alone:,} without pmuboot"
    yield Row(name, sample - alone, 1_000)
    for path, accesses in uncached.measure()[0].items():
        name = f"`--share`: uncached loads and stores among the {accesses.all:,} of {path}"
        yield Row(name, accesses.uncached, 0)
    plain = _code_bytes("armv8-el2")
    name = f"`--share`: bytes added to the {plain:,} of resident code"
    yield Row(name, _code_bytes("armv8-el2-share") - plain)
