"""`zynqmp` in BL31's place, on QEMU's ZCU102."""

import re
import struct
from dataclasses import replace

import pytest

from bare import pmu
from bare.abi import Access, Affinity, Standard
from bare.elf import firmware
from bare.isa import A64, Level, Reg
from bare.machine import Machine
from bare.setups import ZYNQMP
from harness.assets import scratch

GLOBAL_GEN_STORAGE6, TABLE = 0xFFD8_0048, 0xFFFD_9E00
CCI_SNOOP_CONTROL, CCI_STATUS, COUNTER_HZ = 0xFD6E_4000, 0xFD6E_000C, 0xFF26_0020
SPL_TABLE = 0xFFFC_0000
APPLICATION, DEFAULT_ENTRY = 0x10_0000, 0x800_0000
AARCH32, SECURE = 1 << 0, 1 << 2
PC = 32


def level(number):
    return number << 3


def table(*entries):
    return struct.pack("<4sI", b"XLNX", len(entries)) + b"".join(
        struct.pack("<QQ", *entry) for entry in entries
    )


def answer_read(debugger, address, value):
    """Stands in for a register that QEMU lacks, at its next read."""
    debugger.run_until_read(address)
    pc = debugger.register(PC)
    target = debugger.read(pc, 4)[0] & 31
    debugger.set_register(target, value, 8)
    debugger.set_register(PC, pc + 4, 8)


def hand_off(machine, content):
    """Does what FSBL does."""
    with machine.debugger() as debugger:
        debugger.write(TABLE, content)
        answer_read(debugger, GLOBAL_GEN_STORAGE6, TABLE)


@pytest.mark.parametrize("entered_at", [Level.EL2, Level.KERNEL], ids=lambda level: level.name)
def test_the_tables_program_starts_all_four_cores_and_counts_from_el0(entered_at):
    with Machine(ZYNQMP, ZYNQMP.zynqmp(APPLICATION), held=True) as machine:
        hand_off(machine, table((APPLICATION, level(entered_at))))
        assert machine.cores[0].wait_for_start(1).pstate == A64.pstate(entered_at)
        for number in (1, 2, 3):
            assert machine.start(number).pstate == A64.pstate(entered_at)
        for core in machine.cores:
            assert pmu.user_cycles_rise(core)
            pmu.assert_programmed(core, Access.FULL)


def test_spls_table_is_found_and_entries_that_are_not_ours_are_passed_over():
    others = [SECURE | level(1), AARCH32 | level(1), level(3), 1 << 5 | level(2)]
    entries = [*((0x600_0000, flags) for flags in others), (APPLICATION, level(2))]
    with Machine(ZYNQMP, ZYNQMP.zynqmp(APPLICATION), held=True) as machine:
        with machine.debugger() as debugger:
            debugger.write(SPL_TABLE, table(*entries))
        machine.cores[0].wait_for_start(1)
        assert pmu.user_cycles_rise(machine.cores[0])


@pytest.mark.parametrize(
    "content",
    [b"JUNK" + table((APPLICATION, level(2)))[4:], b"XLNX\xff\xff\xff\xff"],
    ids=["magic", "count"],
)
def test_with_a_bad_table_it_says_so_and_starts_u_boots_address(content):
    with Machine(ZYNQMP, ZYNQMP.zynqmp(DEFAULT_ENTRY), held=True) as machine:
        hand_off(machine, content)
        machine.qemu.expect(r"^pmuboot: .*hand-off")
        machine.cores[0].wait_for_start(1)
        assert pmu.user_cycles_rise(machine.cores[0])


def test_a_table_with_nothing_to_start_is_reported():
    with Machine(ZYNQMP, held=True) as machine:
        hand_off(machine, table((APPLICATION, SECURE | level(3))))
        machine.qemu.expect(r"^pmuboot: the hand-off table has no Non-secure AArch64 entry")
        assert machine.cores[0].starts == 0


def test_system_off_parks_the_caller_and_no_other_core():
    parking = {
        code.address + 4
        for code in firmware("zynqmp").instructions
        if code.mnemonic == "wfi" and code.symbol.endswith("system_off")
    }
    with Machine(ZYNQMP) as machine:
        first, caller, *_ = machine.start_all()
        job = caller.post_calls([[Standard.SYSTEM_OFF]])

        def parked():
            with machine.debugger() as debugger:
                debugger.select(caller.number)
                return debugger.register(PC) in parking

        machine.wait(parked, "the caller to sleep in the monitor")
        assert machine.affinity(caller.number) == Affinity.ON, "it was taken for CPU_OFF"
        assert pmu.user_cycles_rise(first)
        assert parked()
        assert not job.done()
        assert "unexpected" not in machine.qemu.output


def test_snoops_the_timers_frequency_and_the_gics_bypass_are_set_as_by_bl31():
    trace = scratch("trace")
    logging = ["-d", "invalid_mem,trace:gic_cpu_write", "-D", trace]
    with Machine(replace(ZYNQMP, newer=True), extra=logging, held=True) as machine:
        with machine.debugger() as debugger:
            # It asks again for as long as the change is pending.
            for pending in (1, 1, 0):
                answer_read(debugger, CCI_STATUS, pending)
            answer_read(debugger, COUNTER_HZ, 99_990_005)
        machine.cores[0].wait_for_start(1)
        assert [core.read(Reg.CNTFRQ) for core in machine.start_all()] == [99_990_005] * 4
    assert f"Invalid write at addr 0x{CCI_SNOOP_CONTROL:X}," in trace.read_text()
    controls = re.findall(r"cpu (\d) iface write at 0x0+ 0x(\w+)", trace.read_text())
    assert {(int(core), int(value, 16)) for core, value in controls} == {
        (n, 0x1E9) for n in range(4)
    }
