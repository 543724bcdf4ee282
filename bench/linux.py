"""What one cycle read costs a program under Debian's Linux."""

from pathlib import Path

from harness.assets import ARM64, ROOT, fetched, scratch, shipped
from harness.commands import image, run
from harness.virt import Virt

from .firmware import INSTRUCTIONS_PER_TICK


def reads_program() -> Path:
    program, peer = scratch("reads"), fetched("libcpucycles/usr")
    run(
        *["aarch64-linux-gnu-gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-static", "-o", program],
        *["-I", shipped("include"), "-I", peer / "include", ROOT / "bench/reads.c"],
        peer / "lib/aarch64-linux-gnu/libcpucycles.a",
    )
    return program


def cycle_reads() -> dict[str, int]:
    """Instructions for each method. perf's are measured without pmuboot, which displaces perf."""
    files, costs = {"/bin/reads": reads_program()}, {}
    for firmware, methods in [
        (image("qemu-a53"), ["pmuboot", "libcpucycles"]),
        (None, ["perf-read", "perf-user-access"]),
    ]:
        with Virt(firmware, cores=1, icount=True).boot(ARM64, files) as linux:
            if not firmware:
                linux.check("echo 1 >/proc/sys/kernel/perf_user_access")
            for method in methods:
                ticks = float(linux.check(f"reads {method}"))
                costs[method] = round(ticks * INSTRUCTIONS_PER_TICK)
    return costs
