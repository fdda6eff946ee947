"""Cells that are oblong, and cells that are quartered."""

import base64
from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest

from tests.support.mosaics import cell_patches, costs, tile_patches

from .images import assert_problem, assert_same, decoded, noise, pixels, png
from .test_mosaic import PICTURE, both_ways, crops, flat, packed, placement, stocked


def made(daemon, picture, **arguments):
    """The mosaic, and its result."""
    reply = daemon.op("mosaic", png(picture), embed="png", **arguments)
    assert reply.status == 200, reply.body
    url = reply.json()["image"]["url"]
    return decoded(base64.b64decode(url.split(",")[1])), reply.json()["result"]


def under(image, cell):
    return image[cell["y"] :, cell["x"] :][: cell["height"], : cell["width"]]


def test_oblong_cells_show_and_match_the_middle_of_their_tiles(daemon):
    tiles = crops(30, 24)
    middles = [tile[4:20] for tile in tiles]
    mosaic, result = made(daemon, PICTURE, tiles=packed(tiles), columns=6, tile_size="24x16")
    assert (result["rows"], result["tile_size"], result["tile_height"]) == (6, 24, 16)
    assert mosaic.shape == (96, 144, 3)
    best = both_ways(PICTURE, middles, 6, 6)[..., 0].argmin(1)
    assert [cell["tile"] - 1 for cell in result["cells"]] == best.tolist()
    for cell in result["cells"]:
        assert_same(under(mosaic, cell), middles[cell["tile"] - 1])


def test_a_square_library_is_cropped_to_each_cell(daemon):
    """Tiles of 8 by 8 flat patches lose nothing to being matched by those."""
    tiles = [tile.repeat(3, 0).repeat(3, 1) for tile in noise((20, 8, 8, 3))]
    arguments = {"library": stocked(daemon, tiles), "columns": 5, "rows": 4}
    for size, part in (("12x8", np.s_[4:20]), ("6x12", np.s_[:, 6:18]), ("12", np.s_[:])):
        mosaic, result = made(daemon, PICTURE, tile_size=size, **arguments)
        table = both_ways(PICTURE, [tile[part] for tile in tiles], 5, 4)
        assert [cell["cost"] for cell in result["cells"]] == table.min((1, 2)).tolist()
        for cell in result["cells"]:
            tile = tiles[cell["tile"] - 1][part]
            half = cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            assert_same(under(mosaic, cell), half)


def test_cover_allows_for_the_cells_proportions(daemon):
    shape = {"tiles": packed(crops(9)), "columns": 4, "rows": 2, "tile_size": "4x8", "overlay": 1}
    covering = pixels(daemon.op("mosaic", png(PICTURE), fit="cover", **shape))
    assert_same(covering, pixels(daemon.op("mosaic", png(PICTURE[:, 33:164]), **shape)))


def quarters(image, x, y, side, depth):
    part = image[y : y + side, x : x + side]
    if depth == 0 or tile_patches([part], 4)[0].var((0, 1)).mean() <= 16**2:
        return [(y, x, side)]
    half = side // 2
    corners = [(x + i, y + j) for i in (0, half) for j in (0, half)]
    return [cell for at in corners for cell in quarters(image, *at, half, depth - 1)]


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_detailed_cells_are_quartered_and_get_their_cheapest_tiles(daemon, depth):
    image, tiles = PICTURE[:128, :192], crops(25, 32)
    mosaic, result = made(daemon, image, tiles=packed(tiles), columns=6, subdivide=depth, flip=True)
    corners = [(x, y) for x in range(0, 192, 32) for y in range(0, 128, 32)]
    expected = sorted(cell for at in corners for cell in quarters(image, *at, 32, depth))
    assert [(cell["y"], cell["x"], cell["width"]) for cell in result["cells"]] == expected
    assert {side for _, _, side in expected} == {32 >> level for level in range(depth + 1)}
    ways = [tile[:, ::step] for tile in tiles for step in (1, -1)]
    patches = np.vstack([cell_patches(under(image, cell), 1, 1, 4) for cell in result["cells"]])
    best = costs(patches, tile_patches(ways, 4)).argmin(1)
    for cell, way in zip(result["cells"], best, strict=True):
        assert 2 * (cell["tile"] - 1) + cell["flipped"] == way
        tile = cv2.resize(ways[way], (cell["width"], cell["height"]), interpolation=cv2.INTER_AREA)
        assert cv2.absdiff(under(mosaic, cell), tile).max() <= 1


def test_uneven_quarters_and_their_gaps_cover_the_mosaic(daemon):
    colours = noise((12, 3)) // 2
    shape = {"columns": 5, "tile_size": "27x19", "subdivide": 2, "gap": 2}
    mosaic, result = made(daemon, PICTURE, tiles=packed(map(flat, colours)), **shape)
    expected, covered = np.full_like(mosaic, 255), np.zeros(np.add(mosaic.shape[:2], 2))
    for cell in result["cells"]:
        under(expected, cell)[:] = colours[cell["tile"] - 1]
        under(covered, cell | {"width": cell["width"] + 2, "height": cell["height"] + 2})[:] += 1
    assert_same(mosaic, expected)
    assert (covered == 1).all()


@pytest.mark.parametrize(("count", "limits"), [(9, {}), (40, {"min_uses": 2, "max_uses": 9})])
def test_quartered_cells_keep_the_limits(daemon, count, limits):
    shape = {"columns": 6, "tile_size": 8, "subdivide": 2, "min_distance": 2}
    cells = made(daemon, PICTURE, tiles=packed(crops(count)), **shape, **limits)[1]["cells"]
    for a, b in combinations(cells, 2):
        if (a["tile"], a["width"]) == (b["tile"], b["width"]):
            assert max(abs(a["x"] - b["x"]), abs(a["y"] - b["y"])) > 2 * a["width"]
    uses = Counter(cell["tile"] for cell in cells).values()
    assert len(uses) == count
    assert limits.get("min_uses", 0) <= min(uses) <= max(uses) <= limits.get("max_uses", 999)


def test_limits_count_the_cells_that_are_made(cpu):
    shape = {"columns": 2, "rows": 2, "subdivide": 1}
    assert placement(cpu, flat(9), crops(4), max_uses=1, **shape)[0].size == 4
    for picture, arguments, *problem in (
        (PICTURE, {"max_uses": 1}, 422, "too_few_tiles", "16 cells"),
        (flat(9), {"min_uses": 2}, 422, "mismatched_inputs", "there are at most 4"),
        (PICTURE, {"tile_size": "9x3", "gap": 2}, 400, "bad_parameter", "4 or more"),
        (PICTURE, {"columns": 513, "rows": 512}, 413, "image_too_large", "262144 cells"),
    ):
        reply = cpu.op("mosaic", png(picture), tiles=packed(crops(4)), **shape | arguments)
        assert_problem(reply, *problem)
