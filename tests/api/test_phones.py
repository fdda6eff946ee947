"""HEIC, AVIF and JPEG XL, against libavif in Pillow, pillow-heif, and libjxl's programs."""

import io
import re
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms, ImageOps

from tests.support.daemon import DATA, Daemon
from tests.support.hard_files import converted

from .images import (
    COFFEE,
    assert_problem,
    assert_same,
    decoded,
    noise,
    pixels,
    png,
    read,
    saved,
    unchanged,
)

PICTURE = decoded(COFFEE)[100:228, 200:392]
FINE_AND_QUICK = "-s 10 --min 0 --max 8"
TABLE = DATA / "phones/SOURCES.md"
ROWS = re.findall(
    r"(?m)^\| `(.*?)` \|" + r" (.*?) \|" * 6, TABLE.read_text() if TABLE.exists() else ""
)


def heic(*pictures, mode="RGB", **options):
    heif, file = pillow_heif.HeifFile(), io.BytesIO()
    for picture in pictures:
        heif.add_frombytes(mode, picture.shape[1::-1], picture.tobytes())
    heif.save(file, **{"quality": 90, "enc_params": {"preset": "ultrafast"}, **options})
    return file.getvalue()


def jxl(file, *options):
    return converted(file, "jxl", "cjxl", "-e", "2", *options)


def coded(file, primaries, transfer):
    """With other code points in its nclx box."""
    at = file.index(b"colrnclx") + 8
    return file[:at] + struct.pack(">HH", primaries, transfer) + file[at + 4 :]


def opened(file):
    return Image.open(io.BytesIO(file))


def assert_like(actual, expected, psnr):
    assert actual.shape == expected.shape
    assert cv2.PSNR(actual, expected, float(np.iinfo(expected.dtype).max)) > psnr


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_real_files_have_their_known_sizes_and_means(cpu, data, row):
    name, width, height, channels, dtype, means, corner = row
    picture = np.atleast_3d(read(cpu, (data / "phones" / name).read_bytes()))
    assert picture.shape == (int(height), int(width), int(channels))
    assert picture.dtype == dtype.replace("u", "uint")
    if name in ("pq_rec2020.avif", "premultiplied.jxl", "gray.jxl"):
        return  # their means are of the numbers before tones, alpha or linear light are undone
    for part, expected in [
        (picture, means),
        (picture[: int(height) // 2, : int(width) // 2], corner),
    ]:
        actual = np.multiply(cv2.mean(part)[: int(channels)], 255 / np.iinfo(picture.dtype).max)
        assert actual == pytest.approx(list(map(float, expected.split())), abs=1)


def test_a_phones_picture_keeps_its_colours_and_loses_its_place(daemon, data):
    file = (data / "phones/galaxy_s25_gainmap.heic").read_bytes()
    facts = daemon.op("info", file, verify=False).json()["result"]
    assert (facts["format"], facts["frames"], facts["camera"]) == (
        "heic",
        1,
        "samsung Galaxy S25 Ultra",
    )
    assert (facts["taken"], "P3" in facts["profile"]) == ("2025-06-02T14:07:50+03:00", True)
    reply = opened(daemon.op("crop", file, width=64, height=64, format="jpeg").body)
    assert reply.info["icc_profile"] == pillow_heif.open_heif(io.BytesIO(file)).info["icc_profile"]
    assert not reply.getexif() and "xmp" not in reply.info


def test_a_grids_tiles_are_no_pages(cpu, data):
    reply = cpu.op("info", (data / "phones/grid.avif").read_bytes(), verify=False)
    assert reply.json()["result"]["frames"] == 1


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_picture_is_turned_once(cpu, orientation):
    image = Image.fromarray(PICTURE)
    image.getexif()[0x112] = orientation
    exif = image.getexif().tobytes()
    upright = np.asarray(ImageOps.exif_transpose(image))
    assert_like(read(cpu, saved(PICTURE, "AVIF", exif=exif, quality=90, speed=10)), upright, 30)
    assert_like(read(cpu, heic(PICTURE, exif=exif)), upright, 30)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("--irot 1", np.rot90),
        ("--imir 1 -d 10", np.fliplr),
        ("--crop 10,20,100,60 --irot 3 --imir 0", lambda p: np.rot90(p[20:80, 10:110], 3)[::-1]),
    ],
)
def test_alpha_is_cropped_and_turned_with_its_picture(cpu, options, shown):
    picture = np.dstack([PICTURE, PICTURE[::-1, :, 1]])
    file = converted(png(picture), "avif", "avifenc", *f"{FINE_AND_QUICK} {options}".split())
    assert_like(pixels(cpu.op("convert", file, dtype="u8", format="png")), shown(picture), 38)


@pytest.mark.parametrize("bits", ["8", "10"])
def test_greys_limited_range_is_widened(cpu, bits):
    options = f"{FINE_AND_QUICK} -y 400 -r limited -d {bits}".split()
    file = converted(png(PICTURE[..., 0]), "avif", "avifenc", *options)
    assert_like(pixels(cpu.op("convert", file, dtype="u8", format="png")), PICTURE[..., 0], 38)


@pytest.mark.parametrize("full_range", [0, 1])
@pytest.mark.parametrize("matrix", [1, 6, 9])
@pytest.mark.parametrize("deep", [False, True])
def test_ycbcr_is_undone_by_its_own_matrix_and_range(cpu, matrix, full_range, deep):
    picture = PICTURE * np.uint16(257) if deep else PICTURE
    options = {"matrix_coefficients": matrix, "full_range_flag": full_range, "chroma": 444}
    file = heic(
        picture, mode="RGB;16" if deep else "RGB", quality=-1, save_nclx_profile=True, **options
    )
    assert_like(read(cpu, file), picture, 44)


def test_deep_white_is_white(cpu):
    white = np.full((64, 64, 4), 65535, np.uint16)
    assert_same(read(cpu, heic(white, mode="RGBA;16", quality=-1)), white)


def test_code_points_become_a_profile(cpu):
    red = saved(np.full((16, 16, 3), (200, 100, 100), np.uint8), "AVIF", quality=100)
    assert "icc_profile" not in opened(unchanged(cpu, coded(red, 2, 2)).body).info
    from_p3 = pixels(unchanged(cpu, coded(red, 12, 13), colour="srgb"))[0, 0]
    assert from_p3.tolist() == pytest.approx([215, 93, 97], abs=2)


def test_premultiplied_alpha_is_undone(cpu, data):
    picture = np.dstack([PICTURE, np.full(PICTURE.shape[:2], 100, np.uint8)])
    options = {"alpha_premultiplied": True, "quality": 100, "subsampling": "4:4:4", "speed": 10}
    assert_like(read(cpu, saved(picture, "AVIF", **options)), picture, 40)
    ramps = read(cpu, (data / "phones/premultiplied.jxl").read_bytes()).astype(float)
    faint = (ramps[..., 3] > 8000) & (ramps[..., 3] < 20000)
    assert ramps[faint][:, :3].max() > 2 * 20000


def test_pq_looks_like_its_makers_own_rendering(cpu, data):
    hdr, sdr = (
        pixels(unchanged(cpu, (data / "phones" / name).read_bytes(), format="jpeg", colour="srgb"))
        for name in ("pq_rec2020.avif", "gainmap.avif")
    )
    assert_like(hdr, sdr, 22)


@pytest.mark.parametrize(("transfer", "grey", "top"), [(16, 0.38, 0.75), (18, 0.38, 1)])
def test_tones_are_mapped_by_bt_2408s_levels(cpu, transfer, grey, top):
    """A grey card has 26 of white's 203 cd/m2, and the peak 1,000."""
    steps = np.repeat(np.rint([[0, 255 * grey, 255 * top]]), 16, axis=1).repeat(16, axis=0)
    file = coded(saved(np.dstack([steps] * 3).astype(np.uint8), "AVIF", quality=100), 9, transfer)
    assert read(cpu, file)[8, 8::16, 1].tolist() == pytest.approx([0, 100, 255], abs=2)
    name = {16: "PeQ", 18: "HLG"}[transfer]
    source = b"P6 48 16 255 " + np.dstack([steps] * 3).astype(np.uint8).tobytes()
    file = jxl(source, "-d", "0", "-x", f"color_space=RGB_D65_202_Rel_{name}")
    assert read(cpu, file)[8, 8::16, 1].tolist() == pytest.approx([0, 100, 255], abs=2)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_lossless_jpeg_xl_is_exact(cpu, dtype, channels):
    picture = noise((21, 37, *channels), dtype) | 1
    if channels in [(2,), (4,)] and dtype == "uint16":  # cjxl 0.7 keeps only 8 bits of alpha
        picture[..., -1] = (picture[..., -1] >> 8 | 1) * 257
    assert_same(read(cpu, jxl(png(picture), "-d", "0")), picture)


def test_lossy_jpeg_xl_with_a_profile_is_not_left_linear(cpu, data):
    file = (data / "phones/gray.jxl").read_bytes()
    linear = decoded(converted(file, "png", "djxl")) / 255
    expected = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert_like(read(cpu, file), np.rint(255 * expected).astype(np.uint8), 42)


def test_jpeg_xl_gives_its_exif(cpu):
    exif = Image.Exif()
    exif.update({0x110: "Pinhole", 0x112: 6})
    facts = cpu.op("info", jxl(saved(PICTURE, "JPEG", exif=exif))).json()["result"]
    assert (facts["camera"], facts["orientation"], facts["width"]) == ("Pinhole", 6, 128)


def test_pages_of_heic_and_frames_of_jpeg_xl(cpu):
    frames = [PICTURE, PICTURE[::-1].copy(), 255 - PICTURE]
    images = [Image.fromarray(frame) for frame in frames]
    animation = jxl(
        saved(images[0], "PNG", save_all=True, append_images=images[1:], duration=100), "-d", "0"
    )
    for file, order in [(heic(*frames, primary_index=1), [1, 0, 2]), (animation, [0, 1, 2])]:
        for page, index in enumerate(order, 1):
            assert_like(pixels(unchanged(cpu, file, page=page))[..., :3], frames[index], 30)
        assert_problem(unchanged(cpu, file, page=4), 422, "mismatched_inputs", "has 3")


@pytest.mark.parametrize("name", ["heix.heic", "grid.avif", "lossy.jxl"])
def test_a_file_that_ends_early_is_refused(cpu, data, name):
    file = (data / "phones" / name).read_bytes()
    for size in (40, 300, len(file) // 2, len(file) - 2000):
        assert_problem(unchanged(cpu, file[:size]), 422, "damaged_image")


def test_a_file_that_is_too_new_for_libheif_names_the_version(cpu, data):
    """As in iOS 18's, one auxiliary picture is made to belong to two others."""
    file = (data / "phones/galaxy_s25_gainmap.heic").read_bytes()
    sound = b"\0\0\0\x0eauxl\0%\0\1\0!" + b"\0\0\0\x10dimg\0&\0\2\0!\0%"
    shared = b"\0\0\0\x10auxl\0%\0\2\0!\0&" + b"\0\0\0\x0edimg\0&\0\1\0!"
    assert sound in file
    file = file.replace(sound, shared)
    reply = cpu.op("info", file, verify=False)
    if reply.status == 415:
        assert_problem(reply, 415, "unsupported_format", "libheif 1.18")
    else:
        assert b"Too many" not in reply.body


def test_200_megapixels_are_refused_from_the_header():
    file = re.sub(
        rb"(?s)ispe(.{4}).{8}",
        lambda m: b"ispe" + m[1] + struct.pack(">II", 12240, 16320),
        saved(PICTURE, "AVIF"),
    )
    for flag in ("max_pixels=100M", "max_memory=1G"):
        with Daemon("--devices=cpu", f"--{flag}") as daemon:
            assert_problem(daemon.op("resize", file, width=256), 413, "image_too_large", flag[:10])


def test_they_serve_as_tiles(daemon):
    flat = [np.full((64, 64, 3), level, np.uint8) for level in (30, 130, 230)]
    for tile, file in zip(
        flat, [heic(flat[0]), saved(flat[1], "AVIF"), jxl(png(flat[2]))], strict=True
    ):
        mosaic = pixels(daemon.op("mosaic", png(PICTURE), tiles=file, columns=1, rows=1))
        assert_like(mosaic, tile[:32, :32], 40)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_avif_is_written_for_libavif(daemon, channels):
    whole = np.dstack([PICTURE, np.maximum(PICTURE[..., 0], 1)])[:101, :155]
    picture = whole[..., [[1], [1, 3], [0, 1, 2], [0, 1, 2, 3]][channels - 1]].squeeze()
    reply = unchanged(daemon, png(picture), format="avif")
    assert reply.headers["Content-Type"] == "image/avif"
    mode = ["L", "LA", "RGB", "RGBA"][channels - 1]
    assert_like(np.asarray(opened(reply.body).convert(mode)), picture, 33)
    assert_like(read(daemon, reply.body), picture, 33)


def test_avif_heeds_quality_subsampling_and_the_profile(cpu):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    file = saved(PICTURE, "PNG", icc_profile=profile)
    ways = [{"quality": 30}, {}, {"subsampling": 444}]
    replies = [opened(unchanged(cpu, file, format="avif", **way).body) for way in ways]
    scores = [cv2.PSNR(np.asarray(reply), PICTURE) for reply in replies]
    assert scores == sorted(scores) and replies[0].info["icc_profile"] == profile
    assert opened(unchanged(cpu, png(PICTURE[:1, :1]), format="avif").body).size == (1, 1)


def test_accept_never_chooses_avif(cpu):
    reply = cpu.request("POST", "/v1/ops/gray", png(PICTURE), {"Accept": "image/avif,image/webp"})
    assert reply.headers["Content-Type"] == "image/webp"
