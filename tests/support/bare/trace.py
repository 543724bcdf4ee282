"""The instructions that a monitor runs."""

import re
from collections import Counter

from harness.assets import scratch
from harness.qemu import single_step

from .elf import Elf, Instruction


class Trace:
    """QEMU's log of the instructions that run in a monitor's code.

    Use it without icount, which runs an instruction again if it turns out to touch a device.
    """

    def __init__(self, monitor: Elf, base: int = 0) -> None:
        self._code = {base + code.address: code for code in monitor.instructions}
        self._log = scratch("trace")
        self.destination = [
            "-D",
            self._log,
            "-dfilter",
            f"{min(self._code):#x}..{max(self._code):#x}",
        ]
        self.arguments = [*single_step(), "-d", "exec,nochain", *self.destination]

    def instructions(self, core: int | None = None) -> list[Instruction]:
        """On one core, or else on all."""
        number = "[0-9]+" if core is None else core
        line = rf"^Trace {number}: .*?\[\w+/(\w+)/"
        addresses = re.findall(line, self._log.read_text(), re.MULTILINE)
        # `pmuboot image` puts a branch of its own into a kernel's header.
        found = (self._code.get(int(address, 16)) for address in addresses)
        return [code for code in found if code]

    def by_function(self) -> Counter[str]:
        return Counter(code.symbol for code in self.instructions())
