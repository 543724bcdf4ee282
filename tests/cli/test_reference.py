"""The manual's page of commands."""

import reference
from harness.assets import ROOT


def test_it_is_what_the_help_says():
    page = (ROOT / "docs/reference/commands.md").read_text()
    assert page == reference.page(), "run `make reference`"
    for words in ("### pmuctl run", "### pmuboot exec", "--baseline <FILE>"):
        assert words in page
