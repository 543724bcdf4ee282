"""SMCCC and PSCI on the boards that serve them, against Arm's specifications."""

import struct
from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import (
    CALLER,
    CPU_CYCLES,
    POWER_DOWN,
    SMC64,
    STANDBY,
    Access,
    Affinity,
    Call,
    Feature,
    Psci,
    Standard,
    Status,
)
from bare.isa import Reg
from bare.machine import Machine
from bare.setups import A7, A15, A53, EL2_STACKED, PSCI_BOARDS

JUNK = 0xDEAD_BEEF << 32
every_board = pytest.mark.parametrize("setup", PSCI_BOARDS, ids=str)
also_at_el2 = pytest.mark.parametrize("setup", [*PSCI_BOARDS, EL2_STACKED], ids=str)


def assert_clean_entry(machine, arrival, entry_point, context):
    """The state that PSCI promises: interrupts masked, MMU and data cache off, little-endian."""
    assert (arrival.entry_point, arrival.arguments[0]) == (entry_point, context)
    assert arrival.arguments[1:] == (0, 0, 0), "the monitor's registers leak"
    assert arrival.sctlr & (1 << 25 | 0b101) == 0
    if machine.isa.bits == 64:
        assert arrival.pstate == machine.isa.pstate(machine.entry_level)
    else:
        assert arrival.pstate & 0x3FF == 0x1C0 | (0x1A if machine.setup.el2 else 0x13)


def bad_addresses(machine):
    """The monitor's own memory, and an address that no instruction can have."""
    monitor = [0xFFFE_A000] if machine.setup.board == "zynqmp" else [0, 0x0E00_0000]
    return [*monitor, machine.guest.entry_point() + 2]


def forms(machine, function):
    """Each form of a call, with what its arguments' upper halves may hold."""
    return {(function, JUNK), (machine.native(function), 0)}


@every_board
def test_versions_and_features(setup):
    wide = [Standard.CPU_SUSPEND, Standard.CPU_ON, Standard.AFFINITY_INFO]
    absent = [Standard.SMCCC_ARCH_FEATURES, Standard.CPU_DEFAULT_SUSPEND, Standard.SYSTEM_SUSPEND]
    expected = {
        (Standard.SMCCC_VERSION,): 0x1_0001,
        (Standard.SMCCC_ARCH_FEATURES, Standard.SMCCC_VERSION): 0,
        (Standard.SMCCC_ARCH_FEATURES, JUNK | Standard.SMCCC_ARCH_FEATURES): 0,
        (Standard.SMCCC_ARCH_FEATURES, 0x8000_8000): -1,
        (Standard.SMCCC_ARCH_FEATURES, Standard.PSCI_VERSION): -1,
        (JUNK | Standard.PSCI_VERSION,): 0x1_0000,
        (Standard.MIGRATE_INFO_TYPE,): 2,
        (Standard.SYSTEM_SUSPEND,): -1,
        (Standard.CPU_OFF | SMC64,): -1,
        (Standard.SYSTEM_OFF | SMC64,): -1,
        (Standard.PSCI_FEATURES, Call.INFO): -1,
    }
    for function in Standard:
        expected[Standard.PSCI_FEATURES, JUNK | function] = -(function in absent)
        has_wide_form = function in wide and setup.isa.bits == 64
        expected[Standard.PSCI_FEATURES, function | SMC64] = 0 if has_wide_form else -1

    with Machine(setup) as machine:
        calls = {core.number: list(expected) for core in machine.start_all()}
        for replies in machine.guest.at_once(calls).values():
            assert dict(zip(expected, (r.status for r in replies), strict=True)) == expected


@every_board
def test_bad_arguments_start_and_suspend_nothing(setup):
    with Machine(setup) as machine:
        core, entry = machine.cores[0], machine.guest.entry_point()
        expected = {}
        for target in (setup.cores, 0x100, 0x1_0001, 0x100_0001, 0xFFFF_FFFF):
            for function, junk in forms(machine, Standard.CPU_ON):
                expected[function, junk | target, entry] = Psci.INVALID_PARAMETERS
            for function, junk in forms(machine, Standard.AFFINITY_INFO):
                expected[function, junk | target, 0] = Psci.INVALID_PARAMETERS
        for function, junk in forms(machine, Standard.CPU_ON):
            expected[function, junk, junk | entry] = Psci.ALREADY_ON
            for address in bad_addresses(machine):
                expected[function, 1, junk | address] = Psci.INVALID_ADDRESS
        for function, junk in forms(machine, Standard.CPU_SUSPEND):
            for state in (1 << 17, 1 << 26, 1 << 31 | POWER_DOWN):
                expected[function, state, entry] = Psci.INVALID_PARAMETERS
            for address in bad_addresses(machine):
                expected[function, POWER_DOWN, junk | address] = Psci.INVALID_ADDRESS
        expected[Standard.AFFINITY_INFO, 0, 4] = Psci.INVALID_PARAMETERS
        if machine.isa.bits == 64:
            expected[Standard.CPU_ON | SMC64, 1 << 32 | 1, entry] = Psci.INVALID_PARAMETERS
            expected[Standard.CPU_ON | SMC64, 1, 0xFFFF << 48 | entry] = Psci.INVALID_ADDRESS

        statuses = (reply.status for reply in core.calls(expected))
        assert dict(zip(expected, statuses, strict=True)) == expected
        assert [machine.affinity(n) for n in range(2)] == [Affinity.ON, Affinity.OFF]
        assert [other.starts for other in machine.cores] == [1] + [0] * (setup.cores - 1)
        pmu.assert_programmed(core, Access.FULL)


@also_at_el2
def test_every_core_goes_off_and_is_started_by_another(setup):
    with Machine(setup) as machine:
        cores = machine.start_all()
        context = 0xFEDC_BA98_7654_3210 % (1 << machine.isa.bits)
        for core in cores:
            helper = cores[core.number - 1]
            assert core.call(Call.SET_EVENT, 0, CALLER, CPU_CYCLES + 1).status == Status.DONE
            for function, junk in forms(machine, Standard.CPU_ON):
                pmu.meddle(core)
                core.write({Reg.PMINTENSET: 1, Reg.PMUSERENR: 0})
                machine.stop(core.number, helper.number)
                assert helper.call(Call.GET_STATE, core.number).status == Status.CORE_OFF
                starts, entry = core.starts, machine.guest.entry_point(1)
                assert helper.call(function, junk | core.number, junk | entry, context).status == 0
                arrival = core.wait_for_start(starts + 1)
                assert_clean_entry(machine, arrival, 1, context & 0xFFFF_FFFF if junk else context)
                assert machine.affinity(core.number, helper.number) == Affinity.ON
                pmu.assert_only_counts_are_kept(core)
                assert pmu.user_cycles_rise(core)
                pmu.assert_programmed(core, Access.FULL, (CPU_CYCLES + 1,))


def test_an_odd_entry_address_means_thumb_on_armv7():
    with Machine(A15) as machine:
        assert_clean_entry(machine, machine.start(1, entry_point=2, context=7), 2, 7)


@pytest.mark.parametrize(
    "setup", [*PSCI_BOARDS[:-1], EL2_STACKED, replace(A53, cores=3, threads=True)], ids=str
)
def test_of_racing_cpu_on_calls_exactly_one_succeeds(setup):
    with Machine(setup) as machine:
        *racers, target = machine.start_all()
        cpu_on, entry = machine.native(Standard.CPU_ON), machine.guest.entry_point()
        for lap in range(10):
            machine.stop(target.number)
            starts = target.starts
            # A varying run-up, so that the same core does not always arrive first.
            calls = {
                core.number: [[Call.INFO]] * ((lap + core.number) % 3)
                + [[cpu_on, target.number, entry, 100 + core.number]]
                for core in racers
            }
            results = {n: own[-1].status for n, own in machine.guest.at_once(calls).items()}
            [winner] = [number for number, status in results.items() if status == Psci.SUCCESS]
            assert set(results.values()) <= {Psci.SUCCESS, Psci.ALREADY_ON, Psci.ON_PENDING}
            assert target.wait_for_start(starts + 1).arguments[0] == 100 + winner


def suspend(machine, core, call):
    """Suspends a core, shows that only the kernel's interrupt ends that, and raises one."""
    other = machine.cores[core.number - 1]
    machine.enable_wake_up(core)
    job = core.post_calls([call])
    job.wait_until_begun()
    for _ in range(3):
        assert machine.affinity(core.number, other.number) == Affinity.ON
        if machine.setup.cross_core:
            assert other.call(Call.GET_STATE, core.number).status == Status.DONE
    assert not job.done()
    machine.set_wake_up(core, True, by=other)
    machine.wait(job.done, "a core to wake")
    machine.set_wake_up(core, False, by=other)
    return job


@also_at_el2
def test_standby_returns_on_an_interrupt_and_keeps_the_pmu(setup):
    with Machine(setup.having("--latch=on")) as machine:
        for core in machine.start_all():
            for function, junk in forms(machine, Standard.CPU_SUSPEND):
                pmu.meddle(core)
                before = pmu.everything(core)
                # StateID is ignored, and standby has no use for an entry address.
                job = suspend(machine, core, [function, junk | STANDBY | 0xABC, 0])
                assert job.replies()[0].status == Psci.SUCCESS
                assert pmu.everything(core) == before


def test_with_the_latch_off_standby_leaves_the_pmu_to_its_owner():
    with Machine(A53.having("--latch=off")) as machine:
        core = machine.start_all()[1]
        pmu.meddle(core)
        core.write({Reg.PMUSERENR: 0})
        before = pmu.registers(core)
        assert suspend(machine, core, [Standard.CPU_SUSPEND, STANDBY]).replies()[0].status == 0
        assert pmu.registers(core) == before


@also_at_el2
def test_power_down_resumes_at_the_entry_address_with_the_pmu_as_it_was(setup):
    with Machine(setup) as machine:
        entry = machine.guest.entry_point(1)
        for core in machine.start_all():
            for function, junk in forms(machine, Standard.CPU_SUSPEND):
                pmu.meddle(core)
                starts, before = core.starts, pmu.everything(core)
                suspend(machine, core, [function, junk | POWER_DOWN, junk | entry, junk | 77])
                assert_clean_entry(machine, core.wait_for_start(starts + 1), 1, 77)
                assert pmu.everything(core) == before


# Write the first register to CNTHP_CTL; read it into the first register; branch, by 0 words.
HYP_TIMER = {
    64: (0xD51C_E220, 0xD53C_E220, 0x1400_0000),
    32: (0xEE8E_0F32, 0xEE9E_0F32, 0xEA00_0000),
}
TIMER_ENABLED_AND_MASKED = 0b11


@pytest.mark.parametrize("setup", [A53, replace(A53, cpu="cortex-a76", gic=3), A7], ids=str)
def test_the_timer_of_a_kernel_at_el2_runs_on_through_a_power_down(setup):
    """It may be what that kernel counts on to end its next suspend."""
    with Machine(setup) as machine:
        first, core = machine.cores[:2]
        write, read, branch = HYP_TIMER[machine.isa.bits]
        # The ARMv7 guest leaves Hyp mode at once, so each access gets an entry point of its own.
        entries = []
        for words_back, access in ((4, write), (2, read)):
            entries.append(machine.guest.entry_point() - 4 * words_back)
            onward = words_back - 1 - 2 * (machine.isa.bits == 32) & 0xFF_FFFF
            at = entries[-1] - machine.launch.ram_base
            struct.pack_into("<2I", machine.ram, at, access, branch | onward)

        cpu_on = machine.native(Standard.CPU_ON)
        assert first.call(cpu_on, 1, entries[0], TIMER_ENABLED_AND_MASKED).status == Psci.SUCCESS
        core.wait_for_start(1)
        suspend(machine, core, [machine.native(Standard.CPU_SUSPEND), POWER_DOWN, entries[1], 0])
        assert core.wait_for_start(2).arguments[0] & 0b11 == TIMER_ENABLED_AND_MASKED


@pytest.mark.parametrize("setup", [A53, A15, EL2_STACKED], ids=str)
def test_system_reset_starts_afresh_and_system_off_ends(setup):
    with Machine(setup, reboot=True) as machine:
        first, second = machine.start_all()[:2]
        first.calls([[Call.SET_ACCESS, Access.OFF, CALLER], [Call.LOCK]])
        second.post_calls([[Standard.SYSTEM_RESET]])
        first.wait_for_start(2)
        assert machine.affinity(1) == Affinity.OFF
        assert not first.call(Call.INFO).values[1] & Feature.LOCKED
        pmu.assert_programmed(first, Access.FULL)

        machine.start(1)
        second.post_calls([[JUNK | Standard.SYSTEM_OFF]])
        assert machine.qemu.wait() == 0
        assert first.starts == 2
