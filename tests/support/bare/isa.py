"""The few instructions that the tests hand to the guest, for AArch64 and ARMv7."""

from enum import Enum, IntEnum


class Level(IntEnum):
    """Where code runs. ARMv7 has the first two."""

    USER = 0
    KERNEL = 1
    EL2 = 2
    EL3 = 3
    USER32 = 4


class Reg(Enum):
    """System registers: (op0, op1, CRn, CRm, op2), and ARMv7's (opc1, CRn, CRm, opc2)."""

    PMCR = (3, 3, 9, 12, 0), (0, 9, 12, 0)
    PMCNTENSET = (3, 3, 9, 12, 1), (0, 9, 12, 1)
    PMCNTENCLR = (3, 3, 9, 12, 2), (0, 9, 12, 2)
    PMOVSCLR = (3, 3, 9, 12, 3), (0, 9, 12, 3)
    PMSWINC = (3, 3, 9, 12, 4), (0, 9, 12, 4)
    PMSELR = (3, 3, 9, 12, 5), (0, 9, 12, 5)
    PMCEID0 = (3, 3, 9, 12, 6), None
    PMCEID1 = (3, 3, 9, 12, 7), None
    PMCCNTR = (3, 3, 9, 13, 0), (0, 9, 13, 0)
    PMXEVTYPER = (3, 3, 9, 13, 1), (0, 9, 13, 1)
    PMXEVCNTR = (3, 3, 9, 13, 2), (0, 9, 13, 2)
    PMUSERENR = (3, 3, 9, 14, 0), (0, 9, 14, 0)
    PMINTENSET = (3, 0, 9, 14, 1), (0, 9, 14, 1)
    PMINTENCLR = (3, 0, 9, 14, 2), (0, 9, 14, 2)
    PMOVSSET = (3, 3, 9, 14, 3), (0, 9, 14, 3)
    PMEVCNTR0 = (3, 3, 14, 8, 0), None
    PMEVTYPER0 = (3, 3, 14, 12, 0), None
    PMCCFILTR = (3, 3, 14, 15, 7), None
    MIDR = (3, 0, 0, 0, 0), (0, 0, 0, 0)
    MPIDR = (3, 0, 0, 0, 5), (0, 0, 0, 5)
    ID_DFR0 = (3, 0, 0, 1, 2), None
    ID_AA64DFR0 = (3, 0, 0, 5, 0), None
    TPIDR = (3, 0, 13, 0, 4), (0, 13, 0, 4)
    SP_EL0 = (3, 0, 4, 1, 0), None
    CNTFRQ = (3, 3, 14, 0, 0), (0, 14, 0, 0)
    CNTVCT = (3, 3, 14, 0, 2), None
    CNTV_TVAL = (3, 3, 14, 3, 0), (0, 14, 3, 0)
    CNTV_CTL = (3, 3, 14, 3, 1), (0, 14, 3, 1)
    CNTV_CVAL = (3, 3, 14, 3, 2), None
    CNTP_CTL = (3, 3, 14, 2, 1), None
    CNTP_CVAL = (3, 3, 14, 2, 2), None
    ID_AA64ISAR2 = (3, 0, 0, 6, 2), None
    CPACR = (3, 0, 1, 0, 2), None
    ZCR = (3, 0, 1, 2, 0), None
    SMCR = (3, 0, 1, 2, 6), None
    ICC_PMR = (3, 0, 4, 6, 0), (0, 4, 6, 0)
    ICC_IGRPEN1 = (3, 0, 12, 12, 7), (0, 12, 12, 7)
    VPIDR_EL2 = (3, 4, 0, 0, 0), None
    VMPIDR_EL2 = (3, 4, 0, 0, 5), None
    SCTLR_EL2 = (3, 4, 1, 0, 0), None
    TTBR0_EL2 = (3, 4, 2, 0, 0), None
    HCR_EL2 = (3, 4, 1, 1, 0), None
    MDCR_EL2 = (3, 4, 1, 1, 1), None
    CPTR_EL2 = (3, 4, 1, 1, 2), None
    VBAR_EL2 = (3, 4, 12, 0, 0), None
    TPIDR_EL2 = (3, 4, 13, 0, 2), None
    CNTVOFF_EL2 = (3, 4, 14, 0, 3), None
    CNTHP_CTL_EL2 = (3, 4, 14, 2, 1), None
    CNTHP_CVAL_EL2 = (3, 4, 14, 2, 2), None
    SCR_EL3 = (3, 6, 1, 1, 0), None
    CPTR_EL3 = (3, 6, 1, 1, 2), None
    ZCR_EL3 = (3, 6, 1, 2, 0), None
    SMCR_EL3 = (3, 6, 1, 2, 6), None

    def __init__(self, a64: tuple[int, ...], a32: tuple[int, ...] | None) -> None:
        self.a64, self.a32 = a64, a32


class AArch64:
    """A64, and how an exception reports itself."""

    name = "aarch64"
    bits = 64
    registers = 31
    vector_bytes = 512
    fp_control_bits = 0x07C0_0000
    fp_status_bits = 0x0800_009F
    SMC = 0xD4000003
    HVC = 0xD4000002
    SVC = 0xD4000001
    SEV = 0xD503209F
    YIELD = 0xD503203F
    ISB = 0xD5033FDF

    def pstate(self, level: Level) -> int:
        """Interrupts are masked, as they are while a kernel calls its firmware."""
        return [0x3C0, 0x3C5, 0x3C9, 0x3CD, 0x1D0][level]

    def ended(self, syndrome: int) -> bool:
        return syndrome >> 26 in (0x11, 0x15)

    def denied(self, syndrome: int) -> bool:
        return syndrome >> 26 in (0x03, 0x18)

    def aborted(self, syndrome: int) -> bool:
        return syndrome >> 26 in (0x20, 0x21, 0x24, 0x25)

    def write(self, register: Reg, source: int) -> int:
        op0, op1, crn, crm, op2 = register.a64
        return 0xD5000000 | op0 << 19 | op1 << 16 | crn << 12 | crm << 8 | op2 << 5 | source

    def read(self, register: Reg, target: int) -> int:
        return self.write(register, target) | 1 << 21

    def load(self, target: int, address: int) -> int:
        return 0xB9400000 | address << 5 | target

    def store(self, source: int, address: int) -> int:
        return 0xB9000000 | address << 5 | source

    def move(self, target: int, source: int) -> int:
        return 0xAA0003E0 | source << 16 | target

    def repeat(self, counter: int, body: list[int]) -> list[int]:
        """The body, then two instructions that repeat it until the counter is zero."""
        subs = 0xF1000400 | counter << 5 | counter
        return [*body, subs, 0x54000001 | (-len(body) - 1 & 0x7FFFF) << 5]


class Armv7:
    """A32, and how an exception reports itself."""

    name = "armv7"
    bits = 32
    registers = 15
    vector_bytes = 256
    fp_control_bits = 0xFFC0_009F
    fp_status_bits = 0
    SMC = 0xE1600070
    SVC = 0xEF000000
    SEV = 0xE320F004
    YIELD = 0xE320F001
    ISB = 0xF57FF06F

    def pstate(self, level: Level) -> int:
        return [0x1D0, 0x1DF][level]

    def ended(self, syndrome: int) -> bool:
        return syndrome == 2

    def denied(self, syndrome: int) -> bool:
        return syndrome == 1

    def aborted(self, syndrome: int) -> bool:
        return syndrome in (3, 4)

    def write(self, register: Reg, source: int) -> int:
        assert register.a32, f"ARMv7 has no {register.name}"
        opc1, crn, crm, opc2 = register.a32
        return 0xEE000F10 | opc1 << 21 | crn << 16 | source << 12 | opc2 << 5 | crm

    def read(self, register: Reg, target: int) -> int:
        return self.write(register, target) | 1 << 20

    def load(self, target: int, address: int) -> int:
        return 0xE5900000 | address << 16 | target << 12

    def store(self, source: int, address: int) -> int:
        return 0xE5800000 | address << 16 | source << 12

    def move(self, target: int, source: int) -> int:
        return 0xE1A00000 | target << 12 | source

    def repeat(self, counter: int, body: list[int]) -> list[int]:
        subs = 0xE2500001 | counter << 16 | counter << 12
        return [*body, subs, 0x1A000000 | -len(body) - 3 & 0xFFFFFF]


Isa = AArch64 | Armv7
A64 = AArch64()
A32 = Armv7()
