"""WebP, TIFF and the formats that are only read, against Pillow, OpenCV and tifffile."""

import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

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
    psd,
    read,
    retagged,
    saved,
    tiff,
)

PICTURE = decoded(COFFEE)[100:171, 200:303]
CLEAR = np.dstack([PICTURE, noise(PICTURE.shape[:2]) | 1])


def in_mode(mode):
    return Image.fromarray(CLEAR if "A" in mode else PICTURE).convert(mode)


def by_pillow(file, mode=None):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    return np.asarray(image.convert(mode) if mode else image)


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
    assert cpu.op("convert", (found / "gif-surplus-pixels").read_bytes()).status == 200
    tiles = (found / "tiff-shared-wide-tiles").read_bytes()
    assert_problem(cpu.op("convert", tiles), 413, "image_too_large")


def test_a_gif_s_frame_need_not_be_its_screen(cpu):
    def dot_on(side):
        screen = struct.pack("<HHBBB6B", side, side, 0x80, 1, 0, 0, 255, 0, 200, 60, 20)
        return b"GIF89a" + screen + b"," + struct.pack("<4HB", 1, 1, 1, 1, 0) + b"\2\2\x44\1\0;"

    for side, seen in ((4, 4), (1, 2)):
        expected = np.full((seen, seen, 3), (200, 60, 20), np.uint8)
        expected[1, 1] = 0, 255, 0
        assert_same(read(cpu, dot_on(side)), expected)
    file = saved(PICTURE, "GIF")
    assert_same(read(cpu, file[:-2]), by_pillow(file, "RGB"))


def test_a_tga_s_flags(cpu):
    for flags in (0, 16, 32, 48):
        head = struct.pack("<2xB9xHHBB", 2, 103, 71, 24, flags)
        assert_same(read(cpu, head + PICTURE.tobytes()), by_pillow(head + PICTURE.tobytes()))
    head = struct.pack("<2xB9xHHBB", 2, 103, 71, 32, 32)
    assert_same(read(cpu, head + CLEAR.tobytes())[..., 3], CLEAR[..., 3])
    assert read(cpu, head + (CLEAR & np.uint8([255, 255, 255, 0])).tobytes())[..., 3].min() == 255


@pytest.mark.parametrize("packed", [False, True])
def test_psd_modes(cpu, packed):
    for file, seen_as in (
        (psd(PICTURE, packed), "RGB"),
        (psd(PICTURE[..., :1], packed, 1), "L"),
        (psd(PICTURE[..., :1], packed, 2, noise((3, 256)).tobytes()), "RGB"),
        (psd(CLEAR, packed, 4), "RGB"),
    ):
        assert np.abs(read(cpu, file) - by_pillow(file, seen_as).astype(int)).max() <= (
            file[25] == 4
        )
    black = PICTURE[..., :1] // 128
    assert_same(read(cpu, psd(black, packed, 0)), 255 - 255 * black[..., 0])
    for deep in (PICTURE * np.uint16(257), noise((5, 7, 3), "uint16"), PICTURE / np.float32(9)):
        assert_same(read(cpu, psd(deep, packed)), deep)


def test_a_psd_s_fourth_channel(cpu):
    on_white = np.uint8([[[254, 229, 204, 51], [1, 2, 3, 255]]])
    assert_same(read(cpu, psd(on_white)), on_white[..., :3])  # a saved selection
    for layers in (struct.pack(">Ih4x", 2, -1), bytes(8) + b"8BIMMt16" + bytes(4)):
        seen = read(cpu, psd(on_white, layers=layers))
        assert seen.tolist() == [[[250, 125, 0, 51], [1, 2, 3, 255]]]
        assert_same(read(cpu, psd(CLEAR, layers=layers)), CLEAR)  # as ImageMagick writes it


def test_a_psd_without_its_merged_picture(cpu):
    def written(merged):
        return psd(PICTURE, resources={1057: struct.pack(">IB8xI", 1, merged, 1)})

    assert_same(read(cpu, written(True)), PICTURE)
    assert_problem(
        cpu.op("convert", written(False)), 422, "damaged_image", "Maximize Compatibility"
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_psd_s_transparent_index(cpu, packed):
    indices, clear = PICTURE[..., :1], int(PICTURE[5, 5, 0])
    file = psd(
        indices, packed, 2, noise((3, 256)).tobytes(), resources={1047: struct.pack(">H", clear)}
    )
    alpha = np.where(indices == clear, 0, 255).astype(np.uint8)
    assert_same(read(cpu, file), np.dstack([by_pillow(file, "RGB"), alpha]))


def test_hdr(cpu):
    for width in (5, 103):  # the narrow one is stored without runs
        file = hdr(PICTURE[:, :width] / np.float32(9))
        assert_same(read(cpu, file), decoded(file))


def test_lab(cpu):
    lab, srgb = (ImageCms.createProfile(name) for name in ("LAB", "sRGB"))
    image = ImageCms.profileToProfile(in_mode("RGB"), srgb, lab, outputMode="LAB")
    back = ImageCms.profileToProfile(
        image, lab, srgb, outputMode="RGB", flags=ImageCms.Flags.NOOPTIMIZE
    )
    signed = np.asarray(image)
    for file in (saved(image, "TIFF"), psd(signed ^ np.uint8([0, 128, 128]), mode=9)):
        assert np.abs(read(cpu, file) - np.asarray(back, int)).max() <= 1


@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14])
def test_tiff_of_any_depth(cpu, bits):
    values = noise((9, 7, 3), "uint16") >> (16 - bits)
    stream = (values[..., None] >> np.arange(bits)[::-1] & 1).reshape(9, -1)
    file = retagged(
        tiff(np.packbits(stream, axis=1)),
        ImageWidth=7,
        BitsPerSample=bits,
        SamplesPerPixel=3,
        PhotometricInterpretation=2,
    )
    dtype = np.uint8 if bits < 8 else np.uint16
    assert_same(read(cpu, file), dtype(np.rint(values * (np.iinfo(dtype).max / (2**bits - 1)))))


def test_tiff_types_that_images_lack(cpu):
    halves = np.arange(65536, dtype=np.uint16).view(np.float16).reshape(256, 256)
    np.testing.assert_array_equal(read(cpu, tiff(halves)), halves.astype(np.float32))
    assert read(cpu, tiff(np.uint32([[0, 2**32 // 5, 2**32 - 1]]))).round(12).tolist() == [
        [0, 0.2, 1]
    ]
    indices, palette = noise((5, 7), "uint16"), noise((3, 65536), "uint16")
    assert_same(read(cpu, tiff(indices, colormap=palette)), palette.T[indices])
    bands = tiff(noise((5, 7, 5)), photometric="minisblack", planarconfig="contig")
    assert_problem(cpu.op("convert", bands), 415, "unsupported_format", "5 bands")


def test_tiff_keeps_alpha_beside_a_palette_or_inks(cpu):
    indexed = in_mode("P").convert("PA")
    indexed.putalpha(Image.fromarray(CLEAR[..., 3]))
    assert_same(read(cpu, saved(indexed, "TIFF")), np.asarray(indexed.convert("RGBA")))
    inks = np.dstack([np.asarray(in_mode("CMYK")), CLEAR[..., 3]])
    file = tiff(inks, photometric="separated", planarconfig="contig", extrasamples=["unassalpha"])
    assert_same(read(cpu, file), CLEAR)


def test_jpeg_in_tiff_is_refused_only_if_pixels_are_lost(cpu):
    file = saved(PICTURE, "TIFF", compression="jpeg")
    scan = file.index(b"\xff\xda")
    cut_short = file[: scan + 200] + b"\xff\xd9" + file[scan + 202 :]
    assert_problem(cpu.op("convert", cut_short), 422, "damaged_image")
    odd_scan = file[: scan + 12] + b"\0" + file[scan + 13 :]
    assert_same(read(cpu, odd_scan), by_pillow(file))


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
