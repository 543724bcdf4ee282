"""`pmuctl stat` in a guest, and the commands that its tests measure."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .assets import Kernel, guest, shipped
from .linux import Linux
from .pmuctl import tools

TURNS = 1_000_000
"""Of `work spin`, at two instructions each."""


def files(kernel: Kernel) -> dict[str, Path]:
    """For the initramfs."""
    work = guest(f"stat/work-{kernel.debian_arch}")
    return tools(kernel) | {"/bin/work": work, "/bin/pmuctl-armv7": shipped("armv7/pmuctl")}


def stat(
    linux: Linux, arguments: str, user: str = "nobody", program: str = "pmuctl"
) -> dict[str, Any]:
    """`stat --json`, with each counter also under its own name."""
    report: dict[str, Any] = json.loads(linux.check(f"{program} stat --json {arguments}", user))
    return report | {series["name"]: series for series in report["results"]}


def instructions(
    linux: Linux, arguments: str, user: str = "nobody", program: str = "pmuctl"
) -> int:
    """The median in user mode."""
    report = stat(linux, f"-e instructions:u {arguments}", user, program)
    return int(report["INST_RETIRED:u"]["median"])


def on_turn(turn: int, action: str) -> str:
    """A command that does `action` the `turn`th time that it runs, and nothing otherwise."""
    script = f"echo >>$0; [ $(wc -l <$0) != {turn} ] || {{ {action}; }}"
    return f"sh -c {shlex.quote(script)} $(mktemp)"


@contextmanager
def beside(linux: Linux, command: str) -> Iterator[None]:
    """Keeps another task running. It must not give up meanwhile."""
    pid = linux.check(f"{command} >/dev/null & echo $!")
    try:
        yield
    finally:
        linux.check(f"kill {pid}")


def gate(linux: Linux, times: int, user: str) -> tuple[list[int], list[int]]:
    """`--limit 3`'s statuses beside a busy task: for the same gzip, and for 5% more input."""
    measure = "pmuctl stat -r 5 -e instructions:u --input"
    linux.check(
        "cd $(mktemp -d); rm -f /tmp/gate-$(id -u); ln -s $PWD /tmp/gate-$(id -u)\n"
        "head -c 10500 /dev/urandom >more; head -c 10000 more >same\n"
        f"{measure} same --json -- gzip >base.json",
        user,
    )

    def statuses(data: str, times: int) -> list[int]:
        command = f"cd /tmp/gate-$(id -u); {measure} {data} --baseline base.json --limit 3 -- gzip"
        return [linux.run(command, user).status for _ in range(times)]

    with beside(linux, "work spin 0"):
        return statuses("same", times), statuses("more", 2)
