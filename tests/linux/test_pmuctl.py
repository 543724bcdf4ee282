"""`pmuctl` under the monitor with no module, and on machines that cannot count."""

import json
import re
import struct

import pytest

from harness.assets import ARM64, scratch, shipped
from harness.commands import image, run
from harness.initramfs import initramfs
from harness.linux import CPUS, Linux, Result, command_line
from harness.monitor import module_file
from harness.pmuctl import QUICK, assert_refused, column, doctor, tools
from harness.qemu import load
from harness.readers import LOOP, NOT_SERVED, counts, readers
from harness.virt import Virt

SIGPIPE = 141
FILES_32_BIT = {"/bin/pmuctl-armv7": "armv7/pmuctl", "/bin/pmuctl-armv6": "armv6/pmuctl"}
CLEAN = "0x41 0x8000003f 0x8000000 0x8000011"
"""What `meddle show` prints under an image with `--event 0x11`."""
PROGRAMS = ["pmuctl", "pmuctl-armv7", "pmuctl-armv6"]


def files():
    return readers(ARM64) | {name: shipped(path) for name, path in FILES_32_BIT.items()}


class TestFourCores:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        with Virt(image("qemu-a53", "--event", "0x11")).boot(ARM64, files(), append=QUICK) as linux:
            yield linux

    @pytest.mark.parametrize("program", PROGRAMS)
    def test_doctor_finds_every_core_counting(self, linux, program):
        report = doctor(linux, program=program)
        expected = {
            "core": "Cortex-A53",
            "readable": True,
            "counting": True,
            "events_counting": True,
            # Without icount, QEMU does not advertise INST_RETIRED.
            "test_event": "CPU_CYCLES",
            "event_counters": 6,
            "width": 64 if program == "pmuctl" else 32,
            "divider": 1,
            "cause": None,
        }
        assert [{key: core[key] for key in expected} for core in report["cores"]] == [expected] * 4
        assert (report["ok"], report["source"], report["run"]) == (True, "registers", None)
        assert "Cycles count on every online core" in linux.check(f"{program} doctor")

    def test_doctor_needs_neither_proc_nor_sys(self, linux):
        script = "unshare -m sh -c 'umount /proc /sys && pmuctl doctor --json'"
        assert column(json.loads(linux.check(script)), "counting") == [True] * 4

    def test_stopped_counters_are_reported_and_never_measured_as_zero(self, linux):
        linux.check("taskset -c 1 meddle stop; taskset -c 2 meddle stop")
        report = doctor(linux)
        assert column(report, "counting") == [True, False, False, True]
        assert "pmuctl restart" in report["cores"][1]["remedy"]
        assert re.search(r"^1 +stopped", linux.check("pmuctl read"), re.MULTILINE)
        assert linux.probe() == ["counting", "frozen", "frozen", "counting"]
        warned = linux.run("taskset -c 1 pmuctl run true")
        assert warned.status == 0 and "the counters are stopped" in warned.stderr
        linux.check("pmuctl restart", "nobody")
        assert linux.probe() == ["counting"] * 4

    def test_doctor_knows_the_image_and_says_what_became_of_perf(self, linux):
        report = doctor(linux)
        assert report["firmware"] == {
            "board": "qemu-a53",
            "declined": None,
            "version": linux.check("pmuctl --version").split()[1],
            "options": "--access full --latch on --secure-counting on --event 0x11",
        }
        (note,) = report["notes"]
        assert all(words in note for words in ("perf", "--latch off", "--share"))

    @pytest.mark.parametrize(
        ("action", "named"),
        [
            ("filter 0x88000000", "PMCCFILTR"),
            ("filter 0", "PMCCFILTR"),
            ("control 0x9", "divide-by-64"),
            ("control 0x61", "PMCR.DP"),
            ("disable 0x80000000", "stopped"),
            ("disable 0x2", "an event counter is stopped"),
            ("event 0x8000003", "event counter 0"),
            ("event 0x48000011", "event counter 0"),
        ],
    )
    def test_doctor_names_what_a_program_left_and_restart_undoes_it(self, linux, action, named):
        show = "taskset -c 1 meddle show"
        left = linux.check(f"taskset -c 1 meddle {action}; {show}")
        assert left != CLEAN
        report = doctor(linux)
        first, meddled = report["cores"][:2]
        assert not report["ok"] and first["cause"] is None and named in meddled["cause"]
        assert "pmuctl restart" in meddled["remedy"]
        assert linux.check(show) == left
        assert linux.check(f"pmuctl restart --cpu 1 >/dev/null; {show}", "nobody") == CLEAN

    def test_in_a_cpuset_only_its_cores_are_judged(self, linux):
        enter = """mkdir -p /mnt; mount -t cgroup -o cpuset none /mnt; mkdir /mnt/two; cd /mnt/two
            echo 2-3 >cpuset.cpus; echo 0 >cpuset.mems; echo $$ >tasks"""
        report = json.loads(linux.check(f"{enter}; pmuctl doctor --json"))
        assert report["ok"] and column(report, "cpu") == [2, 3]
        inside = "echo $$ >/mnt/two/tasks; pmuctl"
        assert linux.check(f"{inside} restart") == "cpu2-3: counting"
        assert_refused(linux.run(f"{inside} read --cpu 0"), "cpuset has only cpu2-3", 2)

    def test_report_has_what_a_bug_report_needs_and_no_name(self, linux):
        text = linux.check("hostname secret-host; su nobody -c 'PATH=/bin pmuctl report'")
        assert "secret-host" not in text and "nobody" not in text
        rows = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
        about = dict(row for row in rows if len(row) == 2)
        assert about["Model"] == "linux,dummy-virt"
        assert about["Kernel"].startswith(linux.check("uname -r"))
        assert re.search(r"for qemu-a53: --access full .* --event 0x11", about["pmuboot firmware"])
        midr = linux.check(f"cat {CPUS}/cpu0/regs/identification/midr_el1")
        tested = [row for row in rows if row[1] == "Cortex-A53"]
        assert [row[0] for row in tested] == ["0", "1", "2", "3"]
        for _, _, its_midr, access, cycles, idle, _, event in tested:
            assert (int(its_midr, 16), access, cycles) == (int(midr, 16), "full", "counts")
            assert idle.startswith("counts") and event == "CPU_CYCLES counts"
        assert "PMCNTENSET=0x8000003f" in text and "PMEVTYPER0=0x08000011" in text

    def test_read_labels_the_counts_and_watch_keeps_showing_them(self, linux):
        shown = linux.check("pmuctl read --cpu 3,0", "nobody").splitlines()
        assert shown[1].split()[:4] == ["cpu", "state", "cycles", "0:CPU_CYCLES"]
        assert [line.split()[0] for line in shown[2:]] == ["0", "3"]

        watched = linux.run(
            "set -o pipefail; pmuctl read --cpu 2 --watch --interval 10 | head -n 12"
        )
        assert (watched.status, watched.stderr) == (SIGPIPE, "")
        cycles = [int(n) for n in re.findall(r"^2 +running +(\d+)", watched.stdout, re.MULTILINE)]
        assert cycles[0] < cycles[1] < cycles[2]

    @pytest.mark.parametrize(
        ("arguments", "status", "cause"),
        [
            ("read --cpu 2-1", 2, "backwards"),
            ("read --mmio", 2, "--rom or --blocks"),
            ("read --rom 0x1000", 2, "--mmio"),
            ("access sometimes", 2, "off, read, full"),
            ("events >/dev/full", 1, "No space"),
        ],
    )
    def test_a_mistake_is_named(self, linux, arguments, status, cause):
        result = linux.run(f"pmuctl {arguments}", "nobody")
        assert_refused(result, cause, status)
        assert result.stdout == ""


class TestExactCounts:
    """Under icount an instruction is one cycle and one nanosecond, and a sleep takes no time."""

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(image("qemu-a53"), cores=1, icount=True)
        with machine.boot(ARM64, files() | module_file()) as linux:
            yield linux

    def test_doctor_judges_events_by_instructions_where_they_count(self, linux):
        assert doctor(linux)["cores"][0]["test_event"] == "INST_RETIRED"

    def test_run_only_executes_the_program(self, linux):
        result = linux.run("pmuctl run --verbose grep TracerPid /proc/self/status", "nobody")
        assert result.stdout.split() == ["TracerPid:", "0"] and "the core's" in result.stderr
        assert min(counts(linux, "pmuctl run kinds-arm64 reads")) == LOOP

    def test_report_times_cycles_against_the_clock(self, linux):
        megahertz = re.search(r"(\d+) MHz", linux.check("pmuctl report"))[1]
        assert int(megahertz) == pytest.approx(1000, rel=0.01)

    def test_the_divider_is_seen_with_either_access(self, linux):
        linux.check("meddle divide 1; insmod /pmuboot.ko")
        for level in ("full", "read"):
            linux.check(f"pmuctl access {level}")
            assert column(doctor(linux), "divider") == [64]
            assert "the core's" in linux.run("pmuctl run --verbose true").stderr
        refused = linux.run("pmuctl access off; pmuctl run true; s=$?; pmuctl access full; exit $s")
        assert_refused(refused, "pmuctl access full", NOT_SERVED)
        linux.check("rmmod pmuboot; meddle divide 0")


def test_under_the_monitor_a_core_with_no_pmu_is_not_put_down_to_the_image():
    machine = Virt(image("qemu-a53"), cpu="cortex-a53,pmu=off", cores=1)
    with machine.boot(ARM64, tools(ARM64), append=QUICK) as linux:
        (core,) = doctor(linux)["cores"]
        assert "no PMU" in core["cause"] and "--" not in core["cause"]
        assert "pmu=on" in core["remedy"] and "modprobe" not in core["remedy"]
        assert "no PMU" in linux.check("pmuctl report")


class TestNoPmu:
    """RAM that Linux is not given stands in for the memory-mapped PMUs of cores 0 and 1."""

    ROM = 0x5800_0000
    EDPRSR = 0x314

    @classmethod
    def blocks(cls, core):
        debug = cls.ROM + 0x1000 + core * 0x2000
        return debug, debug + 0x1000

    @classmethod
    def coresight(cls):
        memory = bytearray(0x5000)

        def put(base, registers):
            for offset, value in registers.items():
                struct.pack_into("<I", memory, base - cls.ROM + offset, value)

        def cidr(kind):
            return {0xFF0: 0x0D, 0xFF4: kind, 0xFF8: 0x05, 0xFFC: 0xB1}

        put(cls.ROM, cidr(0x10) | {4 * n: 0x1003 + 0x1000 * n for n in range(4)})
        for core in range(2):
            debug, pmu = cls.blocks(core)
            identity = cidr(0x90) | {0xFA8: 0x8000_0000 | core}
            put(debug, identity | {0xFCC: 0x15, 0xFBC: 0x4770_6A15, cls.EDPRSR: 1})
            put(pmu, identity | {0xFCC: 0x16, 0xFBC: 0x4770_2A16, 0xE00: 1, 0xE04: 1})
            put(pmu, {0xC00: 1 << 31, 0xF8: 7 + core, 0xFC: 1, 0x400: 0x08, 0: 500 + core})
        path = scratch("coresight.bin")
        path.write_bytes(memory)
        return path

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(cpu="cortex-a53,pmu=off", cores=2)
        boot = ["-kernel", ARM64.image, "-initrd", initramfs(ARM64, files() | module_file())]
        boot += ["-append", command_line(extra="mem=256M"), *load(cls.coresight(), cls.ROM)]
        with Linux(machine.start(*boot)) as linux:
            yield linux

    def test_everything_says_that_there_is_no_pmu(self, linux):
        assert all("no PMU" in cause for cause in column(doctor(linux), "cause"))
        assert_refused(linux.run("pmuctl read"), "no PMU")
        assert_refused(linux.run("pmuctl run true"), "pmu=on", NOT_SERVED)
        assert doctor(linux)["source"] is None
        assert linux.run("insmod /pmuboot.ko").status != 0
        assert "no PMU" in linux.check("dmesg | grep pmuboot:")

    def test_mmio_reads_cores_found_in_a_rom_table_or_named_by_the_user(self, linux):
        shown = linux.check(f"pmuctl read --mmio --rom {self.ROM:#x}").splitlines()
        assert [line.split() for line in shown[1:]] == [
            ["cpu", "state", "cycles", "0:INST_RETIRED"],
            ["0", "running", str(2**32 + 7), "500"],
            ["1", "running", str(2**32 + 8), "501"],
        ]
        named = "pmuctl read --mmio --blocks {:#x}:{:#x}".format(*self.blocks(1))
        assert linux.check(f"{named} --cpu 1").split()[-1] == "501"
        assert_refused(linux.run(f"{named} --cpu 0"), "none of the PMUs")

    def test_mmio_refuses_what_it_cannot_trust_or_reach(self, linux):
        debug, pmu = self.blocks(0)
        read = "pmuctl read --mmio"
        assert_refused(linux.run(f"{read} --rom {self.ROM:#x}", "nobody"), "needs root")
        assert_refused(linux.run(f"{read} --rom {debug:#x}"), "no CoreSight ROM table")
        assert_refused(linux.run(f"{read} --blocks {pmu:#x}:{debug:#x}"), "no ARMv8 debug block")
        assert_refused(linux.run(f"{read} --rom 0x41000000"), "cannot reach")
        assert_refused(linux.run(f"{read} --rom 0x70000000"), "bus error")
        linux.check(f"devmem {debug + self.EDPRSR} 32 0")
        assert_refused(linux.run(f"{read} --rom {self.ROM:#x}"), "cpu0: the core is powered down")
        linux.check(f"devmem {debug + self.EDPRSR} 32 1")


@pytest.mark.parametrize(("emulator", "build"), [("aarch64", "aarch64"), ("arm", "armv7")])
def test_under_qemu_user_no_firmware_is_blamed(emulator, build):
    pmuctl = [f"qemu-{emulator}", shipped(f"{build}/pmuctl")]
    diagnosed, refused = (
        run(*pmuctl, *words, check=False) for words in (["doctor"], ["run", "true"])
    )
    assert "qemu-user" in diagnosed.stdout and "install" not in diagnosed.stdout
    assert_refused(Result(refused.returncode, "", refused.stderr), "pmuboot exec", NOT_SERVED)


@pytest.mark.parametrize(("build", "arch"), [("aarch64", None), ("armv7", "v7"), ("armv6", "v6")])
def test_each_build_is_static_and_holds_no_code_for_a_later_core(build, arch):
    described = run("aarch64-linux-gnu-readelf", "-lA", shipped(f"{build}/pmuctl")).stdout
    assert "LOAD" in described and "INTERP" not in described
    assert re.findall(r"Tag_CPU_arch: (v\d)", described) == ([arch] if arch else [])
