"""The commands of docs/recipes.md give its pictures, and those are right."""

import io
import json
import shutil
import subprocess
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.conftest import lacking
from tests.support.daemon import ROOT, SAMPLES, environment
from tests.support.pictures import are_the_defects
from tests.support.recipes import cook

from .images import COFFEE, assert_same, decoded


def as_pictured(daemon, name, folder):
    file = cook(daemon, name, folder)
    assert_same(decoded(file), decoded((ROOT / "docs/recipes" / name).read_bytes()))
    return file


def boxes(daemon, name, folder):
    as_pictured(daemon, name, folder)
    regions = json.loads(cook(daemon, name, folder, "json"))["result"]["regions"]
    return [(r["x"], r["y"], r["width"], r["height"]) for r in regions]


def test_changes(daemon, tmp_path):
    button, number = boxes(daemon, "changes.png", tmp_path)
    assert button == (497, 301, 123, 43)
    assert np.abs(np.subtract(number, (298, 144, 24, 18))).max() <= 3


@pytest.mark.large
def test_defects(daemon, tmp_path):
    regions = json.loads(cook(daemon, "defects.png", tmp_path, "json"))["result"]["regions"]
    assert are_the_defects(regions)
    drawn, part = (
        decoded(cook(daemon, "defects.png", tmp_path)),
        decoded((SAMPLES / "recipes/part.jpg").read_bytes()),
    )
    assert cv2.connectedComponents((drawn != part).any(axis=2).astype(np.uint8))[0] == 1 + len(
        regions
    )


def test_overlay(daemon, tmp_path):
    red = (decoded(as_pictured(daemon, "overlay.png", tmp_path)) == (255, 0, 0)).all(axis=2)
    assert red[304:341, 500:617].mean() > 0.8 and red[144:162, 298:322].any()
    red[304:341, 500:617] = red[144:162, 298:322] = False
    assert not red.any()


def assert_cells(cells):
    expected = [
        (42 + 213 * column, 82 + 55 * row, 211, 53) for row in range(6) for column in range(3)
    ]
    boxes = [(cell["x"], cell["y"], cell["width"], cell["height"]) for cell in cells]
    assert np.abs(np.subtract(boxes, expected)).max() <= 2


def test_scan(daemon, tmp_path):
    with zipfile.ZipFile(io.BytesIO(cook(daemon, "scan.zip", tmp_path))) as files:
        page, report = Image.open(files.open("page.tif")), json.load(files.open("result.json"))
        assert (page.mode, page.size, page.info["dpi"]) == ("1", (720, 440), (150, 150))
    assert report["steps"][0]["result"]["angle"] == pytest.approx(2.4, abs=0.1)
    assert_cells(sorted(report["result"]["regions"], key=lambda cell: (cell["y"] // 55, cell["x"])))


def test_the_javascript_example(cpu):
    if not shutil.which("node"):
        lacking("Node is not installed", "SMALTI_REQUIRE_TOOLS")
    command = ["node", ROOT / "client/examples/table_cells.mjs", SAMPLES / "recipes/crooked.jpg"]
    rows = subprocess.check_output(command, env=environment({"SMALTI_URL": cpu.url})).splitlines()
    assert len(rows) == 6
    assert_cells([cell for row in rows for cell in json.loads(row)])


def test_lines(daemon, tmp_path):
    ink = decoded(as_pictured(daemon, "lines.png", tmp_path)) > 0
    grid = np.zeros(ink.shape, np.uint8)
    grid[80:411:55, 40:680] = grid[80:411, 40:680:213] = 1
    assert ink[grid > 0].mean() > 0.99
    assert not ink[cv2.dilate(grid, np.ones((5, 5))) == 0].any()


def test_clean(daemon, tmp_path):
    ink = decoded(as_pictured(daemon, "clean.png", tmp_path)) == 0
    for row in range(6):
        assert not ink[128 + 55 * row : 148 + 55 * row].any()
        assert all(0.03 < ink[94 + 55 * row :][:26, x : x + 60].mean() < 0.5 for x in (54, 480))


def test_thumbnail(daemon, tmp_path):
    small = Image.open(io.BytesIO(as_pictured(daemon, "thumbnail.jpg", tmp_path)))
    seen = ImageCms.profileToProfile(
        small, io.BytesIO(small.info["icc_profile"]), ImageCms.createProfile("sRGB")
    )
    expected = np.asarray(Image.open(io.BytesIO(COFFEE)).resize((320, 213), Image.LANCZOS))
    assert cv2.PSNR(np.asarray(seen), expected) > 29
    assert np.abs(np.mean(seen, (0, 1)) - expected.mean((0, 1))).max() < 1.5


def test_thumbnails(daemon, tmp_path):
    with zipfile.ZipFile(io.BytesIO(cook(daemon, "thumbnails.zip", tmp_path))) as files:
        *pictures, report = files.namelist()
        sizes = {name: Image.open(files.open(name)).size for name in pictures}
    assert sizes == {"large.jpg": (480, 320), "medium.webp": (240, 160), "icon.png": (64, 64)}
    assert report == "result.json"
