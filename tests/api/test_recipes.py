"""The commands of docs/recipes.md give its pictures, and those are right."""

import io
import json
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.daemon import ROOT
from tests.support.pictures import DEFECTS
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
def test_defects(daemon, tmp_path, with_surf):
    found = sorted(boxes(daemon, "defects.png", tmp_path))
    assert len(found) == len(DEFECTS)
    assert np.abs(np.subtract(found, [(x, y, 10, 10) for x, y in sorted(DEFECTS)])).max() <= 2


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
