"""The running monitor's memory and Secure state, seen from the guest and through a debugger."""

from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import (
    ALL_CORES,
    POWER_DOWN,
    STANDBY,
    Access,
    Affinity,
    Call,
    Feature,
    Standard,
    Status,
)
from bare.agent import FRAMES
from bare.elf import firmware
from bare.isa import Level, Reg
from bare.machine import Machine
from bare.model import Model
from bare.setups import A7, A15, A53, A53_GICV3, EL2_STACKED, RPI3, RPI4, ZYNQMP
from bare.stack import deepest_use

SECURE_RAM = 0x0E00_0000
PAINT = b"\xa5"


@pytest.mark.parametrize("setup", [A53, A53_GICV3, A15], ids=str)
def test_the_normal_world_can_neither_read_nor_write_nor_run_the_monitor(setup):
    elf = firmware(setup.board)
    places = {elf.instructions[0].address, elf.instructions[-1].address & ~3, SECURE_RAM}
    places |= {elf.symbols["__stacks_start"], elf.symbols["__stacks_end"] - 4}
    with Machine(setup) as machine:
        core, isa = machine.start_all()[0], machine.isa
        assert core.load(machine.guest.base) != 0, "the same load works on the guest's own memory"
        for level in sorted({Level.USER, Level.KERNEL, machine.entry_level}):
            for address in places:
                for access in (isa.load(1, 0), isa.store(1, 0)):
                    after = core.attempt([access], [address, 0x55], level)
                    assert isa.aborted(after.syndrome), hex(address)
                    assert after.registers[1] == 0x55
                jump = replace(core.frame(level=level), pc=address)
                assert isa.aborted(core.post([], [jump]).frames()[0].syndrome)
        assert core.call(Call.SET_ACCESS, Access.OFF, ALL_CORES).status == Status.DONE


@pytest.mark.parametrize("setup", [A53, A53_GICV3, A15], ids=str)
def test_the_normal_world_cannot_switch_off_cross_core_requests(setup):
    """It does to the GIC all that a kernel could."""
    with Machine(setup) as machine:
        first, second = machine.start_all()[:2]
        distributor, interface = setup.gic_bases
        banked = distributor if setup.gic == 2 else 0x080A_0000 + 0x2_0000 + 0x1_0000
        group, disable, priorities = 0x80, 0x180, range(0x400, 0x410, 4)
        words = {banked + offset: 0xFFFF_FFFF for offset in (group, disable, *priorities)}
        second.store(words | {distributor: 0})
        if setup.gic == 2:
            second.store({interface: 0, interface + 4: 0})
        else:
            second.write({Reg.ICC_PMR: 0, Reg.ICC_IGRPEN1: 0})
        assert first.call(Call.SET_ACCESS, Access.OFF, ALL_CORES).status == Status.DONE
        assert pmu.user_access(second) == Access.OFF


@pytest.mark.parametrize("setup", [A53, RPI3, ZYNQMP, A15, A7], ids=str)
@pytest.mark.parametrize("wanted", ["on", "off"])
def test_secure_counting_reads_back_on_every_core(setup, wanted):
    on = wanted == "on"
    with Machine(setup.having(f"--secure-counting={wanted}")) as machine:
        for core in machine.start_all():
            assert pmu.user_cycles_rise(core)
            assert bool(core.call(Call.INFO).values[1] & Feature.SECURE_COUNTING) == on
        with machine.debugger() as debugger:
            for core in machine.cores:
                debugger.select(core.number)
                sder = debugger.system_register("SDER32_EL3" if machine.isa.bits == 64 else "SDER")
                assert sder == on << 1, "SUNIDEN alone: invasive debug stays shut"
                if machine.isa.bits == 64:
                    assert debugger.system_register("MDCR_EL3") >> 17 & 1 == on


@pytest.mark.parametrize("setup", [A53, A53_GICV3, RPI3, RPI4, ZYNQMP, EL2_STACKED, A15], ids=str)
def test_measured_stack_use_stays_within_the_bound(setup):
    elf = firmware(setup.board)
    start, end, size = (
        elf.symbols[f"__{name}"] for name in ("stacks_start", "stacks_end", "stack_bytes")
    )
    base, stride = 0, size
    if setup.board == "armv8-el2":  # each core's stack ends its memory, and the file has the first
        base, stride = 0x4020_0000, end - start
    stacks = [base + start + stride * (core + 1) - size for core in range(setup.cores)]

    def paint(machine):
        with machine.debugger() as debugger:
            for stack in stacks:
                debugger.write(stack, PAINT * size)

    with Machine(setup, held=True) as machine:
        paint(machine)
        machine.cores[0].wait_for_start(1)
        if base:  # the image was loaded over the paint, but no core is in the monitor now
            paint(machine)
        cores = machine.start_all()
        for core in cores:
            core.write({Reg.PMINTENCLR: 1})
            if not setup.pi:
                machine.enable_wake_up(core)
                machine.set_wake_up(core, True)
        Model(machine, seed=2).round(FRAMES)
        if not setup.pi:
            suspend = machine.native(Standard.CPU_SUSPEND)
            cores[1].post_calls([[suspend, POWER_DOWN, machine.guest.entry_point()]])
            cores[1].wait_for_start(2)
            machine.stop(1)
        with machine.debugger() as debugger:
            debugger.select(1)  # off, and so in Secure state
            used = [len(debugger.read(stack, size).lstrip(PAINT)) for stack in stacks]
    print(f"{setup}: {max(used)} bytes measured, {deepest_use(elf).depth} at most, of {size}")
    assert 0 < max(used) <= deepest_use(elf).depth


@pytest.mark.parametrize("setup", [A53, ZYNQMP, A15], ids=str)
@pytest.mark.parametrize("junk", [b"\x01", b"\xff"], ids=bytes.hex)
def test_the_monitor_does_not_count_on_ram_being_zero(setup, junk):
    start, end = (firmware(setup.board).symbols[name] for name in ("__bss_start", "__stacks_end"))
    with Machine(setup, held=True) as machine:
        with machine.debugger() as debugger:
            debugger.write(start, junk * (end - start))
        machine.cores[0].wait_for_start(1)
        assert [machine.affinity(number) for number in (1, 2, 3)] == [Affinity.OFF] * 3
        for core in machine.start_all():
            pmu.assert_programmed(core, Access.FULL)


def derail(machine, number):
    """Sends a core that sleeps in the monitor to an address that it cannot run, and gives it."""
    nowhere = 0x0B00_1232 if machine.setup == ZYNQMP else 0x0B00_1230
    with machine.debugger() as debugger:
        debugger.select(number)
        debugger.set_register(32 if machine.isa.bits == 64 else 15, nowhere, machine.isa.bits // 8)
    return nowhere


@pytest.mark.parametrize("setup", [A53, ZYNQMP, A15], ids=str)
def test_an_unexpected_exception_is_reported_and_parks_that_core_alone(setup):
    with Machine(setup) as machine:
        first, second = machine.start_all()[:2]
        machine.stop(1)
        address = derail(machine, 1)
        first.call(machine.native(Standard.CPU_ON), 1, machine.guest.entry_point())
        machine.qemu.expect(f"^pmuboot: unexpected exception, syndrome 0x0*[1-9a-f].*{address:x}")
        assert first.call(Call.GET_STATE, 2).status == Status.DONE
        assert second.starts == 1


def test_a_core_that_does_not_answer_costs_a_timeout_and_no_hang():
    with Machine(A53) as machine:
        first, second, third, _ = machine.start_all()
        second.post_calls([[Standard.CPU_SUSPEND, STANDBY]]).wait_until_begun()
        assert first.call(Call.GET_STATE, 1).status == Status.DONE
        derail(machine, 1)
        assert first.call(Call.SET_ACCESS, Access.OFF, ALL_CORES).status == Status.TIMED_OUT
        assert first.call(Call.GET_STATE, 2).values[:2] == [Status.DONE, Access.OFF]
        assert pmu.user_access(third) == Access.OFF
