"""How near `pmuctl stat` comes to a command's own count, alone and beside other tasks."""

from collections.abc import Iterator

from harness.assets import ARM64
from harness.commands import image
from harness.pmuctl import QUICK
from harness.stat import beside, files, gate, instructions
from harness.virt import Virt

from .row import Row

COMMAND = "-- work spin 200000"


def stat_rows() -> Iterator[Row]:
    """As root, on one core under icount. The neighbour wakes every 200 microseconds."""
    own = 0
    for source, firmware in [("perf", None), ("the registers", image("qemu-a53"))]:
        with Virt(firmware, cores=1, icount=True).boot(ARM64, files(ARM64), append=QUICK) as linux:
            quiet = instructions(linux, COMMAND, "root")
            with beside(linux, "work light 200"):
                error = abs(instructions(linux, COMMAND, "root") / quiet - 1)
            same, slower = gate(linux, 20, "root")
        name = f"`stat` from {source}"
        yield Row(f"{name}: error beside a light task, %", round(100 * error, 2), 1)
        wrong = sum(status != 0 for status in same) + sum(status != 3 for status in slower)
        yield Row(f"{name}: wrong verdicts of 22 beside a busy task", wrong, 0)
        if own:
            yield Row(f"{name}: its own user-mode instructions in a count", quiet - own)
        own = quiet
