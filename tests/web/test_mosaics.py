"""Making libraries, and looking into a mosaic."""

import re
import zipfile
from urllib.parse import quote

import numpy as np
import pytest

from tests.web.driver import encoded, expect, flat, pixels_of

RED, BLUE = (220, 20, 20), (20, 20, 220)
ODD_NAME = "<script>'blue' & \"co\".png"


@pytest.fixture
def folder(tmp_path):
    """More files than a browser lists, and the page sends, at a time."""
    root = tmp_path / f"{tmp_path.name} #1?"
    (root / "inner").mkdir(parents=True)
    for level in range(103):
        (root / f"{level}.png").write_bytes(flat(level, 4, 4))
    (root / "red.png").write_bytes(flat(RED))
    (root / "inner" / ODD_NAME).write_bytes(flat(BLUE))
    (root / "notes.txt").write_text("not a picture")
    return root


def confirm_upload(ui, summary):
    ui.button("Add tiles").click()
    expect(ui.page.locator("#upload-status")).to_have_text(summary)
    ui.press("Done")


def test_a_dropped_folder_makes_a_mosaic_whose_tiles_are_named(ui, cpu, folder):
    ui.give("image", encoded(np.repeat([[RED, BLUE]], 40, axis=0).repeat(40, axis=1)))
    ui.drop(ui.page.locator("#view"), folder)
    expect(ui.page.get_by_label("Name", exact=True)).to_have_value(folder.name)
    confirm_upload(ui, "Added 105 tiles. Skipped 1 file:")
    expect(ui.page.locator("#upload-skipped")).to_contain_text("notes.txt")
    assert cpu.get(f"/v1/libraries/{quote(folder.name)}").json()["tiles"] == 105

    ui.set(0, columns=4, min_distance=0)
    ui.view("After")
    card = ui.page.locator("#tile")
    ui.page.mouse.click(*ui.point(0.6, 0.75))
    expect(card.locator("b")).to_have_text(f"{folder.name}/inner/{ODD_NAME}")
    expect(card).to_contain_text("used 4 timesColumn 3, row 2")
    expect(card.locator("canvas")).to_have_attribute("width", "40")
    read = "(canvas) => [...canvas.getContext('2d').getImageData(9, 9, 1, 1).data]"
    assert card.locator("canvas").evaluate(read) == [*BLUE, 255]

    for key in ("+", "+", "ArrowLeft"):
        ui.page.keyboard.press(key)
    expect(card.locator("b")).to_have_text(f"{folder.name}/red.png")
    ui.page.keyboard.press("Escape")
    expect(card).to_be_hidden()
    ui.page.keyboard.press("Enter")
    expect(card).to_contain_text("Column 2, row 2")


def test_libraries_are_made_of_a_picked_folder_or_an_archive_and_deleted(ui, cpu, folder):
    ui.give("image", flat(RED, 64, 4))
    ui.choose("mosaic", min_distance=0)
    with ui.page.expect_file_chooser() as picker:
        ui.button("Folder").click()
    picker.value.set_files(folder / "inner")
    confirm_upload(ui, "Added 1 tile.")
    expect(ui.step(0).get_by_label("library", exact=True)).to_have_value("inner")
    ui.set(0, blend=0)
    ui.view("After")
    assert ui.colour() == BLUE

    with zipfile.ZipFile(folder / "reds.zip", "w") as archive:
        archive.writestr("red.png", flat(RED))
    ui.drop(ui.page.locator("#view"), folder / "reds.zip")
    confirm_upload(ui, "Added 1 tile.")
    assert ui.colour() == RED

    ui.page.once("dialog", lambda dialog: dialog.accept())
    ui.press("Delete this library")
    expect(ui.notice).to_contain_text("Choose a library")
    assert cpu.get("/v1/libraries/reds").status == 404


@pytest.mark.parametrize("way", ["dropped", "picked"])
def test_what_is_hidden_in_a_folder_is_skipped_and_counted(ui, tmp_path, way):
    root = tmp_path / f".{way}"  # hidden too, but the user chose it
    hidden = [".trashed-1.png", "in/.b.png", ".thumbnails/c.png", ".thumbnails/large/d.png"]
    for level, name in enumerate(["a.png", *hidden]):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(flat(level))
    (root / "empty.png").touch()
    ui.give("image", flat(RED, 64, 1))
    ui.choose("mosaic")

    def offer(path):
        if way == "dropped":
            ui.drop(ui.page.locator("#view"), path)
            return
        with ui.page.expect_file_chooser() as picker:
            ui.button("Folder").click()
        picker.value.set_files(path)

    offer(root / "in")
    expect(ui.notice).to_have_text("There is nothing to add. Skipping 1 file (hidden).")
    offer(root)
    expect(ui.page.locator("#upload-status")).to_have_text(
        re.compile(r"^1 file, \d+ bytes. Skipping 3 files and 1 folder \(empty, hidden\)")
    )
    confirm_upload(ui, "Added 1 tile. Skipped 3 files and 1 folder:")
    expect(ui.page.locator("#upload-skipped")).to_contain_text(f".{way}/.thumbnails/ hidden")


def test_a_dropped_folder_adds_to_the_users_steps(ui, tmp_path):
    (tmp_path / "blue.png").write_bytes(flat(BLUE))
    ui.give("image", flat(RED, 64, 2))
    ui.choose("invert")
    ui.add("flip")
    ui.drop(ui.page.locator("#view"), tmp_path)
    ui.page.get_by_label("Tile size").fill("30x20")
    confirm_upload(ui, "Added 1 tile.")
    expect(ui.fact("mosaic tile_height")).to_have_text("22")
    expect(ui.page.locator(".step .op")).to_have_text(["invert", "flip", "mosaic"])
    expect(ui.fact("mosaic tiles_used")).to_have_text("1")

    ui.set(2, min_distance=1, assign="optimal")
    assert ("min_distance" in ui.given(2), ui.notice.text_content()) == (False, "")
    ui.set(2, min_distance=1)
    assert "assign" not in ui.given(2)


def test_one_click_makes_a_library_of_the_samples(ui, cpu):
    for library in cpu.get("/v1/libraries").json()["libraries"]:
        assert cpu.request("DELETE", f"/v1/libraries/{quote(library['name'])}").status == 204
    ui.press("Photomosaic")
    expect(ui.fact("columns")).to_have_text("60")
    expect(ui.page.locator("#upload")).to_be_hidden()
    assert cpu.get("/v1/libraries/sample-crops").json()["tiles"] == 1000
    assert int(ui.fact("tiles_used").inner_text()) > 100


def test_a_pyramid_s_page_opens_from_the_disk_and_shows_names_as_text(ui, browser, tmp_path):
    name = "<img src=x onerror=alert(1)> é.png"
    (tmp_path / "tiles/<").mkdir(parents=True)
    (tmp_path / "tiles/</script>.png").write_bytes(flat(RED))
    (tmp_path / "tiles" / name).write_bytes(flat(BLUE))
    ui.give("image", encoded(np.repeat([[RED, BLUE]], 40, axis=0).repeat(40, axis=1)))
    ui.drop(ui.page.locator("#view"), tmp_path / "tiles")
    confirm_upload(ui, "Added 2 tiles.")
    ui.set(0, columns=16, tile_size=80)
    ui.page.get_by_label("format", exact=True).select_option("dzi")
    with ui.page.expect_download() as download:
        ui.page.locator("#download").click()
    assert download.value.suggested_filename.endswith("-mosaic.zip")
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(tmp_path / "site")

    with browser.new_page(viewport={"width": 400, "height": 200}) as page:
        page.goto((tmp_path / "site/index.html").as_uri())
        for x, text in ((90, "tiles/</script>.png"), (310, f"tiles/{name}")):
            page.mouse.move(x, 40)
            expect(page.get_by_role("status")).to_have_text(text)
        with page.expect_request_finished(lambda request: "mosaic_files/11/" in request.url):
            page.mouse.wheel(0, -900)
        assert np.abs(pixels_of(page.screenshot())[5, 5, :3] - np.array(BLUE)).max() <= 3
