"""`make reference`: prints docs/reference/commands.md, from the commands' own help."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.assets import TARGET, shipped
from harness.commands import run

INTRODUCTION = """\
# Commands

This page is made from each command's help by `make reference`. An option that several commands
share is described where it first appears.
"""


def body(lines: list[str], seen: set[str]) -> Iterator[str]:
    """A command's help, with only the names of the options that the page has described already."""
    repeated = []
    for line in lines:
        name, *meaning = re.split(r"  +", line.strip(), maxsplit=1)
        option = "  ".join(["", name, *meaning])
        if not line or line.endswith(":") or name == "-h, --help":
            continue
        if not line.startswith(" "):
            yield line.removeprefix("Usage: ")
        elif option in seen:
            repeated.append(name.split()[0])
        else:
            seen.add(option)
            yield option
    if repeated:
        yield "As above: " + ", ".join(repeated)


def sections(program: Path) -> Iterator[str]:
    overview = run(program, "--help").stdout
    seen: set[str] = set()
    yield f"## {program.name}\n"
    yield from (f"{line}\n" for line in overview.splitlines() if line.startswith("Exit status"))
    for command in re.findall(r"^  (?!help)([a-z]+)  ", overview, re.M):
        summary, *lines = run(program, command, "-h").stdout.splitlines()
        yield f"### {program.name} {command}\n\n{summary}.\n"
        yield "\n".join(["```text", *body(lines, seen), "```\n"])


def page() -> str:
    programs = (TARGET / "debug/pmuctl", shipped("pmuboot"))
    return "\n".join([INTRODUCTION, *(part for each in programs for part in sections(each))])


if __name__ == "__main__":
    print(page(), end="")
