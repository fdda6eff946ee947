"""The same pixels as PNG files from many writers, whose streams differ in every way."""

import importlib.util
import struct
import zlib
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from tests.support.daemon import Daemon
from tests.support.pictures import Array, chunk, npy, saved


def by_libpng(*options: int, image: Array) -> bytes:
    bgr = image if image.ndim == 2 else image[..., ::-1]
    return cv2.imencode(".png", bgr, options)[1].tobytes()


def filtered(image: Array) -> list[bytes]:
    """Its rows, each with the filter Up."""
    rows = np.diff(image.reshape(len(image), -1), axis=0, prepend=np.uint8(0))
    return [b"\2" + row.tobytes() for row in rows]


def around(image: Array, stream: bytes) -> bytes:
    head = struct.pack(">IIBB3x", image.shape[1], len(image), 8, 2 * (image.ndim - 2))
    chunks = chunk(b"IHDR", head) + chunk(b"IDAT", stream) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def by_zlib(level: int, strategy: int, flush_rows: bool = False, *, image: Array) -> bytes:
    deflater, stream = zlib.compressobj(level, strategy=strategy), []
    for row in filtered(image):
        stream += [deflater.compress(row)]
        stream += [deflater.flush(zlib.Z_SYNC_FLUSH)] if flush_rows else []
    return around(image, b"".join(stream) + deflater.flush())


def in_one_block(image: Array) -> bytes:
    """One block of dynamic codes, as fpng and fdeflate write. Small differences get short codes."""
    lengths = np.array([1] + [6] * 7 + [9] * 31 + [10] * 209 + [6] * 8 + [10])  # 256 ends the block
    order = np.argsort(lengths, kind="stable")
    shares = 1024 >> lengths[order]
    codes = np.empty_like(lengths)
    codes[order] = np.cumsum(shares) - shares
    spelt = codes[:, None] >> np.arange(9, -1, -1) & 1
    spelt = np.where(np.arange(10) < lengths[:, None], spelt, 2).astype(np.uint8)

    precode = {1: "00", 6: "01", 9: "10", 10: "11"}
    places = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1)
    # The last block, dynamic; 257 literals and 1 distance; 18 places.
    header = "101" + "00000" * 2 + "0111"
    header += "".join("010" if length in precode else "000" for length in places)
    header += "".join(precode[length] for length in [*lengths, 1])

    rows = b"".join(filtered(image))
    tokens = spelt[np.append(np.frombuffer(rows, np.uint8), np.uint16(256))]
    bits = np.append(np.array(list(header), np.uint8), tokens[tokens < 2])
    block = np.packbits(bits, bitorder="little").tobytes()
    return around(image, b"\x78\x01" + block + struct.pack(">I", zlib.adler32(rows)))


def by_oxipng(image: Array) -> bytes:
    import oxipng

    file = by_libpng(image=image)
    return bytes(oxipng.optimize_from_memory(file, level=1, grayscale_reduction=False))


def by_pillow(image: Array) -> bytes:
    return saved(image, "PNG")


def by_smalti(daemon: Daemon, compression: str, image: Array) -> bytes:
    return daemon.op("convert", npy(image), format="png", compression=compression).body


# Each takes `image`, which is grey or RGB in 8 bits.
WRITERS: dict[str, Callable[..., bytes]] = {
    "Pillow": by_pillow,
    "OpenCV": by_libpng,
    "libpng 1": partial(by_libpng, cv2.IMWRITE_PNG_COMPRESSION, 1),
    "libpng 9": partial(by_libpng, cv2.IMWRITE_PNG_COMPRESSION, 9),
    "stored": partial(by_zlib, 0, zlib.Z_DEFAULT_STRATEGY),
    "fixed": partial(by_zlib, 1, zlib.Z_FIXED),
    "one block": in_one_block,
    "no matches": partial(by_zlib, 1, zlib.Z_HUFFMAN_ONLY),
    "flushed rows": partial(by_zlib, 1, zlib.Z_DEFAULT_STRATEGY, True),
}
if importlib.util.find_spec("oxipng"):
    WRITERS["oxipng"] = by_oxipng
