"""What `pmuctl run` costs on Debian's unmodified kernel."""

from collections.abc import Iterator

from harness.assets import ARM64
from harness.pmuctl import tools
from harness.virt import Virt

from .firmware import INSTRUCTIONS_PER_TICK
from .linux import reads_program
from .row import Row


def launcher() -> Iterator[Row]:
    files = tools(ARM64) | {"/bin/reads": reads_program()}
    with Virt(cores=1, icount=True).boot(ARM64, files) as linux:

        def cost(command: str) -> int:
            return round(float(linux.check(command)) * INSTRUCTIONS_PER_TICK)

        peers = f"perf's read() {cost('reads perf-read'):,}; libcpucycles "
        peers += f"{cost('reads libcpucycles-unaided'):,}, which falls back to the timer"
        direct, trapped = (cost(f"pmuctl run {how} reads raw") for how in ("", "--trap"))
        alone = cost("reads time reads never")
        start, first = (
            cost(f"reads time pmuctl run reads {how}") - alone for how in ("never", "once")
        )
    yield Row("`pmuctl run`: a direct read", direct, 1, peers)
    yield Row("`pmuctl run`: a trapped read", trapped, 30_000, peers)
    yield Row("`pmuctl run`: added to a program's start and end", start, 2_000_000)
    yield Row("`pmuctl run`: the same, with a first read that turns direct", first)
