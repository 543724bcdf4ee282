"""The library and both examples, unprivileged under Debian's kernels."""

import re

import pytest

from harness.assets import ARM64, ARMEL, guest, shipped
from harness.commands import image
from harness.devicetree import POWER_DOWN
from harness.initramfs import initramfs
from harness.linux import CPUS, Linux, command_line
from harness.pi import PI_ZERO
from harness.qemu import Qemu
from harness.virt import Virt
from library import ERROR, OK, SOURCES, linux_program, reports

TARGETS = {
    "aarch64": "aarch64-unknown-linux-gnu",
    "armv7": "armv7-unknown-linux-gnueabihf",
    "armv6": "arm-unknown-linux-gnueabi",
    "armv6hf": "arm-unknown-linux-gnueabihf",
}
EXAMPLES = ["measure-c", "measure-rust"]


def program_for(target):
    return linux_program(target, SOURCES / "linux.c")


def files():
    return {f"/bin/{name}": program_for(target) for name, target in TARGETS.items()} | {
        "/bin/measure-c": linux_program(TARGETS["aarch64"], shipped("examples/measure.c")),
        "/bin/measure-rust": guest("library/measure"),
    }


def sample(linux, program, accidents=""):
    return reports(linux.check(f"{program} {accidents}", user="nobody"))


def assert_two_milliseconds(report):
    """QEMU's counters run at 1 GHz by the host's clock, as the guest's own clock does."""
    result, cycles, event, core, nanoseconds = report
    assert (result, core) == (OK, 0)
    assert 1_990_000 < cycles < 1.01 * nanoseconds
    assert 1_990_000 < event < 1.01 * nanoseconds


def allow_power_down(linux, allowed):
    linux.check(
        f"for core in {CPUS}/cpu[0-9]; do echo {not allowed:d} >$core/cpuidle/state1/disable; done"
    )


@pytest.fixture(scope="module")
def linux():
    machine = Virt(image("qemu-a53"), cores=2)
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    with machine.boot(ARM64, files(), tree=tree) as linux:
        allow_power_down(linux, False)
        yield linux


@pytest.mark.parametrize("program", TARGETS)
def test_samples_are_right_or_name_what_spoiled_them(linux, program):
    report = sample(linux, program, "nap migrate away-and-back zero halt work")
    assert report["status"] == [2, 6, 64 if program == "aarch64" else 32, 1, True]
    assert report["nap"][0] == OK
    assert report["migrate"][0] == report["away-and-back"][0] == ERROR["MIGRATED"]
    assert report["zero"][0] == ERROR["RESET"]
    assert report["halt"][0] == ERROR["STOPPED"]
    assert_two_milliseconds(report["work"])


@pytest.mark.parametrize("program", ["aarch64", "armv7"])
def test_a_sample_that_spans_a_power_down_is_disturbed_and_not_spoiled(linux, program):
    allow_power_down(linux, True)
    try:
        before = linux.idle_entries(1)[0]
        report = sample(linux, program, "strict-nap nap work")
        assert linux.idle_entries(1)[0] > before
    finally:
        allow_power_down(linux, False)
    assert (report["strict-nap"][0], report["nap"][0]) == (ERROR["DISTURBED"], OK)
    assert_two_milliseconds(report["work"])


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_report_statistics(linux, example):
    output = linux.check(f"taskset 1 {example} Cpu_Cycles", user="nobody")
    rows = re.findall(r"(\w+): min (\d+), median (\d+), p99 (\d+), max (\d+)", output)
    assert [name for name, *_ in rows] == ["cycles", "Cpu_Cycles"]
    for _, *texts in rows:
        numbers = [int(text) for text in texts]
        assert numbers == sorted(numbers) and numbers[1] > 0
    assert output.startswith("source: registers, which counts all that the core does\n")
    assert output.endswith("200 runs, 0 rejected")

    refused = linux.run(f"{example} no_such_event", user="nobody")
    assert refused.status == 1 and "of that name" in refused.stderr


def test_read_access_with_the_divider_gives_scaled_counts_and_no_fault():
    firmware = image("qemu-a53", "--access", "read", "--divider", "--event", "cpu_cycles")
    with Virt(firmware, cores=1).boot(ARM64, files()) as linux:
        for program in "aarch64", "armv7":
            report = sample(linux, program, "work")
            assert report["status"][0::3] == [1, 64]
            assert report["select"] == [ERROR["READ_ONLY"]]
            assert_two_milliseconds(report["work"])


def assert_own_time(report):
    result, cycles, event, core, nanoseconds = report
    assert (result, core) == (OK, -1)
    assert 0 < cycles < 1.01 * nanoseconds and 0 < event < 1.01 * nanoseconds


def test_without_pmuboot_a_raw_read_faults_and_the_library_uses_perf_or_gives_the_cause():
    with Virt(cores=2).boot(ARM64, files()) as linux:
        assert linux.probe() == ["fault"] * 2
        linux.check("echo 3 >/proc/sys/kernel/perf_event_paranoid")
        for program in TARGETS:
            assert sample(linux, program) == {"open": [ERROR["NO_ACCESS"]]}
        for example in EXAMPLES:
            refused = linux.run(example, user="nobody")
            assert refused.status == 1 and "no access" in refused.stderr

        linux.check("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        for program in TARGETS:
            report = sample(linux, program, "work migrate away-and-back strict-nap")
            for accident in "work", "migrate", "away-and-back", "strict-nap":
                assert_own_time(report[accident])
        for example in EXAMPLES:
            said = linux.check(f"{example} cycles", user="nobody")
            assert said.startswith("source: perf, which counts this thread, in user mode only\n")


def test_through_perf_a_sample_counts_on_either_kind_of_core_but_not_on_both():
    machine = Virt(cores=2)
    tree = machine.device_tree()
    tree.split_pmu("cortex-a53", "cortex-a72")
    with machine.boot(ARM64, files(), tree=tree) as linux:
        assert len(linux.check("ls -d /sys/bus/event_source/devices/armv8*").split()) == 2
        linux.check("echo 2 >/proc/sys/kernel/perf_event_paranoid")
        for direct in 0, 1:
            linux.check(f"echo {direct} >/proc/sys/kernel/perf_user_access")
            report = sample(linux, "aarch64", "migrate work-on-1 away-and-back work")
            assert report["migrate"][0] == report["away-and-back"][0] == ERROR["MIGRATED"]
            assert_own_time(report["work-on-1"])
            assert_own_time(report["work"])


def test_an_arm11_with_no_access_is_not_taken_for_a_core_with_no_pmu():
    """Had the library tried the ARMv7 registers, their fault would have meant NO_PMU."""
    root = initramfs(ARMEL, {"/bin/armv6": program_for(TARGETS["armv6"])})
    boot = ["-kernel", ARMEL.image, "-dtb", ARMEL.dtb("bcm2835-rpi-zero.dtb"), "-initrd", root]
    # QEMU lacks the power controller, whose driver would abort.
    append = command_line(extra="initcall_blacklist=bcm2835_power_driver_init")
    with Linux(Qemu(*PI_ZERO, *boot, "-append", append, arch="arm")) as linux:
        assert sample(linux, "armv6") == {"open": [ERROR["NO_ACCESS"]]}
