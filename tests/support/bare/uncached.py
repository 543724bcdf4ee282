"""What the traps of `--share` would cost silicon: their loads and stores that bypass the caches."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .abi import INST_RETIRED, Pmcr
from .agent import Core
from .elf import firmware
from .isa import Level, Reg
from .machine import Machine
from .setups import EL2
from .trace import Trace

SETUP = replace(EL2, cores=1).having("--share")
BASE = 0x4020_0000
CYCLES, NOT_KERNEL = 1 << 31, 1 << 31
MMU_AND_DATA_CACHE, WRITE_BACK, INNER_SHAREABLE = 0b101, 0xFF, 0b11
ADDRESS = (1 << 48) - 0x1000


class Accesses(NamedTuple):
    all: int
    uncached: int


def _pages(machine: Machine, table: int, level: int = 0) -> Iterator[int]:
    """The descriptor of each page of 4 KiB that a table maps."""
    for entry in struct.unpack_from("<512Q", machine.ram, table - machine.launch.ram_base):
        if entry & 1 and level == 3:
            yield entry
        elif entry & 1:
            assert entry & 2, "a block, which could reach beyond the monitor"
            yield from _pages(machine, entry & ADDRESS, level + 1)


def cached_pages(machine: Machine) -> list[int]:
    """The addresses that EL2 can reach, if all of them are cached and coherent; else none."""
    with machine.debugger() as debugger:
        control, attributes, root = (
            debugger.system_register(f"{name}_EL2") for name in ("SCTLR", "MAIR", "TTBR0")
        )
    if ~control & MMU_AND_DATA_CACHE:
        return []
    pages = list(_pages(machine, root & ADDRESS))
    kinds = {(attributes >> 8 * (page >> 2 & 7) & 0xFF, page >> 8 & 3) for page in pages}
    return [page & ADDRESS for page in pages] if kinds == {(WRITE_BACK, INNER_SHAREABLE)} else []


# The accesses of Linux's driver, in its order, for a task with events on cycles and instructions.


def _stop(core: Core) -> None:
    core.write({Reg.PMCR: core.read(Reg.PMCR) & 0xFF & ~int(Pmcr.E)})


def _start(core: Core) -> None:
    core.write({Reg.PMUSERENR: 0})
    core.write({Reg.PMCR: core.read(Reg.PMCR) & 0xFF | Pmcr.E})


EVENTS = [
    (CYCLES, Reg.PMCCNTR, Reg.PMCCFILTR, NOT_KERNEL),
    (1, Reg.PMEVCNTR0, Reg.PMEVTYPER0, NOT_KERNEL | INST_RETIRED),
]


def _switch_in(core: Core) -> None:
    _stop(core)
    for bit, count, kind, value in EVENTS:
        core.write({count: 0, Reg.PMCNTENCLR: bit, kind: value})
        core.write({Reg.PMINTENSET: bit, Reg.PMCNTENSET: bit})
    _start(core)


def _switch(core: Core) -> None:
    _stop(core)
    for bit, count, *_ in EVENTS:
        core.write({Reg.PMCNTENCLR: bit, Reg.PMINTENCLR: bit, Reg.PMOVSCLR: bit})
        core.read(count)
    _switch_in(core)


def _sample(core: Core) -> None:
    core.write({Reg.PMOVSCLR: core.read(Reg.PMOVSCLR)})
    _stop(core)
    core.write({Reg.PMCCNTR: core.read(Reg.PMCCNTR) & 0xFFFF})
    _start(core)


PATHS: dict[str, Callable[[Core], object]] = {
    "a live read": lambda core: core.read(Reg.PMCCNTR, Level.USER),
    "one of perf's samples": _sample,
    "a profiled task's switch out and in": _switch,
}


def measure() -> tuple[dict[str, Accesses], list[int]]:
    """The accesses of each path, and the pages that are cached."""
    trace, counts = Trace(firmware("armv8-el2-share"), BASE), {}
    with Machine(SETUP, extra=trace.arguments) as machine:
        core = machine.cores[0]
        _switch_in(core)
        for name, path in PATHS.items():
            before = len(trace.instructions())
            path(core)
            run = trace.instructions()[before:]
            counts[name] = sum(code.mnemonic.startswith(("ld", "st")) for code in run)
        pages = cached_pages(machine)
    return {name: Accesses(count, 0 if pages else count) for name, count in counts.items()}, pages
