"""QEMU's `virt` machine, with or without our firmware."""

from dataclasses import dataclass
from pathlib import Path

from .assets import ARM64, Kernel, scratch
from .commands import run
from .devicetree import DeviceTree
from .initramfs import Files, initramfs
from .linux import Linux, command_line
from .qemu import Qemu, program


@dataclass(frozen=True)
class Virt:
    """With `firmware`, the cores start in it at EL3. Without, QEMU is the PSCI firmware."""

    firmware: Path | None = None
    cpu: str = "cortex-a53"
    cores: int = 4
    gic: int = 2
    el2: bool = True
    memory: str | None = "512M"
    """None leaves QEMU's default."""
    icount: bool = False
    """One cycle for each instruction, and event 0x08 counts. Best with one core."""
    newer: bool = False
    """Debian 13's QEMU, which honours MDCR_EL2.TPMCR."""

    @property
    def arch(self) -> str:
        return "arm" if self.cpu.split(",")[0] in ("cortex-a7", "cortex-a15") else "aarch64"

    def arguments(self) -> list[object]:
        machine = f"virt,gic-version={self.gic}"
        machine += ",secure=on" if self.firmware else ""
        machine += ",virtualization=on" if self.el2 else ""
        arguments: list[object] = ["-M", machine, "-cpu", self.cpu, "-smp", self.cores]
        arguments += ["-m", self.memory] if self.memory else []
        arguments += ["-bios", self.firmware] if self.firmware else []
        arguments += ["-icount", "shift=0,sleep=off"] if self.icount else []
        return arguments

    def device_tree(self) -> DeviceTree:
        """The tree that QEMU makes for this machine, without its padding."""
        dump, compact = scratch("dump.dtb"), scratch("compact.dtb")
        quiet = ["-nic", "none", "-display", "none"]
        run(program(self.arch, self.newer), *self.arguments(), *quiet, "-M", f"dumpdtb={dump}")
        run("dtc", "-q", "-I", "dtb", "-O", "dtb", "-o", compact, dump)
        tree = DeviceTree(compact)
        if self.arch == "arm":
            # QEMU leaves a 32-bit core's PMU node empty, and a board's tree does not.
            tree.set("/pmu", "compatible", f"arm,{self.cpu.split(',')[0]}-pmu")
            tree.set("/pmu", "interrupts", 1, 7, 4 | (1 << self.cores) - 1 << 8)
        return tree

    def start(self, *arguments: object) -> Qemu:
        return Qemu(*self.arguments(), *arguments, arch=self.arch, backports=self.newer)

    def start_linux(
        self,
        kernel: Kernel = ARM64,
        files: Files | None = None,
        *,
        image: Path | None = None,
        tree: DeviceTree | None = None,
        append: str = "",
    ) -> Qemu:
        """Passes `kernel`, or an `image` made from it, by -kernel, -initrd and -append."""
        return self.start(
            *["-kernel", image or kernel.image, "-initrd", initramfs(kernel, files)],
            *["-append", command_line(extra=append)],
            *(["-dtb", tree.path] if tree else []),
        )

    def boot(
        self,
        kernel: Kernel = ARM64,
        files: Files | None = None,
        *,
        image: Path | None = None,
        tree: DeviceTree | None = None,
        append: str = "",
    ) -> Linux:
        """`start_linux`, then waits for the shell."""
        return Linux(self.start_linux(kernel, files, image=image, tree=tree, append=append))
