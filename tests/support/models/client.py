"""Describe a run of a model and start it in a process of its own."""

import json
import subprocess
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Scenario:
    """A board, its boot files and the faults that it has."""

    board: str
    first_stage: str
    """What the ROM or the GPU loads: an MLO or a stub."""
    watch: int
    """The page whose code runs against the register model."""
    disk: str = ""
    raw_sectors: bool = False
    """The AM335x's ROM found MLO in raw sectors, so MLO looks for U-Boot there too."""
    commands: list[str] = field(default_factory=list)
    """Lines to type at U-Boot's prompt. The run ends at the prompt after the last."""
    until: str = ""
    """Console text that ends the run."""
    record: dict[str, int] = field(default_factory=dict)
    """Addresses at which to note the core's state. The one named `end` ends the run."""
    dump: list[tuple[int, int]] = field(default_factory=list)
    """Memory to report, as addresses and lengths."""
    linux: bool = False
    """The run ends in a kernel, and the device tree that it was given is reported."""
    device_type: str = "gp"
    secure: bool = False
    niden: bool = True
    spniden: bool = False
    gated: bool = True
    """Earlier software has stopped the debug clocks. Otherwise they run, as they do from reset."""
    dead_clock: bool = False
    dead_uart: bool = False
    """The Pi's UART never takes a byte."""
    firewall: bool = False
    """Reads of the debug block take a data abort."""
    device_tree: int = 0x0EFF_0000
    kernel: int = 0x8000
    seconds: int = 300


def run(scenario: Scenario) -> dict[str, Any]:
    """Run a scenario and return its report."""
    process = subprocess.run(
        [sys.executable, "-m", "models"],
        input=json.dumps(asdict(scenario)),
        cwd=Path(__file__).parent.parent,
        stdout=subprocess.PIPE,
        text=True,
        timeout=scenario.seconds + 60,
        check=True,
    )
    report: dict[str, Any] = json.loads(process.stdout)
    return report
