"""The calls under test, from Arm's SMCCC and PSCI specifications and docs/reference/smc-abi.md.

Nothing here is taken from the firmware's source, so that a wrong constant there shows.
"""

import struct
import uuid
from enum import IntEnum, IntFlag

SMC64 = 1 << 30
SVE_HINT = 1 << 16


class Standard(IntEnum):
    """Arm's calls in their SMC32 form."""

    SMCCC_VERSION = 0x8000_0000
    SMCCC_ARCH_FEATURES = 0x8000_0001
    PSCI_VERSION = 0x8400_0000
    CPU_SUSPEND = 0x8400_0001
    CPU_OFF = 0x8400_0002
    CPU_ON = 0x8400_0003
    AFFINITY_INFO = 0x8400_0004
    MIGRATE_INFO_TYPE = 0x8400_0006
    SYSTEM_OFF = 0x8400_0008
    SYSTEM_RESET = 0x8400_0009
    PSCI_FEATURES = 0x8400_000A
    CPU_DEFAULT_SUSPEND = 0x8400_000C
    SYSTEM_SUSPEND = 0x8400_000E


class Psci(IntEnum):
    """PSCI's results."""

    SUCCESS = 0
    NOT_SUPPORTED = -1
    INVALID_PARAMETERS = -2
    ALREADY_ON = -4
    ON_PENDING = -5
    INVALID_ADDRESS = -9


class Affinity(IntEnum):
    ON = 0
    OFF = 1
    ON_PENDING = 2


STANDBY = 0
POWER_DOWN = 1 << 16


class Call(IntEnum):
    """pmuboot's own calls."""

    INFO = 0x8300_0000
    SET_ACCESS = 0x8300_0001
    GET_STATE = 0x8300_0002
    READ_COUNTER = 0x8300_0003
    SET_EVENT = 0x8300_0004
    LOCK = 0x8300_0005
    GET_ENTRIES = 0x8300_0006
    UID = 0x8300_FF01
    REVISION = 0x8300_FF03


class Status(IntEnum):
    DONE = 0
    UNKNOWN = -1
    BAD_ARGUMENT = -3
    LOCKED = -4
    TIMED_OUT = -5
    CORE_OFF = -6


class Access(IntEnum):
    OFF = 0
    READ = 1
    FULL = 2

    def pmuserenr(self, bits: int) -> int:
        return (0, 0b1100, 0b1111 if bits == 64 else 1)[self]


CALLER = 0
ALL_CORES = 0xFFFF_FFFF
CYCLES = 31

SW_INCR = 0x00
INST_RETIRED = 0x08
CPU_CYCLES = 0x11


class Pmcr(IntFlag):
    E = 1 << 0
    P = 1 << 1
    C = 1 << 2
    D = 1 << 3
    LC = 1 << 6


class Feature(IntFlag):
    """INFO's flags."""

    PMU = 1 << 0
    CROSS_CORE = 1 << 1
    PMUV3 = 1 << 2
    LATCH = 1 << 3
    LOCKED = 1 << 4
    SECURE_COUNTING = 1 << 5
    EL2 = 1 << 6
    SHARE = 1 << 7


UID = struct.unpack("<4I", uuid.UUID("50d05246-8bca-4563-8298-4dbe5f809a2c").bytes)
