"""`pmuctl stat` through perf: on stock kernels, and under a monitor that shares the counters."""

import csv
import re

import pytest

from harness.assets import ARM64, ARM64_BACKPORTS, ARMHF, ROOT
from harness.commands import image
from harness.pmuctl import QUICK, assert_refused, holding
from harness.stat import TURNS, beside, files, gate, instructions, stat
from harness.virt import Virt

PARANOID = "/proc/sys/kernel/perf_event_paranoid"


class TestStockKernel:
    """Under icount an instruction is one cycle. The guest starts with perf_event_paranoid at 2."""

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(cpu="neoverse-n1", cores=1, icount=True)
        with machine.boot(ARM64, files(ARM64), append=QUICK) as linux:
            yield linux

    @pytest.mark.parametrize("program", ["pmuctl", "pmuctl-armv7"])
    def test_every_thread_and_child_is_counted_where_a_raw_read_faults(self, linux, program):
        assert linux.probe() == ["fault"]
        report = stat(linux, f"-r 3 -e instructions:u -- work family {TURNS}", "root", program)
        assert (report["source"], report["scope"], report["accepted"]) == ("perf", "command", 3)
        assert report["INST_RETIRED:u"]["samples"] == [pytest.approx(8 * TURNS, rel=0.01)] * 3
        assert report["cycles"]["min"] > 8.2 * TURNS
        assert linux.probe() == ["fault"]

    def test_an_ordinary_user_gets_user_mode_and_is_told_so(self, linux):
        text = linux.check(f"pmuctl stat -r 2 -e instructions -- work spin {TURNS}", "nobody")
        for name in ("cycles:u", "INST_RETIRED:u"):
            least = int(re.search(rf"^{name} +(\d+)", text, re.MULTILINE)[1])
            assert least == pytest.approx(2 * TURNS, rel=0.01)
        assert "Source: perf" in text and "only (:u)" in text
        kernel = linux.run("pmuctl stat -e instructions:k -- true", "nobody")
        assert_refused(kernel, "perf_event_paranoid=1")

    def test_a_paranoid_kernel_is_named_with_its_remedy(self, linux):
        linux.check(f"echo 3 >{PARANOID}")
        result = linux.run("pmuctl stat -- true", "nobody")
        linux.check(f"echo 2 >{PARANOID}")
        assert_refused(result, "sudo sysctl kernel.perf_event_paranoid=2")

    @pytest.mark.parametrize("neighbour", ["light 200", "spin 0"])
    def test_other_tasks_are_in_no_count(self, linux, neighbour):
        arguments = f"-r 3 -- work spin {TURNS}"
        quiet = instructions(linux, arguments)
        with beside(linux, f"work {neighbour}"):
            assert instructions(linux, arguments) == pytest.approx(quiet, rel=0.001)

    def test_the_gate_passes_the_same_program_and_stops_a_slower_one(self, linux):
        assert gate(linux, 20, "nobody") == ([0] * 20, [3] * 2)

    def test_a_comparison_shows_its_interval_and_names_what_differs(self, linux):
        linux.check(
            f"pmuctl stat --json -e instructions:u -- work spin {TURNS} >/tmp/base.json\n"
            "sed 's/Neoverse N1/Cortex-A76/' /tmp/base.json >/tmp/other.json\n"
            "head -c 700 /tmp/base.json >/tmp/cut.json"
        )
        command = "pmuctl stat {} --baseline /tmp/{}.json -- work spin 1020000"
        within = linux.run(command.format("-e instructions:u --limit 3", "base"))
        line = r"^INST_RETIRED:u +\d+ +\d+ +\+[12]\.\d\d% +\+[12]\.\d\d% to \+[12]\.\d\d% +more$"
        assert (within.status, within.stderr) == (0, "")
        assert re.search(line, within.stdout, re.MULTILINE)
        past = linux.run(command.format("-e instructions:u --limit 1% --csv", "base"))
        assert_refused(past, "INST_RETIRED:u is past the limit of 1%", 3)
        assert list(csv.DictReader(past.stdout.splitlines()))[1]["verdict"] == "past the limit"
        other = linux.run(command.format("", "other"))
        assert "core was Cortex-A76" in other.stderr and "event list was" in other.stderr
        assert_refused(linux.run(command.format("", "cut")), "damaged", 2)

    def test_every_run_gets_the_input_in_the_form_that_it_came(self, linux):
        linux.check("seq 20000 >/tmp/lines")
        measure = "pmuctl stat -r 2 --show-output"
        show = "-- sh -c '[ -p /proc/self/fd/0 ] && echo pipe || echo file; wc -l'"
        for command, form in [
            (f"{measure} {show} </tmp/lines", "file"),
            (f"{measure} --input /tmp/lines {show}", "file"),
            (f"{measure} --input /tmp/made --prepare 'seq 20000 >/tmp/made' {show}", "file"),
            (f"seq 20000 | {measure} {show}", "pipe"),
        ]:
            assert linux.run(command).stderr.split() == [form, "20000"] * 3, command
        loop = "seq 3 | while read n; do pmuctl stat -r 1 -- true >/dev/null; echo $n; done"
        assert linux.check(loop).split() == ["1", "2", "3"]

    def test_a_status_may_be_an_answer_and_preparing_is_not_counted(self, linux):
        report = stat(linux, "-r 2 --ignore-failure -- grep absent /etc/passwd")
        assert report["exit_statuses"] == {"1": 2}
        prepared = instructions(linux, f"-r 2 --prepare 'work spin {TURNS}' -- true")
        assert prepared == instructions(linux, "-r 2 -- true")

    def test_a_counter_that_another_user_of_perf_holds_costs_a_pass(self, linux):
        command = f"-r 2 -e r08,r08:u,r08:k,r11,r11:u,r11:k -- work spin {TURNS}"
        assert stat(linux, command, "root")["passes"] == 1
        with holding(linux, "perf-instructions", cpu=0):
            report = stat(linux, command, "root")
        assert (report["passes"], report["rejected"]) == (2, 0)
        assert report["INST_RETIRED:u"]["min"] == pytest.approx(2 * TURNS, rel=0.01)

    def test_what_perf_would_count_as_nothing_is_refused(self, linux):
        assert_refused(linux.run("pmuctl stat -e cache-misses -- true"), "does not implement")
        present = linux.check("pmuctl events | grep -v 'not on this machine'", "nobody")
        assert " instructions " in present and "cache-misses" not in present
        linux.check("cp /bin/work /bin/privileged; chmod u+s /bin/privileged")
        result = linux.run(f"pmuctl stat -r 2 -- privileged spin {TURNS}", "nobody")
        assert_refused(result, "set-user-ID")

    def test_topdown_falls_back_on_stalls_of_which_qemu_has_none(self, linux):
        report = stat(linux, "-r 2 --topdown -- true")
        assert report["settings"]["events"] == ["STALL_FRONTEND:u", "STALL_BACKEND:u"]
        shares = [(share["name"], share["percent"]) for share in report["topdown"]]
        assert shares == [("frontend stalled", 0), ("backend stalled", 0)]

    def test_the_readmes_command_counts_what_it_says(self, linux):
        (command,) = re.findall(r"^sudo (pmuctl stat .*)", (ROOT / "README.md").read_text(), re.M)
        rows = re.findall(r"^(\w+) +[1-9]\d{4}", linux.check(command), re.M)
        assert rows == ["cycles", "INST_RETIRED"]

    def test_the_guides_commands_work(self, linux):
        page = (ROOT / "docs/guide/measure.md").read_text()
        blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
        commands = "".join(block for block in blocks if "pmuctl stat" in block)
        printed = linux.check(f"cd $(mktemp -d)\n{commands.replace('100000', '1000')}", "nobody")
        assert printed.count("Source: perf") == commands.count("pmuctl stat") - 1 > 3
        assert "no change" in printed


# Under icount, QEMU does not boot the armhf kernel on two cores.
@pytest.mark.parametrize(("kernel", "last"), [(ARM64_BACKPORTS, 1), (ARMHF, 0)], ids=str)
def test_other_kernels_count_a_command_on_each_of_its_cores(kernel, last):
    cpu = "cortex-a57" if kernel.is_64_bit else "cortex-a15"
    machine = Virt(cpu=cpu, cores=last + 1, icount=True)
    with machine.boot(kernel, files(kernel), tree=machine.device_tree(), append=QUICK) as linux:
        assert set(linux.probe()) == {"fault"}
        both = f"sh -c 'for cpu in 0 {last}; do taskset -c $cpu work spin {5 * TURNS}; done'"
        report = stat(linux, f"--cpu 0-{last} -r 3 -e instructions:u -- {both}", "root")
        assert (report["source"], report["cpus"][-1], report["accepted"]) == ("perf", last, 3)
        assert report["INST_RETIRED:u"]["min"] == pytest.approx(20 * TURNS, rel=0.05)
        assert_refused(linux.run("pmuctl stat --topdown -- true"), "has none")


class TestSharingMonitor:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        wrapped = image("armv8-el2", "--share", "--next", ARM64.image)
        machine = Virt(cores=1, icount=True, newer=True)
        with machine.boot(ARM64, files(ARM64), image=wrapped, append=QUICK) as linux:
            yield linux

    def test_perf_serves_whoever_may_use_all_of_it_and_raw_reads_go_on(self, linux):
        for user, source in [("root", "perf"), ("nobody", "registers")]:
            report = stat(linux, f"-r 3 -e instructions:u -- work spin {TURNS}", user)
            assert report["source"] == source
            assert report["INST_RETIRED:u"]["median"] == pytest.approx(2 * TURNS, rel=0.02)
            assert linux.probe() == ["counting"]

    def test_a_counter_that_is_lent_to_perf_gives_no_sample_from_the_registers(self, linux):
        with holding(linux, "perf-instructions", cpu=0):
            assert_refused(linux.run("pmuctl stat -r 2 -e instructions -- true", "nobody"), "perf")
            assert stat(linux, f"-r 2 -- work spin {TURNS}")["cycles"]["min"] > 2 * TURNS
            counted = instructions(linux, f"-r 2 -- work spin {TURNS}", "root")
            assert counted == pytest.approx(2 * TURNS, rel=0.01)

    def test_a_filter_that_perf_sets_inside_a_run_hides_none_of_it(self, linux):
        filtered, plain = (
            stat(linux, f"-r 5 -- meddle {action} 1")["cycles"]["min"]
            for action in ("perf-user-cycles", "spin")
        )
        assert filtered > plain
