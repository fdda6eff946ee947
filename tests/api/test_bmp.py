"""BMP's many layouts, against Pillow and OpenCV where they read them."""

import io
import struct

import numpy as np
import pytest
from PIL import Image

from .images import assert_problem, assert_same, bmp, bmp_info, decoded, noise, read, saved

PICTURE = noise((5, 7, 3))
PALETTE = noise((256, 4), seed=1)


def rows(array):
    """From the bottom, and padded."""
    return b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in array[::-1])


def by_pillow(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))


@pytest.mark.parametrize("size", [16, 24, 40, 52, 56, 64, 108, 124])
def test_every_header(cpu, size):
    indices = PICTURE[..., 0]
    for file, expected in (
        (bmp(bmp_info(size, 7, 5, 24), rows(PICTURE[..., ::-1])), PICTURE),
        (bmp(bmp_info(size, 7, -5, 24), rows(PICTURE[::-1, :, ::-1])), PICTURE),
        (bmp(bmp_info(size, 7, 5, 8), rows(indices), PALETTE.tobytes()), PALETTE[indices, 2::-1]),
    ):
        assert_same(read(cpu, file), expected)
        if size >= 40:
            assert_same(decoded(file), expected)


@pytest.mark.parametrize("between", [PALETTE.tobytes(), bytes(2), bytes(5000)], ids=len)
def test_a_palette_or_a_gap_before_true_colour(cpu, between):
    file = bmp(bmp_info(40, 7, 5, 24, colours=len(between) // 4), rows(PICTURE), between)
    assert_same(read(cpu, file), by_pillow(file))


@pytest.mark.parametrize("offset", [0, 54])
def test_an_offset_that_forgets_the_palette(cpu, offset):
    file = bmp(bmp_info(40, 7, 5, 8), rows(PICTURE[..., 0]), PALETTE.tobytes(), offset)
    assert_same(read(cpu, file), by_pillow(file))


@pytest.mark.parametrize(
    ("size", "method"), [(40, 3), (40, 6), (52, 3), (56, 3), (108, 3), (124, 3)]
)
@pytest.mark.parametrize(
    ("dtype", "masks"),
    [
        ("uint16", (0xF800, 0x7E0, 0x1F, 0)),
        ("uint16", (0xF00, 0xF0, 0xF, 0xF000)),
        ("uint32", (0xFF000000, 0xFF0000, 0xFF00, 0xFF)),
        ("uint32", (0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000)),
    ],
)
def test_masks(cpu, size, method, dtype, masks):
    masks = masks[: 4 if size >= 56 or method == 6 else 3]
    stored, packed = noise((5, 7), dtype), struct.pack(f"<{len(masks)}I", *masks)
    info = bmp_info(size, 7, 5, 8 * stored.itemsize, method, rest=packed)
    seen = read(cpu, bmp(info, rows(stored), packed if size == 40 else b""))
    expected = np.dstack([(stored & mask) / mask * 255 for mask in masks if mask])
    assert seen.shape == expected.shape
    assert np.abs(seen - expected).max() < 1


def test_the_usual_masks(cpu):
    file = bmp(bmp_info(40, 7, 5, 16), rows(noise((5, 7), "uint16")))
    assert np.abs(read(cpu, file) - by_pillow(file).astype(int)).max() <= 1
    for stored, seen in ((0, 255), (9, 9)):
        file = bmp(
            bmp_info(40, 7, 5, 32), rows(np.dstack([PICTURE, np.full((5, 7), stored, "u1")]))
        )
        assert_same(read(cpu, file), np.dstack([by_pillow(file), np.full((5, 7), seen, "u1")]))


def test_runs_from_the_top_and_in_true_colour(cpu):
    file = bmp(bmp_info(40, 4, -2, 8, 1), b"\4\1\0\0\0\3\2\0\1\0\1\2\0\1", PALETTE.tobytes())
    assert_same(read(cpu, file), by_pillow(file))
    file = bmp(bmp_info(64, 5, 1, 24, 4), b"\2abc\0\3defghijkl\0\0\1")
    assert read(cpu, file).tobytes() == b"cbacbafedihglkj"


@pytest.mark.parametrize(("method", "kind"), [(4, "JPEG"), (5, "PNG")])
def test_another_format_inside(cpu, method, kind):
    inner = saved(PICTURE, kind)
    assert_same(read(cpu, bmp(bmp_info(124, 7, 5, 0, method), inner)), decoded(inner))
    assert_problem(cpu.op("info", bmp(bmp_info(124, 7, 5, 0, method), b"?")), 422, "damaged_image")


def test_the_first_of_an_os2_array(cpu):
    file = b"BA" + bytes(12) + bmp(struct.pack("<I4H", 12, 7, 5, 1, 24), rows(PICTURE), offset=40)
    assert_same(read(cpu, file), PICTURE[..., ::-1])


def test_what_cannot_be_read(cpu):
    for info in (bmp_info(64, 7, 5, 1, 3), bmp_info(40, 7, 5, 64), bmp_info(40, 7, 5, 32, 11)):
        assert_problem(cpu.op("info", bmp(info, bytes(999))), 415, "unsupported_format", "24 bits")
