"""The installed man pages."""

import re

import pytest

from tests.packaging.shell import run

PAGES = ["man1/smalti.1", "man3/libsmalti.3", "man8/smaltid.8"]


def rendered(prefix, page):
    """On one line, and without the overstrikes that make it bold."""
    text = run("mandoc", "-Tascii", prefix / "share/man" / page)
    return " ".join(re.sub(".\b", "", text).split())


@pytest.mark.parametrize("page", PAGES)
def test_a_page_renders_without_warnings(prefix, page):
    assert "SEE ALSO" in rendered(prefix, page)
    assert run("mandoc", "-Tlint", "-Wwarning", prefix / "share/man" / page) == ""
    assert run("groff", "-man", "-Tutf8", "-ww", "-z", prefix / "share/man" / page) == ""


def test_the_daemons_page_has_every_option_and_default(prefix):
    page, usage = rendered(prefix, "man8/smaltid.8"), run(prefix / "bin/smaltid", "--help")
    assert set(re.findall(r"--[a-z-]+", page)) == set(re.findall(r"--[a-z-]+", usage))
    settings = re.findall(r"(--.*?) +\(SMALTI_\w+; (default \S+)\)\n +(.*)", usage)
    assert len(settings) == usage.count("; default ") > 0
    for flag, default, description in settings:
        assert f"{flag} ({default}) {description.replace('`', '')}" in page
