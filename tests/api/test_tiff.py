"""Which picture a TIFF gives, and the rarer ways in which it may be stored."""

import io
import re

import numpy as np
import pytest
import tifffile
from PIL import Image

from .images import assert_problem, assert_same, noise, npy, pixels, read, retagged, saved, tiff

PICTURE = noise((48, 64, 3))
PREVIEW = PICTURE[::4, ::4]


def after_a_preview(main, nested=True, bigtiff=False, tags=(), **options):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, bigtiff=bigtiff) as writer:
        writer.write(PREVIEW, subfiletype=1, subifds=2 * nested, extratags=tags, metadata=None)
        writer.write(PREVIEW[::2], subfiletype=1, metadata=None)
        writer.write(main, metadata=None, **options)
    return file.getvalue()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("bigtiff", [False, True])
def test_previews_are_passed_over(cpu, nested, bigtiff):
    assert_same(read(cpu, after_a_preview(PICTURE, nested, bigtiff)), PICTURE)


def test_a_reduced_picture_alone_is_read(cpu):
    assert_same(read(cpu, tiff(PREVIEW, subfiletype=1)), PREVIEW)


def test_camera_raw_is_named(cpu):
    sensor = noise((48, 64), "uint16")
    for file in (
        after_a_preview(PICTURE, tags=[(50706, "B", 4, (1, 4, 0, 0))]),  # DNG's version
        after_a_preview(sensor, photometric="cfa"),
        b"II*\0\x10\0\0\0CR\2\0" + bytes(99),
    ):
        assert_problem(cpu.op("convert", file), 415, "unsupported_format", "camera raw")


@pytest.mark.parametrize(("meaning", "colours"), [("rgb", 3), ("minisblack", 1)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_an_unspecified_band_is_not_alpha(daemon, meaning, colours, dtype):
    bands = noise((20, 30, colours + 1), dtype)
    file = tiff(bands, photometric=meaning, planarconfig="contig", extrasamples=["unspecified"])
    assert_same(pixels(daemon.op("convert", file)), bands[..., :colours].squeeze())
    assert Image.open(io.BytesIO(daemon.op("convert", file, format="webp").body)).mode == "RGB"
    assert_same(read(daemon, file), bands)
    assert_same(tifffile.imread(io.BytesIO(daemon.op("convert", file, format="tiff").body)), bands)
    assert_same(pixels(daemon.op("convert", npy(bands))), bands)  # an array may well mean alpha


def test_the_fourth_of_four_plain_bands_is_not_alpha(cpu):
    bands = noise((20, 30, 4))
    file = tiff(bands, photometric="minisblack", planarconfig="contig", extrasamples=[0, 0, 0])
    assert_same(pixels(cpu.op("convert", file)), bands[..., :3])
    assert_same(read(cpu, file), bands)


@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_alpha_after_another_band(cpu, planes, dtype):
    bands = noise((20, 30, 5), dtype)
    stored = bands if planes == "contig" else bands.transpose(2, 0, 1)
    file = tiff(stored, photometric="rgb", planarconfig=planes, extrasamples=[0, 2])
    assert_same(pixels(cpu.op("convert", file)), bands[..., [0, 1, 2, 4]])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_sparse_tiles_are_zeros(cpu, compression):
    tiles = (None if i % 3 == 1 else noise((16, 16, 3), seed=i) for i in range(12))
    file = tiff(tiles, shape=(48, 64, 3), dtype="uint8", tile=(16, 16), compression=compression)
    expected = tifffile.imread(io.BytesIO(file))
    assert not expected[:16, 16:32].any()
    assert_same(read(cpu, file), expected)


def test_sparse_strips_are_zeros_and_unlisted_ones_are_damage(cpu):
    file = tiff(PICTURE, rowsperstrip=16, compression="zlib")
    page = tifffile.TiffFile(io.BytesIO(file)).pages[0]
    offsets, sizes = page.dataoffsets[:2], page.databytecounts[:2]
    sparse = retagged(file, StripOffsets=(*offsets, 0), StripByteCounts=(*sizes, 0))
    assert_same(read(cpu, sparse), np.vstack([PICTURE[:32], 0 * PICTURE[32:]]))
    short = retagged(file, StripOffsets=offsets, StripByteCounts=sizes)
    assert_problem(cpu.op("convert", short), 422, "damaged_image")


@pytest.mark.parametrize("fill_order", [1, 2])
def test_group_3_with_or_without_end_of_line_codes(cpu, fill_order):
    page, order = noise((40, 99)) > 40, "big" if fill_order == 1 else "little"
    file = saved(page, "TIFF", compression="group3", tiffinfo={266: fill_order})
    stored = tifffile.TiffFile(io.BytesIO(file)).pages[0]
    strip = np.frombuffer(file, "u1", stored.databytecounts[0], stored.dataoffsets[0])
    bits = re.sub("0{11}1", "", "".join(map(str, np.unpackbits(strip, bitorder=order))))
    bare = np.packbits(list(map(int, bits)), bitorder=order).tobytes()
    for each in (file, retagged(file + bare, StripOffsets=len(file), StripByteCounts=len(bare))):
        assert_same(read(cpu, each), page * np.uint8(255))
    half = retagged(file + bare, StripOffsets=len(file), StripByteCounts=len(bare) // 2)
    assert_problem(cpu.op("convert", half), 422, "damaged_image")


@pytest.mark.parametrize("layout", [{"rowsperstrip": 1700}, {"tile": (1712, 1712)}], ids=str)
def test_one_large_strip_or_tile(cpu, layout):
    large = np.tile(PICTURE, (36, 27, 1))[:1700, :1700]
    file = tiff(large, compression="zlib", predictor=True, **layout)
    assert_same(read(cpu, file), large)
    assert_problem(cpu.op("convert", file[:-5000]), 422, "damaged_image", "TIFF")


def test_ycbcr_in_many_strips(cpu):
    for compression in ("tiff_lzw", "jpeg"):
        image = Image.fromarray(PICTURE).convert("YCbCr")
        file = saved(image, "TIFF", compression=compression, strip_size=16 * 64 * 3)
        assert_same(read(cpu, file), np.asarray(Image.open(io.BytesIO(file)).convert("RGB")))
