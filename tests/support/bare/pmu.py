"""The PMU as a core itself sees it, without asking the monitor."""

from typing import NamedTuple

from .abi import Access, Call, Pmcr, Status
from .agent import Core
from .isa import Level, Reg


class Registers(NamedTuple):
    """What decides who may count, and what."""

    pmuserenr: int
    pmcr: int
    enabled: int
    types: tuple[int, ...]

    @property
    def events(self) -> list[int]:
        return [value & 0xFFFF for value in self.types]


def counters(core: Core) -> int:
    """PMCR.N. This read does not release the latch."""
    return core.read(Reg.PMCR) >> 11 & 31


def select_and_read(core: Core, register: Reg, count: int) -> tuple[int, ...]:
    isa = core.isa
    code = [isa.write(Reg.PMSELR, 0), isa.ISB, isa.read(register, 0)]
    frames = core.post(code, [core.frame([index]) for index in range(count)]).checked([0])
    return tuple(frame.registers[0] for frame in frames)


def registers(core: Core) -> Registers:
    """Reads them as the kernel, which releases the latch."""
    _, access, pmcr, enabled = core.read_all([Reg.PMCCNTR, Reg.PMUSERENR, Reg.PMCR, Reg.PMCNTENSET])
    return Registers(access, pmcr, enabled, select_and_read(core, Reg.PMXEVTYPER, pmcr >> 11 & 31))


def assert_programmed(core: Core, access: Access, events: tuple[int, ...] = ()) -> None:
    """Every counter runs, under this policy."""
    found = registers(core)
    count = len(found.types)
    assert count >= 4
    assert found.pmuserenr == access.pmuserenr(core.isa.bits)
    assert found.pmcr & (Pmcr.E | Pmcr.D | Pmcr.LC) == Pmcr.E | (Pmcr.LC * (core.isa.bits == 64))
    assert found.enabled == 1 << 31 | (1 << count) - 1
    assert found.events == [*events, *[0] * (count - len(events))]


def user_may(core: Core, instruction: int, value: int = 0) -> bool:
    after = core.attempt([instruction], [value], Level.USER)
    assert core.isa.ended(after.syndrome) or core.isa.denied(after.syndrome), hex(after.syndrome)
    return core.isa.ended(after.syndrome)


def user_access(core: Core) -> Access:
    """What user mode finds by trying."""
    if not user_may(core, core.isa.read(Reg.PMCCNTR, 0)):
        return Access.OFF
    return Access.FULL if user_may(core, core.isa.write(Reg.PMOVSCLR, 0)) else Access.READ


def user_cycles_rise(core: Core) -> bool:
    isa = core.isa
    code = [isa.read(Reg.PMCCNTR, 0), *isa.repeat(2, []), isa.read(Reg.PMCCNTR, 1)]
    first, second, _ = core.run(code, [0, 0, 10_000], range(3), Level.USER, flags=True)
    return second != first if isa.bits == 32 else second > first  # 32 bits may wrap


def entries(core: Core) -> int:
    reply = core.call(Call.GET_ENTRIES, core.number)
    assert reply.status == Status.DONE
    return reply.values[1]


COUNT = 0x1234


def meddle(core: Core) -> None:
    """Leaves what a program might: every register unlike the policy's, and the counters stopped."""
    core.read(Reg.PMCCNTR)
    core.write({Reg.PMCR: Pmcr.D, Reg.PMCNTENCLR: 0xFFFF_FFFD, Reg.PMSELR: 1})
    core.write({Reg.PMXEVTYPER: 0xC000_0011, Reg.PMXEVCNTR: COUNT, Reg.PMCCNTR: 1 << 30})
    if core.isa.bits == 64:
        core.write({Reg.PMCCFILTR: 0xC000_0000, Reg.PMOVSSET: 2, Reg.PMCCNTR: 1 << 62})


def lose_power(core: Core, level: Level) -> None:
    """Fills the PMU with what it might hold after a reset, since QEMU loses nothing."""
    for index in range(4):
        core.write({Reg.PMSELR: index}, level)
        core.write({Reg.PMXEVTYPER: 0x77, Reg.PMXEVCNTR: 0x5555}, level)
    ones = [Reg.PMCNTENSET, Reg.PMINTENSET, Reg.PMOVSSET]
    zeros = [Reg.PMCR, Reg.PMCCNTR, Reg.PMCCFILTR, Reg.PMUSERENR]
    core.write(dict.fromkeys(zeros, 0) | dict.fromkeys(ones, 0xFFFF_FFFF), level)


def everything(core: Core) -> list[object]:
    """All that user mode can see of a PMU that is stopped."""
    cycles, selected, flags = core.read_all([Reg.PMCCNTR, Reg.PMSELR, Reg.PMOVSCLR])
    found = [cycles, selected, flags, registers(core), core.read(Reg.PMINTENSET)]
    found += select_and_read(core, Reg.PMXEVCNTR, 4)
    found += [core.read(Reg.PMCCFILTR)] if core.isa.bits == 64 else []
    core.write({Reg.PMSELR: selected})
    return found


def assert_only_counts_are_kept(core: Core) -> None:
    """After `meddle`, and a start as from CPU_ON."""
    cycles, selected, interrupts = core.read_all([Reg.PMCCNTR, Reg.PMSELR, Reg.PMINTENSET])
    assert cycles >= 1 << 62 or core.isa.bits == 32  # 32 bits soon wrap
    assert (selected, interrupts) == (0, 0)
    assert select_and_read(core, Reg.PMXEVCNTR, 2) == (0, COUNT)
