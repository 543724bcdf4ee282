"""What one of the library's samples costs, from C and from Python."""

from collections.abc import Iterator

from harness.assets import ARM64, ROOT
from harness.commands import image
from harness.initramfs import Files
from harness.linux import Linux
from harness.virt import Virt
from library import PYTHON, linux_program, python_files

from .firmware import INSTRUCTIONS_PER_TICK
from .row import Row

DIRECT_LIMIT = 100
PYTHON_LIMIT = 2000
EMPTY_WITH = """
import pmuboot
pmu = pmuboot.Pmu()
with pmu.measure() as sample:
    pass
print(sample.cycles)
"""


def _rows(linux: Linux, source: str, limit: int | None = None, user: str = "root") -> Iterator[Row]:
    empty, ticks = linux.check("samples", user).split()
    yield Row(f"An empty sample from C reads, {source}", int(empty), limit)
    with_event = int(linux.check("samples instructions", user).split()[0])
    yield Row(f"The same with one event, {source}", with_event, limit)
    whole = round(float(ticks) * INSTRUCTIONS_PER_TICK)
    yield Row(f"Start and stop together, of cycles alone, {source}", whole, limit)
    first = int(linux.check(f"{PYTHON} /empty.py", user))
    yield Row(f"A program's first empty sample from Python reads, {source}", first, PYTHON_LIMIT)


def samples() -> Iterator[Row]:
    program = linux_program("aarch64-unknown-linux-gnu", ROOT / "bench/samples.c")
    files: Files = {**python_files(), "/bin/samples": program, "/empty.py": EMPTY_WITH}
    with Virt(image("qemu-a53"), cores=1, icount=True).boot(ARM64, files) as linux:
        yield from _rows(linux, "by the registers")
    with Virt(cores=1, icount=True).boot(ARM64, files) as linux:
        linux.check("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        yield from _rows(linux, "by perf's `read()`, in user mode", user="nobody")
        name = "An empty sample from Python reads, by perf's `read()`, with the kernel's part"
        yield Row(name, int(linux.check(f"{PYTHON} /empty.py")))
        linux.check("echo 1 >/proc/sys/kernel/perf_user_access")
        yield from _rows(linux, "by perf, directly", DIRECT_LIMIT)
