"""Edits device trees with dtc's own tools, which share no code with ours."""

import shutil
from pathlib import Path

from .assets import file_with, scratch
from .commands import run

STANDBY = 0x00000
POWER_DOWN = 0x10000


class DeviceTree:
    """A private copy of a blob, at `path`."""

    def __init__(self, original: Path) -> None:
        self.path = scratch("tree.dtb")
        shutil.copyfile(original, self.path)

    def set(self, node: str, name: str, *values: int | str) -> None:
        """Sets a property to cells or to strings, and makes the node if need be."""
        kind = "u" if all(isinstance(value, int) for value in values) else "s"
        run("fdtput", "-p", f"-t{kind}", self.path, node, name, *values)

    def get(self, node: str, name: str) -> str:
        return run("fdtget", self.path, node, name).stdout.strip()

    def raw(self, node: str, name: str) -> bytes:
        cells = run("fdtget", "-tbx", self.path, node, name).stdout.split()
        return bytes(int(byte, 16) for byte in cells)

    def properties(self, node: str) -> list[str]:
        return run("fdtget", "-p", self.path, node).stdout.split()

    def unset(self, node: str, *names: str) -> None:
        run("fdtput", "-d", self.path, node, *names)

    def children(self, node: str) -> list[str]:
        return run("fdtget", "-l", self.path, node).stdout.split()

    def remove(self, node: str) -> None:
        run("fdtput", "-r", self.path, node)

    def choose(self, command_line: str, initrd: Path, initrd_address: int) -> None:
        """Fills in /chosen, as a boot loader would."""
        self.set("/chosen", "bootargs", command_line)
        self.set("/chosen", "linux,initrd-start", initrd_address)
        self.set("/chosen", "linux,initrd-end", initrd_address + initrd.stat().st_size)

    def add_idle_states(self, *parameters: int) -> None:
        """Gives every core these CPU_SUSPEND states, which Linux numbers from 1.

        They are so cheap that Linux takes the last one that is enabled for any short sleep.
        """
        self.set("/cpus/idle-states", "entry-method", "psci")
        phandles = [0x7000 + index for index in range(len(parameters))]
        for index, (phandle, parameter) in enumerate(zip(phandles, parameters, strict=True), 1):
            node = f"/cpus/idle-states/state{index}"
            self.set(node, "compatible", "arm,idle-state")
            self.set(node, "arm,psci-suspend-param", parameter)
            self.set(node, "phandle", phandle)
            for name in ("entry-latency-us", "exit-latency-us", "min-residency-us"):
                self.set(node, name, 10 * index)
        for core in self.children("/cpus"):
            if core.startswith("cpu@"):
                self.set(f"/cpus/{core}", "cpu-idle-states", *phandles)

    def split_pmu(self, *kinds: str) -> None:
        """Gives each core a PMU of its own kind, such as `cortex-a53`, as big.LITTLE has."""
        self.remove("/pmu")
        for core, kind in enumerate(kinds):
            phandle = int(self.get(f"/cpus/cpu@{core}", "phandle"))
            self.set(f"/pmu-{kind}", "compatible", f"arm,{kind}-pmu")
            self.set(f"/pmu-{kind}", "interrupts", 0, 200 + core, 4)
            self.set(f"/pmu-{kind}", "interrupt-affinity", phandle)

    def source(self) -> str:
        """What `dtc` reads in it."""
        return run("dtc", "-q", "-I", "dtb", "-O", "dts", self.path).stdout

    def grow(self, size: int) -> None:
        """Adds disabled devices like a vendor's, until the blob has `size` bytes, to a word."""
        cells = " ".join(map(str, range(24)))
        device = f'compatible = "vendor,device"; status = "disabled"; pins = <{cells}>; id = <1>;'
        bus = "".join(f"device{index:02} {{ {device} }};" for index in range(50))
        buses = (size - self.path.stat().st_size) // 10_000
        more = "".join(f"bus{index} {{ {bus} }};" for index in range(buses))
        source = self.source() + f"/ {{ grown {{ {more} }}; }};"

        def compile_with(padding: int) -> int:
            rest = f"/ {{ grown {{ padding = [{'00' * padding}]; }}; }};"
            run("dtc", "-q", "-I", "dts", "-o", self.path, file_with((source + rest).encode()))
            return self.path.stat().st_size

        assert size - 4 < compile_with((size - compile_with(0)) // 4 * 4) <= size
