"""Debian's unmodified armhf kernel under the qemu-a15 monitor."""

import json
import re

import pytest

from harness import monitor
from harness.armv7 import SUNIDEN, GdbStub, check_pmuctl_toggle
from harness.assets import ARM64, ARMHF, ARMHF_BACKPORTS
from harness.commands import image
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.pmuctl import column, doctor, tools
from harness.virt import Virt

CORES = 4
INSTRUCTIONS = 0x08


def virt(*options, cpu="cortex-a15", **machine):
    return Virt(image("qemu-a15", *options), cpu=cpu, **machine)


class TestDefaultImage:
    @pytest.fixture(scope="class")
    @classmethod
    def stub(cls):
        return GdbStub()

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls, stub):
        machine = virt()
        files = initramfs(ARMHF, tools(ARMHF) | monitor.module_file(ARMHF))
        qemu = machine.start(
            *["-kernel", ARMHF.image, "-initrd", files, "-append", command_line()],
            *["-dtb", machine.device_tree().path, *stub.arguments],
        )
        with Linux(qemu) as linux:
            yield linux

    def test_arm_and_thumb_programs_count_on_every_core_with_no_module(self, linux):
        assert linux.check("cat /proc/modules") == ""
        monitor.check_counting(linux, CORES)
        assert linux.probe(program="probe-thumb") == ["counting"] * CORES

    def test_the_loader_prints_one_line(self, linux):
        (line,) = re.findall(r"^pmuboot: .*", linux.boot_log, re.MULTILINE)
        assert "qemu-a15, 4 cores, cycles and 6 event counters" in line

    def test_linux_gets_hyp_mode_psci_and_floating_point(self, linux):
        log = linux.check("dmesg")
        assert "All CPU(s) started in HYP mode" in log
        assert "PSCIv1.0 detected" in log
        assert linux.check("grep -c 'Features.* neon' /proc/cpuinfo") == str(CORES)

    def test_hotplug(self, linux):
        linux.replug(*range(1, CORES))  # a 32-bit kernel keeps core 0
        monitor.check_counting(linux, CORES)
        assert linux.probe("counters") == ["6"] * CORES

    def test_secure_and_hyp_registers_read_back(self, linux, stub):
        assert stub.read_back("SDER", CORES) == [SUNIDEN] * CORES
        assert stub.read_back("NSACR", CORES) == [1 << 18 | 0b11 << 10] * CORES
        assert stub.read_back("MDCR_EL2", CORES) == [6] * CORES, "HDCR: HPMN, and no traps"

    def test_perf_is_refused_and_disturbs_nothing(self, linux):
        monitor.check_perf_is_refused(linux, CORES)

    def test_doctor_is_content(self, linux):
        assert column(doctor(linux), "counting") == [True] * CORES

    def test_stat_measures_cycles_and_an_event(self, linux):
        report = json.loads(linux.check("pmuctl stat --json -r 3 -e cpu_cycles -- true"))
        assert report["accepted"] > 0
        assert [series["min"] > 0 for series in report["results"]] == [True, True]

    def test_pmuctl_toggles_access_by_smc(self, linux):
        check_pmuctl_toggle(linux, CORES)

    def test_access_is_per_core_and_outlives_hotplug(self, linux):
        monitor.load_module(linux)
        linux.check("pmuctl access off --cpu 1,3")
        linux.replug(1, 2)
        assert linux.probe() == ["counting", "fault", "counting", "fault"]

    def test_power_off(self, linux):
        assert linux.power_off() == 0


def test_a_cortex_a7_without_hyp_mode_runs_a_newer_kernel_that_the_image_carries():
    machine = virt("--next", ARMHF_BACKPORTS.image, cpu="cortex-a7", cores=2, el2=False)
    # QEMU takes -initrd and -append only with a -kernel; the loader would refuse this one.
    with machine.boot(ARMHF_BACKPORTS, image=ARM64.image) as linux:
        assert "All CPU(s) started in SVC mode" in linux.check("dmesg")
        linux.replug(1)
        monitor.check_counting(linux, 2)
        assert linux.probe("counters") == ["4"] * 2


def test_an_event_named_in_the_image_counts_exactly():
    with virt("--event", INSTRUCTIONS, cores=1, icount=True).boot(ARMHF) as linux:
        assert linux.probe("event 0") == ["20001"]  # the probe's loop, and one read


def test_without_the_latch_the_kernels_driver_stops_the_counters():
    machine = virt("--latch", "off", cores=2)
    with machine.boot(ARMHF, tree=machine.device_tree()) as linux:
        assert linux.probe() == ["frozen"] * 2
        assert linux.probe("perf") == ["counted"] * 2


@pytest.mark.parametrize("el2", [True, False], ids=["hyp", "supervisor"])
def test_started_outside_the_secure_world_it_says_so_and_linux_boots_without_access(el2):
    """This is also the control: with no monitor, a read faults."""
    qemu = Virt(cpu="cortex-a15", cores=1, el2=el2).start(
        *["-bios", image("qemu-a15"), "-kernel", ARMHF.image],
        *["-initrd", initramfs(ARMHF), "-append", command_line()],
    )
    with Linux(qemu) as linux:
        assert "pmuboot: not started in Secure state" in linux.boot_log
        assert linux.probe() == ["fault"]


@pytest.mark.parametrize(
    ("gic", "kernel", "cause"), [(2, ARM64, "an arm64 kernel"), (3, ARMHF, "needs a GICv2")]
)
def test_what_cannot_boot_is_named_and_the_machine_powers_off(gic, kernel, cause):
    with virt(gic=gic).start("-kernel", kernel.image) as qemu:
        qemu.expect(f"^pmuboot: .*{cause}")
        assert qemu.wait() == 0
