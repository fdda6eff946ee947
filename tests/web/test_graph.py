"""Steps that choose their inputs, and the zip of several steps' pictures."""

import io
import json
import re
import zipfile
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from tests.api.images import assert_same, noise
from tests.support.daemon import SAMPLES
from tests.web.driver import encoded, expect, flat, pixels_of

A, B, C = (noise((24, 32, 3), seed=seed) for seed in (1, 2, 3))
SQUARE = np.ones((3, 3), np.uint8)


def downloaded(ui):
    return pixels_of(ui.download()[1])


def unzipped(file):
    archive = zipfile.ZipFile(io.BytesIO(file))
    return {name: archive.read(name) for name in archive.namelist()}


def copied_steps(ui):
    return json.loads(re.search(r"'steps=(.*?)'", ui.page.locator("#code").text_content())[1])


def test_the_tables_lines_are_the_graph_of_the_manual(ui):
    ui.press("Table")
    assert copied_steps(ui) == [
        {"op": "threshold"},
        {"op": "invert", "as": "2-invert"},
        {"op": "open", "element": "hline", "size": 41, "as": "3-open"},
        {"op": "open", "image": "2-invert", "element": "vline", "size": 41},
        {"op": "combine", "other": "3-open"},
    ]
    grey = cv2.cvtColor(pixels_of((SAMPLES / "recipes/table.jpg").read_bytes()), cv2.COLOR_RGB2GRAY)
    _, ink = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    rules, columns = (
        cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for shape in ((1, 41), (41, 1))
    )
    assert_same(downloaded(ui)[..., 0], rules | columns)

    ui.press("Move up", ui.step(3))
    assert [step.get("element") for step in copied_steps(ui)[2:4]] == ["vline", "hline"]
    assert_same(downloaded(ui)[..., 0], rules | columns)


def test_a_graph_stays_valid_as_steps_are_bypassed_moved_changed_and_removed(ui):
    ui.give("image", encoded(A))
    ui.choose("invert")
    ui.add("erode")
    ui.add("combine", mode="subtract")
    ui.connect(2, image="step 1: invert", other="step 2: erode")
    assert_same(downloaded(ui), ~A - cv2.erode(~A, SQUARE))
    ui.press("Bypass", ui.step(0))
    assert_same(downloaded(ui), A - cv2.erode(A, SQUARE))
    ui.press("Bypass", ui.step(0))
    ui.choose("dilate")
    dilated = cv2.dilate(A, SQUARE)
    assert_same(downloaded(ui), dilated - cv2.erode(dilated, SQUARE))
    ui.press("Remove", ui.step(0))
    assert_same(downloaded(ui), A - cv2.erode(A, SQUARE))
    ui.press("Move up", ui.step(1))
    assert copied_steps(ui) == [
        {"op": "combine", "other": "image", "mode": "subtract"},
        {"op": "erode", "image": "image"},
    ]
    assert_same(downloaded(ui), cv2.erode(A, SQUARE))


def test_a_step_takes_any_uploaded_picture_and_before_follows(ui):
    ui.give("image", flat(200))
    ui.choose("invert")
    menu = ui.step(0).get_by_label("image", exact=True)
    expect(menu).to_be_hidden()
    ui.button("Choose the inputs").press("Enter")
    menu.press("End")
    expect(ui.notice).to_contain_text("Choose a picture for picture2")
    expect(menu).to_be_focused()
    ui.give("picture2", flat(30, 50, 20), "<b>second.png")
    expect(menu.locator(":checked")).to_have_text("picture2: <b>second.png")
    expect(ui.slot("image")).to_contain_text("Not used")
    assert (ui.colour(0.25), ui.colour(0.75)) == ((30, 30, 30), (225, 225, 225))
    assert ui.download()[0].endswith("second-invert.png")
    ui.choose("crop", width=40, x=30)
    ui.expect_size(20, 20)


def test_both_compares_like_with_like_and_none_keeps_a_mask_away(ui):
    ui.give("image", encoded(A))
    ui.choose("erode", element="rect", size=3)
    ui.add("absdiff")
    both = ui.page.get_by_role("switch", name="both")
    expect(both).to_have_count(0)
    ui.give("other", encoded(B))
    both.check()
    difference = cv2.absdiff(cv2.erode(A, SQUARE), cv2.erode(B, SQUARE))
    assert_same(downloaded(ui), difference)
    ui.give("mask", encoded((C[..., 0] > 127) * 255))
    assert_same(downloaded(ui), difference * (C[..., :1] > 127))
    ui.connect(1, mask="none")
    assert_same(downloaded(ui), difference)


def test_marks_lie_on_the_picture_that_draw_names(ui):
    photo = np.full((100, 200, 3), (10, 60, 110))
    photo[40:70, 20:60] = 250
    ui.give("image", encoded(photo), "photo.png")
    ui.view("After")
    ui.choose("threshold")
    ui.add("regions")
    assert ui.colour() == (0, 0, 0)
    ui.connect(1, draw="image: photo.png")
    assert ui.colour() == (10, 60, 110)
    assert ui.marks() == pytest.approx((0.1, 0.4, 0.3, 0.7), abs=0.01)
    ui.add("invert")
    assert ui.colour() == (245, 195, 145)
    assert (downloaded(ui) == (0, 95, 255)).all(axis=2).any(), "the daemon's amber box, inverted"


@pytest.mark.usefixtures("with_surf")
def test_matches_are_shown_on_the_pictures_that_were_matched(ui):
    ui.choose("invert")
    ui.add("match")
    ui.give("image", flat(200, 90, 90))
    ui.give("other", flat(50, 90, 90))
    ui.page.get_by_role("switch", name="both").check()
    ui.settle()
    assert (ui.colour(panel=0)[0], ui.colour(panel=1)[0]) == (55, 205)
    ui.connect(1, other="image: picture.png")
    assert (ui.colour(panel=0)[0], ui.colour(panel=1)[0]) == (55, 200)


def test_an_input_with_a_new_name_gets_a_slot_and_a_menu(blank, cpu, tmp_path):
    catalogue = cpu.get("/v1/ops").json()
    weave = cpu.get("/v1/ops/combine").json() | {"name": "weave"}
    weave["inputs"][1]["name"] = "pattern"
    catalogue["ops"].append(weave)
    # The daemon has no such operation, so `combine` works on the parts that the page sends.
    query = urlencode({"steps": '[{"op":"combine","other":"pattern"}]', "format": "png"})
    ui = blank
    ui.page.route("**/v1/ops", lambda route: route.fulfill(json=catalogue))
    ui.page.route(
        "**/v1/ops/weave?*", lambda route: route.continue_(url=f"{cpu.url}/v1/pipeline?{query}")
    )
    ui.visit(cpu.url)
    ui.choose("weave")
    expect(ui.notice).to_contain_text("Choose a picture for pattern")
    for name, pixels in (("a.png", A), ("b.png", B)):
        (tmp_path / name).write_bytes(encoded(pixels))
    ui.drop(ui.page.locator("#view"), tmp_path / "a.png", tmp_path / "b.png")
    ui.expect_size(32, 24)
    assert_same(downloaded(ui), np.maximum(A, B))
    ui.connect(0, pattern="image: a.png")
    assert copied_steps(ui) == [{"op": "weave", "pattern": "image"}]


def test_a_zip_holds_the_chosen_steps_pictures(ui, run_copied, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded(A))
    ui.give("image", encoded(A), "a.png")
    ui.choose("invert")
    ui.add("erode")
    ui.add("dilate")
    ui.connect(2, image="image: a.png")
    expect(ui.page.get_by_role("group", name="Steps in the zip")).to_be_hidden()
    ui.page.get_by_label("format", exact=True).select_option("zip")
    ui.page.get_by_label("pictures", exact=True).select_option("tiff")
    ui.page.get_by_role("switch", name="1-invert").uncheck()
    files = run_copied(ui, unzipped)
    wanted = {"2-erode.tif": cv2.erode(~A, SQUARE), "3-dilate.tif": cv2.dilate(A, SQUARE)}
    assert set(files) == {*wanted, "result.json"}
    for name, pixels in wanted.items():
        assert_same(pixels_of(files[name]), pixels)

    for name in ("2-erode", "3-dilate"):
        ui.page.get_by_role("switch", name=name).uncheck()
    ui.page.locator("#download").click()
    expect(ui.notice).to_contain_text("Choose a step for the zip")
