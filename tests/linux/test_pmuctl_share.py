"""`pmuctl` and the module beside perf, under a monitor that lends it counters."""

import pytest

from harness.assets import ARM64
from harness.commands import image
from harness.monitor import load_module, module_file
from harness.pmuctl import QUICK, doctor, holding, tools
from harness.virt import Virt


@pytest.fixture(scope="module")
def linux():
    wrapped = image("armv8-el2", "--share", "--next", ARM64.image)
    machine = Virt(cores=1, icount=True, newer=True)
    with machine.boot(ARM64, tools(ARM64) | module_file(), image=wrapped, append=QUICK) as linux:
        yield linux


def test_a_bound_driver_is_no_fault(linux):
    report = doctor(linux)
    assert report["ok"] and report["share"] and report["perf_driver"]
    (core,) = report["cores"]
    assert (core["cause"], core["owner"]) == (None, "the pmuboot monitor")
    (note,) = report["notes"]
    assert "lends counters to perf" in note


def test_lent_event_counters_are_named(linux):
    with holding(linux, "perf-instructions", cpu=0):
        report = doctor(linux, "root")
        (core,) = report["cores"]
        assert core["cause"] is None and core["lent"]["event_counters"] == [0]
        assert "perf holds event counter 0" in core["owner"] and "meddle (pid" in report["notes"][0]
        assert linux.check("pmuctl read").splitlines()[2].split()[3] == "lent"


def test_a_lent_cycle_counter_is_no_fault_whatever_perf_filters(linux):
    for what in ("perf", "perf-kernel-cycles"):
        with holding(linux, what, cpu=0):
            report = doctor(linux)
            assert report["ok"] and report["cores"][0]["lent"]["cycles"]


def test_the_module_changes_the_level_while_perf_counts(linux):
    with holding(linux, "perf-instructions", cpu=0):
        load_module(linux)
        assert linux.check("pmuctl access off") == "cpu0: off"
        assert linux.probe() == ["fault"]
        linux.check("pmuctl access read")
        assert doctor(linux)["cores"][0]["lent"]["event_counters"] == [0]
        linux.check("pmuctl access full; rmmod pmuboot")
        assert linux.probe() == ["counting"]


def test_the_sysctl_is_named_with_a_remedy_that_works(linux):
    assert linux.probe() == ["counting"]
    linux.check("echo 0 >/proc/sys/kernel/perf_user_access")
    (core,) = doctor(linux)["cores"]
    assert "kernel.perf_user_access" in core["cause"] and "perf stat -a" in core["remedy"]
    with holding(linux, "perf", cpu=0):
        pass
    assert linux.probe() == ["counting"]
