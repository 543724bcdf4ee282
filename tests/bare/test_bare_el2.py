"""`armv8-el2` between the guest and a mock of a board's firmware."""

import itertools
from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import (
    ALL_CORES,
    CALLER,
    SMC64,
    SVE_HINT,
    UID,
    Access,
    Affinity,
    Call,
    Psci,
    Standard,
    Status,
)
from bare.below import IMAGE, KERNEL, TREE, above_mock
from bare.handover import handover
from bare.isa import A32, A64, Level, Reg
from bare.machine import Machine
from bare.setups import EL2, NO_PMUBOOT

SETUP = replace(EL2, cores=2)
UNDEFINED = 1 << 25
JUNK = 0xDEAD_BEEF << 32
DENIED = -3
TIMERS = {Reg.CNTV_CVAL: 1 << 51, Reg.CNTV_CTL: 1, Reg.CNTP_CVAL: 1 << 52, Reg.CNTP_CTL: 3}


@pytest.fixture
def board():
    """The guest, and each core's firmware, with core 0 started."""
    with above_mock(SETUP) as (guest, firmware):
        firmware[0].enter(IMAGE, TREE)
        assert guest.cores[0].wait_for_start(1).pstate == A64.pstate(Level.KERNEL)
        yield guest, firmware


def test_other_calls_pass_with_all_their_registers(board):
    guest, [firmware, _] = board
    core = guest.cores[0]
    functions = [0xC200_0001, 0x8200_0018, 0x0200_0000, 0xB200_0004, 0x8300_0100, 0xC300_0000]
    functions += [Standard.SMCCC_VERSION, Standard.PSCI_FEATURES, Standard.SYSTEM_RESET]
    for function in functions:
        sent = core.frame([function])
        job = core.post([A64.SMC], [sent])
        received = firmware.receive()
        assert received.registers[:18] == sent.registers[:18]
        results = core.frame().registers[:18]
        firmware.answer(received, *results)
        assert job.checked(range(18))[0].registers[:18] == results

    assert tuple(value & 0xFFFF_FFFF for value in core.call(Call.UID).values) == UID
    assert not firmware.job.done(), "our own calls are not the firmware's business"


def assert_started(core, starts, context):
    arrival = core.wait_for_start(starts + 1)
    assert (arrival.entry_point, arrival.arguments[0]) == (1, context)
    assert arrival.pstate == A64.pstate(Level.KERNEL)
    assert arrival.ticks < 1 << 49
    midr, mpidr, features = core.read_all([Reg.MIDR, Reg.MPIDR, Reg.ID_AA64DFR0])
    assert (midr >> 4 & 0xFFF, mpidr & 0xFF, features >> 8 & 15) == (0xD03, core.number, 0)
    assert core.call(Call.GET_STATE, core.number).status == Status.DONE


def test_every_suspend_comes_back_through_the_monitor_with_the_pmu_and_timers_kept(board):
    guest, [firmware, _] = board
    core, entry = guest.cores[0], guest.entry_point(1)
    suspends = {Standard.CPU_SUSPEND: [0x4001_0002], Standard.SYSTEM_SUSPEND: []}
    suspends[Standard.CPU_DEFAULT_SUSPEND] = []
    for function, leading in suspends.items():
        for form, junk, context in (
            (function | SMC64, 0, JUNK | 5),
            (function | SVE_HINT, JUNK, 6),
        ):
            call = [form, *leading, junk | entry, junk | context]

            job = core.post_calls([call])
            firmware.answer(firmware.receive(), DENIED)
            assert job.replies()[0].status == DENIED

            pmu.meddle(core)
            core.write(TIMERS)
            starts, before = core.starts, pmu.everything(core)
            core.post_calls([call])
            passed, *state, address, argument = firmware.receive().registers[: len(call)]
            assert (passed & ~(SMC64 | SVE_HINT), state) == (function, leading)
            if not passed & SMC64:
                address, argument = address & 0xFFFF_FFFF, argument & 0xFFFF_FFFF
            assert IMAGE <= address < KERNEL
            wake_up = firmware.core.read_all([Reg.CNTHP_CVAL_EL2, Reg.CNTHP_CTL_EL2], Level.EL3)
            assert wake_up == [TIMERS[Reg.CNTV_CVAL], 1]
            firmware.enter(address, argument)
            assert_started(core, starts, context)
            assert pmu.everything(core) == before
            assert core.read_all(list(TIMERS)) == list(TIMERS.values())


@pytest.mark.parametrize("form", [SMC64, 0], ids=["smc64", "smc32"])
def test_cpu_on_comes_through_the_monitor_and_a_refused_one_leaves_no_trace(board, form):
    guest, firmware = board
    first, second = guest.cores
    call = [Standard.CPU_ON | form, 1, guest.entry_point(1)]

    job = first.post_calls([[*call, 11]])
    firmware[0].answer(firmware[0].receive(), DENIED)
    assert job.replies()[0].status == DENIED
    assert first.call(Call.GET_STATE, 1).status == Status.CORE_OFF

    job = first.post_calls([[*call, 22]])
    received = firmware[0].receive()
    _, target, address, argument = received.registers[:4]
    assert target == 1
    firmware[0].answer(received, Psci.SUCCESS)
    assert job.replies()[0].status == Psci.SUCCESS

    # A second call, while the core is on its way, must not replace where it goes.
    job = first.post_calls([[Standard.CPU_ON | form, 1, guest.entry_point(0), 33]])
    guest.wait(lambda: job.done() or firmware[0].job.done(), "the second CPU_ON")
    if not job.done():
        firmware[0].answer(firmware[0].receive(), Psci.ON_PENDING)
    assert job.replies()[0].status in (Psci.ON_PENDING, Psci.ALREADY_ON)

    firmware[1].enter(address, argument)
    assert_started(second, 0, 22)
    assert pmu.select_and_read(second, Reg.PMXEVCNTR, 2) == (0, 0)
    assert pmu.user_cycles_rise(second)
    pmu.assert_programmed(second, Access.FULL)


def test_a_core_that_was_off_has_its_counts_and_is_known_whatever_context_it_brings(board):
    guest, firmware = board
    first, second = guest.cores
    for starts, context in enumerate((0, 0xFFFF_FFFF_FFFF_FFFE)):
        job = first.post_calls([[Standard.CPU_ON | SMC64, 1, guest.entry_point(1), 7]])
        received = firmware[0].receive()
        address = received.registers[2]
        firmware[0].answer(received, Psci.SUCCESS)
        job.replies()
        firmware[1].enter(address, context)
        assert_started(second, starts, 7)
        if not starts:
            pmu.meddle(second)
            second.post_calls([[Standard.CPU_OFF]])
            firmware[1].receive()
    pmu.assert_only_counts_are_kept(second)
    pmu.assert_programmed(second, Access.FULL)


def test_a_cpu_off_that_the_firmware_denies_leaves_the_core_on(board):
    guest, [firmware, _] = board
    core = guest.cores[0]
    job = core.post_calls([[Standard.CPU_OFF]])
    firmware.answer(firmware.receive(), DENIED)
    assert job.replies()[0].status == DENIED
    assert core.call(Call.GET_STATE, 0).status == Status.DONE


def test_sdei_hvc_and_an_smc_with_a_number_are_unknown_and_reach_no_firmware(board):
    guest, [firmware, _] = board
    core = guest.cores[0]
    for instruction, function in [
        *((A64.SMC, sdei) for sdei in (0xC400_0020, 0xC400_0021, 0xC400_003F)),
        (A64.HVC, Standard.PSCI_VERSION),
        (A64.HVC, Call.UID),
        (A64.SMC | 1 << 5, Standard.PSCI_VERSION),
    ]:
        assert core.run([instruction], [function], [0]) == [(1 << 64) - 1]
    assert not firmware.job.done()


def test_a_trap_that_the_monitor_does_not_know_is_undefined_in_the_os(board):
    guest, [firmware, _] = board
    core = guest.cores[0]
    reads = {Level.KERNEL: A64, Level.USER: A64, Level.USER32: A32}
    for level, isa in reads.items():
        assert A64.ended(core.attempt([isa.read(Reg.PMCR, 0)], [], level).syndrome)

    # MDCR_EL2.TPM stands in for the trap of a feature that is newer than the monitor.
    job = core.post_calls([[Standard.PSCI_VERSION]])
    call = firmware.receive()
    firmware.core.write({Reg.MDCR_EL2: 1 << 6 | 6}, Level.EL3)
    firmware.answer(call, 0x1_0000)
    job.replies()
    for level, isa in reads.items():
        before = core.frame([], level)
        [after] = core.post([isa.YIELD, isa.read(Reg.PMCR, 0)], [before]).frames()
        assert (after.syndrome, after.pc) == (UNDEFINED, core.code_address + 4)
        assert (after.pstate, after.registers[:15]) == (before.pstate, before.registers[:15])


def test_a_core_of_a_second_cluster_has_its_place_under_cpus_as_its_number():
    # With a GICv3, QEMU starts a cluster every 16 cores. The guest knows a core by Aff0 alone.
    affinity, number = 0x101, 17
    with Machine(replace(EL2, cores=18, gic=3)) as machine:
        first, other = machine.cores[:2]
        cpu_on, entry = Standard.CPU_ON | SMC64, machine.guest.entry_point(1)
        assert first.call(Call.INFO).values[2] == 18
        assert first.call(cpu_on, number, entry, 0).status == Psci.INVALID_PARAMETERS
        for starts, access in enumerate((Access.OFF, Access.FULL), 1):
            assert first.call(Call.SET_ACCESS, access, 1 << number).status == Status.DONE
            assert first.call(cpu_on, affinity, entry, starts).status == Psci.SUCCESS
            arrival = other.wait_for_start(starts)
            assert (arrival.arguments[0], arrival.pstate) == (starts, A64.pstate(Level.KERNEL))
            assert other.read(Reg.MPIDR) & 0xFFFF == affinity
            assert other.call(Call.GET_STATE, number).values[:2] == [Status.DONE, access]
            assert other.call(Call.GET_STATE, 1).status == Status.CORE_OFF
            assert other.read(Reg.PMUSERENR) == access.pmuserenr(64)
            other.post_calls([[Standard.CPU_OFF]])
            machine.wait(lambda: machine.affinity(affinity) == Affinity.OFF, "the core to go off")
        assert pmu.user_cycles_rise(first)


@pytest.mark.parametrize("options", [(), ("--share",)], ids=["plain", "share"])
def test_the_last_clusters_of_256_cores_are_served_from_memory_in_proportion(options):
    # QEMU starts a cluster every 16 cores, and the guest knows a core by Aff0 alone.
    with Machine(replace(EL2, cores=256, gic=3).having(*options)) as machine:
        first, found = machine.cores[0], handover(machine)
        assert (found.level, first.call(Call.INFO).values[2]) == (Level.KERNEL, 256)
        [node] = found.tree.children("/reserved-memory")
        reserved = int.from_bytes(found.tree.raw(f"/reserved-memory/{node}", "reg")[8:])
        assert reserved == 704 << 10
        beyond = int(node.partition("@")[2], 16) - machine.launch.ram_base + reserved
        before = machine.ram[beyond : beyond + (64 << 10)]

        assert first.call(Call.SET_ACCESS, Access.READ, ALL_CORES).status == Status.DONE
        for number in (33, 130, 247):
            core, affinity = machine.cores[number % 8], number // 16 << 8 | number % 16
            cpu_on = [Standard.CPU_ON | SMC64, affinity, machine.guest.entry_point(1), number]
            assert first.call(*cpu_on).status == Psci.SUCCESS
            assert core.wait_for_start(1).arguments[0] == number
            assert core.call(Call.GET_STATE, number).values[:2] == [Status.DONE, Access.READ]
            assert core.call(Call.SET_ACCESS, Access.FULL, CALLER).status == Status.DONE
            assert pmu.user_cycles_rise(core)
            assert core.call(Call.GET_STATE, number + 1).status == Status.CORE_OFF
        assert first.call(Call.GET_STATE, 0).values[:2] == [Status.DONE, Access.READ]
        statuses = [first.call(Call.GET_STATE, number).status for number in (255, 256)]
        assert statuses == [Status.CORE_OFF, Status.BAD_ARGUMENT]
        assert machine.ram[beyond : beyond + (64 << 10)] == before


def id_registers(setup):
    """Every register that HCR_EL2.TID3 traps, by CRm and op2, as EL1 reads it."""
    first, names = A64.read(Reg.MIDR, 0), itertools.product(range(1, 8), range(8))
    with Machine(replace(setup, cpu="max", cores=1, gic=3)) as machine:
        core = machine.cores[0]
        return {
            (crm, op2): core.run([first | crm << 8 | op2 << 5 | n % 31], outputs=[n % 31])[0]
            for n, (crm, op2) in enumerate(names)
        }


@pytest.mark.parametrize("newer", [False, True])
def test_the_latch_hides_the_pmus_version_and_the_monitor_a_feature_it_does_not_set_up(newer):
    real, versions = (
        id_registers(replace(NO_PMUBOOT, newer=newer)),
        {(5, 0): 15 << 8, (1, 2): 15 << 24},
    )
    assert all(real[name] & field for name, field in versions.items())
    pfr1, nmi = (4, 1), 15 << 36
    assert real[pfr1] & nmi or not newer
    known, monitor = real | {pfr1: real[pfr1] & ~nmi}, replace(EL2, newer=newer)
    assert id_registers(monitor.having("--latch=off")) == known
    assert id_registers(monitor) == {name: known[name] & ~versions.get(name, 0) for name in known}
