"""The system's Chromium, driven by Playwright."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tests.conftest import lacking

DEMAND = "SMALTI_REQUIRE_TOOLS"
PROGRAMS = ["chromium-headless-shell", "chromium", "google-chrome"]  # the quickest first


@contextmanager
def started_playwright() -> Iterator[Any]:
    try:
        from playwright import sync_api
    except ImportError:
        lacking("Playwright is not installed", DEMAND)
    with sync_api.sync_playwright() as playwright:
        yield playwright


def launch_chromium(playwright: Any) -> Any:
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if not program:
        lacking("Chromium is not installed", DEMAND)
    # Without a GPU, Chromium's emulation of one would take most of the tests' time.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
    return playwright.chromium.launch(executable_path=program, args=flags)
