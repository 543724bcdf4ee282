"""`rpi3` and `rpi4` as a bare-metal program finds them."""

import struct

import pytest

from bare import pmu
from bare.abi import ALL_CORES, CALLER, UID, Access, Call, Feature, Standard, Status
from bare.elf import firmware
from bare.isa import A64, Level, Reg
from bare.machine import SPIN_TABLE, Machine
from bare.setups import RPI3, RPI4
from harness.assets import file_with

PAGE, LOWEST_KERNEL = 0x1000, 0x8_0000
# Within the reach of a write through a null pointer, which the stock stub survives.
FIRST_BYTES = 0x50
TIMER_CONTROL, MAILBOX_CONTROL = 0x4000_0040, 0x4000_0050
VIRTUAL_TIMER_FIQ, MAILBOX_0_IRQ, DOORBELL = 1 << 7, 1 << 0, 1 << 7
PSTATE_F = 1 << 6
LOOP_FOR_EVER = 0x1400_0000


def late(core):
    """QEMU's arguments to keep a core from address 0 for half a second, longer than a boot."""
    # 1: yield; mrs x1, cntpct_el0; lsr x1, x1, #25; cbz x1, 1b; br x0
    code = struct.pack("<5I", A64.YIELD, 0xD53B_E021, 0xD359_FC21, 0xB4FF_FFA1, 0xD61F_0000)
    return ["-device", f"loader,file={file_with(code)},addr=0x7000000,force-raw=on,cpu-num={core}"]


@pytest.mark.parametrize("setup", [RPI3, RPI4], ids=str)
def test_the_spin_table_starts_each_core_as_the_stock_stub_does_even_a_late_one(setup):
    with Machine(setup, extra=late(3)) as machine:
        first = machine.cores[0]
        tree, *rest = first.wait_for_start(1).arguments
        assert (machine.ram[tree : tree + 4], rest) == (b"\xd0\x0d\xfe\xed", [0, 0, 0])
        assert struct.unpack_from("<4I", machine.ram, 0xC0) == UID
        assert struct.unpack_from("<4Q", machine.ram, SPIN_TABLE) == (0, 0, 0, 0)
        assert first.call(Standard.PSCI_VERSION).status == Status.UNKNOWN

        # The OS may use everything above the first page before it starts the other cores.
        first.store({address: 0 for address in range(PAGE, 4 * PAGE, 64)})
        first.store({address: 0 for address in range(0, FIRST_BYTES, 4)})
        machine.ram[PAGE:LOWEST_KERNEL] = bytes(LOWEST_KERNEL - PAGE)
        for number in (3, 1, 2):
            assert machine.cores[number].starts == 0
            arrival = machine.start(number, entry_point=1)
            assert (arrival.entry_point, arrival.arguments) == (1, (0, 0, 0, 0))
            assert arrival.pstate == A64.pstate(Level.EL2)
        assert all(pmu.user_cycles_rise(core) for core in machine.cores)
        for core in [first] if setup.cross_core else machine.cores:
            named = ALL_CORES if setup.cross_core else CALLER
            assert core.call(Call.SET_ACCESS, Access.OFF, named).status == Status.DONE
        assert {pmu.user_access(core) for core in machine.cores} == {Access.OFF}
        assert not any(machine.ram[PAGE:LOWEST_KERNEL]), "the monitor wrote outside its page"


@pytest.mark.parametrize("board", ["rpi3", "rpi4"])
def test_the_page_has_room_for_another_compiler_or_a_change(board):
    assert PAGE - firmware(board).symbols["__resident_bytes"] >= 128


def test_on_a_pi_4_a_call_reaches_only_its_caller_and_says_so():
    with Machine(RPI4) as machine:
        first, second = machine.cores[:2]
        machine.start(1)
        assert not first.call(Call.INFO).values[1] & Feature.CROSS_CORE
        refused = [[Call.SET_ACCESS, Access.OFF, cores] for cores in (ALL_CORES, 0b0011, 0b1000)]
        refused += [[Call.GET_STATE, 1], [Call.READ_COUNTER, 1, 0], [Call.SET_EVENT, 0, 0b10, 3]]
        assert {reply.status for reply in first.calls(refused)} == {Status.BAD_ARGUMENT}
        assert second.call(Call.SET_ACCESS, Access.READ, 0b10).status == Status.DONE
        assert second.call(Call.GET_STATE, 1).values[:2] == [Status.DONE, Access.READ]
        assert [pmu.user_access(core) for core in (first, second)] == [Access.FULL, Access.READ]

        assert first.call(Call.LOCK).status == Status.DONE
        assert second.call(Call.SET_ACCESS, Access.FULL, CALLER).status == Status.LOCKED
        assert pmu.user_access(second) == Access.READ


def test_a_pi_3s_kernel_gets_its_own_fiq_and_only_that_core_loses_its_doorbell():
    with Machine(RPI3) as machine:
        first, owner, bystander = machine.cores[:3]
        for number in (1, 2):
            machine.start(number)
        routing = MAILBOX_CONTROL + 4 * owner.number
        owner.store({routing: owner.load(routing) | MAILBOX_0_IRQ})
        assert first.call(Call.GET_STATE, owner.number).status == Status.DONE
        assert owner.load(routing) == DOORBELL | MAILBOX_0_IRQ

        # While the kernel masks it, it must neither stop the core nor get lost.
        owner.store({TIMER_CONTROL + 4 * owner.number: VIRTUAL_TIMER_FIQ})
        owner.write({Reg.CNTV_TVAL: 0, Reg.CNTV_CTL: 1})
        assert pmu.user_cycles_rise(owner)
        unmasked = owner.frame()
        unmasked.pstate &= ~PSTATE_F
        [interrupted] = owner.post([LOOP_FOR_EVER], [unmasked]).frames()
        assert (interrupted.pc, interrupted.registers) == (unmasked.pc, unmasked.registers)

        assert owner.load(routing) == MAILBOX_0_IRQ, "a ring would reach the kernel's handler"
        assert owner.call(Call.SET_ACCESS, Access.READ, CALLER).status == Status.DONE
        assert owner.call(Call.SET_ACCESS, Access.OFF, 1 << bystander.number).status == Status.DONE
        assert [pmu.user_access(core) for core in (owner, bystander)] == [Access.READ, Access.OFF]
        assert first.call(Call.GET_STATE, owner.number).status == Status.TIMED_OUT
