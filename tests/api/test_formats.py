"""WebP, TIFF and the formats that are only read, against Pillow, OpenCV and tifffile."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from .images import (
    COFFEE,
    DTYPES,
    assert_problem,
    assert_same,
    decoded,
    noise,
    npy,
    pixels,
    png,
    read,
    saved,
)

PICTURE = decoded(COFFEE)[100:171, 200:303]
CLEAR = np.dstack([PICTURE, noise(PICTURE.shape[:2]) | 1])


def in_mode(mode):
    return Image.fromarray(CLEAR if "A" in mode else PICTURE).convert(mode)


def by_pillow(file, mode=None):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    return np.asarray(image.convert(mode) if mode else image)


def tiff(array, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, array, **options)
    return file.getvalue()


def psd(array, packed=False):
    height, width, channels = array.shape
    head = b"8BPS" + struct.pack(
        ">H6xHIIHH12xH", 1, channels, height, width, 8 * array.itemsize, 3, packed
    )
    planes = array.transpose(2, 0, 1).astype(array.dtype.newbyteorder(">"))
    if not packed:
        return head + planes.tobytes()
    rows = [bytes([width - 1]) + row.tobytes() for row in planes.reshape(-1, width)]
    return head + struct.pack(">H", width + 1) * len(rows) + b"".join(rows)


def hdr(array):
    return cv2.imencode(".hdr", array[..., ::-1])[1].tobytes()


@pytest.mark.parametrize(
    ("kind", "mode", "options", "seen_as"),
    [
        ("WEBP", "RGB", {}, "RGB"),
        ("WEBP", "RGBA", {}, "RGBA"),
        ("WEBP", "RGBA", {"lossless": True}, "RGBA"),
        *(("TIFF", mode, {}, mode) for mode in ("L", "LA", "RGB", "RGBA", "F", "I")),
        *(
            ("TIFF", "RGB", {"compression": name}, "RGB")
            for name in ("tiff_lzw", "packbits", "tiff_adobe_deflate", "jpeg")
        ),
        ("TIFF", "YCbCr", {"compression": "jpeg"}, "RGB"),
        ("TIFF", "P", {}, "RGB"),
        ("TIFF", "1", {}, "L"),
        ("TIFF", "1", {"compression": "group4"}, "L"),
        *(("BMP", mode, {}, "RGB") for mode in ("1", "L", "P", "RGB")),
        ("GIF", "P", {}, "RGB"),
        ("GIF", "P", {"interlace": True}, "RGB"),
        *(
            ("TGA", mode, {"rle": rle}, mode)
            for mode in ("L", "LA", "RGB", "RGBA")
            for rle in (0, 1)
        ),
        ("TGA", "P", {"orientation": 1}, "RGB"),
    ],
)
def test_what_pillow_writes(cpu, kind, mode, options, seen_as):
    file = saved(in_mode(mode), kind, **options)
    assert_same(read(cpu, file), by_pillow(file, seen_as))
    assert cpu.op("info", file).json()["result"]["format"] == kind.lower()


def test_a_gif_s_transparent_colour(cpu):
    file = saved(in_mode("P"), "GIF", transparency=in_mode("P").getpixel((5, 5)))
    actual, expected = read(cpu, file), by_pillow(file, "RGBA")
    assert_same(actual[..., 3], expected[..., 3])
    assert_same(actual[actual[..., 3] > 0], expected[expected[..., 3] > 0])


def test_compressed_bmp(cpu):
    palette = b"\0\0\0\0\xff\0\0\0\0\0\xff\0"
    for depth, method, runs in (
        (8, 1, b"\4\1\0\0\0\3\2\0\1\0\1\2\0\1"),
        (4, 2, b"\4\x11\0\0\0\4\x20\x12\0\1"),
    ):
        info = struct.pack("<IiiHHIIiiII", 40, 4, 2, 1, depth, method, len(runs), 0, 0, 3, 0)
        file = b"BM" + struct.pack("<III", 66 + len(runs), 0, 66) + info + palette + runs
        assert_same(read(cpu, file), by_pillow(file, "RGB"))
        assert_problem(cpu.op("convert", file[:-5]), 422, "damaged_image")


@pytest.mark.parametrize("depth", [1, 4, 8])
def test_bmp_with_a_palette(cpu, depth):
    rows = noise((3, (13 * depth + 31) // 32 * 4)).tobytes()
    for info, entry, colours in (
        (struct.pack("<IHHHH", 12, 13, 3, 1, depth), 3, 1 << depth),
        (struct.pack("<IiiHH24x", 40, 13, -3, 1, depth), 4, 1 << depth),
        (struct.pack("<IiiHH16xI4x", 40, 13, 3, 1, depth, 2), 4, 2),  # the others are black
    ):
        head = info + noise((colours, entry)).tobytes()
        file = b"BM" + struct.pack("<8xI", 14 + len(head)) + head + rows
        assert_same(read(cpu, file), by_pillow(file, "RGB"))


def test_small_pictures_that_would_take_long(cpu):
    found = Path(__file__).parents[1] / "fuzz/found/image"
    for name, status, code in (
        ("gif-surplus-pixels", 422, "damaged_image"),
        ("tiff-shared-wide-tiles", 413, "image_too_large"),
    ):
        assert_problem(cpu.op("convert", (found / name).read_bytes()), status, code)


def test_psd_and_hdr(cpu):
    for packed in (False, True):
        assert_same(read(cpu, psd(PICTURE, packed)), by_pillow(psd(PICTURE, packed)))
    deep = noise((5, 7, 3), "uint16")
    assert_same(read(cpu, psd(deep)), deep)
    for width in (5, 103):  # the narrow one is stored without runs
        file = hdr(PICTURE[:, :width] / np.float32(9))
        assert_same(read(cpu, file), decoded(file))


@pytest.mark.parametrize("dtype", DTYPES)
def test_tiff_layouts(cpu, dtype):
    array = noise((37, 45, 3), dtype)
    for options in (
        {"byteorder": ">"},
        {"tile": (16, 32)},
        {"rowsperstrip": 5, "compression": "zlib"},
        {"bigtiff": True},
    ):
        assert_same(read(cpu, tiff(array, photometric="rgb", **options)), array, options)
    assert_same(
        read(cpu, tiff(array.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")), array
    )


def test_tiff_s_meanings(cpu):
    assert_same(read(cpu, tiff(PICTURE[..., 0], photometric="miniswhite")), ~PICTURE[..., 0])
    half = tiff(np.uint8([[[50, 25, 0, 51]]]), photometric="rgb", extrasamples=["assocalpha"])
    assert read(cpu, half).tolist() == [[[250, 125, 0, 51]]]


@pytest.mark.parametrize("kind", ["WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(cpu, kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    for image in (in_mode("RGB"), in_mode("P")):
        stored = image.convert("RGB")
        stored.getexif()[0x112] = orientation
        file = saved(image, kind, exif=exif, lossless=True)
        upright = np.asarray(ImageOps.exif_transpose(stored))
        assert_same(read(cpu, file), upright)
        assert_same(pixels(cpu.op("crop", file, x=3, y=9, width=20)), upright[9:, 3:23])


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "TIFF", "PNG"])
def test_the_first_of_several_frames(cpu, kind):
    frames = [Image.fromarray(np.roll(PICTURE, 9 * i, 1)) for i in range(3)]
    file = saved(frames[0], kind, save_all=True, append_images=frames[1:], lossless=True)
    assert_same(read(cpu, file)[..., :3], by_pillow(file, "RGB"))
    assert cpu.op("info", file).json()["result"]["frames"] == 3


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_tiff_holds_everything(cpu, dtype, channels):
    array = noise((33, 21, channels), dtype).squeeze()
    reply = cpu.op("convert", npy(array), format="tiff")
    assert reply.headers["Content-Type"] == "image/tiff"
    assert_same(tifffile.imread(io.BytesIO(reply.body)), array)
    assert_same(read(cpu, reply.body), array)


def test_16_bit_tiff_is_kept_or_rounded(cpu):
    deep = np.uint16([[0x00FF, 0x0100, 0x8000, 0xFFFF]])
    assert_same(pixels(cpu.op("convert", tiff(deep))), deep)
    assert pixels(cpu.op("convert", tiff(deep), format="webp", quality=100))[0, :, 0].tolist() == [
        1,
        1,
        128,
        255,
    ]


def test_webp_out(daemon):
    assert_same(by_pillow(daemon.op("convert", png(CLEAR), format="webp", quality=100).body), CLEAR)
    lossy = daemon.op("convert", png(PICTURE), format="webp", quality=70)
    assert lossy.headers["Content-Type"] == "image/webp"
    theirs = by_pillow(saved(PICTURE, "WEBP", quality=70))
    assert cv2.PSNR(by_pillow(lossy.body), PICTURE) > cv2.PSNR(theirs, PICTURE) - 0.3
    assert_problem(
        daemon.op("convert", png(noise((1, 16384))), format="webp"), 422, "unencodable", "16383"
    )


def test_every_png_goes_to_every_format(daemon, data):
    for path in sorted((data / "formats/pngsuite").glob("basn*.png")):
        for name in ("png", "jpeg", "webp", "tiff", "pnm", "npy"):
            assert read(daemon, daemon.op("convert", path.read_bytes(), format=name).body).shape[
                :2
            ] == (32, 32)


FILES = {
    "webp": saved(CLEAR, "WEBP"),
    "lossless": saved(PICTURE, "WEBP", lossless=True),
    "tiff": tiff(PICTURE),
    "zip": tiff(PICTURE, compression="zlib", tile=(32, 32)),
    "bmp": saved(PICTURE, "BMP"),
    "gif": saved(PICTURE, "GIF"),
    "tga": saved(PICTURE, "TGA"),
    "rle": saved(PICTURE, "TGA", rle=True),
    "psd": psd(PICTURE),
    "packed": psd(PICTURE, True),
    "hdr": hdr(PICTURE / np.float32(9)),
}


@pytest.mark.parametrize("name", FILES)
def test_damage_is_refused_or_survived(cpu, name):
    file = FILES[name]
    for size in (40, len(file) // 2, len(file) - 50):
        assert_problem(cpu.op("convert", file[:size]), 422, "damaged_image", "`image`")
    random = np.random.default_rng(5)
    for _ in range(40):
        mutant = bytearray(file)
        for at in random.integers(0, 300, random.integers(1, 4)):
            mutant[at] = random.integers(256)
        assert cpu.op("info", bytes(mutant)).status in (200, 400, 413, 415, 422)


def test_tiles_come_in_any_format(cpu):
    for name, file in FILES.items():
        reply = cpu.request("POST", "/v1/libraries/formats/tiles", file)
        assert reply.json().get("added") == 1, (name, reply.body)
    assert cpu.request("DELETE", "/v1/libraries/formats").status == 204
