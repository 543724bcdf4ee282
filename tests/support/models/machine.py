"""An AArch32 core whose CP15 accesses a model can answer, and memory-mapped devices."""

from collections.abc import Callable
from typing import Any, Protocol

import unicorn
from unicorn import arm_const as arm

PAGE = 0x1000
GENERAL = [getattr(arm, f"UC_ARM_REG_R{n}") for n in range(15)]
MODE_ABORT, MODE_UNDEFINED = 0x17, 0x1B
SMC_EXCEPTION = 13

# CP15 registers, as (CRn, CRm, opc2).
Cp15 = tuple[int, int, int]
SCTLR, VBAR = (1, 0, 0), (12, 0, 0)
SCR, SDER, MVBAR = (1, 1, 0), (1, 1, 1), (12, 0, 1)
SECURE_ONLY = {SCR: "SCR", SDER: "SDER", MVBAR: "MVBAR"}


class Pmu(Protocol):
    """A performance monitor in CP15."""

    def owns(self, register: Cp15) -> bool: ...
    def read(self, register: Cp15) -> int: ...
    def write(self, register: Cp15, value: int) -> None: ...
    def retire(self) -> None: ...
    def state(self) -> dict[str, Any]: ...


class Device:
    """A page of registers that read back what was last written, unless overridden."""

    def __init__(self, reset: dict[int, int] | None = None) -> None:
        self.registers = dict(reset or {})

    def read(self, offset: int) -> int:
        return self.registers.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        self.registers[offset] = value


def condition_holds(instruction: int, cpsr: int) -> bool:
    """Whether an ARM instruction's condition field passes."""
    n, z, c, v = (bool(cpsr >> bit & 1) for bit in (31, 30, 29, 28))
    even = [z, c, n, v, c and not z, n == v, n == v and not z, True][instruction >> 29]
    return even != bool(instruction >> 28 & 1)


class Board:
    """One core. Code in the watched page runs under the model; the rest runs freely."""

    def __init__(self, cpu_model: int, pmu: Pmu, secure: bool) -> None:
        self.uc = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_ARM)
        self.uc.ctl_set_cpu_model(cpu_model)
        self.uc.hook_add(unicorn.UC_HOOK_INTR, self._exception)
        self.uc.hook_add(unicorn.UC_HOOK_MEM_UNMAPPED, self._unmapped)
        self.pmu = pmu
        self.secure = secure
        self.may_probe = False
        self.console = ""
        self.until = ""
        self.stop = "timeout"
        self.sder = 0
        self.secure_accesses: list[str] = []
        self.exceptions: list[str] = []
        self.visits: dict[str, dict[str, Any]] = {}
        self.watched = range(0)
        self.code: dict[int, int] = {}
        self.abort_pending = False

    def map_device(self, base: int, device: Device) -> None:
        """Put a device over a page, which may lie inside plain memory."""
        if any(start <= base <= end for start, end, _ in self.uc.mem_regions()):
            self.uc.mem_unmap(base, PAGE)
        self.uc.mmio_map(
            base,
            PAGE,
            lambda _uc, offset, size, _: device.read(offset) & ((1 << 8 * size) - 1),
            None,
            lambda _uc, offset, _size, value, _: device.write(offset, value),
            None,
        )

    def transmit(self, byte: int) -> None:
        """Take a byte from the console UART."""
        self.console += chr(byte & 0xFF)
        if self.until and self.console.endswith(self.until):
            self.halt("console")

    def halt(self, reason: str) -> None:
        """End the run. The first reason stands."""
        if self.stop == "timeout":
            self.stop = reason
        self.uc.emu_stop()

    def watch(self, base: int) -> None:
        """Run the page at `base` under the model."""
        self.watched = range(base, base + PAGE)
        self._hook(self.watched, self._step)

    def record(self, name: str, address: int, last: bool = False) -> None:
        """Note the core's state when it first reaches `address`, and stop if `last`."""

        def arrive(_address: int) -> None:
            self.visits.setdefault(name, self._core_state())
            if last:
                self.halt(name)

        self._hook(range(address, address + 1), arrive)

    def run(self, start: int, seconds: int) -> dict[str, Any]:
        """Run from `start` and report what happened."""
        try:
            self.uc.emu_start(start, 0xFFFF_FFF0, timeout=seconds * 1_000_000)
        except unicorn.UcError as error:
            self.halt(f"{error} near {self.uc.reg_read(arm.UC_ARM_REG_PC):#x}")
        return {
            "stop": self.stop,
            "pc": self.uc.reg_read(arm.UC_ARM_REG_PC),
            "console": self.console.replace("\r", ""),
            "pmu": self.pmu.state(),
            "sder": self.sder,
            "secure_accesses": self.secure_accesses,
            "exceptions": self.exceptions,
            "visits": self.visits,
        }

    def _hook(self, addresses: range, action: Callable[[int], None]) -> None:
        self.uc.hook_add(
            unicorn.UC_HOOK_CODE,
            lambda _uc, address, _size, _: action(address),
            begin=addresses[0],
            end=addresses[-1],
        )

    def _system(self, register: Cp15) -> int:
        crn, crm, opc2 = register
        return int(self.uc.cpr_read(15, 0, crn, crm, opc2, 0, False))

    def _core_state(self) -> dict[str, Any]:
        return {
            "r": [self.uc.reg_read(register) for register in GENERAL],
            "mode_and_masks": self.uc.reg_read(arm.UC_ARM_REG_CPSR) & 0x1FF,
            "vbar": self._system(VBAR),
            "sctlr": self._system(SCTLR),
        }

    def _exception(self, _uc: unicorn.Uc, number: int, _: None) -> None:
        pc = self.uc.reg_read(arm.UC_ARM_REG_PC)
        if number != SMC_EXCEPTION:
            self.halt(f"exception {number} at {pc:#x}")
        elif pc in self.watched:
            self.halt("abort: SMC")
        # MLO's and U-Boot's own SMCs ask the ROM for cache settings, which do not matter here.

    def _unmapped(self, _uc: unicorn.Uc, _access: int, address: int, *_: object) -> None:
        self.halt(f"abort: nothing at {address:#x}")

    def _take(self, name: str, mode: int, vector: int, link: int) -> None:
        """Enter an exception vector, which Unicorn leaves to its host."""
        self.exceptions.append(name)
        cpsr = self.uc.reg_read(arm.UC_ARM_REG_CPSR)
        self.uc.reg_write(arm.UC_ARM_REG_CPSR, cpsr & ~0x1F | 0x80 | mode)
        self.uc.reg_write(arm.UC_ARM_REG_SPSR, cpsr)
        self.uc.reg_write(arm.UC_ARM_REG_LR, link)
        self.uc.reg_write(arm.UC_ARM_REG_PC, (self._system(VBAR) & ~0x1F) + vector)

    def _step(self, pc: int) -> None:
        if self.abort_pending:
            self.abort_pending = False
            self._take("data abort", MODE_ABORT, 0x10, pc + 4)
            return
        self.pmu.retire()
        if pc not in self.code:
            self.code[pc] = int.from_bytes(self.uc.mem_read(pc, 4), "little")
        instruction = self.code[pc]
        is_cp15_transfer = instruction & 0x0FE0_0F10 == 0x0E00_0F10
        if is_cp15_transfer and condition_holds(instruction, self.uc.reg_read(arm.UC_ARM_REG_CPSR)):
            self._transfer(pc, instruction)

    def _transfer(self, pc: int, instruction: int) -> None:
        """Carry out an MRC or MCR, if it names a register that the model owns."""
        register = (instruction >> 16 & 15, instruction & 15, instruction >> 5 & 7)
        general = GENERAL[instruction >> 12 & 15]
        reading = instruction >> 20 & 1
        if register in SECURE_ONLY:
            name = SECURE_ONLY[register]
            self.secure_accesses.append(f"{'read' if reading else 'write'} {name}")
            if not self.secure:
                if self.may_probe:
                    self._take("undefined", MODE_UNDEFINED, 0x04, pc + 4)
                else:
                    self.halt(f"abort: {name} is a Secure register")
                return
            if reading:
                self.uc.reg_write(general, self.sder if register == SDER else 0)
            elif register == SDER:
                self.sder = self.uc.reg_read(general)
        elif not self.pmu.owns(register):
            return
        elif reading:
            self.uc.reg_write(general, self.pmu.read(register))
        else:
            self.pmu.write(register, self.uc.reg_read(general))
        self.uc.reg_write(arm.UC_ARM_REG_PC, pc + 4)
