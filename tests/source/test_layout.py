"""Which way imports run, and what a monitor can be built from."""

import graphlib
import re

import pytest

from harness.assets import ROOT
from harness.commands import run


def expand(tree):
    """`a::{b, c::d}` as ["a", "b"] and ["a", "c", "d"]."""
    tree = re.sub(r"\s+as\s+\w+|\s+", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        flat = ",".join(group[1] + item for item in group[2].split(",") if item)
        tree = tree.replace(group[0], flat, 1)
    return [path.split("::") for path in tree.split(",") if path]


def imports(files):
    """For each module of a crate, the others that it names. Tests are left out."""
    graph = {}
    for module, text in files.items():
        text = re.sub(r"//.*", "", text.partition("#[cfg(test)]\nmod tests {")[0])
        found = re.findall(r"\buse\s+([^;]+);", text)
        found += re.findall(r"\b\w+(?:::\w+)+", re.sub(r"\buse\s+[^;]+;", "", text))
        graph[module] = set()
        for path in (path for tree in found for path in expand(tree)):
            place = () if path[0] == "crate" else module
            if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in files:
                continue
            for name in path:
                if name == "super":
                    place = place[:-1]
                elif (*place, name) in files:
                    place = (*place, name)
                elif name not in ("crate", "self"):
                    break
            graph[module] |= {place} - {module}
    return graph


def circle(files):
    try:
        graphlib.TopologicalSorter(imports(files)).prepare()
    except graphlib.CycleError as error:
        return ["::".join(module) or "crate" for module in error.args[1]]
    return None


PLACES = ("boards/", "crates/*/src", "linux/*/src", "src/*/", "tools/*/src")
SOURCES = sorted(folder for place in PLACES for folder in ROOT.glob(place))


@pytest.mark.parametrize("folder", SOURCES, ids=lambda path: str(path.relative_to(ROOT)))
def test_no_modules_import_each_other(folder):
    files = {}
    for path in folder.rglob("*.rs"):
        module = path.relative_to(folder).with_suffix("").parts
        assert module[-1] != "mod" or "tests" in module
        if not {"tests", "fake", "fuzz"} & set(module):
            module = () if module in (("main",), ("lib",)) else module
            files[module] = path.read_text() + files.get(module, "")
    assert files
    assert circle(files) is None


def test_a_circle_would_be_found():
    files = {(): "", ("a",): "use crate::{b::c::C, d};", ("b",): "", ("d",): ""}
    assert circle(files | {("b", "c"): "use super::super::d::D;"}) is None
    assert set(circle(files | {("b", "c"): "fn f() { crate::a::g() }"})) == {"a", "b::c"}


def test_a_monitor_is_built_from_these_crates_alone():
    tree = ["cargo", "tree", "--manifest-path", ROOT / "Cargo.toml", "-p", "pmuboot-monitor"]
    tree += ["--all-features", "--target=aarch64-unknown-none-softfloat", "--prefix=none"]
    listed = run(*tree, "--edges=normal,no-proc-macro").stdout
    ours = {
        f"pmuboot-{name}" for name in ("monitor", "service", "hal", "registers", "abi", "boards")
    }
    others = {"aarch64-cpu", "tock-registers", "smccc", "thiserror", "crc", "crc-catalog"}
    assert ours <= {line.split()[0] for line in listed.splitlines()} <= ours | others
