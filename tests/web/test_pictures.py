"""Getting pictures into the page, and looking at them."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import SAMPLES
from tests.support.pictures import npy
from tests.web.driver import encoded, expect, flat

RED, GREY, CYAN = (200, 0, 0), (50, 50, 50), (55, 255, 255)


def test_pictures_are_picked_dropped_and_pasted(ui, tmp_path):
    ui.press("cat.jpg")
    ui.expect_size(451, 300)

    (tmp_path / "red.png").write_bytes(flat(RED))
    ui.drop(ui.page.locator("#view"), tmp_path / "red.png")
    ui.expect_size(60, 40)
    assert ui.colour() == RED

    ui.page.evaluate(
        """(bytes) => navigator.clipboard.write([new ClipboardItem(
            {"image/png": new Blob([new Uint8Array(bytes)], {type: "image/png"})})])""",
        list(flat(GREY, 30, 20)),
    )
    ui.page.keyboard.press("Control+V")
    ui.expect_size(30, 20)
    assert ui.colour() == GREY


def test_other_and_mask_go_to_the_operations_that_take_them(ui, tmp_path):
    expect(ui.slot("other")).to_have_count(0)
    for name, colour in (("a.png", RED), ("b.png", GREY)):
        (tmp_path / name).write_bytes(flat(colour))
    ui.drop(ui.page.locator("#view"), tmp_path / "a.png", tmp_path / "b.png")
    expect(ui.slot("other")).to_contain_text("b.pngNot used by these steps")
    ui.choose("absdiff", value=10)
    expect(ui.slot("other")).to_contain_text("Not used")
    assert ui.colour() == (190, 10, 10)
    ui.set(0, value="")
    expect(ui.slot("other")).not_to_contain_text("Not used")
    expect(ui.fact("changed")).to_have_text("2,400")
    assert ui.colour() == (150, 50, 50)

    (tmp_path / "mask.png").write_bytes(encoded(np.tile(np.arange(60) < 15, (40, 1)) * 255))
    ui.drop(ui.slot("mask"), tmp_path / "mask.png")
    expect(ui.fact("changed")).to_have_text("600")
    ui.press("Remove mask")
    expect(ui.fact("changed")).to_have_text("2,400")

    ui.choose("invert")
    assert ui.colour() == CYAN
    ui.press("Use the result as image")
    expect(ui.slot("image")).to_contain_text("a-invert.png")
    assert ui.colour() == RED


def test_the_daemon_converts_what_a_browser_cannot_show(ui):
    ui.choose("invert")
    ui.give("image", flat(RED, kind="TIFF"), "scan.tif")
    assert (ui.colour(0.25), ui.colour(0.75)) == (RED, CYAN)

    ui.choose("erode")
    ui.give("image", npy(np.full((40, 60), 0.2, np.float32)), "depth.npy")
    assert ui.colour(0.25) == ui.colour(0.75) == (51, 51, 51)
    expect(ui.page.locator("#labels")).to_contain_text("After, in 8 bits")
    name, file = ui.download()
    assert (name, np.load(io.BytesIO(file)).dtype) == ("depth-erode.npy", np.float32)


def test_a_picture_is_turned_as_the_daemon_turns_it(ui):
    exif = Image.Exif()
    exif[0x112] = 6  # a quarter clockwise, which brings the left half to the top
    pixels = np.repeat([[RED, GREY]], 32, axis=0).repeat(32, axis=1)
    files = {kind: encoded(pixels, kind, exif=exif) for kind in ("webp", "jpeg", "png")}
    png = files["png"]
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    files["late.png"] = png[:start] + png[end:-12] + png[start:end] + png[-12:]
    ui.view("Before")
    for kind, file in files.items():
        ui.give("image", file, f"turned.{kind}")
        ui.expect_size(32, 64)
        assert "32 \N{MULTIPLICATION SIGN} 64" in ui.slot("image").inner_text(), kind
        assert ui.colour(0.75, 0.25) == pytest.approx(RED, abs=8), kind


def test_a_bad_file_is_refused_in_the_daemons_words_and_names_stay_text(ui, cpu):
    name = "<img src=x onerror=alert(1)>\"'<script>.png"
    ui.give("image", b"%PDF-1.7 and so on", name)
    expect(ui.notice).to_contain_text(name)
    detail = cpu.op("convert", b"%PDF-1.7 and so on").json()["detail"]
    expect(ui.notice).to_contain_text(detail.replace("`", ""))
    expect(ui.slot("image")).to_contain_text("coffee.png")

    ui.give("image", (SAMPLES / "cat.jpg").read_bytes(), name)
    expect(ui.slot("image")).to_contain_text(name)
    expect(ui.notice).to_be_hidden()
    expect(ui.page.locator("body script, img[src=x]")).to_have_count(0)


def test_before_and_after_are_compared_and_zoomed(ui):
    ui.choose("invert")
    ui.give("image", flat(RED))
    assert (ui.colour(0.45), ui.colour(0.55)) == (RED, CYAN)
    ui.page.mouse.move(*ui.point(0.5, 0.5))
    ui.page.mouse.down()
    ui.page.mouse.move(*ui.point(0.2, 0.5))
    ui.page.mouse.up()
    assert (ui.colour(0.15), ui.colour(0.25)) == (RED, CYAN)

    ui.view("Both")
    assert (ui.colour(panel=0), ui.colour(panel=1)) == (RED, CYAN)
    ui.view("Before")
    assert ui.colour() == RED
    ui.view("After")
    assert ui.colour(0.1) == CYAN

    fitted = ui.page.locator("#zoom").inner_text()
    ui.page.mouse.move(*ui.point(30.5 / 60, 10.5 / 40))
    ui.page.mouse.wheel(0, -400)
    expect(ui.page.locator("#zoom")).not_to_have_text(fitted)
    expect(ui.page.locator("#readout")).to_have_text("x 30, y 10")
    ui.page.get_by_title("Actual size").click()
    assert ui.panel()["width"] == pytest.approx(60, abs=0.1)
    ui.press("Fit")
    expect(ui.page.locator("#zoom")).to_have_text(fitted)
