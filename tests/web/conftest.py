"""The browser, and the daemon whose page it shows."""

import shutil
import subprocess

import pytest

from tests.conftest import lacking
from tests.support.daemon import Daemon
from tests.web.browser import DEMAND, launch_chromium, started_playwright
from tests.web.driver import TIMEOUT, Driver


@pytest.fixture(scope="session")
def cpu():
    """Apart from the other tests' daemon, since the page starts a mosaic with any library."""
    with Daemon("--devices=cpu") as daemon:
        yield daemon


@pytest.fixture(scope="package")
def browser():
    with started_playwright() as started:
        from playwright.sync_api import expect

        expect.set_options(timeout=TIMEOUT)
        yield launch_chromium(started)


@pytest.fixture(scope="package")
def shared_tab(browser):
    """Starting a renderer takes longer than most tests do."""
    return Driver(browser)


@pytest.fixture
def blank(shared_tab):
    """A tab that has yet to visit the page."""
    yield shared_tab
    shared_tab.leave()


@pytest.fixture
def ui(blank, cpu):
    """The page, showing its first example."""
    blank.visit(cpu.url)
    return blank


@pytest.fixture
def phone(browser, cpu):
    tab = Driver(browser, viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    with tab.page.context:
        tab.visit(cpu.url)
        yield tab
        tab.leave()


@pytest.fixture(scope="session")
def node():
    return shutil.which("node") or lacking("Node.js is not installed", DEMAND)


@pytest.fixture
def run_copied(node, tmp_path):
    """Checks that both kinds of code write the file that the download gives, and returns that.

    `read` gives what counts in a file, where its bytes differ from one request to the next.
    """

    def run(ui, read=bytes):
        wanted = read(ui.download()[1])
        for language, command in (("curl", ["sh"]), ("fetch", [node, "--input-type=module"])):
            before = set(tmp_path.iterdir())
            subprocess.run(command, input=ui.copy(language).encode(), cwd=tmp_path, check=True)
            (made,) = (p for p in set(tmp_path.iterdir()) - before if "smalti-" not in p.name)
            assert read(made.read_bytes()) == wanted
            made.unlink()
        return wanted

    return run
