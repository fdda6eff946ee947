"""The download, and the copied code, which is run."""

import json

from tests.support.daemon import SAMPLES
from tests.web.driver import expect, flat, pixels_of

AWKWARD = '-it\'s "a", b;type=c $(d) `e` \\ é!.png'


def test_a_sample_needs_no_file_at_hand(ui, cpu, run_copied):
    ui.page.get_by_label("format", exact=True).select_option("jpeg")
    ui.page.get_by_role("textbox", name="quality").fill("40")
    coffee = (SAMPLES / "coffee.png").read_bytes()
    wanted = cpu.op("open", coffee, element="slash", size=15, format="jpeg", quality=40).body
    assert ui.download() == ("coffee-open.jpg", wanted)
    assert run_copied(ui) == wanted


def test_awkward_names_and_pipelines_survive_the_shell(ui, run_copied, tmp_path):
    (tmp_path / AWKWARD).write_bytes(flat(200))
    ui.give("image", flat(200), AWKWARD)
    ui.choose("erode", element="rect", size="5x3")
    assert (pixels_of(run_copied(ui)) == 200).all()

    ui.add("absdiff", threshold=0.5)
    ui.give("other", flat(50), "shot.png")
    ui.give("mask", flat(1), "shot.png")
    ui.add("regions")
    for namesake in ("other-shot.png", "mask-shot.png"):
        name, file = ui.download(ui.button(namesake))
        (tmp_path / name).write_bytes(file)
    steps = json.loads(run_copied(ui))["steps"]
    assert [step["op"] for step in steps] == ["erode", "absdiff", "regions"]
    assert steps[1]["result"]["max"] == 150


def test_copying_works_without_the_clipboard_api(ui):
    """As on any plain HTTP origin but localhost."""
    ui.page.evaluate("navigator.clipboard.writeText = undefined")
    assert ui.copy("fetch") == ui.page.locator("#code").text_content()
    expect(ui.page.locator("#copy")).to_have_text("Copied")
