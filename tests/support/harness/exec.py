"""Programs for `pmuboot exec`."""

import os
from pathlib import Path

from .assets import ROOT
from .commands import run

ARM64, ARMHF = "aarch64-linux-gnu", "arm-linux-gnueabihf"
GUESTS = ROOT / "tests/support/guests/exec"


def cc(triplet: str, output: Path, *arguments: object) -> Path:
    run(f"{triplet}-gcc", "-O1", "-Wall", "-Wextra", "-Werror", "-o", output, *arguments)
    return output


def on_path(folder: Path) -> dict[str, str]:
    """An environment in which `folder`'s commands come first."""
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}
