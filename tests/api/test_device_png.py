"""PNG read on the GPU: libpng's pixels for any writer's file, and the host's verdict on damage."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.png_writers import WRITERS, around, by_smalti

from .images import (
    COFFEE,
    assert_problem,
    assert_read_on,
    assert_same,
    chunk,
    decoded,
    noise,
    pixels,
    png_of,
    saved,
    unchanged,
)

PHOTOGRAPH = decoded(COFFEE)
ROWS = np.pad(PHOTOGRAPH.reshape(400, -1), [(0, 0), (1, 0)]).tobytes()  # without filters
GREY, RGB, INDEXED, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, INDEXED: 1, GREY_ALPHA: 2, RGBA: 4}


def page():
    """Flat panels, repeated lines and a photograph, as a screenshot has."""
    image = np.full((800, 1600, 3), 250, np.uint8)
    image[:40] = (30, 40, 90)
    image[60:560:20, 700:1500] = noise((800, 3))
    image[100:500, 50:650] = PHOTOGRAPH
    return image


@pytest.mark.parametrize("writer", [*WRITERS, "Smalti"])
def test_any_writer_s_file_is_read_on_the_gpu(gpu, writer):
    image = page()
    file = WRITERS[writer](image=image) if writer in WRITERS else by_smalti(gpu, "fast", image)
    assert_read_on("gpu", gpu, file, image)


@pytest.mark.parametrize(
    ("kind", "depth", "transparent"),
    [(GREY, depth, False) for depth in (1, 2, 4, 8, 16)]
    + [(INDEXED, depth, depth > 2) for depth in (1, 2, 4, 8)]
    + [
        (RGB, 8, True),
        (RGB, 16, True),
        (GREY_ALPHA, 8, False),
        (RGBA, 8, False),
        (RGBA, 16, False),
    ],
)
def test_every_depth_and_filter_equals_libpng(gpu, kind, depth, transparent):
    row, height = 2400, 240
    rows = noise((height, 1 + row)) & 0x9B
    rows[:, 0] = np.arange(height) * 7 // 3 % 5
    rows[0, 1:7] = 0
    extra = chunk(b"PLTE", noise(3 << depth).tobytes()) if kind == INDEXED else b""
    if transparent:
        extra += chunk(b"tRNS", noise(9).tobytes() if kind == INDEXED else bytes(6))
    width = row * 8 // (depth * CHANNELS[kind]) - (depth < 8)
    file = png_of(width, height, depth, kind, rows.tobytes(), extra)
    assert_read_on("gpu", gpu, file, decoded(file))


def test_a_small_png_is_read_on_the_cpu(gpu):
    assert_read_on("cpu", gpu, saved(PHOTOGRAPH[:64, :64], "PNG"), PHOTOGRAPH[:64, :64])


def test_a_stream_of_tiny_blocks_is_left_to_the_cpu(gpu):
    deflater = zlib.compressobj(6, memLevel=1)
    file = around(PHOTOGRAPH, deflater.compress(ROWS) + deflater.flush())
    reply = gpu.op("invert", file, format="png")
    assert_same(pixels(reply), ~PHOTOGRAPH)
    assert reply.routes() == {"decode": "cpu", "encode": "gpu"}


def test_damaged_pngs_among_good_ones(cpu, gpu):
    stream = zlib.compress(ROWS)
    streams = [
        stream[: len(stream) // 4 * 3],
        stream[:-1] + bytes([stream[-1] ^ 1]),
        stream[:9000] + bytes([stream[9000] ^ 4]) + stream[9001:],
        zlib.compress(ROWS[:-1]),
        zlib.compress(ROWS + b"more"),
        zlib.compress(b"\5" + ROWS[1:]),
    ]
    files = [
        file for bad in streams for file in (around(PHOTOGRAPH, stream), around(PHOTOGRAPH, bad))
    ]
    verdicts = [unchanged(cpu, file, format="npy") for file in files]
    assert [verdict.status for verdict in verdicts].count(422) >= 4
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda file: unchanged(gpu, file, format="npy"), files))
    for reply, verdict in zip(replies, verdicts, strict=True):
        if verdict.status == 200:
            assert_same(pixels(reply), pixels(verdict))
        else:
            assert_problem(reply, 422, "damaged_image", verdict.json()["detail"])


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_gpu_without_room_for_its_decoder_leaves_the_file_to_the_cpu(gpu, kind):
    file = saved(page(), kind)  # two of its pictures take 7.3 MiB
    with Daemon("--devices=cuda", "--max-device-memory=12M") as small:
        reply = small.op("invert", file, format="npy")
    assert_same(pixels(reply), ~decoded(file))
    assert reply.routes()["decode"] == "cpu"
