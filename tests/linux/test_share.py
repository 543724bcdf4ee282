"""`--share`: Debian's perf and raw reads in one boot, against the same boot without pmuboot."""

import functools
import signal
from dataclasses import replace

import pytest

from harness import monitor, pmuctl, share, spin_table, uefi
from harness.assets import ARM64, ARM64_BACKPORTS
from harness.commands import image
from harness.devicetree import POWER_DOWN
from harness.initramfs import initramfs
from harness.linux import CPUS, Linux, command_line
from harness.pi import PI_3
from harness.qemu import Qemu, load
from harness.share import READERS, raw, record, stat, watched

WORK = "raw work 20000000"
INSTRUCTIONS = 40_000_000
# One event more than there are counters, each under a name of its own.
CROWD = ",".join(f"r{'0' * zeros}{event}:u" for zeros in range(4) for event in ("8", "11"))
USER_ACCESS = "/proc/sys/kernel/perf_user_access"
SIGILL = 128 + signal.SIGILL


def sessions(linux):
    """The counts of perf's sessions of each kind."""
    linux.check("echo -1 >/proc/sys/kernel/perf_event_paranoid")
    counts = {}
    for name, options in {
        "task": "-e cycles,instructions,r11,r8,cycles:u",
        "system": "-a -e cycles:u,r8:u",
        "crowd": f"-e {CROWD}",
    }.items():
        for event, (count, running) in stat(linux, options, WORK).items():
            assert (running < 99) == (name == "crowd"), (name, event)
            counts[name, event] = count
    for name, options in {
        "samples": "-e cycles:u -c 100000",
        "system's samples": "-a -e r11:u -c 100000",
    }.items():
        [counts[name]] = record(linux, options, WORK).values()
    return counts


@functools.cache
def without_pmuboot(kernel):
    with share.MACHINE.boot(kernel, share.programs() | share.perf()) as linux:
        assert linux.run("raw reads 1", user="nobody").status == SIGILL
        return sessions(linux)


def boot(kernel, *options, machine=None):
    """With a power-down idle state, which is off until a test wants it."""
    machine = machine or share.above_el3()
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    files = share.programs() | share.perf() | pmuctl.tools(kernel) | monitor.module_file(kernel)
    linux = machine.boot(kernel, files, image=share.shared(kernel, *options), tree=tree)
    allow_power_down(linux, False)
    linux.check("echo -1 >/proc/sys/kernel/perf_event_paranoid")
    return linux


def allow_power_down(linux, allowed):
    states = f"{CPUS}/cpu[0-9]/cpuidle/state1/disable"
    linux.check(f"for state in {states}; do echo {not allowed:d} >$state; done")


def near(value):
    return pytest.approx(value, rel=0.01)


def faults(linux, arguments):
    return linux.run(f"taskset -c 1 raw {arguments}", user="nobody").status == SIGILL


def check_power_down(linux):
    allow_power_down(linux, True)
    try:
        before = linux.idle_entries(1)
        with watched(linux):
            assert raw(linux, "naps 20") == "steady"
            [(count, _)] = stat(linux, "-a -e r8:u", "raw naps 20").values()
            assert count > 20 * 2 * 2000
        assert all(now > then + 20 for now, then in zip(linux.idle_entries(1), before, strict=True))
    finally:
        allow_power_down(linux, False)


class Boot:
    """What must hold on every kernel."""

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        with boot(cls.kernel) as linux:
            yield linux
            assert linux.complaints() == []

    def test_perf_counts_as_it_does_without_pmuboot(self, linux):
        expected = without_pmuboot(self.kernel)
        assert expected["task", "cycles:u"] == near(INSTRUCTIONS)
        assert expected["samples"] == near(INSTRUCTIONS / 100_000)
        assert raw(linux, "reads 10") == "steady"
        assert sessions(linux) == near(expected)

    def test_perf_records_with_its_defaults(self, linux):
        [samples] = record(linux, "", WORK).values()
        assert samples == pytest.approx(4000 * INSTRUCTIONS / 1e9, rel=0.2)

    def test_readers_on_both_cores_outlast_every_kind_of_session(self, linux):
        with watched(linux):
            sessions(linux)

    @pytest.mark.parametrize("program", READERS)
    def test_a_task_reads_before_while_and_after_it_is_sampled(self, linux, program):
        assert int(raw(linux, "sampled 100000", program)) == pytest.approx(101, abs=2)

    def test_perfs_own_child_reads(self, linux):
        counts = stat(linux, "-e cycles,instructions", "raw reads 2000", user="nobody")
        assert counts["instructions"][0] > 2000 * 2000

    @pytest.mark.parametrize("program", READERS[:2])
    def test_only_a_lent_event_counter_pauses_and_only_while_lent(self, linux, program):
        live, after = (line.split() for line in raw(linux, "measure", program).splitlines())
        million = near(1_000_000)
        assert [int(count) for count in live] == [million, 0, million]
        assert [int(count) for count in after] == [million] * 3

    @pytest.mark.parametrize("other_events", [0, 5])
    def test_the_cycle_count_keeps_the_kernel_that_perfs_leaves_out(self, linux, other_events):
        alone, beside, perfs = map(int, raw(linux, f"calls {other_events}").split())
        assert beside == near(alone) and 1000 < perfs < alone / 2

    @pytest.mark.parametrize("program", READERS[:2])
    def test_a_process_cannot_spoil_perfs_counts_or_samples(self, linux, program):
        vandal = f"{program} vandal 20000000"
        counts = stat(linux, "-e cycles:u,r8:u", vandal)
        assert [count for count, _ in counts.values()] == [near(INSTRUCTIONS)] * 2
        assert record(linux, "-e cycles:u -c 100000", vandal) == {"cycles:u": near(400)}

    def test_nor_can_it_raise_an_interrupt(self, linux):
        before = linux.check("grep arm-pmu /proc/interrupts")
        raw(linux, "vandal 100000")
        stat(linux, "-e cycles,r8", "raw vandal 100000")
        assert linux.check("grep arm-pmu /proc/interrupts") == before

    @pytest.mark.parametrize("program", READERS)
    def test_software_increments_and_flags_while_perf_is_live(self, linux, program):
        assert raw(linux, "registers 77", program) == "77 0x80000021"

    @pytest.mark.parametrize("program", READERS[1:])
    def test_conditional_instructions_while_perf_is_live(self, linux, program):
        assert raw(linux, "conditions", program) == "0x15"

    def test_hotplug_keeps_the_count_and_perf(self, linux):
        before = int(raw(linux, "cycles"))
        stat(linux, "-a -e cycles", f"sh -c 'cd {CPUS}/cpu1; echo 0 >online; echo 1 >online'")
        assert int(raw(linux, "cycles")) > before
        linux.replug(0, 1)
        assert linux.probe() == ["counting"] * 2
        assert linux.probe("perf") == ["counted"] * 2

    def test_power_down_idle_keeps_both_views(self, linux):
        check_power_down(linux)

    def test_a_task_reads_its_own_event_and_taking_that_back_closes_until_perf_runs(self, linux):
        linux.check(f"echo 1 >{USER_ACCESS}")
        direct, by_call = map(int, raw(linux, "granted 500000").split())
        assert direct == near(1_000_000) and 0 < by_call - direct < 100
        assert raw(linux, "reads 10") == "steady"

        linux.check(f"echo 0 >{USER_ACCESS}")
        assert faults(linux, "reads 1")
        stat(linux, "-a -e cycles", "true")
        assert linux.probe() == ["counting"] * 2

    def test_with_access_off_only_the_granted_task_reads(self, linux):
        monitor.load_module(linux)
        linux.check(f"echo 1 >{USER_ACCESS}; echo off >{monitor.SYSFS}/access")
        try:
            assert int(raw(linux, "granted 500000").split()[0]) == near(1_000_000)
            assert faults(linux, "reads 1")
        finally:
            linux.check(f"echo 0 >{USER_ACCESS}; echo full >{monitor.SYSFS}/access")

    def test_calls_see_the_users_view_and_set_its_policy_while_perf_is_live(self, linux):
        monitor.load_module(linux)
        with pmuctl.holding(linux, "perf", 1):
            monitor.check_toggle(linux, 2)
            first = int(raw(linux, "cycles"))
            by_call = int(linux.check(f"cat {monitor.SYSFS}/cpu1/counters").split()[0])
            assert first < by_call < int(raw(linux, "cycles"))
        monitor.check_toggle(linux, 2)

    def test_doctor_says_what_is_lent(self, linux):
        def lent():
            return [core and core["cycles"] for core in pmuctl.column(pmuctl.doctor(linux), "lent")]

        with pmuctl.holding(linux, "perf", 1):
            assert lent() == [False, True]
        assert lent() == [False, False]

    def test_reads_enter_the_monitor_only_while_perf_is_live(self, linux):
        def entries(command):
            linux.probe()
            before = monitor.entries(linux)[1]
            linux.check(f"taskset -c 1 {command} probe reads 10000")
            return monitor.entries(linux)[1] - before

        monitor.load_module(linux)
        assert entries("perf stat -e cycles --") > 10_000
        assert entries("") == 0


class TestLinux61(Boot):
    kernel = ARM64


class TestLinux612(Boot):
    kernel = ARM64_BACKPORTS


def test_a_core_with_64_bit_counters_and_pan():
    machine = replace(share.above_el3("max,pauth-impdef=on"), gic=3)
    with boot(ARM64_BACKPORTS, machine=machine) as linux:
        counts = stat(linux, "-e cycles:u,r8:u,armv8_pmuv3/event=8,long/u", "raw vandal 20000000")
        assert [count for count, _ in counts.values()] == [near(INSTRUCTIONS)] * 3
        assert int(raw(linux, "sampled 100000")) == pytest.approx(101, abs=2)
        check_power_down(linux)
        with pmuctl.holding(linux, "perf", 1):
            monitor.check_toggle(linux, 2)
        assert linux.complaints() == []


def test_a_locked_policy_holds_while_perf_is_live_and_against_its_grant():
    with boot(ARM64, "--access=off", "--lock") as linux:
        linux.check(f"echo 1 >{USER_ACCESS}")
        assert faults(linux, "reads 1") and faults(linux, "granted 1")
        assert linux.run("perf stat -e cycles -- raw reads 1").stderr.startswith("raw: Illegal")
        assert stat(linux, "-e r8:u", WORK)["r8:u"][0] == near(INSTRUCTIONS)


def check_both_count(linux, cores):
    assert linux.kernel_log("All CPU.s. started at EL1")
    for _ in range(2):
        monitor.check_counting(linux, cores)
        assert linux.probe("perf") == ["counted"] * cores
    assert raw(linux, "registers 77") == "77 0x80000021"


def test_from_grub_under_acpi():
    loader = uefi.grub_files(f"chainloader /{uefi.PROGRAM}; boot", "trixie")
    files = {uefi.PROGRAM: image("uefi", "--share"), **uefi.linux_files(ARM64, share.programs())}
    with uefi.Uefi(edk2="trixie", cores=2).boot(uefi.Disk({**loader, **files})) as linux:
        check_both_count(linux, 2)


def test_on_a_pi_with_its_spin_table():
    tree, initrd = PI_3.tree(), initramfs(ARM64, share.programs())
    tree.choose(command_line(), initrd, spin_table.INITRD)
    arguments = spin_table.arguments(share.shared(ARM64), tree)
    with Linux(Qemu(*arguments, *load(initrd, spin_table.INITRD), backports=True)) as linux:
        check_both_count(linux, 4)
