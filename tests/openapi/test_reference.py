"""docs/reference.md, and the tool that writes its tables."""

import pytest

from tests.support.daemon import ROOT
from tools.reference import rewritten


@pytest.fixture
def catalogue(cpu):
    return cpu.get("/v1/ops").json()


def test_the_reference_is_up_to_date(catalogue, with_surf):
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    assert page == rewritten(page, catalogue), "run `make docs`"


def test_blocks_are_replaced_and_prose_is_kept(catalogue):
    page = rewritten("Before.\n<!-- registry: blur -->\nStale.\n<!-- end -->\nAfter.\n", catalogue)
    assert page.startswith("Before.\n<!-- registry: blur -->\n")
    assert "| `sigma` | number, 0 to 250 | `1` |" in page
    assert "<!-- end -->\nAfter.\n" in page
    assert "Stale." not in page


def test_an_operation_without_a_block_gets_a_section(catalogue):
    page = rewritten("", catalogue)
    assert all(f"\n## {op['name']}\n" in page for op in catalogue["ops"])
    assert "| `regions[].area` | `integer` |" in page
    assert rewritten(page, catalogue) == page


@pytest.mark.parametrize(("names", "why"), [("nothing", "has no nothing"), ("blur crop", "differ")])
def test_a_wrong_block_is_refused(catalogue, names, why):
    with pytest.raises(ValueError, match=why):
        rewritten(f"<!-- registry: {names} -->\n<!-- end -->\n", catalogue)
