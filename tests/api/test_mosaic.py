"""Mosaics against brute force in NumPy, and against SciPy's optimal assignment."""

import base64
import io
import json
import tarfile
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from scipy.optimize import linear_sum_assignment

from tests.support.daemon import Daemon
from tests.support.mosaics import cell_patches, costs, tar_of, tile_patches

from .images import (
    COFFEE,
    ROCKET,
    assert_problem,
    assert_same,
    decoded,
    noise,
    npy,
    pixels,
    png,
    saved,
)

PICTURE = decoded(COFFEE)[::3, ::3][:131, :197]


def crops(count, side=16, seed=0):
    random, sources = (
        np.random.default_rng(seed),
        [decoded(COFFEE)[::2, ::2], decoded(ROCKET)[::2, ::2]],
    )
    corners = random.permutation(150 * 250)[:count]
    return [sources[i % 2][at // 250 :, at % 250 :][:side, :side] for i, at in enumerate(corners)]


def flat(colour, side=8):
    return np.full((side, side, 3), colour, np.uint8)


def packed(tiles):
    """Trailing bytes make equal pictures different files."""
    return tar_of((f"{i}.png", png(tile) + str(i).encode()) for i, tile in enumerate(tiles))


def stocked(daemon, tiles):
    name = uuid.uuid4().hex
    reply = daemon.request("POST", f"/v1/libraries/{name}/tiles", packed(tiles))
    assert reply.json()["added"] == len(tiles)
    return name


def placement(daemon, image, tiles, **arguments):
    """The index of each cell's tile, its cost, and whether it is flipped."""
    reply = daemon.op(
        "mosaic", npy(image), library=stocked(daemon, tiles), format="json", **arguments
    )
    assert reply.status == 200, reply.body
    result = reply.json()["result"]
    ids, prices, flips = (
        np.array([cell[key] for cell in result["cells"]]) for key in ("tile", "cost", "flipped")
    )
    assert [cell["name"] for cell in result["cells"]] == [f"{id - 1}.png" for id in ids]
    assert (result["total_cost"], result["tiles_used"]) == (prices.sum(), len(set(ids)))
    assert len(ids) == result["columns"] * result["rows"]
    return ids - 1, prices, flips


def both_ways(image, tiles, columns, rows, cuts=4, metric="lab", flip=False):
    """Costs by cell, tile and way round."""
    cells, patches = cell_patches(image, columns, rows, cuts), tile_patches(tiles, cuts)
    return np.dstack(
        [costs(cells, way, metric) for way in (patches, patches[:, :, ::-1])[: 1 + flip]]
    )


def assert_within_limits(ids, columns, max_uses, min_distance):
    assert max(Counter(ids).values()) <= max_uses
    y, x = np.divmod(np.arange(len(ids)), columns)
    apart = np.maximum(abs(x[:, None] - x), abs(y[:, None] - y))
    assert not ((ids[:, None] == ids) & (apart > 0) & (apart <= min_distance)).any()


@pytest.mark.parametrize("metric", ["lab", "rgb", "euclidean"])
@pytest.mark.parametrize("cuts", range(1, 9))
def test_each_cell_gets_its_cheapest_tile(daemon, metric, cuts):
    tiles, flip = crops(67, 13, seed=cuts), cuts % 2 == 0
    tiles += tiles[:20]
    shape = {"columns": 11, "rows": 7, "cuts": cuts, "metric": metric, "flip": flip}
    table = both_ways(PICTURE, tiles, **shape).reshape(77, -1)
    ids, prices, flips = placement(daemon, PICTURE, tiles, **shape)
    assert_same(ids * (1 + flip) + flips, table.argmin(1))
    assert_same(prices, table.min(1))


@pytest.mark.parametrize("metric", ["lab", "rgb", "euclidean"])
def test_the_largest_costs(daemon, metric):
    image = np.hstack([flat(0), flat(255)])
    for tiles in ([flat(0)], [flat(255)]):
        shape = {"columns": 2, "rows": 1, "cuts": 8, "metric": metric}
        assert_same(
            placement(daemon, image, tiles, **shape)[1], both_ways(image, tiles, **shape).ravel()
        )


@pytest.mark.large
def test_a_gpu_s_approximate_roots_are_exact_for_every_distance(gpu):
    a, b = np.triu_indices(256)
    squares = (a * a + b * b)[:, None] + np.arange(256) ** 2
    values, at = np.unique(squares, return_index=True)
    colours = np.resize(np.uint8([a[at // 256], b[at // 256], at % 256]).T, (400, 400, 3))
    shape = {"columns": 400, "rows": 400, "cuts": 1, "metric": "euclidean"}
    prices = placement(gpu, colours, [flat(0)], **shape)[1]
    assert_same(prices[: len(values)], np.sqrt(values).astype(np.int64))


def test_many_tiles(daemon):
    tiles = list(noise((1500, 2, 2, 3)))
    shape = {"columns": 23, "rows": 13, "cuts": 2, "metric": "rgb", "flip": True}
    ids, _, flips = placement(daemon, PICTURE, tiles, **shape)
    assert_same(2 * ids + flips, both_ways(PICTURE, tiles, **shape).reshape(299, -1).argmin(1))


@pytest.mark.parametrize("cuts", [5, 8])
def test_euclidean_rules_out_no_tile_that_wins_by_rounding(daemon, cuts):
    """Among near copies, what the roots and the means lose to rounding decides."""
    random = np.random.default_rng(cuts)
    image = np.hstack([flat(100, cuts), 100 + noise((cuts, 2 * cuts, 3)) % 3])
    shifts = random.integers(98, 104, (4200, 1, 1, 3)) + (
        random.random((4200, cuts, cuts, 3)) < 0.3
    )
    tiles = list(shifts.astype(np.uint8))
    shape = {"columns": 3, "rows": 1, "cuts": cuts, "metric": "euclidean", "flip": True}
    ids, _, flips = placement(daemon, image, tiles, **shape)
    assert_same(2 * ids + flips, both_ways(image, tiles, **shape).reshape(3, -1).argmin(1))


def test_min_distance_is_kept_among_very_many_pairs(cpu):
    """They are too many for a bit each."""
    shape = {"columns": 4096, "rows": 1, "cuts": 1, "metric": "rgb", "min_distance": 9}
    ids = placement(cpu, PICTURE, list(noise((8200, 1, 1, 3))), **shape)[0]
    assert all((ids[step:] != ids[:-step]).all() for step in range(1, 10))


@pytest.mark.parametrize(("columns", "rows"), [(1, 1), (7, 5), (90, 3)])
def test_patches_large_and_smaller_than_a_pixel(daemon, columns, rows):
    tiles = [*crops(5), flat(99, 1), noise((2, 2, 3))]
    for cuts in (1, 3):
        shape = {"columns": columns, "rows": rows, "cuts": cuts}
        assert_same(
            placement(daemon, PICTURE, tiles, **shape)[1],
            both_ways(PICTURE, tiles, **shape).min((1, 2)),
        )


@pytest.mark.parametrize(
    ("max_uses", "min_distance"), [(1, 0), (2, 0), (999, 1), (999, 3), (3, 2), (999, 50)]
)
def test_greedy_places_the_best_match_first(daemon, max_uses, min_distance):
    """The order of the cells is the daemon's to choose, so there must be no ties."""
    image, tiles = noise((24, 40, 3), seed=1) // 2 + 64, list(noise((90, 4, 4, 3)))
    shape = {"columns": 10, "rows": 6, "metric": "rgb", "flip": True}
    table = both_ways(image, tiles, **shape).min(2)
    expected = np.full(60, -1)
    for cell, tile in zip(*np.unravel_index(table.argsort(None), table.shape), strict=True):
        uses = np.flatnonzero(expected == tile)
        apart = np.maximum(abs(uses % 10 - cell % 10), abs(uses // 10 - cell // 10))
        if expected[cell] < 0 and len(uses) < max_uses and (apart > min_distance).all():
            expected[cell] = tile
    ids, prices, _ = placement(
        daemon, image, tiles, **shape, max_uses=max_uses, min_distance=min_distance
    )
    assert_same(ids, expected)
    assert_same(prices, table[np.arange(60), ids])


def test_the_bottom_of_a_flat_picture_gets_no_leftovers(daemon):
    tiles = [flat(level, 1) for level in range(256)]
    ids, _, _ = placement(daemon, flat(0, 16), tiles, columns=16, cuts=1, max_uses=1)
    assert sorted(ids) == list(range(256))
    assert abs(ids[:128].mean() - ids[128:].mean()) < 30


@pytest.mark.parametrize(
    ("count", "max_uses", "min_distance"),
    [(4, 999, 1), (9, 999, 2), (11, 999, 2), (16, 9, 3), (36, 4, 2), (72, 2, 3), (48, 3, 1)],
)
def test_limits_that_can_only_just_be_met(daemon, count, max_uses, min_distance):
    tiles = crops(count)
    limits = {"max_uses": max_uses, "min_distance": min_distance}
    ids, prices, _ = placement(daemon, PICTURE, tiles, columns=12, rows=12, **limits)
    assert_within_limits(ids, 12, **limits)
    assert_same(prices, both_ways(PICTURE, tiles, 12, 12)[np.arange(144), ids, 0])


@pytest.mark.parametrize("sky", [False, True])
@pytest.mark.parametrize(
    ("count", "max_uses", "metric"),
    [(60, 1, "lab"), (20, 3, "rgb"), (45, 2, "euclidean"), (3, 25, "lab")],
)
def test_optimal_equals_scipy(daemon, sky, count, max_uses, metric):
    image, tiles = PICTURE.copy(), crops(count)
    image[: 70 * sky] = (90, 140, 230)
    shape = {"columns": 10, "rows": 6, "cuts": 2, "metric": metric, "flip": sky}
    table = both_ways(image, tiles, **shape)
    ids, prices, flips = placement(
        daemon, image, tiles, **shape, max_uses=max_uses, assign="optimal"
    )
    places = table.min(2).repeat(max_uses, 1)
    assert prices.sum() == places[linear_sum_assignment(places)].sum()
    assert_same(prices, table[np.arange(60), ids, flips.astype(int)])
    assert_within_limits(ids, 10, max_uses, 0)


@pytest.mark.large
@pytest.mark.parametrize(("side", "max_uses"), [(70, 4200), (200, 17000)])
def test_optimal_when_every_cell_wants_one_tile(daemon, side, max_uses):
    tiles = [flat(grey) for grey in (100, 140, 220)]
    shape = {"columns": side, "rows": side, "tile_size": 1, "metric": "rgb"}
    ids = placement(daemon, flat(90, side), tiles, **shape, max_uses=max_uses, assign="optimal")[0]
    expected = np.clip(side**2 - max_uses * np.arange(3), 0, max_uses)
    assert_same(np.bincount(ids, minlength=3), expected)


@pytest.mark.large
def test_both_back_ends_lay_the_same_flowers(cpu, gpu, data):
    flowers = (data / "tiles/flowers_64x64.tar").read_bytes()
    photograph = (data / "photos/mountains_1080p.jpg").read_bytes()
    for each in (cpu, gpu):
        assert each.request("POST", "/v1/libraries/flowers/tiles", flowers).json()["tiles"] == 2000
    for arguments in (
        {"cuts": 8, "flip": True, "blend": 0.4},
        {"metric": "euclidean", "max_uses": 2, "min_distance": 4},
        {"assign": "optimal", "max_uses": 2, "columns": 50},
    ):
        replies = [
            each.op("mosaic", photograph, library="flowers", embed="jpeg", **arguments).json()
            for each in (cpu, gpu)
        ]
        assert (
            replies[0]["result"] == replies[1]["result"]
            and replies[0]["image"] == replies[1]["image"]
        )


@pytest.mark.large
def test_optimal_flowers_are_near_scipy(daemon, data):
    path = data / "tiles/flowers_64x64.tar"
    with tarfile.open(path) as archive:
        tiles = [decoded(archive.extractfile(member).read()) for member in archive][:500]
    image = decoded((data / "photos/mountains_1080p.jpg").read_bytes())[::4, ::4]
    prices = placement(daemon, image, tiles, columns=40, rows=23, max_uses=2, assign="optimal")[1]
    places = both_ways(image, tiles, 40, 23)[..., 0].repeat(2, 1)
    assert prices.sum() <= 1.0005 * places[linear_sum_assignment(places)].sum()


@pytest.mark.parametrize("size", [16, 8, 5, 40])
def test_the_picture_shows_the_placed_tiles(daemon, size):
    tiles = crops(30)
    reply = daemon.op(
        "mosaic",
        png(PICTURE),
        tiles=packed(tiles),
        columns=7,
        tile_size=size,
        flip=True,
        embed="png",
    ).json()
    actual, result = decoded(base64.b64decode(reply["image"]["url"].split(",")[1])), reply["result"]
    assert actual.shape == (5 * size, 7 * size, 3) and (result["rows"], result["tile_size"]) == (
        5,
        size,
    )
    assert {cell["flipped"] for cell in result["cells"]} == {False, True}
    for index, cell in enumerate(result["cells"]):
        method = cv2.INTER_AREA if size <= 16 else cv2.INTER_LINEAR
        tile = cv2.resize(tiles[cell["tile"] - 1], (size, size), interpolation=method)
        drawn = actual[index // 7 * size :, index % 7 * size :][:size, :size]
        assert cv2.absdiff(drawn, tile[:, :: -1 if cell["flipped"] else 1]).max() <= (size != 16)


def test_tiles_that_a_device_keeps_are_drawn_as_fresh_ones_are(daemon):
    tiles = crops(30)
    name = stocked(daemon, tiles)

    def compare(seed):
        shape = {"columns": 3 + seed, "tile_size": 8, "subdivide": seed % 2, "blend": 0.5}
        image = png(np.roll(PICTURE, 30 * seed, 1))
        fresh = daemon.op("mosaic", image, tiles=packed(tiles), **shape)
        assert_same(pixels(daemon.op("mosaic", image, library=name, **shape)), pixels(fresh))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(compare, range(6)))
    daemon.request("DELETE", f"/v1/libraries/{name}/tiles/1")
    del tiles[0]
    compare(2)


def test_large_tiles_are_drawn_in_batches(daemon):
    colours = noise((9, 3))
    image = np.hstack([flat(colour) for colour in colours])
    name = uuid.uuid4().hex
    daemon.request(
        "POST", f"/v1/libraries/{name}/tiles?tile_size=500", packed(flat(c, 500) for c in colours)
    )
    reply = daemon.op("mosaic", png(image), library=name, columns=9, tile_size=8)
    assert_same(pixels(reply), image)
    scalars = {"columns": 9, "rows": 1, "gap": 0, "tile_size": 8, "total_cost": 0, "tiles_used": 9}
    assert json.loads(reply.headers["Smalti-Result"]) == scalars | {"tile_height": 8}


@pytest.mark.parametrize("blend", [0, 0.5, 1])
def test_blend_shifts_a_tile_and_keeps_its_detail(daemon, blend):
    tile = np.vstack([flat((80, 100, 10))[:4], flat((120, 100, 250))[:4]])
    reply = daemon.op(
        "mosaic", png(flat((140, 60, 150))), tiles=png(tile), columns=1, tile_size=8, blend=blend
    )
    assert_same(
        pixels(reply), np.clip(tile + blend * np.array([40, -40, 20]), 0, 255).astype(np.uint8)
    )


def test_other_kinds_of_picture(daemon):
    tiles = packed([flat(0), flat(128), flat(255), flat((255, 0, 0))])
    for image, expected in (
        (np.uint8([[0, 130]]), [1, 2]),
        (np.uint16([[[65535, 0, 0], [32768] * 3]]), [4, 2]),
        (np.uint8([[[0, 0], [0, 255]]]), [3, 1]),
        (np.uint8([[[255, 0, 0, 255], [255, 0, 0, 0]]]), [4, 3]),
    ):
        result = daemon.op("mosaic", png(image), tiles=tiles, columns=2, format="json").json()[
            "result"
        ]
        assert [cell["tile"] for cell in result["cells"]] == expected
    assert_problem(
        daemon.op("mosaic", npy(noise((9, 9), "float32")), tiles=tiles),
        422,
        "mismatched_inputs",
        "f32",
    )


def test_picture_and_tiles_are_converted_to_srgb(daemon):
    """The rocket is in Adobe RGB."""
    profile = Image.open(io.BytesIO(ROCKET)).info["icc_profile"]
    file = saved(flat((200, 60, 60), 256), "JPEG", icc_profile=profile, quality=100)
    opened = Image.open(io.BytesIO(file))
    srgb = np.asarray(
        ImageCms.profileToProfile(opened, io.BytesIO(profile), ImageCms.createProfile("sRGB"))
    )
    assert srgb[0, 0, 0] > 220
    for image, tile, blend in ((file, png(flat(128)), 1), (png(flat(128)), file, 0)):
        reply = daemon.op("mosaic", image, tiles=tile, columns=1, tile_size=8, blend=blend)
        assert cv2.absdiff(pixels(reply), srgb[:8, :8]).max() <= 1
        assert "icc_profile" not in Image.open(io.BytesIO(reply.body)).info


def test_tiles_in_json(cpu):
    image, *tiles = (base64.b64encode(png(flat(level))).decode() for level in (200, 0, 255))
    body = json.dumps({"image": image, "tiles": tiles, "columns": 1, "format": "json"}).encode()
    assert cpu.request("POST", "/v1/ops/mosaic", body).json()["result"]["cells"][0]["tile"] == 2


def test_a_square_that_only_a_wider_lattice_fills(cpu):
    ids, _, _ = placement(cpu, PICTURE, crops(25), columns=10, rows=10, max_uses=4, min_distance=3)
    assert_within_limits(ids, 10, 4, 3)


def test_long_placements_and_many_tiles_meet_the_deadline():
    with Daemon("--devices=cpu", "--timeout=300ms") as daemon:
        name, wide = (
            stocked(daemon, list(noise((2000, 1, 1, 3)))),
            png(np.zeros((3000, 3000), np.uint8)),
        )
        for arguments in (
            {"library": name, "columns": 1000, "tile_size": 1, "cuts": 1, "min_distance": 40},
            {"tiles": tar_of((str(i), wide + b"%d" % i) for i in range(1000))},
        ):
            assert_problem(
                daemon.op("mosaic", png(flat(255)), **arguments), 504, "deadline_exceeded"
            )


def test_what_cannot_be_done(cpu):
    image, five = png(flat(9, 16)), {"library": stocked(cpu, crops(5))}
    cpu.request("PUT", "/v1/libraries/bare")
    for arguments, *problem in (
        ({**five, "columns": 4, "max_uses": 1}, 422, "too_few_tiles", "need 16", "there are 5"),
        (
            {**five, "columns": 4, "max_uses": 3, "assign": "optimal"},
            422,
            "too_few_tiles",
            "need 6",
        ),
        ({**five, "min_distance": 2}, 422, "too_few_tiles", "need 9", "there are 5"),
        ({**five, "min_distance": 1, "assign": "optimal"}, 400, "bad_parameter", "min_distance"),
        ({**five, "cuts": 9}, 400, "bad_parameter", "cuts"),
        ({**five, "columns": 4096}, 413, "image_too_large", "cells"),
        ({**five, "tile_size": 1024}, 413, "image_too_large", "max_pixels"),
        ({**five, "tiles": image}, 400, "bad_parameter", "not both"),
        ({}, 400, "missing_input", "library", "tiles"),
        ({"library": "absent"}, 404, "not_found", "absent"),
        ({"library": "bare"}, 422, "too_few_tiles", "0 tiles"),
        ({"tiles": b"%PDF-1.7"}, 422, "too_few_tiles", "PDF"),
    ):
        assert_problem(cpu.op("mosaic", image, **arguments), *problem)
