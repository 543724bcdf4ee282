"""Every link in the manual, and every page that the code names, leads somewhere."""

import re

import pytest

from harness.assets import ROOT
from harness.commands import run

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "packaging/README.md"])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the project, as its file and its anchor."""
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def broken(page):
    return [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_its_links_lead_somewhere(page):
    assert broken(page) == []


def test_a_broken_link_would_be_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `--try` flag\n[a](#the---try-flag) [b](#gone) [c](gone.md)\n")
    assert broken(page) == ["page.md#gone", "gone.md#"]


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for file, _ in links(page) if file != page}
    assert set(PAGES) - linked <= {ROOT / "README.md"}


def test_the_pages_that_code_names_exist():
    folders = ["bench", "boards", "crates", "linux", "make", "packaging", "src", "tools"]
    found = run("grep", "-rhoIE", r"docs/[a-z0-9/-]+\.md", *(ROOT / name for name in folders))
    assert [name for name in set(found.stdout.split()) if not (ROOT / name).exists()] == []
