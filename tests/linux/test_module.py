"""The kernel module, and `pmuctl access` and `read` on top of it, with and without a monitor."""

import re
import shutil
from dataclasses import dataclass

import pytest

from harness.assets import ARM64, ARM64_BACKPORTS, ARMHF, ROOT, Kernel, scratch, shipped
from harness.commands import build_module, image, run
from harness.devicetree import POWER_DOWN
from harness.linux import CPUS
from harness.monitor import SYSFS, module_file
from harness.pmuctl import NO_DRIVER, QUICK, assert_refused, column, doctor, holding, tools
from harness.virt import Virt

CORES = 4
DIVIDER = 0x8
# The divider, an event that never happens, and a stopped cycle counter: counts that stay 1234.
LEFT_BY_A_PROGRAM = (
    "meddle divide 1; meddle event 0x3; meddle disable 0x80000000; meddle preset 1234"
)


def with_last_core_first(tree):
    """Makes Linux's numbers, MPIDRs and positions under /cpus all differ, as a monitor may see."""
    tree.remove("/cpus/cpu-map")
    tree.remove("/cpus/cpu@3")
    for name, value in {"device_type": "cpu", "enable-method": "psci", "reg": 3}.items():
        tree.set("/cpus/cpu@3", name, value)
    assert tree.children("/cpus")[0] == "cpu@3"
    return tree


@dataclass(frozen=True)
class Rig:
    kernel: Kernel
    backend: str

    def boot(self):
        files = tools(self.kernel) | module_file(self.kernel)
        virt, given = Virt(), {}
        if self.backend == "monitor":
            virt = Virt(image("qemu-a53"))
        elif self.backend == "el2-monitor":
            given["image"] = image("armv8-el2", "--next", self.kernel.image)
        elif not self.kernel.is_64_bit:
            virt = Virt(cpu="cortex-a15")
            given["tree"] = virt.device_tree()
        if self.backend != "module":
            given["tree"] = with_last_core_first(virt.device_tree())
        return virt.boot(self.kernel, files, append=QUICK, **given)

    @property
    def unaided(self):
        """What a raw read does with no module loaded."""
        return "fault" if self.backend == "module" else "counting"


def counts(linux, cpu):
    """Another core's counters, read from core 1 through the module."""
    return [int(n) for n in linux.check(f"taskset -c 1 cat {SYSFS}/cpu{cpu}/counters").split()]


def left_on(linux, cpu):
    """A core's controls, as user mode sees them, and its counts."""
    return linux.check(f"taskset -c {cpu} meddle show"), counts(linux, cpu)


class Booted:
    """One boot for each class below. pytest runs the tests of its last base first."""

    machine: Rig

    @pytest.fixture(scope="class")
    @classmethod
    def unloaded(cls):
        with cls.machine.boot() as linux:
            yield linux

    @pytest.fixture
    def linux(self, unloaded):
        assert unloaded.check(f"insmod /pmuboot.ko; cat {SYSFS}/backend") == self.machine.backend
        yield unloaded
        unloaded.run("rmmod pmuboot")


class Basics(Booted):
    def test_before_loading_only_a_monitor_gives_access(self, unloaded):
        assert unloaded.probe() == [self.machine.unaided] * CORES
        report = doctor(unloaded)
        assert report["ok"] == (self.machine.unaided == "counting")
        assert_refused(unloaded.run("pmuctl access off"), "modprobe pmuboot")
        if self.machine.backend == "module":
            board = "qemu-a53" if self.machine.kernel.is_64_bit else "qemu-a15"
            assert all(f"--board {board}" in remedy for remedy in column(report, "remedy"))
            assert all("perf driver" in owner for owner in column(report, "owner"))
            assert (
                any("perf_user_access" in n for n in report["notes"])
                == self.machine.kernel.is_64_bit
            )
            assert_refused(unloaded.run("pmuctl read"), "access is off")
        if self.machine.kernel.is_64_bit:
            picked, motion = unloaded.check("cpucycles", "nobody").split()
            assert (picked == "arm64-pmc") == (
                self.machine.backend != "module"
            ) and motion == "counting"

    def test_each_level_decides_what_a_program_can_do(self, linux):
        levels = {
            "off": ("fault", "fault"),
            "read": ("counting", "fault"),
            "full": ("counting", "counting"),
        }
        if not self.machine.kernel.is_64_bit:
            del levels["read"]
            assert_refused(linux.run("pmuctl access read"), "only the levels")
        for level, (reading, writing) in levels.items():
            assert linux.check(f"pmuctl access {level}") == f"cpu0-3: {level}"
            assert linux.probe("cycles") == [reading] * CORES
            assert linux.probe("restart") == [writing] * CORES

    def test_hotplug_keeps_the_level_and_an_offline_core_takes_a_new_one(self, linux):
        linux.set_online(2, False)
        assert linux.check(f"cat {SYSFS}/cpu2/counters") == "offline"
        report = doctor(linux)
        assert report["ok"] and column(report, "online") == [True, True, False, True]
        assert re.search(r"^2 +offline", linux.check("pmuctl read"), re.MULTILINE)
        assert_refused(linux.run("pmuctl stat --cpu 2 -- true"), "offline")
        linux.check("pmuctl access off --cpu 2")
        linux.set_online(2, True)
        linux.replug(1)
        assert linux.probe() == ["counting", "counting", "fault", "counting"]

    def test_core_1_reads_core_0(self, linux):
        linux.check("pmuctl access full; taskset -c 0 meddle stop; taskset -c 0 meddle preset 1234")
        linux.check("pmuctl access off --cpu 1")
        assert counts(linux, 1)[:2] != [1234, 1234]
        assert counts(linux, 0)[:2] == [1234, 1234]
        assert len(counts(linux, 0)) == 1 + int(linux.check(f"cat {SYSFS}/event_counters"))
        shown = linux.check("taskset -c 1 pmuctl read --cpu 0").splitlines()[-1].split()
        assert shown[:4] == ["0", "stopped", "1234", "1234"]
        linux.check("pmuctl access full")
        assert linux.probe() == ["counting"] * CORES

    def test_unloading_restores_what_it_found(self, unloaded):
        other = {"fault": "full", "counting": "off"}[self.machine.unaided]
        unloaded.check(f"insmod /pmuboot.ko access={other}")
        assert self.machine.unaided not in unloaded.probe()
        unloaded.check(f"rmmod pmuboot; [ ! -e {SYSFS} ]")
        assert unloaded.probe() == [self.machine.unaided] * CORES
        assert unloaded.run("insmod /pmuboot.ko access=sometimes").status != 0
        assert unloaded.complaints() == []


class Requests(Booted):
    def test_only_the_named_cores_change(self, linux):
        linux.check("pmuctl access OFF --cpu 1,3")
        assert linux.probe() == ["counting", "fault", "counting", "fault"]
        assert linux.check(f"cat {SYSFS}/access") == "mixed"
        assert column(doctor(linux), "access") == ["full", "off", "full", "off"]
        assert linux.check("pmuctl access", "nobody") == "cpu0,2: full\ncpu1,3: off"

    def test_only_root_changes_anything_or_reads_past_off(self, linux):
        assert_refused(linux.run("pmuctl access off", "nobody"), "only root")
        assert_refused(linux.run(f"echo 1 >{SYSFS}/lock", "nobody"), "Permission denied")
        assert linux.probe() == ["counting"] * CORES
        assert linux.check(f"pmuctl access off >/dev/null; cat {SYSFS}/access") == "off"
        assert_refused(linux.run(f"cat {SYSFS}/cpu0/counters", "nobody"), "Permission denied")
        assert_refused(linux.run("pmuctl read", "nobody"), "access was set to off")
        assert linux.check("pmuctl read").count("running") == CORES

    def test_bad_requests_change_nothing(self, linux):
        for request in ["", "on", "off 4", "off 3-1", "off ,", "off 1 junk", "offf"]:
            assert_refused(linux.run(f"echo '{request}' >{SYSFS}/access"), "Invalid argument")
        assert_refused(linux.run("pmuctl access off --cpu 3-4"), "no cpu4", status=2)
        assert linux.probe() == ["counting"] * CORES
        linux.check(rf"printf ' Off  0-1\r\n' >{SYSFS}/access")
        assert linux.probe() == ["fault", "fault", "counting", "counting"]


class Sharing(Booted):
    def test_a_read_from_another_core_keeps_a_programs_selection(self, linux):
        with holding(linux, "selection", cpu=0):
            assert counts(linux, 0)[0] != counts(linux, 0)[0]

    def test_perf_and_direct_reads_take_turns(self, linux):
        if self.machine.backend != "module":
            assert linux.check("probe perf-raw 0x11").count("ENOENT") == CORES
            assert set(column(doctor(linux), "owner")) == {"the pmuboot monitor"}
            return
        with holding(linux, "perf", cpu=2):
            assert doctor(linux, "root")["cores"][2]["owner"].startswith("perf, in meddle (pid ")
            assert_refused(linux.run("pmuctl access full"), "perf is using")
            assert_refused(linux.run("rmmod pmuboot; insmod /pmuboot.ko"), "busy", status=16)
        linux.check("insmod /pmuboot.ko")
        assert linux.probe() == ["counting"] * CORES
        assert set(column(doctor(linux), "owner")) == {"the pmuboot module"}


class Lending(Booted):
    def test_when_perfs_last_event_goes_the_core_is_back_as_programs_left_it(self, linux):
        linux.check(f"taskset -c 2 sh -c '{LEFT_BY_A_PROGRAM}'")
        before = left_on(linux, 2)
        assert linux.probe("perf-raw 0x11") == ["counted"] * CORES
        assert left_on(linux, 2) == before
        with holding(linux, "perf", cpu=2):
            assert linux.probe() == ["counting", "counting", "fault", "counting"]
            assert linux.check("taskset -c 2 probe perf-raw 0x11") == "cpu2 counted"
            assert int(linux.check(f"cat {SYSFS}/cpu2/pmcntenset"), 16).bit_count() == 1
            assert not int(linux.check(f"cat {SYSFS}/cpu2/pmcr"), 16) & DIVIDER
        assert left_on(linux, 2) == before
        linux.replug(2)
        assert counts(linux, 2)[1] == 1234
        assert linux.probe() == ["counting"] * CORES

        linux.check("pmuctl access off; probe perf-raw 0x11")
        assert linux.probe() == ["fault"] * CORES
        assert linux.complaints() == []


class Lock(Booted):
    def test_the_lock_lasts(self, linux):
        """The last test, since only a reset undoes it."""
        assert linux.check(f"cat {SYSFS}/lock") == "0"
        linux.check(f"pmuctl access off --cpu 0; echo 1 >{SYSFS}/lock")
        assert linux.run(f"echo 0 >{SYSFS}/lock").status != 0
        linux.run("rmmod pmuboot && insmod /pmuboot.ko")
        assert linux.check(f"cat {SYSFS}/lock") == "1"
        assert_refused(linux.run("pmuctl access full"), "locked")
        assert linux.probe() == ["fault", "counting", "counting", "counting"]
        assert "locked" in doctor(linux)["cores"][0]["cause"]


class Driver(Booted):
    def test_the_sysctl_that_closes_every_core_is_named_before_and_after(self, linux):
        assert any("0 to kernel.perf_user_access" in note for note in doctor(linux)["notes"])
        linux.check("echo 0 >/proc/sys/kernel/perf_user_access")
        assert linux.probe() == ["fault"] * CORES
        for core in doctor(linux)["cores"]:
            assert "kernel.perf_user_access" in core["cause"] and "KVM guest" in core["cause"]
            assert "pmuctl access full" in core["remedy"] and NO_DRIVER in core["remedy"]
        linux.check("pmuctl access full")
        assert linux.probe() == ["counting"] * CORES


class TestArm64Alone(Lock, Driver, Lending, Sharing, Basics):
    machine = Rig(ARM64, "module")


class TestBackportsAlone(Lending, Basics):
    machine = Rig(ARM64_BACKPORTS, "module")


class TestArmhfAlone(Lending, Basics, Sharing):
    machine = Rig(ARMHF, "module")


class TestArm64Monitor(Lock, Sharing, Requests, Basics):
    machine = Rig(ARM64, "monitor")


class TestBackportsMonitor(Basics):
    machine = Rig(ARM64_BACKPORTS, "monitor")


class TestEl2Monitor(Lock, Basics):
    machine = Rig(ARM64, "el2-monitor")


@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a76"], ids=["nVHE", "VHE"])
def test_beside_kvm_and_perf_a_new_level_holds_and_comes_with_a_clean_pmu(cpu):
    """With `--latch off` the kernel's driver binds, and KVM then swaps PMUSERENR."""
    machine = Virt(image("qemu-a53", "--latch", "off"), cpu=cpu, cores=2)
    files = tools(ARM64_BACKPORTS) | module_file(ARM64_BACKPORTS)
    with machine.boot(ARM64_BACKPORTS, files, append=QUICK) as linux:
        assert all("`--latch off`" in cause for cause in column(doctor(linux), "cause"))
        assert column(doctor(linux), "core") == [cpu.title()] * 2
        linux.check("insmod /pmuboot.ko; pmuctl access full")
        clean = linux.check("taskset -c 1 meddle show")
        assert clean.startswith("0x41 0x8000003f 0x8000000 ")

        linux.check("taskset -c 1 meddle perf-user-cycles")
        assert linux.probe() == ["counting", "fault"]
        assert linux.check("pmuctl access full >/dev/null; taskset -c 1 meddle show") == clean

        with holding(linux, "guest", cpu=1):
            linux.check(f"taskset -c 0 sh -c 'echo off >{SYSFS}/access'")
            assert linux.check(f"taskset -c 0 cat {SYSFS}/cpu1/access") == "off"
        assert linux.probe() == ["fault"] * 2
        assert linux.complaints() == []


def test_under_foreign_firmware_the_module_keeps_counts_and_controls_over_power_down():
    """QEMU's own PSCI never powers a core down. Ours does, so this module is given another UID."""
    source = shutil.copytree(build_module(ARM64).parent, scratch("module"))
    header = source / "abi.h"
    header.write_text(re.sub(r"UID_3 \w+", "UID_3 0", header.read_text()))
    cross = ["ARCH=arm64", f"CROSS_COMPILE={ARM64.cross_compile}"]
    run("make", "-C", source, f"KDIR={ARM64.headers}", *cross)

    machine = Virt(image("qemu-a53", "--latch", "off", "--access", "off"), cores=2)
    tree = machine.device_tree()
    tree.add_idle_states(POWER_DOWN)
    files = tools(ARM64) | {"/pmuboot.ko": source / "pmuboot.ko", "/ours.ko": build_module(ARM64)}
    with machine.boot(ARM64, files, tree=tree) as linux:
        assert linux.probe("naps 5") == ["fault"] * 2
        assert linux.check(f"insmod /pmuboot.ko; cat {SYSFS}/backend") == "module"
        before = linux.idle_entries(1)
        assert linux.probe("naps 100") == ["counting"] * 2
        assert all(b - a >= 20 for a, b in zip(before, linux.idle_entries(1), strict=True))

        earlier = counts(linux, 1)[0]
        linux.probe("sleeps 20")
        assert earlier < counts(linux, 1)[0]
        linux.check(f"taskset -c 1 sh -c '{LEFT_BY_A_PROGRAM}'")
        before, entries = left_on(linux, 1), linux.idle_entries(1)[1]
        linux.probe("sleeps 50")
        assert linux.idle_entries(1)[1] > entries
        assert left_on(linux, 1) == before and before[1][:2] == [1234, 1234]
        linux.check("rmmod pmuboot")
        assert linux.probe("naps 5") == ["fault"] * 2

        # Counters that it finds running keep their event and divider, but not a program's filters.
        left = "meddle control 0x29; meddle filter 0x80000000; meddle event 0x40000011"
        taken_over = linux.check(f"""
            for state in {CPUS}/cpu?/cpuidle/state1; do echo 1 >$state/disable; done
            insmod /ours.ko; pmuctl access full >/dev/null; taskset -c 1 sh -c '{left}'
            rmmod pmuboot; insmod /pmuboot.ko; taskset -c 1 meddle show
        """)
        assert taken_over == "0x9 0x8000003f 0x8000000 0x8000011"
        assert linux.complaints() == []


def test_the_dkms_file_names_this_release_and_its_module():
    settings = run(
        "bash",
        "-c",
        f'. {shipped("linux-module/dkms.conf")}; echo "$PACKAGE_VERSION" "$BUILT_MODULE_NAME"',
    )
    version = re.search(r'^version = "(.*)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
    assert settings.stdout.split() == [version, build_module(ARM64).stem]
