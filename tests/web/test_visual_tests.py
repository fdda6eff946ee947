"""The report of `smalti diff` in a browser, and the example that drives one."""

import shutil
import subprocess
import sys

from tests.client.command import Command, picture
from tests.support.daemon import ROOT, environment
from tests.web.browser import PROGRAMS

NAME = '<img src=x onerror=document.title=1> &amp; "#?%41" é.png'


def test_a_report_opens_from_the_disk_and_shows_names_as_text(cpu, browser, tmp_path):
    picture(tmp_path / "old" / NAME)
    picture(tmp_path / "new" / NAME, 200)
    Command(cpu.url)("diff", "old", "new", "-d", "report", status=1, cwd=tmp_path)
    moved = (tmp_path / "report").rename(tmp_path / "moved")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((moved / "index.html").as_uri())
        assert page.locator("h3").all_text_contents() == [NAME]
        widths = "images => Promise.all(images.map(i => i.decode().then(() => i.naturalWidth)))"
        assert page.locator("img").evaluate_all(widths) == [24] * 3


def test_the_playwright_example(cpu, browser, tmp_path):
    env = environment(
        {"SMALTI_URL": cpu.url, "CHROMIUM": next(filter(None, map(shutil.which, PROGRAMS)))}
    )

    def status(heading, clock):
        (tmp_path / "page.html").write_text(f"<h1>{heading}</h1><p id=clock>{clock}")
        words = [(tmp_path / "page.html").as_uri(), tmp_path / "page.png", "#clock"]
        return subprocess.run(
            [sys.executable, ROOT / "client/examples/visual_test.py", *words], env=env
        ).returncode

    assert [status("Stock", "09:41"), status("Stock", "10:07"), status("Sold", "09:41")] == [
        0,
        0,
        1,
    ]
    assert (tmp_path / "page.changes.png").exists()
