"""A mock of a board's firmware, below `armv8-el2`.

The mock is a second copy of the guest, at EL3. An SMC ends its run, so a test sees every
register that the firmware would, and decides every register that it returns.
"""

import contextlib
import struct
from collections.abc import Iterator
from dataclasses import replace

from harness.assets import file_with
from harness.qemu import load
from harness.virt import Virt

from . import pmu
from .agent import Core, Frame, Guest
from .isa import Level, Reg
from .machine import Machine
from .setups import Setup

# Not where QEMU would put it, since the image must run anywhere.
IMAGE, TREE, MOCK = 0x4460_0000, 0x4700_0000, 0x4800_0000
KERNEL = IMAGE + (2 << 20)
SMC_FROM_AARCH64 = 0x17 << 26 | 1 << 25


class Mock:
    """One core's EL3."""

    def __init__(self, core: Core) -> None:
        self.core = core

    def enter(self, address: int, argument: int) -> None:
        """Starts EL2 as after a loss of power: nothing is left of it, the PMU or the timers."""
        lost = [Reg.HCR_EL2, Reg.MDCR_EL2, Reg.VBAR_EL2, Reg.TPIDR_EL2, Reg.VPIDR_EL2]
        lost += [Reg.CNTV_CTL, Reg.CNTV_CVAL, Reg.CNTP_CTL, Reg.CNTP_CVAL]
        junk = {Reg.VMPIDR_EL2: 0x55, Reg.CPTR_EL2: 0x37FF, Reg.CNTVOFF_EL2: 1 << 50}
        junk |= {Reg.SCTLR_EL2: 0x30C5_0830, Reg.TTBR0_EL2: 0}
        self.core.write(dict.fromkeys(lost, 0) | junk, Level.EL3)
        pmu.lose_power(self.core, Level.EL3)
        self.resume(replace(self.core.frame([argument], Level.EL2), pc=address))

    def resume(self, frame: Frame) -> None:
        self.job = self.core.post([], [frame])

    def receive(self) -> Frame:
        """The next SMC. Any other trap to EL3 would hang a real board."""
        [frame] = self.job.frames()
        assert frame.syndrome == SMC_FROM_AARCH64, hex(frame.syndrome)
        return frame

    def answer(self, frame: Frame, *results: int) -> None:
        frame.registers[: len(results)] = [result % (1 << 64) for result in results]
        self.resume(frame)


@contextlib.contextmanager
def above_mock(setup: Setup) -> Iterator[tuple[Guest, list[Mock]]]:
    """The guest and each core's firmware, which has yet to `enter` the image."""
    rom = file_with(struct.pack("<II", 0xD2A0_0000 | MOCK >> 16 << 5, 0xD61F_0000))  # mov, br
    files = load(setup.guest, MOCK) + load(setup.image("--next", setup.guest), IMAGE)
    files += load(Virt(cores=setup.cores, memory="256M").device_tree().path, TREE)
    with Machine(setup, setup.virt(rom, None, MOCK), files) as machine:
        machine.cores[-1].wait_for_start(1)
        yield machine.guest_at(KERNEL), [Mock(core) for core in machine.cores]
