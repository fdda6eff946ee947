"""The host's codecs keep to the deadline, and to the memory that was planned for them."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.daemon import Daemon
from tests.support.profiles import display_p3, tabulated_p3
from tests.support.servers import children

from .images import (
    assert_problem,
    assert_same,
    chunk,
    noise,
    npy,
    png,
    png_of,
    read,
    retagged,
    saved,
    tiff,
)

SIDE = 17000


def progressive_jpeg():
    """Flat, in 99 scans. Each table has one code: no change, or the end of 16,384 blocks."""

    def scan(first, last, high, low, size):
        return struct.pack(">HH6B", 0xFFDA, 8, 1, 1, 0, first, last, high << 4 | low) + bytes(size)

    parts = [b"\xff\xd8\xff\xdb\0\x43\0" + b"\1" * 64]
    parts += [struct.pack(">HHBHHB3B", 0xFFC2, 11, 8, SIDE, SIDE, 1, 1, 0x11, 0)]
    parts += [
        struct.pack(">HHBB15xB", 0xFFC4, 20, kind, 1, code) for kind, code in ((0, 0), (16, 0xE0))
    ]
    parts += [scan(0, 0, 0, 0, (SIDE // 8) ** 2 // 8 + 1)]
    parts += [
        scan(band, band + 8, (bit + 1) % 14, bit, 600)
        for band in range(1, 64, 9)
        for bit in range(13, -1, -1)
    ]
    return b"".join(parts) + b"\xff\xd9"


def bilevel_tiff(tiled):
    small = tiff(np.zeros((16, 16), bool), compression="zlib", tile=(16, 16) if tiled else None)
    data, kind = zlib.compress(bytes(17008 * 17008 // 8), 1), "Tile" if tiled else "Strip"
    block = {"TileWidth": 17008, "TileLength": 17008} if tiled else {"RowsPerStrip": SIDE}
    where = {f"{kind}Offsets": len(small), f"{kind}ByteCounts": len(data)}
    return retagged(small + data, ImageWidth=SIDE, ImageLength=SIDE, **block, **where)


def progressive_tiff(height=SIDE):
    small, jpeg = tiff(np.zeros((16, 16), np.uint8)), progressive_jpeg()
    where = {"StripOffsets": len(small), "StripByteCounts": len(jpeg), "RowsPerStrip": height}
    return retagged(small + jpeg, ImageWidth=SIDE, ImageLength=height, Compression=7, **where)


def lab_tiff():
    return tiff(np.zeros((5000, 5000, 3), np.uint8), photometric="cielab", compression="zlib")


def profiled_png():
    profile = chunk(b"iCCP", b"P3\0\0" + zlib.compress(tabulated_p3()))
    return png_of(9000, 9000, 1, 3, bytes(1126 * 9000), profile + chunk(b"PLTE", b"\x80\x40\x20"))


@pytest.fixture(scope="module")
def hurried():
    with Daemon("--devices=cpu", "--threads=2", "--timeout=500ms", "--max-memory=8G") as daemon:
        yield daemon


def is_idle(process):
    """A spare helper is small, and one that was killed has no memory."""
    try:
        return int(Path(f"/proc/{process}/statm").read_text().split()[1]) < 8000
    except OSError:  # it has just been reaped
        return True


def assert_stops(daemon, op, file, **arguments):
    before = daemon.cpu_seconds()
    assert_problem(daemon.op(op, file, **arguments), 504, "deadline_exceeded")
    assert daemon.cpu_seconds() - before < 1.5
    assert all(map(is_idle, children(daemon.process.pid)))


SLOW_FILES = {
    "progressive": progressive_jpeg,
    "progressive strip": progressive_tiff,
    "progressive strip, mostly unseen": lambda: progressive_tiff(16),
    "strip": lambda: bilevel_tiff(False),
    "tile": lambda: bilevel_tiff(True),
    "lab": lab_tiff,
    "profile": profiled_png,
}


@pytest.mark.parametrize("name", SLOW_FILES)
def test_decoding_stops_at_the_deadline(hurried, name):
    assert_stops(hurried, "convert", SLOW_FILES[name](), format="pnm")


@pytest.mark.parametrize(
    ("name", "height", "width"), [("png", 6000, 6000), ("tiff", 6000, 6000), ("tiff", 36, 10**6)]
)
def test_compressing_stops_at_the_deadline(hurried, name, height, width):
    """Two values at random give deflate the most matches to try."""
    file = b"P4 %d %d " % (width, height) + noise(width * height // 8).tobytes()
    assert_stops(hurried, "convert", file, format=name, compression="small")


@pytest.mark.parametrize("quality", [99, 100])
def test_webp_stops_at_the_deadline(hurried, quality):
    """libwebp reports no progress while it compresses alpha."""
    file = npy(noise((4000, 4000, 2)) // 64 + np.arange(4000).astype(np.uint8)[:, None])
    assert_stops(hurried, "convert", file, format="webp", quality=quality)


@pytest.mark.parametrize("quality", [85, 100])
def test_webp_s_memory_is_planned(quality):
    with Daemon("--devices=cpu", "--max-memory=100M") as daemon:
        reply = daemon.op(
            "resize", png(noise((99, 99))), width=3000, format="webp", quality=quality
        )
        assert_problem(reply, 413, "image_too_large", "max_memory")
        assert daemon.op("resize", png(noise((99, 99))), width=3000).status == 200


@pytest.mark.parametrize("height", [16, SIDE])
def test_a_progressive_strip_s_memory_is_planned(height):
    with Daemon("--devices=cpu", "--max-memory=400M") as daemon:
        reply = daemon.op("info", progressive_tiff(height))
        assert_problem(reply, 413, "image_too_large", "max_memory")


def test_what_is_coded_in_a_process_of_its_own(cpu):
    picture = noise((520, 521, 3))
    reply = cpu.op(
        "convert", saved(picture, "PNG", icc_profile=display_p3()), format="webp", quality=100
    )
    image = Image.open(io.BytesIO(reply.body))
    assert_same(np.asarray(image), picture)
    assert image.info["icc_profile"] == display_p3()
    wide = noise((3, 11001, 3))
    assert_same(
        read(cpu, cpu.op("convert", png(wide), format="tiff", compression="small").body), wide
    )
