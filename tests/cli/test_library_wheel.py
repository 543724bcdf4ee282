"""The Python package, as pip and a type checker see it on any host."""

import sys

from harness.assets import scratch, shipped
from harness.commands import run
from library import ERROR, from_the_manual, installed_wheel


def python(*arguments, check=True):
    path = f"PYTHONPATH={installed_wheel()}"
    return run("env", path, sys.executable, *arguments, check=check)


def test_one_wheel_holds_the_library_for_each_kind_of_arm_linux():
    assert len(list(shipped("python").iterdir())) == 1
    for name, mark in ("aarch64", "AArch64"), ("armv7", "arch: v7\n"), ("armv6", "arch: v6\n"):
        library = installed_wheel() / f"pmuboot/libpmuboot-{name}.so"
        assert mark in run("readelf", "-hA", library).stdout


def test_the_manuals_example_passes_a_strict_type_check_and_a_mistake_does_not():
    script = scratch("example.py")
    script.write_text(from_the_manual("python") + "sample.cycles.upper()\n")
    checked = python("-m", "mypy", "--strict", "--cache-dir=/dev/null", script, check=False)
    assert '"int" has no attribute "upper"' in checked.stdout and "Found 1 error" in checked.stdout


def test_its_codes_are_the_headers():
    listing = "for n, code in vars(pmuboot.Error).items(): n.isupper() and print(n, code)"
    lines = python("-c", f"import pmuboot\n{listing}").stdout.splitlines()
    assert lines and {(name, int(code)) for name, code in map(str.split, lines)} <= ERROR.items()


def test_on_another_architecture_it_imports_and_says_why_it_cannot_count():
    pretend = "import os, types; os.uname = lambda: types.SimpleNamespace(machine='x86_64')"
    refused = python("-c", f"{pretend}; import pmuboot; pmuboot.Pmu()", check=False)
    assert "pmuboot.Error: no PMU" in refused.stderr
