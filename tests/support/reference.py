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


def describe(line: str, seen: set[str]) -> str:
    """An option on one line, or only its name if the page has described it already."""
    name, _, meaning = re.sub(r"  +", "\t", line.strip(), count=1).partition("\t")
    whole = f"  {name}  {meaning}".rstrip()
    if whole in seen:
        return f"  {name}"
    seen.add(whole)
    return whole


def sections(program: Path) -> Iterator[str]:
    overview = run(program, "-h").stdout
    seen: set[str] = set()
    yield f"## {program.name}\n"
    yield from (f"{line}\n" for line in overview.splitlines() if line.startswith("Exit status"))
    for command in re.findall(r"^  (?!help)([a-z]+)  ", overview, re.M):
        summary, *lines = run(program, command, "-h").stdout.splitlines()
        kept = [
            describe(line, seen) if line.startswith(" ") else line.removeprefix("Usage: ")
            for line in lines
            if line not in ("", "Options:", "Arguments:") and "-h, --help" not in line
        ]
        yield f"### {program.name} {command}\n\n{summary}.\n"
        yield "\n".join(["```text", *kept, "```\n"])


def page() -> str:
    programs = (TARGET / "debug/pmuctl", shipped("pmuboot"))
    return "\n".join([INTRODUCTION, *(part for each in programs for part in sections(each))])


if __name__ == "__main__":
    print(page(), end="")
