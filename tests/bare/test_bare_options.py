"""What an image's options do to the counters, and the cores and machines that it runs on."""

from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import (
    ALL_CORES,
    CALLER,
    CPU_CYCLES,
    CYCLES,
    INST_RETIRED,
    SW_INCR,
    Access,
    Call,
    Feature,
    Standard,
    Status,
)
from bare.isa import Level, Reg
from bare.machine import Machine
from bare.setups import A15, A53, EL2, RPI3, RPI4, ZYNQMP, Setup
from harness.commands import run

TURNS = 32_000
EXACT = [replace(setup, cores=1, icount=True) for setup in (A53, EL2, A15)]
MONITORS = [A53, RPI3, RPI4, ZYNQMP, EL2, A15]


def count(core, register, level, index=0):
    """How far a counter moves over a loop of 2 * TURNS instructions and one read."""
    isa = core.isa
    code = [isa.write(Reg.PMSELR, 0), isa.read(register, 0), *isa.repeat(2, [])]
    code += [isa.read(register, 1)]
    first, second, _ = core.run(code, [index, 0, TURNS], range(3), level, flags=True)
    return second - first


@pytest.mark.parametrize("setup", EXACT, ids=str)
def test_events_count_exactly(setup):
    with Machine(setup.having("--event=inst_retired", "--event=0x11")) as machine:
        core, isa = machine.cores[0], machine.isa
        for level in sorted({Level.USER, Level.KERNEL, machine.entry_level}):
            assert count(core, Reg.PMCCNTR, level) == 2 * TURNS + 1
            counts = [count(core, Reg.PMXEVCNTR, level, index) for index in range(3)]
            assert counts == [2 * TURNS + 1, 2 * TURNS + 1, 0]
        core.run([isa.write(Reg.PMSWINC, 0)] * 5, [1 << 2], level=Level.USER)
        assert core.call(Call.READ_COUNTER, 0, 2).values[:3] == [Status.DONE, 5, 0]
        pmu.assert_programmed(core, Access.FULL, (INST_RETIRED, CPU_CYCLES, SW_INCR))


@pytest.mark.parametrize("setup", EXACT, ids=str)
def test_the_divider_counts_one_cycle_in_64(setup):
    with Machine(setup.having("--divider")) as machine:
        assert count(machine.cores[0], Reg.PMCCNTR, Level.USER) - 2 * TURNS // 64 in (0, 1)


@pytest.mark.parametrize("setup", MONITORS, ids=str)
def test_a_locked_image_keeps_its_options_on_every_core(setup):
    with Machine(setup.having("--lock", "--access=off", "--event=0x11", "--quiet")) as machine:
        for core in machine.start_all():
            assert core.call(Call.INFO).values[1] & Feature.LOCKED
            assert core.call(Call.SET_ACCESS, Access.FULL, CALLER).status == Status.LOCKED
            assert core.call(Call.SET_EVENT, 0, CALLER, SW_INCR).status == Status.LOCKED
            assert pmu.user_access(core) == Access.OFF
            pmu.assert_programmed(core, Access.OFF, (CPU_CYCLES,))
    assert f"pmuboot: {setup.board}" not in machine.qemu.output


ARMV8 = ["cortex-a35", "cortex-a53", "cortex-a57", "cortex-a72", "cortex-a76"]
ARMV8 += ["neoverse-n1", "a64fx", "max"]
NEWER = ["cortex-a55", "cortex-a710", "neoverse-n2", "neoverse-v1"]
"""Only Debian 13's QEMU has these."""
MACHINES = [
    Setup("qemu-a53", cpu, cores=1 + n, gic=2 + n % 2, el2=n % 4 not in (1, 2))
    for n, cpu in enumerate(ARMV8)
]
MACHINES += [replace(A53, cpu=cpu, cores=2, gic=3, newer=True) for cpu in NEWER]
MACHINES += [
    replace(A53, cores=8),
    replace(A53, cores=1, gic=3),
    replace(A53, cpu="max", el2=False),
]
MACHINES += [replace(EL2, cpu="max", cores=8, gic=3), replace(EL2, cores=1)]
MACHINES += [replace(A15, cores=1), replace(A15, cores=8, el2=True)]


def test_the_list_of_cores_is_qemus():
    def models(program):
        return set(run(program, "-cpu", "help").stdout.split())

    assert models("qemu-system-aarch64") - models("qemu-system-arm") <= {*ARMV8, *NEWER}


@pytest.mark.parametrize("setup", MACHINES, ids=str)
def test_all_cores_count_and_answer(setup):
    with Machine(setup) as machine:
        cores = machine.start_all()
        assert cores[0].call(Call.INFO).values[2] == setup.cores
        for core in cores:
            assert pmu.user_cycles_rise(core)
            pmu.assert_programmed(core, Access.FULL)
        mask = ALL_CORES if setup.cross_core else CALLER
        calls = {core.number: [[Call.SET_ACCESS, Access.OFF, mask]] * 8 for core in cores}
        for replies in machine.guest.at_once(calls).values():
            assert {reply.status for reply in replies} == {Status.DONE}
        assert {pmu.user_access(core) for core in cores} == {Access.OFF}


@pytest.mark.parametrize("setup", [A53, EL2, A15], ids=str)
def test_cores_without_a_pmu_still_boot(setup):
    with Machine(replace(setup, cpu=f"{setup.cpu},pmu=off")) as machine:
        calls = [[Call.SET_ACCESS, Access.FULL, CALLER], [Call.SET_EVENT, 0, CALLER, 0]]
        for core in machine.start_all():
            own = [[Call.GET_STATE, core.number], [Call.READ_COUNTER, core.number, CYCLES]]
            assert {reply.status for reply in core.calls(calls + own)} == {Status.UNKNOWN}
            status, features, _, counters = core.call(Call.INFO).values
            assert (status, features & Feature.PMU, counters) == (Status.DONE, 0, 0)
            assert core.call(Standard.PSCI_VERSION).status >> 16 == 1
