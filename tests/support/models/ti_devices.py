"""As much of TI's peripherals as MLO and U-Boot need to boot from an SD card."""

import mmap
import struct
from collections.abc import Callable

from .machine import Board, Device

SECTOR = 512
Wire = Callable[[Device], int]


class Wired(Device):
    """Registers of which some are computed from the others."""

    def __init__(self, wires: dict[int, Wire]) -> None:
        super().__init__()
        self.wires = wires

    def read(self, offset: int) -> int:
        return self.wires[offset](self) if offset in self.wires else super().read(offset)


class Idle(Device):
    """A device whose every command is done at once: all its registers read zero."""

    def read(self, offset: int) -> int:
        return 0


class Timer(Device):
    """A general-purpose timer that leaps at each read, so that delays are short."""

    def __init__(self, counter: int, step: int) -> None:
        super().__init__()
        self.counter, self.step, self.now = counter, step, 0

    def read(self, offset: int) -> int:
        if offset != self.counter:
            return 0
        self.now += self.step
        return self.now


class Uart(Device):
    """A 16550 that types one line at each U-Boot prompt, and a key to stop autoboot."""

    DATA, LCR, LSR, SYSS = 0x00, 0x0C, 0x14, 0x58

    def __init__(self, machine: Board, commands: list[str]) -> None:
        super().__init__({self.SYSS: 1})
        self.machine, self.commands = machine, list(commands)
        self.typed = ""

    def read(self, offset: int) -> int:
        if offset == self.LSR:
            return 0x60 | bool(self.typed)
        if offset == self.DATA and self.typed:
            key, self.typed = self.typed[0], self.typed[1:]
            return ord(key)
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        if offset != self.DATA or self.read(self.LCR) & 0x80:
            super().write(offset, value)
            return
        self.machine.transmit(value)
        if self.machine.console.endswith("stop autoboot"):
            self.typed = " "
        elif self.machine.console.endswith(("\n=> ", "\nBeagleBoard # ")):
            if self.commands:
                self.typed = self.commands.pop(0) + "\r"
            else:
                self.machine.halt("prompt")


class I2c(Device):
    """An I2C controller. Each chip on its bus is a memory with an address pointer."""

    NACK, ARDY, RRDY, XRDY, BUSY = 0x02, 0x04, 0x08, 0x10, 0x1000
    START, TRANSMIT = 0x001, 0x200
    # STAT, SYSS, CNT, DATA, CON and SA in the controller's two revisions.
    OMAP3 = (0x08, 0x10, 0x18, 0x1C, 0x24, 0x2C)
    AM335X = (0x28, 0x90, 0x98, 0x9C, 0xA4, 0xAC)

    def __init__(self, layout: tuple[int, ...], chips: dict[int, bytes]) -> None:
        self.stat, syss, self.cnt, self.data, self.con, self.sa = layout
        super().__init__({syss: 1})
        self.chips = chips
        self.pointer = self.left = self.status = self.ready = 0

    def read(self, offset: int) -> int:
        if offset in (self.stat, 0x24 if self.stat == 0x28 else self.stat):
            return self.status | (self.ready | self.BUSY if self.left else 0)
        if offset == self.data and self.left:
            contents = self.chips[super().read(self.sa)]
            self.pointer += 1
            self._moved_byte()
            return contents[self.pointer - 1] if self.pointer <= len(contents) else 0
        return super().read(offset)

    def write(self, offset: int, value: int) -> None:
        super().write(offset, value)
        if offset == self.stat:
            self.status &= ~value
        elif offset == self.data and self.left:
            self.pointer = value & 0xFF
            self._moved_byte()
        elif offset == self.con and value & self.START:
            present = self.read(self.sa) in self.chips
            self.ready = self.XRDY if value & self.TRANSMIT else self.RRDY
            self.left = self.read(self.cnt) if present else 0
            self.status = 0 if self.left else self.ARDY if present else self.NACK

    def _moved_byte(self) -> None:
        self.left -= 1
        if not self.left:
            self.status |= self.ARDY


class SdCard(Device):
    """An MMC host controller in programmed I/O mode, with an SDHC card or none."""

    SYSSTATUS, BLK, ARG, CMD, RSP, DATA = 0x14, 0x104, 0x108, 0x10C, 0x110, 0x120
    PSTATE, SYSCTL, STAT = 0x124, 0x12C, 0x130
    NOT_BUSY = 1 << 20
    DONE, TRANSFERRED, WRITE_READY, READ_READY, TIMEOUT = 0x1, 0x2, 0x10, 0x20, 0x18000
    CSD_1_GIB = 0x400E0032_5B590000_07FF7F80_0A400000
    RESPONSES = {3: 0x1234_0000, 8: 0x1AA, 9: CSD_1_GIB, 41: 0xC0FF_8000}  # noqa: RUF012

    def __init__(self, base: int, disk: mmap.mmap | None) -> None:
        super().__init__({self.SYSSTATUS: 1, self.PSTATE: self.NOT_BUSY})
        self.base, self.disk = base, disk
        self.status = 0
        self.words: list[int] = []
        self.unwritten = range(0)

    def read(self, offset: int) -> int:
        offset -= self.base
        if offset == self.DATA:
            if len(self.words) == 1:
                self.status |= self.TRANSFERRED
            return self.words.pop()
        if offset == self.STAT:
            ready = self.READ_READY if self.words else self.WRITE_READY if self.unwritten else 0
            return self.status | ready
        value = super().read(offset)
        if offset == self.SYSCTL:
            # A reset bit shows once, then clears itself; the clock is always stable.
            self.registers[offset] = value & 0x00FF_FFFF
            return value | 2
        return value

    def write(self, offset: int, value: int) -> None:
        offset -= self.base
        super().write(offset, value)
        if offset == self.STAT:
            self.status &= ~value
        elif offset == self.DATA and self.disk is not None and self.unwritten:
            struct.pack_into("<I", self.disk, self.unwritten[0], value)
            self.unwritten = self.unwritten[1:]
            self.status |= 0 if self.unwritten else self.TRANSFERRED
        elif offset == self.CMD and value:
            self._command(value >> 24, has_data=bool(value >> 21 & 1))
        elif offset == self.CMD:
            self.status = self.DONE

    def _command(self, index: int, has_data: bool) -> None:
        if self.disk is None:
            self.status = self.TIMEOUT
            return
        self.status = self.DONE
        response = self.RESPONSES.get(index, 0x900)
        for word in range(4):
            self.registers[self.RSP + 4 * word] = response >> 32 * word & 0xFFFF_FFFF
        if has_data:
            blocks, size = divmod(self.registers[self.BLK], 0x10000)
            length = size * max(blocks, 1)
            start = self.registers[self.ARG] * SECTOR
            if index in (24, 25):
                self.unwritten = range(start, start + length, 4)
                return
            data = self.disk[start : start + length] if index in (17, 18) else b""
            self.words = list(struct.unpack(f"<{length // 4}I", data.ljust(length, b"\0")))[::-1]
