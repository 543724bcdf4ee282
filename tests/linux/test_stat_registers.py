"""`pmuctl stat` under the monitor, where it reads the core's registers."""

import csv
import json
import re
import shlex

import pytest

from harness.assets import ARM64, ROOT
from harness.commands import image
from harness.devicetree import POWER_DOWN
from harness.linux import CPUS
from harness.monitor import module_file
from harness.pmuctl import QUICK, assert_refused
from harness.stat import TURNS, beside, files, gate, instructions, on_turn, stat
from harness.virt import Virt

SIGINT, SIGTERM = 130, 143
CLEAN = "0x41 0x8000003f 0x8000000 0x8000011"
"""What `meddle show` prints under an image with `--event 0x11`."""
PROGRAMS = ["pmuctl", "pmuctl-armv7"]
ONCE = "--keep-disturbed"
"""Without icount a busy host can make any run seem disturbed, and so be made again."""


class TestTwoCores:
    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(image("qemu-a53", "--event", "0x11"), cores=2)
        with machine.boot(ARM64, files(ARM64), append=QUICK) as linux:
            yield linux

    def test_stopped_counters_are_started_and_never_measured_as_zero(self, linux):
        linux.check("taskset -c 1 meddle stop")
        assert stat(linux, "-r 2 -- true")["cycles"]["min"] > 0
        assert linux.probe() == ["counting"] * 2

    @pytest.mark.parametrize(
        ("command", "cause"),
        [
            ("meddle stop", "The command itself stops them"),
            ("meddle disable 0x80000000", "The command itself stops them"),
            ("meddle filter 0x80000000", "PMCCFILTR"),
            ("meddle divide 1", "divide-by-64"),
            ("meddle event 0", "programs the PMU itself"),
            ("sh -c 'meddle stop; false'", "failed"),
        ],
    )
    def test_a_command_that_meddles_is_named_and_tidied_up_after(self, linux, command, cause):
        result = linux.run(f"pmuctl stat -r 2 -e r11 -- {command}")
        assert_refused(result, cause)
        assert "pmuctl restart" not in result.stderr
        assert linux.check("taskset -c 1 meddle show") == CLEAN

    def test_borrowed_counters_get_their_events_and_counts_back(self, linux):
        linux.check("pmuctl stat --cpu 0-1 -r 1 -e 0,CPU_CYCLES -- true")
        for cpu in (0, 1):
            shown = linux.check(f"pmuctl read --cpu {cpu}").splitlines()[1:]
            heading, row = (line.split() for line in shown)
            assert (heading[3:5], row[4]) == (["0:CPU_CYCLES", "1:SW_INCR"], "0")

    @pytest.mark.parametrize(("cpus", "numbers"), [("0", [0]), ("0-1", [0, 1])])
    def test_the_command_is_prepared_warmed_up_and_kept_on_its_cores(self, linux, cpus, numbers):
        options = f"{ONCE} --cpu {cpus} -r 3 --warmup 2 --prepare 'echo ready' --show-output"
        result = linux.run(f"pmuctl stat {options} --json -- grep Cpus_allowed_l /proc/self/status")
        shown = re.sub(r"pmuctl: warning: other tasks.*\n", "", result.stderr)
        assert shown.split() == ["ready", "Cpus_allowed_list:", cpus] * 5
        report = json.loads(result.stdout)
        assert (report["cpu"], report["cpus"], report["accepted"]) == (0, numbers, 3)
        assert (report["core"], report["kernel"]) == ("Cortex-A53", linux.check("uname -r"))
        assert (report["source"], report["scope"]) == ("registers", "core")
        settings = {"runs": 3, "warmup": 2, "events": [], "access": "full", "divider": 1}
        assert report["settings"] == settings

    def test_several_cores_are_added_up(self, linux):
        # QEMU's cycles are nanoseconds, on an idle core too.
        report = stat(linux, f"{ONCE} --cpu 0-1 -r 1 --warmup 0 -e r11 -- sleep 0.5")
        assert report["cycles"]["min"] >= 1e9 and report["CPU_CYCLES"]["min"] >= 1e9

    def test_a_real_time_command_is_counted_past_32_bits(self, linux):
        linux.check("echo -1 >/proc/sys/kernel/sched_rt_runtime_us")
        report = stat(linux, f"{ONCE} -r 1 --warmup 0 -e r11 -- work real-time 5", "root")
        assert report["CPU_CYCLES"]["min"] > 5e9

    def test_text_has_a_histogram_and_progress_is_drawn_only_on_a_terminal(self, linux):
        result = linux.run("pmuctl stat -r 5 -- echo noise")
        assert result.stderr == "" and "\nnoise" not in result.stdout
        assert "Source: registers. Counts are per core, not per task" in result.stdout
        assert sum(map(int, re.findall(r"\|[# ]+\| (\d+)", result.stdout))) == 5
        assert "measuring" not in linux.qemu.output
        linux.check(f"TERM=vt100 pmuctl stat {ONCE} -r 5 -- sleep 0.1 2>/dev/console")
        assert re.search(r"measuring +\[=*>? *\] \d/6", linux.qemu.output)

    def test_csv_keeps_any_command_as_text(self, linux):
        linux.check("printf '#!/bin/sh\\n' >/bin/@sum; chmod +x /bin/@sum")
        words = ["@sum", 'a,"b"', "two\nlines"]
        text = linux.check(f"pmuctl stat -r 2 --csv -e Cpu_Cycles -- {shlex.join(words)}")
        rows = list(csv.DictReader(text.splitlines(keepends=True)))
        assert [row["counter"] for row in rows] == ["cycles", "CPU_CYCLES"]
        assert rows[0]["command"].startswith("'") and shlex.split(rows[0]["command"][1:]) == words
        assert (rows[0]["cpu"], rows[0]["source"]) == ("1", "registers")

    def test_a_move_costs_one_sample_even_if_only_a_child_moves(self, linux):
        for action in ["taskset -p 1 $$", "taskset -c 0 work spin 100000000; true"]:
            report = stat(linux, f"{ONCE} -r 4 --warmup 0 -- {on_turn(2, action)}")
            assert (report["accepted"], report["rejected"]) == (3, 1)
            assert [text.split(":")[0] for text in report["rejections"]] == ["migrated"]
        assert_refused(linux.run("pmuctl stat -r 2 -- taskset -c 0 true"), "use --cpu")

    def test_a_busy_task_on_another_core_disturbs_nothing(self, linux):
        with beside(linux, "taskset -c 0 work spin 0"):
            assert stat(linux, "-r 3 -- true")["accepted"] == 3

    @pytest.mark.parametrize("turn", [1, 3])
    def test_after_one_reset_even_in_the_warm_up_no_run_is_trusted(self, linux, turn):
        result = linux.run(f"pmuctl stat -r 3 --warmup 1 -- {on_turn(turn, 'meddle reset')}")
        assert_refused(result, "none of its runs can be trusted")
        assert result.stdout == ""

    def test_a_core_that_goes_offline_ends_stat(self, linux):
        unplug = f"echo 0 >{CPUS}/cpu1/online; echo 1 >{CPUS}/cpu1/online"
        assert_refused(linux.run(f"pmuctl stat -e 0 -- sh -c '{unplug}'"), "moved off cpu1")
        assert linux.check("for cpu in 0 1; do taskset -c $cpu meddle show; done | uniq") == CLEAN

    def test_processes_that_the_command_leaves_are_counted(self, linux):
        command = f"pmuctl stat {ONCE} -r 2 --warmup 0 -- sh -c 'sleep 9999 &'"
        result = linux.run(f"{command} && killall sleep")
        assert result.status == 0 and "left 2 processes running" in result.stderr

    @pytest.mark.parametrize(("name", "status"), [("INT", SIGINT), ("TERM", SIGTERM)])
    def test_a_signal_ends_the_command_and_keeps_the_samples(self, linux, name, status):
        children = "sleep 9999 & (setsid sleep 9999 &)"
        command = on_turn(3, f"{children}; kill -{name} $PPID; sleep 9999; true")
        result = linux.run(f"pmuctl stat {ONCE} --json --cpu 0 -e 0 -r 9 --warmup 0 -- {command}")
        assert (result.status, json.loads(result.stdout)["accepted"]) == (status, 2)
        assert linux.run("pidof sleep").status == 1
        assert linux.check("taskset -c 0 meddle event-of 0") == "0x11"

    @pytest.mark.parametrize(
        ("arguments", "status", "cause"),
        [
            ("stat -- false", 1, '"false" failed (exit status: 1); --ignore-failure'),
            ("stat --ignore-failure -- sh -c 'kill -9 $$'", 1, "SIGKILL"),
            ("stat -- no-such-program", 1, 'cannot run "no-such-program"'),
            ("stat --prepare 'exit 7' -- true", 1, '--prepare "exit 7" failed (exit status: 7)'),
            ("stat --input /missing -- cat", 2, "cannot read /missing: No such file"),
            ("stat --input /tmp -- cat", 2, "is a directory"),
            ("stat -e instructions -- true", 1, "does not implement"),
            ("stat -e L1-dcache-load-misses -- true", 1, "does not implement"),
            ("stat -e nonsense -- true", 2, "pmuctl events"),
            ("stat -e cycles:p -- true", 2, ":u"),
            ("stat -e r400 -- true", 2, "0x3ff"),
            ("stat --cpu 1-2 -- true", 2, "no cpu2: this machine has only cpu0-1"),
            ("stat -r 0 -- true", 2, "--runs"),
            ("stat --json --csv -- true", 2, "cannot be used with"),
            ("stat --limit 3 -- true", 2, "--baseline"),
            ("stat --baseline /etc/passwd --limit -3 -- true", 2, "0 or more"),
            ("stat --baseline /etc/passwd -- true", 2, "/etc/passwd: it is damaged"),
            ("stat", 2, "<COMMAND>"),
        ],
    )
    def test_a_mistake_is_named(self, linux, arguments, status, cause):
        result = linux.run(f"pmuctl {arguments}", "nobody")
        assert_refused(result, cause, status)
        assert result.stdout == ""

    def test_without_proc_other_tasks_cannot_be_ruled_out(self, linux):
        script = (
            "unshare -m sh -c 'umount /proc && pmuctl stat --json -r 1 {} -- /bin/busybox true'"
        )
        assert_refused(linux.run(script.format("")), "without /proc")
        assert json.loads(linux.check(script.format(ONCE)))["disturbed"] is None

    def test_events_lists_this_cores_names(self, linux):
        listed = linux.check("pmuctl events", "nobody")
        assert listed.startswith("Cortex-A53 (cpu0-1)")
        assert re.search(
            r"^0x04 +L1D_CACHE +cache-references,L1-dcache-loads", listed, re.MULTILINE
        )


class TestExactCounts:
    """Under icount an instruction is one cycle and one nanosecond, and a sleep takes no time."""

    NO_POWER_DOWN = f"{CPUS}/cpu0/cpuidle/state1/disable"

    @pytest.fixture(scope="class")
    @classmethod
    def linux(cls):
        machine = Virt(image("qemu-a53"), cores=1, icount=True)
        tree = machine.device_tree()
        tree.add_idle_states(POWER_DOWN)
        released = {"/released.json": ROOT / "tests/support/fixtures/stat/0.1.1.json"}
        with machine.boot(ARM64, files(ARM64) | module_file() | released, tree=tree) as linux:
            linux.check(f"echo 1 >{cls.NO_POWER_DOWN}")
            yield linux

    def extra_turns_cost(self, linux, options=""):
        """For each counter, what TURNS more turns of a two-instruction loop add."""
        short, long = (
            stat(linux, f"-r 5 {options} -- work spin {turns}")["results"]
            for turns in (TURNS, 2 * TURNS)
        )
        return [b["min"] - a["min"] for a, b in zip(short, long, strict=True)]

    def test_cycles_and_instructions_are_right(self, linux):
        costs = self.extra_turns_cost(linux, "-e instructions")
        assert costs == [pytest.approx(2 * TURNS, rel=0.05)] * 2

    def test_modes_divide_a_count_and_more_events_than_counters_take_passes(self, linux):
        events = "instructions,r08:u,Inst_Retired:k,r11,cycles:u,cycles:k,0,8"
        report = stat(linux, f"-r 3 -e {events} -- work spin {TURNS}")
        assert (report["passes"], report["accepted"], report["disturbed"]) == (2, 6, 0)
        assert [len(series["samples"]) for series in report["results"]] == [6] + [3] * 7
        whole, user, kernel = (report[f"INST_RETIRED{m}"]["min"] for m in ("", ":u", ":k"))
        assert user == pytest.approx(2 * TURNS, rel=0.02)
        assert user + kernel == pytest.approx(whole, rel=0.01) and kernel > 100_000
        ratios = {ratio["numerator"]: ratio["value"] for ratio in report["ratios"]}
        ones = {f"INST_RETIRED{modes}": pytest.approx(1, rel=0.05) for modes in ("", ":u", ":k")}
        assert ratios == ones

    @pytest.mark.parametrize("user", ["nobody", "root"])
    @pytest.mark.parametrize(
        ("neighbour", "turns"),
        [
            ("light 200", 200_000),
            ("light 1000", 2 * TURNS),
            ("light 9000", TURNS),
            ("spin 0", TURNS),
        ],
    )
    def test_beside_any_task_the_count_is_right_or_refused(self, linux, user, neighbour, turns):
        arguments = f"-r 5 -- work spin {turns}"
        quiet = instructions(linux, arguments)
        with beside(linux, f"work {neighbour}"):
            result = linux.run(f"pmuctl stat --json -e instructions:u {arguments}", user)
        if result.status == 0:
            assert json.loads(result.stdout)["results"][1]["max"] == pytest.approx(quiet, rel=0.01)
        else:
            assert_refused(result, "other tasks ran on the core")

    @pytest.mark.parametrize("turns", [1, 200_000, 5 * TURNS])
    def test_a_task_that_a_container_hides_is_in_no_count_either(self, linux, turns):
        arguments, contained = f"-r 5 -- work spin {turns}", "unshare -pf --mount-proc pmuctl"
        quiet = instructions(linux, arguments, "root", contained)
        with beside(linux, "work light 200"):
            assert instructions(linux, arguments, "root", contained) == pytest.approx(
                quiet, rel=0.01
            )

    def test_disturbed_runs_are_kept_only_on_request_and_children_disturb_nothing(self, linux):
        alone = stat(linux, f"-r 2 -- work family {TURNS}")
        assert (alone["disturbed"], alone["rejected"]) == (0, 0)
        command = f"-r 2 -- work spin {TURNS}"
        with beside(linux, "work light 200"):
            assert_refused(linux.run(f"pmuctl stat {command}", "nobody"), "--keep-disturbed")
            kept = stat(linux, f"--keep-disturbed -e instructions:u {command}")
        assert kept["disturbed"] == 2 and kept["INST_RETIRED:u"]["min"] > 2.1 * TURNS

    def test_root_can_gate_beside_a_busy_task(self, linux):
        assert gate(linux, 3, "root") == ([0] * 3, [3] * 2)

    def test_feeding_and_draining_the_command_add_next_to_nothing(self, linux):
        linux.check("seq 30000 >/tmp/lines")
        named = instructions(linux, "-r 3 -- wc /tmp/lines")
        piped = instructions(linux, "-r 3 -- wc", program="cat /tmp/lines | pmuctl")
        assert piped == pytest.approx(named, rel=0.01)
        drained = instructions(linux, "-r 3 -- work print 20000")
        shown = instructions(linux, "-r 3 --show-output -- work print 20000 2>/tmp/shown")
        assert drained == pytest.approx(shown, rel=0.02)

    def test_a_report_of_the_last_release_is_a_baseline(self, linux):
        command = "pmuctl stat --json -e instructions:u --baseline /released.json --limit 50 --"
        same = linux.run(f"{command} meddle spin {TURNS}")
        user = json.loads(same.stdout)["comparison"]["counters"][1]
        assert same.status == 0 and abs(user["change"]) < 1
        assert linux.run(f"{command} meddle spin {3 * TURNS}").status == 3

    def test_a_filter_that_was_left_on_is_not_measured_through(self, linux):
        clean = stat(linux, "-r 3 -- true")["cycles"]["min"]
        result = linux.run("meddle filter 0x80000000; pmuctl stat --json -r 3 -- true")
        assert json.loads(result.stdout)["results"][0]["min"] == pytest.approx(clean, rel=0.1)
        assert "PMCCFILTR" in result.stderr

    @pytest.mark.parametrize("program", PROGRAMS)
    def test_a_reset_is_seen_though_the_run_would_outgrow_a_young_counter(self, linux, program):
        command = f"meddle spin-from-zero {20 * TURNS}"
        result = linux.run(f"meddle reset; {program} stat -r 1 --warmup 0 -- {command}")
        assert_refused(result, "programs the PMU itself")

    def test_a_power_down_costs_no_sample(self, linux):
        nap = f"echo 0 >{self.NO_POWER_DOWN}; sleep 0.05; echo 1 >{self.NO_POWER_DOWN}"
        report = stat(linux, f"-r 2 --warmup 0 -- {on_turn(2, nap)}", "root")
        assert linux.idle_entries(1) > [0]
        assert (report["accepted"], report["rejected"]) == (2, 0)

    @pytest.mark.parametrize("program", PROGRAMS)
    def test_counts_go_past_32_bits(self, linux, program):
        linux.check("meddle preset 0xFFFFFF00")
        report = stat(linux, "-r 1 --warmup 0 -e CPU_CYCLES -- sleep 10", program=program)
        expected = [pytest.approx(1e10, rel=0.01)] * 2
        assert [series["min"] for series in report["results"]] == expected

    def test_the_divider_is_scaled_for_with_either_access(self, linux):
        linux.check("meddle divide 1; insmod /pmuboot.ko")
        for level in ("full", "read"):
            linux.check(f"pmuctl access {level}")
            assert self.extra_turns_cost(linux) == [pytest.approx(2 * TURNS, rel=0.05)]
        assert_refused(linux.run("pmuctl stat -e instructions -- true"), "needs full access")
        linux.check("pmuctl access off")
        assert_refused(linux.run("pmuctl stat -- true"), "pmuctl access full")
        linux.check("rmmod pmuboot; meddle divide 0")
