"""Programs that read the PMU's registers, in guests with no pmuboot firmware."""

from pathlib import Path

import pytest

from .assets import Kernel, guest
from .commands import run
from .linux import Linux
from .pmuctl import tools

SIGILL = 132
NOT_SERVED = 125
USER_ACCESS = "/proc/sys/kernel/perf_user_access"
LOOP = pytest.approx(1000, abs=5)
"""What a loop of 1,000 instructions reads under icount."""

KINDS = {
    "reads": [LOOP] * 3,
    "toggles": [LOOP, 0, 1] * 2,
    "overwrites": [LOOP, 0, 1],
    "zeroes": [LOOP] * 2,
    "guards": [0, 1, 1, 1, LOOP],
    "filters": [LOOP, 0],
    "events": [LOOP, LOOP, 0, LOOP],
    "family": [LOOP] * 8,
    "thread_executes": [LOOP] * 3,
}
"""What each prints where the registers are open, and nothing else runs."""

_LOADERS = {
    "aarch64-linux-gnu-gcc": ("ld-linux-aarch64.so.1", "/lib"),
    "arm-linux-gnueabihf-gcc": ("ld-linux-armhf.so.3", "/lib/arm-linux-gnueabihf"),
}


def _c_library(compiler: str) -> dict[str, Path]:
    loader, folder = _LOADERS[compiler]
    places = {loader: "/lib", "libc.so.6": folder}
    return {
        f"{place}/{name}": Path(run(compiler, f"-print-file-name={name}").stdout.strip())
        for name, place in places.items()
    }


def builds(kernel: Kernel) -> list[str]:
    """Of tests/support/guests/run/kinds.c. In each width, only the first is static."""
    return ["kinds-arm64", "kinds-dynamic"] * kernel.is_64_bit + ["kinds-arm", "kinds-thumb"]


def readers(kernel: Kernel) -> dict[str, Path]:
    """Files for the initramfs, pmuctl among them."""
    files = tools(kernel) | {f"/bin/{name}": guest(f"run/{name}") for name in builds(kernel)}
    files["/bin/hinder"] = guest(f"run/hinder-{'arm64' if kernel.is_64_bit else 'arm'}")
    files |= _c_library("arm-linux-gnueabihf-gcc")
    return files | (_c_library("aarch64-linux-gnu-gcc") if kernel.is_64_bit else {})


def counts(linux: Linux, command: str, user: str = "nobody") -> list[int]:
    """What a command prints, which must succeed with no warning."""
    result = linux.run(command, user)
    assert (result.status, result.stderr) == (0, ""), result
    return [int(line) for line in result.stdout.split()]
