"""The same pixels as PNG files from many writers, whose streams differ in every way."""

import importlib.util
import struct
import zlib
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image

from tests.support.daemon import Daemon
from tests.support.hard_files import saved
from tests.support.pictures import Array, npy


def by_libpng(*options: int, image: Array) -> bytes:
    return cv2.imencode(".png", image if image.ndim == 2 else image[..., ::-1], options)[
        1
    ].tobytes()


def by_zlib(level: int, strategy: int, flush_rows: bool = False, *, image: Array) -> bytes:
    """Every row has the filter Up, and all are in one chunk."""
    rows = np.diff(image.reshape(len(image), -1), axis=0, prepend=np.uint8(0))
    deflater, stream = zlib.compressobj(level, strategy=strategy), []
    for row in rows:
        stream += [deflater.compress(b"\2" + row.tobytes())]
        stream += [deflater.flush(zlib.Z_SYNC_FLUSH)] if flush_rows else []
    head = struct.pack(">IIBB3x", image.shape[1], len(image), 8, 2 * (image.ndim - 2))
    chunks = [b"IHDR" + head, b"IDAT" + b"".join(stream) + deflater.flush(), b"IEND"]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def by_oxipng(image: Array) -> bytes:
    import oxipng

    file = by_libpng(image=image)
    return bytes(oxipng.optimize_from_memory(file, level=1, grayscale_reduction=False))


def writers(daemon: Daemon) -> dict[str, Callable[..., bytes]]:
    """Each takes `image`, which is grey or RGB in 8 bits."""

    def ours(how: str, image: Array) -> bytes:
        return daemon.op("convert", npy(image), format="png", compression=how).body

    return {
        "Pillow": lambda image: saved(Image.fromarray(image), "PNG"),
        "OpenCV": by_libpng,
        "libpng 1": partial(by_libpng, cv2.IMWRITE_PNG_COMPRESSION, 1),
        "libpng 9": partial(by_libpng, cv2.IMWRITE_PNG_COMPRESSION, 9),
        **({"oxipng": by_oxipng} if importlib.util.find_spec("oxipng") else {}),
        "stored": partial(by_zlib, 0, zlib.Z_DEFAULT_STRATEGY),
        "fixed": partial(by_zlib, 1, zlib.Z_FIXED),
        "no matches": partial(by_zlib, 1, zlib.Z_HUFFMAN_ONLY),
        "flushed rows": partial(by_zlib, 1, zlib.Z_DEFAULT_STRATEGY, True),
        "ours": partial(ours, "fast"),
        "ours, small": partial(ours, "small"),
    }
