"""Making image files, and reading replies, with libraries other than ours."""

import io
import struct
import subprocess
import zlib

import cv2
import numpy as np
import tifffile
from PIL import Image

from tests.support.daemon import SAMPLES
from tests.support.pictures import chunk as chunk
from tests.support.pictures import npy as npy
from tests.support.pictures import saved as saved

DTYPES = ["uint8", "int8", "uint16", "int16", "int32", "float32", "float64"]
ROCKET = (SAMPLES / "rocket.jpg").read_bytes()
COFFEE = (SAMPLES / "coffee.png").read_bytes()


def noise(shape, dtype="uint8", seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return random.normal(0, 100, shape).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def specks(shape, dtype="uint8", seed=0, share=0.01):
    """Mostly flat, so that a long window's extreme still depends on where the window is."""
    values = noise(shape, dtype, seed)
    rare = np.random.default_rng(seed + 1).random(shape) < share
    return np.where(rare, values, np.sort(values, axis=None)[values.size // 2])


def png_of(width, height, depth, colour_type, rows, extra=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = chunk(b"IDAT", zlib.compress(rows, 1))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + pixels + chunk(b"IEND", b"")


def png(array):
    """Any of 1 to 4 channels in 8 or 16 bits, which is more than Pillow or OpenCV writes."""
    channels = 1 if array.ndim == 2 else array.shape[2]
    rows = b"".join(b"\0" + row.tobytes() for row in array.astype(array.dtype.newbyteorder(">")))
    return png_of(*array.shape[1::-1], 8 * array.itemsize, [0, 4, 2, 6][channels - 1], rows)


def decoded(file):
    """By OpenCV, so by libpng or libjpeg-turbo, in RGB order and as stored."""
    if file.startswith(b"\x93NUMPY"):
        return np.load(io.BytesIO(file))
    array = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_UNCHANGED)
    assert array is not None
    if file.startswith(b"\x89PNG") and file[25] == 4:
        return array[..., [0, 3]]
    return array if array.ndim == 2 else array[..., [2, 1, 0, 3][: array.shape[2]]]


def pixels(reply):
    assert reply.status == 200, reply.body
    return decoded(reply.body)


def unchanged(daemon, file, **arguments):
    """The reply to an operation that changes nothing."""
    return daemon.op("erode", file, size=1, **arguments)


def read(daemon, file):
    """The pixels that the daemon sees in a file."""
    return pixels(unchanged(daemon, file, format="npy", colour="keep"))


def opened(reply):
    assert reply.status == 200, reply.body
    return Image.open(io.BytesIO(reply.body))


def run(daemon, op, array, **arguments):
    """An operation on an array, with NPY both ways."""
    return pixels(daemon.op(op, npy(array), format="npy", **arguments))


def assert_same(actual, expected, note=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    if not np.array_equal(actual, expected, equal_nan=actual.dtype.kind == "f"):
        np.testing.assert_array_equal(actual, expected, err_msg=str(note))


def assert_read_on(route, gpu, file, expected=None):
    reply = unchanged(gpu, file, format="npy", colour="keep")
    assert_same(pixels(reply), decoded(file) if expected is None else expected)
    assert reply.routes()["decode"] == route


def assert_problem(reply, status, code, *words):
    assert reply.status == status, reply.body[:500]
    assert reply.headers["Content-Type"] == "application/problem+json"
    problem = reply.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    for word in words:
        assert word in problem["detail"]


def assert_sound_png(reply, expected):
    """libpng, Pillow and pngcheck all accept it."""
    assert reply.headers["Content-Type"] == "image/png"
    assert_same(pixels(reply), expected)
    by_pillow = np.asarray(Image.open(io.BytesIO(reply.body)))
    if by_pillow.shape == expected.shape:  # Pillow widens 16-bit grey with alpha to RGBA
        assert_same(by_pillow, expected if by_pillow.itemsize == 2 else top_bytes(expected))
    check = subprocess.run(["pngcheck", "-q"], input=reply.body, capture_output=True, check=False)
    assert check.returncode == 0, check.stdout


def top_bytes(array):
    return (array >> 8 * (array.itemsize - 1)).astype(np.uint8)


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def retagged(file, **values):
    file = io.BytesIO(file)
    with tifffile.TiffFile(file) as opened:
        for name, value in values.items():
            opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def bmp(info, pixels, between=b"", offset=None):
    offset = 14 + len(info + between) if offset is None else offset
    size = 14 + len(info + between + pixels)
    return b"BM" + struct.pack("<I4xI", size, offset) + info + between + pixels


def bmp_info(size, width, height, depth, method=0, colours=0, rest=b""):
    """The second header, cut or padded to its size."""
    fields = struct.pack("<IiiHHI12xI4x", size, width, height, 1, depth, method, colours)
    return (fields + rest).ljust(size, b"\0")[:size]


def pack_bits(row):
    """A run and an empty code if its first byte repeats, and the rest as it is."""
    repeats = row[0] == row[1]
    start = b"\xff" + row[:1] + b"\x80" if repeats else b""
    runs = [row[at : at + 128] for at in range(2 * repeats, len(row), 128)]
    return start + b"".join(bytes([len(run) - 1]) + run for run in runs)


def psd(array, packed=False, mode=3, palette=b"", layers=b"", resources=None):
    height, width, channels = array.shape
    planes = array.transpose(2, 0, 1).astype(array.dtype.newbyteorder(">"))
    depth = 8 * array.itemsize if mode else 1
    rows = [(row if mode else np.packbits(row)).tobytes() for row in planes.reshape(-1, width)]
    if packed:
        rows = [pack_bits(row) for row in rows]
        rows = [struct.pack(">H", len(row)) for row in rows] + rows
    head = b"8BPS" + struct.pack(">H6xHIIHH", 1, channels, height, width, depth, mode)
    blocks = b"".join(
        b"8BIM" + struct.pack(">H2xI", key, len(data)) + data + bytes(len(data) % 2)
        for key, data in (resources or {}).items()
    )
    sections = (struct.pack(">I", len(part)) + part for part in (palette, blocks, layers))
    return b"".join([head, *sections, struct.pack(">H", packed), *rows])
