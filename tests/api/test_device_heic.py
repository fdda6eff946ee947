"""A phone's grid of HEVC tiles: libheif's picture, and the same pixels on the GPU."""

import io
import re
import struct

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests.support.daemon import Daemon

from .images import COFFEE, assert_problem, assert_read_on, decoded, noise, pixels, read, unchanged
from .test_phones import heic

PICTURE = decoded(COFFEE)[:300, :450]
TILE = 160


def grid(picture, **options):
    return heic(picture, **{"tile_size": TILE, "quality": 60, **options})


def assert_libheifs_on_both(cpu, gpu, file):
    ours = read(cpu, file)
    misses = np.abs(ours.astype(int) - np.asarray(pillow_heif.open_heif(io.BytesIO(file))))
    assert misses.max() <= 1
    assert_read_on("gpu", gpu, file, ours)


@pytest.mark.parametrize("full_range", [0, 1])
@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_a_grid_is_read_by_its_matrix_and_range(cpu, gpu, matrix, full_range):
    file = grid(PICTURE, matrix_coefficients=matrix, full_range_flag=full_range)
    assert_libheifs_on_both(cpu, gpu, file)
    assert_read_on("gpu", gpu, file.replace(b"colrnclx", b"freenclx"), read(cpu, file))


@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_a_grid_is_turned_upright(cpu, gpu, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    assert_libheifs_on_both(cpu, gpu, grid(PICTURE, exif=exif.tobytes(), tile_size=192))


@pytest.mark.large
@pytest.mark.parametrize("name", ["iphone8_rotated", "galaxy_s25_gainmap", "xiaomi"])
def test_phones_files_are_read_on_the_gpu(cpu, gpu, data, name):
    assert_libheifs_on_both(cpu, gpu, (data / "phones" / f"{name}.heic").read_bytes())


def test_other_heics_are_read_on_the_cpu(cpu, gpu):
    for file in heic(PICTURE), grid(PICTURE, chroma=444), grid(PICTURE, tile_size=144):
        assert_read_on("cpu", gpu, file, read(cpu, file))


def test_the_video_decoder_can_be_turned_off(gpu):
    file = grid(PICTURE)
    with Daemon("--devices=cuda:0", "--video-decoder=off") as daemon:
        assert_read_on("cpu", daemon, file, read(gpu, file))


def slices(file):
    """Where each unit of an IDR picture begins, after its length, and where it ends."""
    start = file.index(b"mdat")
    for found in re.finditer(rb"(?s)\0\0(..)[\x26\x28]\x01", file[start:]):
        first = start + found.start() + 4
        yield first, first + struct.unpack(">H", found[1])[0]


def filler(size):
    return struct.pack(">I", size - 4) + b"\x4c\x01" + b"\xff" * (size - 7) + b"\x80"


def damaged(file, how):
    spoilt = bytearray(file)
    for start, end in slices(file):
        middle, is_first = (start + end) // 2, file[start + 2] & 0x80
        if how == "short":
            spoilt[start - 4 : start] = struct.pack(">I", middle - start)
            spoilt[middle:end] = filler(end - middle)
        elif how == "without a slice" and not is_first:
            spoilt[start - 4 : end] = filler(end - start + 4)
        elif how == "overwritten":
            spoilt[middle:end] = (noise(end - middle) | 1).tobytes()
    assert spoilt != file and len(spoilt) == len(file)
    return bytes(spoilt)


# The emulator's libde265 misses the last two, and then shows its own memory.
DAMAGE = [
    "short",
    *(pytest.param(how, marks=pytest.mark.large) for how in ("without a slice", "overwritten")),
]


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_tile_shows_nothing_of_an_earlier_picture(gpu, how):
    options = {"enc_params": {"preset": "ultrafast", "x265:slices": "2"}, "tile_size": 256}
    file = damaged(grid(PICTURE, **options), how)
    replies = []
    for secret in PICTURE[::-1], 255 - PICTURE[:, ::-1]:
        whole = grid(np.tile(secret, (2, 2, 1)), **options)
        assert unchanged(gpu, whole, format="npy").routes()["decode"] == "gpu"
        replies.append(unchanged(gpu, file, format="npy"))
    if replies[0].status == 200:
        assert np.array_equal(*map(pixels, replies))
    else:
        assert_problem(replies[1], 422, "damaged_image")


@pytest.mark.parametrize("how", ["short", "overwritten"])
def test_the_cpu_refuses_a_damaged_tile(cpu, how):
    assert_problem(unchanged(cpu, damaged(grid(PICTURE), how)), 422, "damaged_image")
