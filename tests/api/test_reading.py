"""What the daemon sees in files."""

import io
import struct
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps

from .images import (
    COFFEE,
    DTYPES,
    ROCKET,
    assert_problem,
    assert_same,
    chunk,
    decoded,
    noise,
    npy,
    pixels,
    png,
    png_of,
    read,
    saved,
    unchanged,
)

PICTURE = decoded(COFFEE)[100:231, 200:403]


def test_pngsuite_equals_libpng(cpu, data):
    files = sorted((data / "formats/pngsuite").glob("*.png"))
    assert len(files) > 100
    for path in files:
        file = path.read_bytes()
        actual, expected = read(cpu, file), decoded(file)
        if actual.ndim > expected.ndim:  # OpenCV ignores a transparent grey
            key = struct.unpack(">H", file[file.index(b"tRNS") + 4 :][:2])[0]
            white = np.iinfo(expected.dtype).max
            clear = expected == key * (white // (2 ** file[24] - 1))
            expected = np.dstack([expected, np.where(clear, 0, white).astype(expected.dtype)])
        assert_same(actual, expected, path.name)


def test_damaged_pngs_are_refused(cpu):
    good = png_of(2, 1, 8, 0, b"\0\1\2")
    for file, word in (
        (good[:-14] + b"??" + good[-12:], "checksum"),
        (good[:19] + b"\3" + good[20:], "checksum"),
        (png_of(2, 1, 3, 0, b"\0\1"), "invalid"),
        (png_of(2, 1, 8, 5, b"\0\1\2"), "invalid"),
        (png_of(2, 1, 8, 3, b"\0\1\2"), "palette"),
        (png_of(2, 1, 8, 0, b"\5\1\2"), "filter"),
        (png_of(0, 1, 8, 0, b"\0"), "no pixels"),
    ):
        assert_problem(unchanged(cpu, file), 422, "damaged_image", word)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_filters_of_every_pixel_size(cpu, dtype, channels):
    rows = noise((40, 1 + 37 * channels * np.dtype(dtype).itemsize))
    rows[:, 0] %= 5
    kind = [0, 4, 2, 6][channels - 1]
    file = png_of(37, 40, 8 * np.dtype(dtype).itemsize, kind, rows.tobytes())
    assert_same(read(cpu, file), decoded(file))


def test_a_png_s_unknown_chunks(cpu):
    good = png_of(2, 1, 8, 0, b"\0\1\2")
    for at in (33, -12):  # before the pixels, and after
        optional, critical = (
            good[:at] + chunk(name, b"?") + good[at:] for name in (b"abCd", b"AbCd")
        )
        assert read(cpu, optional).tolist() == [[1, 2]]
        assert_problem(unchanged(cpu, critical), 422, "damaged_image", "AbCd")


@pytest.mark.parametrize(
    ("depth", "kind", "row", "key"),
    [
        (4, 0, b"\x53", b"\1\x25"),
        (8, 0, b"\5\3", b"\xff\5"),
        (8, 2, b"\1\2\3\1\2\4", b"\1\1\0\2\7\3"),
    ],
)
def test_a_png_s_transparent_colour_is_masked_to_its_depth(cpu, depth, kind, row, key):
    file = png_of(2, 1, depth, kind, b"\0" + row, chunk(b"tRNS", key))
    assert read(cpu, file)[0, :, -1].tolist() == [0, 255]


def lossless_jpeg(side, bits):
    """Its left half is 128 and its right 192. A 0 repeats a sample, and 10 1000000 adds 64."""
    frame = struct.pack(">HHBHHB3B", 0xFFC3, 11, bits, side, side, 1, 1, 0x11, 0)
    table = struct.pack(">HH3B15xB", 0xFFC4, 21, 0, 1, 1, 7)
    scan = struct.pack(">HH6B", 0xFFDA, 8, 1, 1, 0, 1, 0, 0)
    row = bytes(side // 16) + b"\xa0" + bytes(side // 16)
    return b"\xff\xd8" + frame + table + scan + row * side + b"\xff\xd9"


def test_a_lossless_jpeg_is_read_at_its_full_size_or_refused(cpu):
    """libjpeg-turbo reads them from version 3, and then ignores a request to shrink them."""
    file, path = lossless_jpeg(2048, 8), "/v1/libraries/lossless"
    assert_problem(cpu.op("convert", lossless_jpeg(64, 12)), 415, "unsupported_format", "8-bit")
    reply = cpu.request("POST", f"{path}/tiles", file)
    if cpu.op("info", file).status != 200:
        assert_problem(reply, 415, "unsupported_format", "8-bit")
        pytest.skip("this libjpeg-turbo is older than 3, and refuses the file")
    assert reply.json()["added"] == 1
    number = cpu.get(f"{path}/tiles").json()["tiles"][0]["id"]
    tile = pixels(cpu.get(f"{path}/tiles/{number}"))
    assert tile[0, [0, -1], 0].tolist() == [128, 192]
    assert cpu.request("DELETE", path).status == 204


def test_harmless_flaws_in_a_png(cpu):
    rows, expected = b"\0\1\2\0\3\4", np.array([[1, 2], [3, 4]], np.uint8)
    for file in (
        png_of(2, 2, 8, 0, rows)[:-12],
        png_of(2, 2, 8, 0, rows) + b"trailing",
        png_of(2, 2, 8, 0, rows + bytes(100)),
        png_of(2, 2, 8, 0, rows, chunk(b"tEXt", b"a\0b")[:-1] + b"?"),
        png_of(2, 2, 8, 0, rows, chunk(b"iCCP", b"p\0\0not zlib")),
    ):
        assert_same(read(cpu, file), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(daemon, kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(decoded(COFFEE)[:395, :599], kind, exif=exif, quality=95)
    assert_same(
        read(daemon, file), np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    )


def test_every_reference_jpeg_equals_libjpeg(daemon, data):
    folders = ("formats/jpeg", "formats/exif_orientation")
    files = [path for folder in folders for path in sorted((data / folder).glob("*.jp*g"))]
    assert len(files) >= 40
    for path in files:
        file = path.read_bytes()
        djpeg = subprocess.run(["djpeg", path], capture_output=True, check=False)
        if djpeg.returncode != 0:
            assert unchanged(daemon, file).status in (200, 415, 422), path.name
            continue
        if path.name == "ycck_swop_icc.jpg":
            continue  # djpeg ignores profiles; see test_colour.py
        image = Image.open(io.BytesIO(djpeg.stdout))
        image.getexif()[0x112] = Image.open(path).getexif().get(0x112, 1)
        assert_same(read(daemon, file), np.asarray(ImageOps.exif_transpose(image)), path.name)


def test_cmyk_is_not_inverted(daemon):
    inks = Image.new("CMYK", (32, 16), (0, 0, 0, 0))
    inks.paste((255, 0, 0, 0), (16, 0, 32, 16))
    seen = read(daemon, saved(inks, "JPEG", quality=100))
    assert (seen[8, 4].tolist(), seen[8, 28].tolist()) == ([255, 255, 255], [0, 255, 255])


def test_harmless_flaws_in_a_jpeg(daemon):
    scan = ROCKET.index(b"\xff\xda")
    spectral_end = scan + struct.unpack_from(">H", ROCKET, scan + 2)[0]
    for file in (
        ROCKET[:spectral_end] + b"\0" + ROCKET[spectral_end + 1 :],
        ROCKET[:-2],
        ROCKET + bytes(999),
        ROCKET[:-2] + bytes(999),
        ROCKET + b"trailing\xff\xd8",
        ROCKET[:-2] + bytes(9) + ROCKET[-2:],
        ROCKET[:scan] + b"stray" + ROCKET[scan:],
    ):
        assert_same(read(daemon, file), decoded(ROCKET))


@pytest.mark.parametrize(
    "file",
    [
        ROCKET,
        COFFEE,
        saved(PICTURE, "JPEG", progressive=True),
        saved(PICTURE, "PPM"),
        npy(PICTURE),
    ],
    ids=["jpeg", "png", "progressive", "ppm", "npy"],
)
def test_files_that_end_early(daemon, file):
    for size in (12, 40, 200, len(file) // 2, len(file) - 200):
        assert_problem(unchanged(daemon, file[:size]), 422, "damaged_image", "`image`")


def test_early_ends_that_look_tidy(daemon):
    progressive = saved(PICTURE, "JPEG", progressive=True)
    for file in (
        ROCKET[: len(ROCKET) // 2] + b"\xff\xd9",
        ROCKET[: len(ROCKET) // 2].ljust(2 * len(ROCKET), b"\0"),
        progressive[:-999].ljust(2 * len(progressive), b"\0"),
        progressive[: progressive.rindex(b"\xff\xda")],
        png_of(2, 3, 8, 0, b"\0\1\2\0\3\4"),
    ):
        assert_problem(unchanged(daemon, file), 422, "damaged_image")


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (b"P5 2 2 255 \x00\x0a\x80\xff", np.uint8([[0, 10], [128, 255]])),
        (b"P5\r\n2 2\r\n255\r\n\x00\x0a\x80\xff", np.uint8([[0, 10], [128, 255]])),
        (b"P5 2 1 255\r\x0a\x0b", np.uint8([[10, 11]])),
        (b"P2\r\n# one\r\n2 2 # two\r\n255\r\n0 10\r\n128 255", np.uint8([[0, 10], [128, 255]])),
        (b"P5 2 1 65535\n\x12\x34\x00\xff", np.uint16([[0x1234, 0xFF]])),
        (b"P2 3 1 1023\n0 512 1023\n", np.uint16([[0, 32800, 65535]])),
        (b"P5 2 1 15\n\x01\x0f", np.uint8([[17, 255]])),
        (b"P3 1 1 255 1 2 3", np.uint8([[[1, 2, 3]]])),
        (b"P1 3 1 101", np.uint8([[0, 255, 0]])),
        (b"P4 3 2\n\xa0\x40", np.uint8([[0, 255, 0], [255, 0, 255]])),
    ],
)
def test_pnm_spellings(cpu, file, expected):
    assert_same(read(cpu, file), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_layouts(cpu, dtype):
    for array in (noise((5, 7), dtype), noise((5, 7, 3), dtype)):
        swapped = array.astype(array.dtype.newbyteorder(">"))
        for stored in (array, swapped, np.asfortranarray(array), np.asfortranarray(swapped)):
            assert_same(read(cpu, npy(stored)), array)


def test_other_npy_arrays(cpu):
    assert read(cpu, npy(np.array([[True, False]]))).tolist() == [[255, 0]]
    for dtype in ("int64", "float16", "complex64", "U3"):
        reply = unchanged(cpu, npy(np.zeros((2, 2), dtype)))
        assert_problem(reply, 415, "unsupported_format", "astype")
    for shape in ((), (4,), (2, 2, 5), (1, 2, 2, 3), (0, 3)):
        assert_problem(unchanged(cpu, npy(np.zeros(shape, np.uint8))), 422, "damaged_image")


@pytest.mark.parametrize(
    ("file", "word"),
    [
        (b"\0\0\0\x1cftypqt  \0\0\0\0", "QuickTime"),
        (b"%PDF-1.7\n", "PDF"),
        (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
        (b"<!DOCTYPE html><html><body><svg/>404</body></html>", "HTML"),
        (b"photo.jpg", "needs an @"),
        (b"--x\r\nContent-Disposition: form-data\r\n\r\n\0", "multipart"),
        (bytes(range(256)), "no known"),
    ],
)
def test_other_files_are_named(cpu, file, word):
    assert_problem(unchanged(cpu, file), 415, "unsupported_format", word, "PNG")


def test_huge_claims_are_refused_from_the_header(cpu):
    size = ROCKET.index(b"\xff\xc0") + 5
    for file in (
        png_of(100_000, 100_000, 8, 0, b""),
        png_of(2**32 - 1, 1, 16, 6, b""),
        ROCKET[:size] + struct.pack(">HH", 65000, 65000) + ROCKET[size + 4 :],
        b"P5 99999999999999999999 99999999 255 ",
        npy(np.zeros((1, 1), np.uint8)).replace(b"(1, 1), }" + b" " * 10, b"(999999, 999999), }"),
    ):
        assert_problem(unchanged(cpu, file), 413, "image_too_large")


def test_claims_that_a_file_is_too_short_for_never_reach_a_device(cpu):
    tiny = saved(PICTURE[:8, :8], "JPEG")
    size = tiny.index(b"\xff\xc0") + 5
    for file in (
        png_of(17000, 17000, 16, 6, bytes(999)),
        tiny[:size] + struct.pack(">HH", 17000, 17000) + tiny[size + 4 :],
        b"P6 17000 17000 255 ",
        npy(np.zeros((1, 1), np.uint8)).replace(b"(1, 1), }" + b" " * 8, b"(17000, 17000), }"),
    ):
        reply = unchanged(cpu, file)
        assert_problem(reply, 422, "damaged_image")
        assert "Smalti-Device" not in reply.headers


@pytest.mark.parametrize("kind", ["jpeg", "progressive", "png", "pgm", "npy"])
def test_mutated_files_get_an_answer(daemon, kind):
    file = {
        "jpeg": saved(PICTURE, "JPEG"),
        "progressive": saved(PICTURE, "JPEG", progressive=True),
        "png": png(PICTURE[:9, :9]),
        "pgm": b"P2 3 2 1023\n1 2 3 4 5 6\n",
        "npy": npy(PICTURE[:4, :4]),
    }[kind]
    random = np.random.default_rng(5)
    for _ in range(100):
        mutant = bytearray(file)
        for at in random.integers(0, min(len(file), 800), random.integers(1, 4)):
            mutant[at] = random.integers(256)
        assert unchanged(daemon, bytes(mutant), format="json").status in (200, 400, 413, 415, 422)
