"""Builds C programs against the shipped library, and installs its wheel, as users would."""

import functools
import re
import sys
from pathlib import Path

from harness.assets import ROOT, fetched, scratch, shipped
from harness.commands import run

SOURCES = ROOT / "crates/counters-c/tests"

A64, SOFT, HARD = "aarch64-linux-gnu-gcc", "arm-linux-gnueabi-gcc", "arm-linux-gnueabihf-gcc"
# Each shipped library, and a compiler for it. Bare-metal ARM toolchains use short enums.
COMPILERS = {
    "aarch64-unknown-linux-gnu": A64,
    "armv7-unknown-linux-gnueabihf": HARD,
    "arm-unknown-linux-gnueabihf": f"{HARD} -marm -march=armv6+fp",
    "arm-unknown-linux-gnueabi": f"{SOFT} -march=armv6",
    "aarch64-unknown-none-softfloat": f"{A64} -mgeneral-regs-only -mstrict-align",
    "armv7a-none-eabi": f"{SOFT} -march=armv7-a -mno-unaligned-access -fshort-enums",
    "armv7a-none-eabihf": f"{HARD} -march=armv7-a+fp -mno-unaligned-access -fshort-enums",
    "armv7r-none-eabi": f"{SOFT} -mcpu=cortex-r4 -marm -fshort-enums",
    "armv7r-none-eabihf": f"{HARD} -mcpu=cortex-r4f -mthumb -fshort-enums",
    "armv6-none-eabi": f"{SOFT} -mcpu=arm1176jz-s -fshort-enums",
}

PYTHON = "PYTHONPATH=/packages /usr/bin/python3 -S"

OK = 0
ERROR = {
    name: int(value)
    for name, value in re.findall(
        r"#define PMUBOOT_E_(\w+) \(?(-?\d+)", (SOURCES.parent / "include/pmuboot.h").read_text()
    )
}


def archive(target: str) -> Path:
    return shipped(f"lib/{target}/libpmuboot.a")


def binutil(target: str, name: str) -> str:
    return COMPILERS[target].split()[0].removesuffix("gcc") + name


def compile_c(target: str, *arguments: object) -> Path:
    """Any warning of the compiler or the linker is a failure."""
    output = scratch("program")
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-I", shipped("include"), "-o", output]
    done = run(*COMPILERS[target].split(), *flags, *arguments)
    assert done.stderr == ""
    return output


def pkg_config(target: str) -> list[str]:
    folder = f"PKG_CONFIG_LIBDIR={archive(target).parent}"
    return run("env", folder, "pkg-config", "--cflags", "--libs", "pmuboot").stdout.split()


@functools.cache
def linux_program(target: str, source: Path) -> Path:
    return compile_c(target, "-static", "-s", source, archive(target))


@functools.cache
def installed_wheel() -> Path:
    """The folder into which pip has installed the package."""
    folder = scratch("packages")
    wheels = ["--no-index", "--find-links", shipped("python"), "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *wheels, "--target", folder, "pmuboot")
    return folder


def python_files() -> dict[str, Path]:
    """What an arm64 guest needs for `PYTHON`."""
    trees = {"": fetched("python-arm64/root"), "/packages": installed_wheel()}
    return {
        f"{place}/{path.relative_to(tree)}": path
        for place, tree in trees.items()
        for path in tree.rglob("*")
        if path.is_file()
    }


def from_the_manual(language: str, page: str = "reference/library.md") -> str:
    """A page's first block of code in that language."""
    found = re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return found[1]


@functools.cache
def bare_program(target: str, source: str, base: int) -> Path:
    flags = ["-ffreestanding", "-nostdlib", "-static", "-fno-pie", "-Wl,--gc-sections"]
    flags += ["-Wl,--build-id=none,--no-warn-rwx-segments", f"-Wl,--defsym=BASE={base:#x}"]
    sources = [SOURCES / source, "-x", "assembler-with-cpp", SOURCES / "start.s", "-x", "none"]
    return compile_c(target, *flags, "-T", SOURCES / "bare.ld", *sources, archive(target))


def reports(output: str) -> dict[str, list[int]]:
    """The `NAME: NUMBER...` lines that the programs print."""
    lines = re.findall(r"^([\w :-]+):((?: -?[0-9a-f]+)+)$", output, re.MULTILINE)
    return {name: [int(number, 16) for number in numbers.split()] for name, numbers in lines}
