"""OMAP3 and AM335x: the boot ROM's hand-over, and the debug domain that gates events."""

import mmap
import struct
from abc import ABC, abstractmethod
from pathlib import Path

from unicorn import arm_const as arm

from .client import Scenario
from .machine import Board, Device
from .pmu import CortexA8
from .ti_devices import I2c, Idle, SdCard, Timer, Uart, Wire, Wired

DRAM, DRAM_SIZE = 0x8000_0000, 0x4000_0000
DEVICE_TYPES = {"test": 0, "emu": 1, "hs": 2, "gp": 3}
DBGAUTHSTATUS = 0xFB8


class DebugDomain(Device):
    """The core's debug registers. A domain that is asleep takes some polls to wake."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__()
        self.scenario = scenario
        self.machine: Board
        self.polls_left = 20 if scenario.gated else 0
        self.up = not scenario.gated

    def poll(self, requested: bool) -> bool:
        """Whether the clock runs, as its status register is read."""
        self.polls_left -= requested and not self.scenario.dead_clock
        self.up = requested and self.polls_left <= 0
        return self.up

    def niden(self) -> bool:
        return self.up and self.scenario.niden

    def events_allowed(self) -> bool:
        return self.niden() and (not self.scenario.secure or self.scenario.spniden)

    def read(self, offset: int) -> int:
        if not self.up:
            self.machine.halt("abort: the debug block has no clock")
        self.machine.abort_pending = self.scenario.firewall
        if offset != DBGAUTHSTATUS:
            return 0
        return 0xAA | self.niden() << 2 | (self.niden() and self.scenario.spniden) << 6

    def write(self, offset: int, value: int) -> None:
        self.machine.halt(f"abort: write of {value:#x} to debug register {offset:#x}")


class Soc(ABC):
    """A board just after its ROM has loaded MLO, or any other GP-header file."""

    BOOT_PARAMETERS: int

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.debug = DebugDomain(scenario)
        pmu = CortexA8(self.debug.events_allowed)
        self.machine = self.debug.machine = Board(arm.UC_CPU_ARM_CORTEX_A8, pmu, scenario.secure)
        self.machine.may_probe = scenario.device_type != "gp"
        self.status = DEVICE_TYPES[scenario.device_type] << 8
        self.disk = None
        if scenario.disk:
            with Path(scenario.disk).open("r+b") as file:
                self.disk = mmap.mmap(file.fileno(), 0)
        self.machine.uc.mem_map(DRAM, DRAM_SIZE)
        self.wire()

    @abstractmethod
    def wire(self) -> None:
        """Map the SoC's memories and devices."""

    def poke(self, address: int, value: int) -> None:
        self.machine.uc.mem_write(address, struct.pack("<I", value))

    def load(self) -> int:
        """Load the first stage as the ROM does, and return its entry address."""
        image = Path(self.scenario.first_stage).read_bytes()
        if image[20:30] == b"CHSETTINGS":
            image = image[512:]
        _, address = struct.unpack_from("<II", image)
        self.machine.uc.mem_write(address, image[8:])
        self.machine.uc.reg_write(arm.UC_ARM_REG_R0, self.BOOT_PARAMETERS)
        return int(address)


class Omap3(Soc):
    """A BeagleBoard."""

    BOOT_PARAMETERS = 0x4020_F000

    def wire(self) -> None:
        machine = self.machine
        # SRAM; the L4 buses; the L3 bus with the memory controllers.
        for base, size in (
            (0x4020_0000, 0x1_0000),
            (0x4800_0000, 0x110_0000),
            (0x6800_0000, 0x700_0000),
        ):
            machine.uc.mem_map(base, size)
        self.poke(self.BOOT_PARAMETERS + 4, 6)  # booted from MMC1
        self.poke(0x4800_22F0, self.status)
        self.poke(0x4830_A204, 0x4B7A_E02F)  # OMAP3530 ES3.1
        self.poke(0x6D00_0014, 1)  # the SDRAM controller is out of reset
        self.poke(0x6E00_0054, 0xFFF)  # the flash controller is never busy

        def locked(control: int, shift: int = 0) -> Wire:
            return lambda page: page.read(control) >> shift & 7 == 7

        core, peripheral = locked(0xD00), locked(0xD00, 16)
        machine.map_device(
            0x4800_4000,
            Wired(
                {
                    0x024: locked(0x004),
                    0x924: locked(0x904),
                    0xD20: lambda page: core(page) | peripheral(page) << 1,
                    0xD24: locked(0xD04),
                }
            ),
        )
        emu = Wired({0x14C: lambda page: self.debug.poll(page.read(0x148) & 3 == 2)})
        emu.write(0x148, 1 if self.scenario.gated else 2)
        machine.map_device(0x4800_5000, emu)
        machine.map_device(0x5401_1000, self.debug)
        machine.map_device(0x4832_0000, Timer(0x10, 1))
        machine.map_device(0x4831_8000, Timer(0x28, 16_000))
        machine.map_device(0x4903_2000, Timer(0x28, 1000))
        machine.map_device(0x4902_0000, Uart(machine, self.scenario.commands))
        machine.map_device(0x4807_0000, I2c(I2c.OMAP3, dict.fromkeys(range(0x48, 0x4C), b"")))
        for base in 0x4807_2000, 0x4806_0000:
            machine.map_device(base, I2c(I2c.OMAP3, {}))
        machine.map_device(0x4809_C000, SdCard(0, self.disk))


class Am335x(Soc):
    """A BeagleBone Black."""

    BOOT_PARAMETERS = 0x4030_CE00
    EEPROM = b"\xaa\x55\x33\xeeA335BNLT00C0"

    def wire(self) -> None:
        machine = self.machine
        # SRAM; L4 wake-up; L4 peripherals; the memory controllers.
        for base, size in (
            (0x402F_0000, 0x2_0000),
            (0x44C0_0000, 0x40_0000),
            (0x4740_0000, 0x300_0000),
            (0x4C00_0000, 0x500_0000),
        ):
            machine.uc.mem_map(base, size)
        self.poke(self.BOOT_PARAMETERS + 8, 8)  # booted from SD
        # The device's descriptor points at its data, which says how MLO was found.
        self.poke(self.BOOT_PARAMETERS + 4, self.BOOT_PARAMETERS + 0x40)
        self.poke(self.BOOT_PARAMETERS + 0x40 + 0x18, self.BOOT_PARAMETERS + 0x80)
        self.poke(self.BOOT_PARAMETERS + 0x80 + 0x08, 1 if self.scenario.raw_sectors else 2)
        self.poke(0x4808_0014, 1)  # the flash error locator is out of reset
        self.poke(0x4740_1000, 0x4EA2_0800)  # the first USB controller's revision
        self.poke(0x4740_141C, 0xDE00_0000)  # and its features
        self.poke(0x5000_0054, 0xFFF)  # the flash controller is never busy

        def idle_status(mode: int) -> Wire:
            return lambda page: 1 if page.read(mode) & 7 == 7 else 0x100

        def debugss(page: Device) -> int:
            control, l3_instr, l3_aon = page.registers[0x414], page.read(0x0DC), page.read(0x418)
            clocked = control & 0x4008_0003 == 0x4008_0002 and l3_instr & 3 == l3_aon & 3 == 2
            return control & ~0x3_0000 | (0 if self.debug.poll(clocked) else 0x3_0000)

        dplls = {0x420: 0x488, 0x45C: 0x490, 0x470: 0x48C, 0x434: 0x494, 0x448: 0x498}
        clocks = Wired({0x414: debugss} | {at: idle_status(mode) for at, mode in dplls.items()})
        from_reset = {0x0DC: 2, 0x414: 0x5258_0002, 0x418: 0x1A}
        clocks.registers |= {0x414: 0x1250_0000, 0x418: 1} if self.scenario.gated else from_reset
        machine.map_device(0x44E0_0000, clocks)
        machine.map_device(0x4B14_1000, self.debug)
        control: dict[int, Wire] = {
            0x040: lambda _: self.status | 1 << 22,  # a 24 MHz crystal
            0x600: lambda _: 0x2B94_402E,  # revision 2.1
            0xE0C: lambda page: page.registers.get(0xE0C, 0) | 0x20,  # DDR pads are calibrated
        }
        machine.map_device(0x44E1_0000, Wired(control))
        machine.map_device(0x4804_0000, Timer(0x3C, 1000))
        machine.map_device(0x44E0_9000, Uart(machine, self.scenario.commands))
        machine.map_device(0x44E0_B000, I2c(I2c.AM335X, {0x24: b"", 0x50: self.EEPROM}))
        for ethernet in 0x4A10_0000, 0x4A10_1000:
            machine.map_device(ethernet, Idle())
        machine.map_device(0x4806_0000, SdCard(0x100, self.disk))
        machine.map_device(0x481D_8000, SdCard(0x100, None))
