"""A poster's mosaic: every tile in it, a crop to the grid, an overlay, and gaps."""

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import linear_sum_assignment

from .images import assert_problem, assert_same, pixels, png
from .test_mosaic import PICTURE, assert_within_limits, both_ways, crops, packed, placement


@pytest.mark.parametrize(
    ("count", "least", "most", "metric"),
    [
        (40, 1, None, "lab"),
        (60, 1, None, "rgb"),
        (12, 3, 7, "euclidean"),
        (25, 2, 3, "lab"),
        (1, 5, None, "lab"),
    ],
)
def test_min_uses_is_exact_under_optimal(daemon, count, least, most, metric):
    image, tiles = PICTURE.copy(), crops(count)
    image[:50] = (90, 140, 230)
    shape = {"columns": 10, "rows": 6, "cuts": 2, "metric": metric, "flip": True}
    limits = {"min_uses": least} | ({"max_uses": most} if most else {})
    ids, prices, flips = placement(daemon, image, tiles, **shape, **limits, assign="optimal")
    table = both_ways(image, tiles, **shape)
    owed, rest = (table.min(2).repeat(uses, 1) for uses in (least, (most or 60) - least))
    chosen = linear_sum_assignment(np.hstack([owed - 10**9, rest]))
    assert prices.sum() == np.hstack([owed, rest])[chosen].sum()
    assert_same(prices, table[np.arange(60), ids, flips.astype(int)])
    assert np.bincount(ids, minlength=count).min() >= least
    assert_within_limits(ids, 10, most or 60, 0)


@pytest.mark.parametrize(
    ("count", "least", "distance"), [(40, 1, 0), (120, 1, 3), (30, 4, 0), (30, 3, 2), (50, 2, 3)]
)
def test_min_uses_is_kept_under_greedy(daemon, count, least, distance):
    ids = placement(
        daemon, PICTURE, crops(count), columns=12, rows=10, min_uses=least, min_distance=distance
    )[0]
    assert np.bincount(ids, minlength=count).min() >= least
    assert_within_limits(ids, 12, 120, distance)


def test_min_uses_that_cannot_be_met_is_refused(cpu):
    request = {"image": png(PICTURE), "tiles": packed(crops(10)), "columns": 5, "rows": 5}
    assert_problem(
        cpu.op("mosaic", **request, min_uses=3), 422, "mismatched_inputs", "need 30 cells"
    )
    assert_problem(
        cpu.op("mosaic", **request, min_uses=2, max_uses=1), 400, "bad_parameter", "max_uses"
    )


def laid(daemon, picture=PICTURE, **arguments):
    grid = {"columns": 4, "rows": 4, "tile_size": 8}
    return pixels(daemon.op("mosaic", png(picture), tiles=packed(crops(20)), **grid, **arguments))


def test_gaps_between_oblong_cells_keep_the_pictures_proportions(daemon):
    request = {"tiles": packed(crops(4)), "columns": 10, "tile_size": "12x4", "gap": 6}
    assert pixels(daemon.op("mosaic", png(PICTURE[:99, :99]), **request)).shape[:2] == (174, 174)


def test_cover_crops_the_picture_to_the_grid(daemon):
    assert_same(
        laid(daemon, fit="cover", overlay=0.5), laid(daemon, PICTURE[:, 33:164], overlay=0.5)
    )


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_the_overlay_is_pillows_blend(daemon, scale):
    small = Image.fromarray(PICTURE).resize((32, 32), Image.BILINEAR)
    expected = Image.blend(Image.fromarray(laid(daemon)), small, 0.3)
    assert np.abs(laid(daemon, PICTURE * scale, overlay=0.3) - np.asarray(expected, int)).max() <= 2


@pytest.mark.parametrize("colour", ["102030", "10203000"])
def test_gaps_lie_between_the_cells(daemon, colour):
    spread, inside = laid(daemon, gap=3, background=colour), np.arange(41) % 11 < 8
    assert_same(spread[inside][:, inside, :3], laid(daemon))
    assert (spread[inside][:, inside, 3:] == 255).all()
    assert (spread[~inside] == list(bytes.fromhex(colour))).all()
    assert (spread[:, ~inside] == list(bytes.fromhex(colour))).all()
