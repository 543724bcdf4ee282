"""`pmuctl run` on Debian's unmodified kernels, with no pmuboot firmware."""

import re
import shlex

import pytest

from harness import share
from harness.assets import ARM64, ARM64_BACKPORTS, ARMHF, ROOT, file_with, scratch, shipped
from harness.commands import run
from harness.initramfs import initramfs
from harness.linux import Linux, command_line
from harness.pmuctl import QUICK, assert_refused, doctor
from harness.qemu import Qemu
from harness.readers import KINDS, LOOP, NOT_SERVED, SIGILL, USER_ACCESS, builds, counts, readers
from harness.virt import Virt

SIGKILL = 137
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
YAMA = "/proc/sys/kernel/yama/ptrace_scope"
SUDO = "env SUDO_UID=65534 SUDO_GID=65534 SUDO_USER=nobody"
"""What sudo leaves for the command that it runs as root."""


ONE_MORE = "sh -c 'echo >&3; cat <&4'"
"""For `waiting`: lets the program go on, and lasts until that ends."""


def waiting(command, between):
    """Runs `between` after the first measurement of `kinds follows`, and before its second."""
    return f"""cd $(mktemp -d); mkfifo in out
        {command} follows <in >out & exec 3>in 4<out
        read first <&4; echo $first; {between}
        trap '' PIPE; echo >&3 2>/dev/null; exec 3>&-; cat <&4; wait $!"""


class EveryKind:
    """Root gets direct reads where the kernel has them, and an ordinary user gets traps."""

    kernel, cpu, extra = ARM64, "cortex-a53", staticmethod(dict)

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(cpu=cls.cpu, cores=1, icount=True)
        tree, files = machine.device_tree(), readers(cls.kernel) | cls.extra()
        with machine.boot(cls.kernel, files, tree=tree, append=QUICK) as linux:
            yield linux

    @pytest.mark.parametrize("kind", KINDS)
    def test_it_counts_right_and_dies_without_pmuctl(self, linux, kind):
        for program in builds(self.kernel):
            for user in ["root"] * self.kernel.is_64_bit + ["nobody"]:
                printed = counts(linux, f"pmuctl run {program} {kind}", user)
                assert printed == KINDS[kind], (program, user)
            assert linux.run(f"{program} {kind}", "nobody").status == SIGILL

    def test_counts_never_step_back_amid_signals_and_busy_threads(self, linux):
        assert counts(linux, "pmuctl run kinds-thumb storm", "root") == [1]
        assert linux.probe() == ["fault"]

    def test_one_thread_can_set_up_events_for_another(self, linux):
        assert counts(linux, "pmuctl run kinds-arm delegates") == [LOOP]

    def test_conditions_and_the_divider_hold(self, linux):
        for program in ["kinds-arm", "kinds-thumb"]:
            assert counts(linux, f"pmuctl run {program} conditional", "root") == [1, 1]
            assert counts(linux, f"pmuctl run {program} divides", "root") == [LOOP]

    def test_reads_trap_only_where_they_must(self, linux):
        for program in builds(self.kernel):
            traps = 0 if self.kernel.is_64_bit else 100
            assert counts(linux, f"pmuctl run {program} traps", "root") == [traps], program
        assert counts(linux, "pmuctl run --trap kinds-arm traps", "root") == [100]
        assert counts(linux, "pmuctl run kinds-arm traps") == [100]

    def test_with_no_counter_to_be_had_the_program_is_not_started(self, linux):
        result = linux.run("hinder 7 pmuctl run echo started")
        assert_refused(result, "withheld", NOT_SERVED)
        assert result.stdout == ""

    def test_a_counter_that_is_withheld_later_ends_the_program(self, linux):
        result = linux.run(waiting("pmuctl run --trap kinds-thumb", f"hinder 7 {ONE_MORE}"))
        assert_refused(result, "withheld", NOT_SERVED)
        assert len(result.stdout.split()) == 1

    def test_doctor_leads_with_it(self, linux):
        report = doctor(linux)
        assert (report["ok"], report["source"], report["run"]["refusal"]) == (False, "perf", None)
        text = linux.run("pmuctl doctor", "nobody").stdout
        assert text.startswith("`pmuctl run PROGRAM` works now") and "every process" in text
        assert "| pmuctl run | serves, by traps |" in linux.check("pmuctl report", "nobody")


class EveryArm64Kind(EveryKind):
    def test_beside_a_pinned_event_another_counter_serves(self, linux):
        assert counts(linux, "hinder 1 pmuctl run kinds-arm reads", "root") == [LOOP] * 3

    def test_an_ordinary_user_reads_directly_where_the_sysctl_allows(self, linux):
        linux.check(f"echo 1 >{USER_ACCESS}")
        try:
            assert counts(linux, "pmuctl run kinds-arm64 traps") == [0]
            assert counts(linux, "pmuctl run kinds-arm64 family") == KINDS["family"]
            assert linux.probe() == ["fault"] and linux.check(f"cat {USER_ACCESS}") == "1"
        finally:
            linux.check(f"echo 0 >{USER_ACCESS}")

    def test_counts_go_on_when_direct_reads_are_switched_off(self, linux):
        script = waiting("pmuctl run kinds-arm64", f"cat {USER_ACCESS}; echo 0 >{USER_ACCESS}")
        assert counts(linux, f"{script}; cat {USER_ACCESS}", "root") == [LOOP, 1, 1, LOOP, 0]

    def test_a_direct_reader_that_loses_the_cycle_counter_is_ended(self, linux):
        result = linux.run(
            "cd $(mktemp -d); mkfifo out; pmuctl run kinds-arm64 spins >out & read first <out\n"
            'hinder 1 sh -c "while kill -0 $!; do sleep 0.1; done" 2>/dev/null; wait $!'
        )
        assert_refused(result, "took the cycle counter", NOT_SERVED)
        assert linux.check(f"cat {USER_ACCESS}") == "0"


def guide_blocks(language):
    page = (ROOT / "docs/guide/first-count.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def guide_program():
    program, source = scratch("count"), file_with(guide_blocks("c")[0].encode())
    run("aarch64-linux-gnu-gcc", "-O2", "-o", program, "-x", "c", source)
    return {"/tmp/count": program}


class TestArm64(EveryArm64Kind):
    @staticmethod
    def extra():
        groups = {"/etc/group": "root:x:0:\nnogroup:x:65534:\nvideo:x:44:nobody\n"}
        armv7 = {"/bin/pmuctl-armv7": shipped("armv7/pmuctl")}
        return share.perf() | guide_program() | groups | armv7

    def test_the_guide_comes_out_as_it_says(self, linux):
        steps = re.findall(
            r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(guide_blocks("console")), re.MULTILINE
        )
        steps = [step for step in steps if not step[0].startswith("cc ")]
        assert len(steps) == 3
        for command, shown in steps:
            result = linux.run(f"cd /tmp; {command.replace('sudo', SUDO)}; true")
            words = [re.sub(r"\d+", "N", text) for text in (result.stdout + result.stderr, shown)]
            assert words[0].startswith(words[1].removesuffix("...\n")), result

    def test_libcpucycles_takes_the_cycle_counter(self, linux):
        assert linux.check("pmuctl run cpucycles") == "arm64-pmc counting"
        assert "arm64-pmc" not in linux.check("cpucycles")

    @pytest.mark.parametrize("scope", ["", "-a"])
    def test_beside_perf_stat_both_count_right(self, linux, scope):
        events = "-x, -e cycles:u,instructions:u"
        result = linux.run(f"perf stat {scope} {events} -- pmuctl run kinds-arm64 family")
        assert [int(count) for count in result.stdout.split()] == KINDS["family"]
        totals = [int(line.split(",")[0]) for line in result.stderr.splitlines()]
        assert totals == [pytest.approx(100_000_000, rel=0.05)] * 2

    def test_a_32_bit_pmuctl_serves_32_bit_programs_and_names_the_other(self, linux):
        for kind in ["toggles", "events", "family"]:
            assert counts(linux, f"pmuctl-armv7 run kinds-thumb {kind}", "root") == KINDS[kind]
        assert_refused(linux.run("pmuctl-armv7 run kinds-arm64 reads"), "aarch64 build", SIGKILL)

    def test_a_filter_for_the_kernel_alone_is_not_served_in_silence(self, linux):
        result = linux.run("pmuctl run kinds-arm64 kernel_only")
        assert result.stdout == "0\n" and "only user mode is counted" in result.stderr

    def test_verbose_says_how(self, linux):
        said = linux.run("pmuctl run --verbose kinds-arm64 reads").stderr
        assert "each thread's own" in said and "reads are direct" in said
        said = linux.run("pmuctl run --verbose kinds-arm64 reads", "nobody").stderr
        assert "reads trap" in said and "kernel.perf_user_access=1" in said
        assert counts(linux, "pmuctl run pmuctl run kinds-arm64 reads") == [LOOP] * 3

    @pytest.mark.parametrize(
        "script",
        [
            "RUN printf '[%s]' --verbose -- '' 'a b' -h $(printf '\\377') | od -c",
            "echo in | RUN sh -c 'cat; echo error >&2; echo more >&7; exit 7' 7>&1",
            "RUN sh -c 'kill -USR1 $$'",
            "RUN sh -c 'kill -ILL $$'",
            "RUN ls /proc/self/fd",
            "RUN grep -E '^Sig(Blk|Ign)|^Cpus_allowed:|^NoNewPrivs' /proc/self/status",
            "RUN cat /proc/self/limits",
            "trap '' PIPE HUP ILL; RUN grep SigIgn /proc/self/status",
            "RUN env | grep -v ^_= | sort",
            "RUN sh -c 'echo $$ >/tmp/pid' & wait; [ $! = $(cat /tmp/pid) ]",
            """RUN sh -c 'trap "exit 9" TERM; while sleep 1; do :; done' & sleep 1
               kill $!; wait $!""",
            "RUN yes | head -n 1",
            "said=$(RUN sh -c 'sleep 999999 >/dev/null 2>&1 &' 2>&1); sleep 1; killall sleep",
            """RUN sh -c 'while :; do echo >>/tmp/log; sleep 0.1; done' & sleep 1
               size() { sleep 1; wc -c </tmp/log; }
               grows() { [ $(size) != $(size) ]; echo $?; }
               kill -STOP $!; grows; kill -CONT $!; grows; kill -KILL $!; wait $!""",
        ],
    )
    def test_the_program_behaves_as_it_does_alone(self, linux, script):
        alone, served = (
            linux.run(script.replace("RUN", how), "nobody") for how in ("env", "pmuctl run")
        )
        assert served == alone and "not found" not in alone.stderr

    def test_what_cannot_be_started_is_named(self, linux):
        assert_refused(linux.run("pmuctl run no-such-program"), "no-such-program", 127)
        assert_refused(linux.run("pmuctl run /etc"), "Permission denied", 126)
        assert_refused(linux.run("pmuctl run"), "<PROGRAM>", 2)

    def test_under_sudo_the_program_runs_as_the_caller_on_a_paranoid_kernel(self, linux):
        show = "sh -c 'id; echo $HOME $USER; grep CapEff /proc/self/status; kinds-arm64 traps'"
        result = linux.run(
            f"echo 3 >{PARANOID}; {SUDO} pmuctl run {show}; cat {PARANOID}; echo 2 >{PARANOID}"
        )
        assert result.stdout.splitlines() == [
            "uid=65534(nobody) gid=65534(nogroup) groups=44(video),65534(nogroup)",
            "/tmp nobody",
            "CapEff:\t0000000000000000",
            "0",
            "3",
        ]
        for uid in ["4294967295", "nobody", ""]:
            assert_refused(
                linux.run(f"{SUDO} SUDO_UID={uid} pmuctl run id"), "SUDO_UID", NOT_SERVED
            )

    def test_a_set_user_id_copy_runs_nothing(self, linux):
        linux.check("cp /bin/pmuctl /bin/copy; chmod u+s /bin/copy")
        assert_refused(linux.run("copy run id", "nobody"), "set-user-ID", NOT_SERVED)
        linux.check("rm /bin/copy")

    @pytest.mark.parametrize(("file", "value"), [(PARANOID, 3), (YAMA, 2)])
    def test_a_setting_that_forbids_it_is_named_with_the_command_that_mends_it(
        self, linux, file, value
    ):
        linux.check(f"echo {value} >{file}")
        result = linux.run("pmuctl run kinds-arm64 reads", "nobody")
        refusal = doctor(linux)["run"]["refusal"]
        linux.check(
            re.search(r"`sudo (sysctl .*?)`", result.stderr)[1].replace("sysctl", "sysctl -w")
        )
        assert_refused(result, f"{file.split('/')[-1]} is {value}", NOT_SERVED)
        assert refusal["cause"] in result.stderr and refusal["remedy"] in result.stderr
        assert counts(linux, "pmuctl run kinds-arm64 family") == KINDS["family"]

    @pytest.mark.parametrize("call", ["perf", "ptrace"])
    def test_a_container_that_forbids_a_call_is_named(self, linux, call):
        result = linux.run(f"hinder {call} pmuctl run kinds-arm64 reads", "nobody")
        assert_refused(result, f"container's, forbids {call}", NOT_SERVED)
        assert "--cap-add" in result.stderr

    def test_it_serves_the_first_process_of_a_container(self, linux):
        inside = "unshare -pf --mount-proc pmuctl run kinds-arm64 family"
        assert counts(linux, inside, "root") == KINDS["family"]
        assert linux.check(f"cat {USER_ACCESS}") == "0"


class TestNewerArm64(EveryArm64Kind):
    """With PMUv3p5, where perf can move an event off the cycle counter."""

    kernel, cpu = ARM64_BACKPORTS, "max,pauth=off,sve=off"


class TestArmhf(EveryKind):
    kernel, cpu = ARMHF, "cortex-a15"


class TestTwoCores:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        with Virt(cores=2).boot(ARM64, readers(ARM64), append=QUICK) as linux:
            yield linux

    @pytest.mark.parametrize("setting", ["0", "1"])
    def test_it_leaves_the_machine_as_it_found_it_even_if_killed(self, linux, setting):
        linux.check(f"echo {setting} >{USER_ACCESS}")
        assert counts(linux, "pmuctl run kinds-arm64 wanders", "root") == [1] * 4
        assert linux.probe() == ["fault"] * 2
        killed = linux.run(
            "cd $(mktemp -d); mkfifo out\n"
            "setsid pmuctl run kinds-arm64 spins >out & read first <out\n"
            f"taskset -p 1 $! >/dev/null; taskset -p 2 $! >/dev/null; cat {USER_ACCESS}\n"
            f"kill -KILL -$!; wait $!; echo $?; cat {USER_ACCESS}"
        )
        assert killed.stdout.split() == ["1", "137", setting]
        assert linux.probe() == ["fault"] * 2

    def test_a_core_that_another_left_frozen_gives_no_frozen_count(self, linux):
        reader = shlex.quote("probe cycles | grep -c frozen; pmuctl run kinds-arm64 wanders")
        script = waiting("taskset 2 pmuctl run kinds-arm64", f"taskset 2 sh -c {reader} >&5")
        assert linux.check(f"exec 5>&1; ({script}) >/dev/null").split()[1:] == ["1"] * 4

    def test_in_a_container_doctor_blames_no_firmware(self, linux):
        """Like lxcfs, this one shows its only core as cpu0."""
        inside = """mount -t cgroup -o cpuset none /mnt; mkdir -p /mnt/one; cd /mnt/one
            echo 1 >cpuset.cpus; echo 0 >cpuset.mems; echo $$ >tasks
            echo 0 >/tmp/online; mount --bind /tmp/online /sys/devices/system/cpu/online
            mount -t tmpfs none /sys/firmware; container=lxc pmuctl doctor"""
        text = linux.run(f"mkdir -p /mnt; unshare -m sh -c {shlex.quote(inside)}").stdout
        assert "works now" in text and "cpu1: user access is off" in text and "host" in text
        assert "Only cpu1" in text and "cpu0" not in text and "no sign of pmuboot" not in text


def test_on_two_kinds_of_core_a_thread_has_one_count():
    machine = Virt(cores=2)
    tree = machine.device_tree()
    tree.split_pmu("cortex-a53", "cortex-a72")
    with machine.boot(ARM64, readers(ARM64), tree=tree, append=QUICK) as linux:
        result = linux.run("pmuctl run --verbose kinds-arm64 wanders")
        assert result.stdout.split() == ["1"] * 4 and "several kinds of core" in result.stderr


class TestNoModeFilter:
    """A Cortex-A8 counts the kernel too."""

    @staticmethod
    def boot(*more):
        boot = ["-kernel", ARMHF.image, "-dtb", ARMHF.dtb("sun4i-a10-cubieboard.dtb")]
        boot += ["-initrd", initramfs(ARMHF, readers(ARMHF)), "-append", command_line("ttyS0")]
        return Linux(Qemu("-M", "cubieboard", *boot, *more, arch="arm", backports=True))

    def test_a_traps_cost_is_taken_off(self):
        with self.boot("-icount", "shift=0,sleep=off") as linux:
            assert_refused(linux.run("pmuctl run true", "nobody"), "paranoid=1", NOT_SERVED)
            # An interrupt may fall into one of the three.
            middle = sorted(counts(linux, "pmuctl run kinds-arm reads", "root"))[1]
            assert middle == pytest.approx(1000, abs=300)

    def test_on_a_beaglebone_still_events_are_put_down_to_the_debug_clock(self):
        """Without icount, QEMU's instruction count stays at 0, as a BeagleBone's does."""
        with self.boot() as linux:
            linux.check(
                "printf 'ti,am335x-bone\\0ti,am33xx\\0' >/tmp/compatible\n"
                "mount --bind /tmp/compatible /sys/firmware/devicetree/base/compatible"
            )
            result = linux.run("pmuctl run kinds-arm instructions")
            assert_refused(result, "debug clock", NOT_SERVED)
            assert result.stdout == "" and "sudo pmuboot install" in result.stderr
            assert "debug clock" in doctor(linux, "root")["run"]["events_refusal"]["cause"]
            # Cycles are still served. They follow the host's clock here, so any value may come.
            assert len(counts(linux, "pmuctl run kinds-arm reads", "root")) == 3
