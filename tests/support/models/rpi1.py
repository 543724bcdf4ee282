"""A Raspberry Pi 1 just after its GPU has loaded the stub and released the ARM1176."""

import struct
from pathlib import Path

from unicorn import arm_const as arm

from .client import Scenario
from .machine import Board, Device
from .pmu import Arm1176

STUB_MAGIC = 0x5AFE_570B


class Pl011(Device):
    """A transmitter that always has room, or never."""

    def __init__(self, machine: Board, full: bool) -> None:
        super().__init__({0x18: full << 5})
        self.machine = machine

    def write(self, offset: int, value: int) -> None:
        if offset == 0:
            self.machine.transmit(value)


class Rpi1:
    """The core runs Secure, so privileged events count only if SPNIDEN is high."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.machine = Board(arm.UC_CPU_ARM_1176, Arm1176(lambda: scenario.spniden), True)
        self.machine.uc.mem_map(0, 0x1000_0000)
        self.machine.map_device(0x2020_0000, Device({4: 0x4000}))  # GPIO 14 is the PL011's
        self.machine.map_device(0x2020_1000, Pl011(self.machine, scenario.dead_uart))

    def load(self) -> int:
        """Load the stub, and fill in its four words if it asks for that."""
        stub = Path(self.scenario.first_stage).read_bytes()
        memory = self.machine.uc
        memory.mem_write(0, stub)
        if struct.unpack_from("<II", stub, 0xF0) == (STUB_MAGIC, 0):
            tree = self.scenario.device_tree
            memory.mem_write(tree, b"\xff" * 0x4000)
            memory.mem_write(0xF0, struct.pack("<4I", 0, 0, tree, self.scenario.kernel))
        return 0
