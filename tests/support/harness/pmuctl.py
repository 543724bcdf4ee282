"""`pmuctl` in a guest, and the programs that its tests set against it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .assets import Kernel, guest, shipped
from .linux import Linux, Result

QUICK = "nokaslr"
"""KASLR forces page-table isolation on, which makes each emulated system call dear."""

NO_DRIVER = "initcall_blacklist=armv8_pmu_driver_init"
"""What `doctor` advises, to keep the kernel's PMU driver away."""

_BUILDS = {"arm64": "aarch64", "armhf": "armv7", "armel": "armv6"}


def tools(kernel: Kernel) -> dict[str, Path]:
    """Files for the initramfs."""
    files = {"/bin/pmuctl": shipped(f"{_BUILDS[kernel.debian_arch]}/pmuctl")}
    if kernel.debian_arch != "armel":
        files["/bin/meddle"] = guest(f"pmuctl/meddle-{kernel.debian_arch}")
    if kernel.is_64_bit:
        files["/bin/cpucycles"] = guest("pmuctl/cpucycles")
    return files


def doctor(linux: Linux, user: str = "nobody", program: str = "pmuctl") -> dict[str, Any]:
    """`doctor --json`, whose exit status must agree with its report."""
    result = linux.run(f"{program} doctor --json", user)
    assert result.stderr == ""
    report: dict[str, Any] = json.loads(result.stdout)
    online = [core for core in report["cores"] if core["online"]]
    assert report["ok"] == all(core["counting"] and not core["cause"] for core in online)
    assert result.status == (0 if report["ok"] else 1)
    return report


def column(report: dict[str, Any], key: str) -> list[Any]:
    """One field of every core."""
    return [core[key] for core in report["cores"]]


def assert_refused(result: Result, cause: str, status: int = 1) -> None:
    assert result.status == status and cause in result.stderr, result


@contextmanager
def holding(linux: Linux, what: str, cpu: int) -> Iterator[None]:
    """Keeps `meddle hold-WHAT` running on a core. It must not give up meanwhile."""
    started = linux.check(
        f"rm -f /tmp/pipe; mkfifo /tmp/pipe\n"
        f"taskset -c {cpu} meddle hold-{what} >/tmp/pipe &\n"
        f"head -n 1 /tmp/pipe"
    )
    assert started == "holding"
    try:
        yield
    finally:
        # A process that has closed its files has given up its perf events.
        linux.check(
            "pid=$(pidof meddle); [ -e /proc/$pid/fd/1 ]; kill $pid\n"
            "while [ -e /proc/$pid/fd/1 ]; do sleep 0.1; done"
        )
