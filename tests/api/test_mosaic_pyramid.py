"""format=dzi, against the same mosaic as one picture, which Pillow halves and encodes."""

import io
import json
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import Daemon

from .images import assert_problem, assert_same, decoded, noise, pixels, png, saved
from .jobs import result, submit
from .test_mosaic import PICTURE, crops, flat, packed, stocked

DEEP_ZOOM = "{http://schemas.microsoft.com/deepzoom/2008}"


def unzipped(reply):
    assert (reply.status, reply.headers["Content-Type"]) == (200, "application/zip"), reply.body
    with zipfile.ZipFile(io.BytesIO(reply.body)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def tiles_of(mosaic):
    level = Image.fromarray(mosaic)
    for number in range((max(level.size) - 1).bit_length(), -1, -1):
        whole = np.asarray(level)
        for y in range(0, level.height, 512):
            for x in range(0, level.width, 512):
                name = f"mosaic_files/{number}/{x // 512}_{y // 512}.jpeg"
                yield name, whole[y : y + 512, x : x + 512]
        level = level.reduce(2)


def assert_is_pyramid_of(files, mosaic, **encoding):
    image = ElementTree.fromstring(files["mosaic.dzi"])
    assert image.attrib == {"Format": "jpeg", "Overlap": "0", "TileSize": "512"}
    height, width = map(str, mosaic.shape[:2])
    assert image.find(f"{DEEP_ZOOM}Size").attrib == {"Width": width, "Height": height}
    tiles = dict(tiles_of(mosaic))
    assert set(files) == {*tiles, "mosaic.dzi", "index.html", "zoom.js", "result.js"}
    for name, tile in tiles.items():
        assert_same(
            decoded(files[name]), decoded(saved(tile, "JPEG", **{"quality": 85} | encoding))
        )


@pytest.mark.parametrize(
    "shape",
    [
        {"columns": 1, "rows": 1, "tile_size": 1},
        {"columns": 50, "rows": 1, "tile_size": "83x81", "blend": 0.5, "flip": True},
        {"columns": 2, "rows": 75, "tile_size": 26, "gap": 3, "subdivide": 2, "overlay": 0.3},
    ],
)
def test_the_pyramid_is_the_mosaic_halved_and_cut(daemon, shape):
    request = {"image": png(PICTURE), "library": stocked(daemon, crops(20)), **shape}
    files = unzipped(daemon.op("mosaic", **request, format="dzi"))
    assert_is_pyramid_of(files, pixels(daemon.op("mosaic", **request)))
    listed = files["result.js"].partition(b"const result = ")[2].rstrip(b";\n")
    assert json.loads(listed) == daemon.op("mosaic", **request, format="json").json()["result"]


def test_a_pipeline_s_pyramid_has_pieces_both_ways_and_the_stated_quality(cpu):
    steps = [{"op": "invert"}, {"op": "mosaic", "columns": 33, "rows": 33, "tile_size": 63}]
    request = {"image": png(PICTURE), "tiles": packed(crops(9))}
    reply = cpu.pipeline(steps, **request, format="dzi", quality=60, subsampling=444)
    mosaic = pixels(cpu.pipeline(steps, **request, format="pnm"))
    assert_is_pyramid_of(unzipped(reply), mosaic, quality=60, subsampling=0)


def test_it_is_not_bound_by_max_pixels_and_can_be_a_stored_job():
    with Daemon("--devices=cpu", "--max-pixels=30000") as daemon:
        target = f"/v1/ops/mosaic?library={stocked(daemon, crops(3))}&columns=20"
        assert_problem(daemon.request("POST", target, png(PICTURE)), 413, "image_too_large")
        files = unzipped(result(daemon, submit(daemon, f"{target}&format=dzi", png(PICTURE))))
        assert decoded(files["mosaic_files/10/1_0.jpeg"]).shape == (416, 128, 3)


def test_a_large_one_stops_at_the_deadline():
    with Daemon("--devices=cpu", "--timeout=300ms", "--max-memory=3G") as daemon:
        shape = {"columns": 40, "rows": 40, "tile_size": 1000, "format": "dzi"}
        reply = daemon.op("mosaic", png(flat(9)), tiles=png(noise((9, 9, 3))), **shape)
        assert_problem(reply, 504, "deadline_exceeded")


def test_what_cannot_be_a_pyramid(cpu):
    image, name = png(flat(9)), stocked(cpu, crops(2))
    for arguments, *problem in (
        ({"tile_size": 700}, 413, "image_too_large", "44800x44800", "2000 megapixels"),
        ({"tile_size": "1024x1", "columns": 1025, "rows": 1}, 413, "image_too_large", "a side"),
        ({"gap": 1, "background": "00000000"}, 400, "bad_parameter", "opaque"),
        ({"bits": 1}, 400, "bad_parameter", "bits"),
        ({"embed": "png"}, 400, "bad_parameter", "embed"),
    ):
        assert_problem(cpu.op("mosaic", image, library=name, format="dzi", **arguments), *problem)
    step = {"op": "mosaic", "library": name, "columns": 1}
    for steps, more, word in (
        ([step, {"op": "gray"}], {}, "gray"),
        ([step], {"outputs": [{}]}, "outputs"),
    ):
        assert_problem(cpu.pipeline(steps, image, format="dzi", **more), 400, "bad_parameter", word)
    assert_problem(cpu.get(f"/v1/libraries/{name}/tiles/1?format=dzi"), 400, "bad_parameter")
