"""Pages, resolution, single bits, and what the daemon tells of a file."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageCms

from .images import (
    ROCKET,
    assert_problem,
    assert_same,
    noise,
    npy,
    opened,
    pixels,
    png,
    saved,
    unchanged,
)


def frames(alpha):
    """A square that moves, so that writers store only a part of each frame."""
    scene = noise((24, 40, 3)) // 128 * 255
    scene = (
        np.dstack([scene, np.where(np.arange(40) < 30, 255, 0)[None].repeat(24, 0)])
        if alpha
        else scene
    )
    for step in range(4):
        frame = scene.astype(np.uint8)
        frame[4 + step : 12, 9 * step : 9 * step + 8] = (255, 0, 60 * step, 255)[: 3 + alpha]
        yield Image.fromarray(frame)


def visible(picture):
    return np.where(picture[..., 3:] == 0, 0, picture) if picture.shape[2] == 4 else picture


@pytest.mark.parametrize(
    ("kind", "alpha", "options"),
    [
        ("TIFF", False, {"compression": "tiff_lzw"}),
        ("WEBP", False, {"lossless": True}),
        ("WEBP", True, {"lossless": True, "minimize_size": True}),
        ("GIF", False, {}),
        ("GIF", False, {"disposal": [1, 3, 1, 1]}),
        ("GIF", True, {"disposal": 2}),
        ("GIF", True, {"disposal": [3, 1, 3, 1]}),
        ("PNG", False, {}),
        ("PNG", True, {"disposal": [0, 2, 1, 0], "blend": [0, 1, 1, 0]}),
    ],
)
def test_every_page_is_pillows(daemon, kind, alpha, options):
    first, *rest = frames(alpha)
    file = saved(first, kind, save_all=True, append_images=rest, **options)
    peer = Image.open(io.BytesIO(file))
    for page in range(1, 5):
        peer.seek(page - 1)
        reply = unchanged(daemon, file, page=page)
        actual = pixels(reply)
        expected = np.asarray(peer.convert("RGBA"))[..., : actual.shape[2]]
        assert_same(visible(actual), visible(expected), page)
        assert json.loads(reply.headers["Smalti-Image"])["frames"] == 4
    assert_problem(unchanged(daemon, file, page=5), 422, "mismatched_inputs", "page 5", "has 4")


def test_a_gif_may_become_transparent_after_its_first_frame(cpu):
    first, (_, second, *_) = next(frames(False)), frames(True)
    file = saved(first, "GIF", save_all=True, append_images=[second], disposal=2)
    assert pixels(unchanged(cpu, file)).shape[2] == 3
    assert_same(pixels(unchanged(cpu, file, page=2))[..., 3], np.asarray(second)[..., 3])


def test_pages_may_differ_and_a_single_picture_serves_for_all(cpu):
    small, large = noise((5, 7)), noise((9, 8, 3))
    file = saved(small, "TIFF", save_all=True, append_images=[Image.fromarray(large)])
    assert (
        cpu.op("absdiff", file, other=png(large), page=2, format="json").json()["result"]["changed"]
        == 0
    )
    assert_problem(unchanged(cpu, png(large), page=2), 422, "mismatched_inputs", "has 1")
    outputs = json.dumps([{"page": 2}])
    assert_problem(unchanged(cpu, file, outputs=outputs), 400, "unknown_parameter", "page")


def test_a_frame_that_is_missing_is_a_damaged_file(cpu):
    first, *rest = frames(False)
    for kind in ("PNG", "GIF"):
        file = saved(first, kind, save_all=True, append_images=rest)
        assert_problem(unchanged(cpu, file[:-30], page=4), 422, "damaged_image")


@pytest.mark.parametrize("kind", ["jpeg", "png", "tiff"])
def test_dpi_replaces_the_inputs(daemon, kind):
    file = saved(noise((210, 200, 3)), "PNG", dpi=(72, 144))
    assert opened(unchanged(daemon, file, format=kind, dpi=600)).info["dpi"] == pytest.approx(
        (600, 600), abs=0.02
    )


@pytest.mark.parametrize("width", [1, 8, 77])
@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_one_bit(daemon, kind, width):
    ink = noise((33, width)) > 100
    for file in (png(ink * np.uint8(3)), npy(np.dstack([0 * ink, -0.5 * ink, 0 * ink]))):
        image = opened(unchanged(daemon, file, bits=1, format=kind, dpi=300))
        assert (image.mode, round(image.info["dpi"][0])) == ("1", 300)
        assert image.info.get("compression") == {"png": None, "tiff": "group4"}[kind]
        assert_same(np.asarray(image), ink)


def test_one_bit_is_png_unless_tiff_is_asked_for(cpu):
    reply = cpu.request("POST", "/v1/ops/threshold?bits=1", ROCKET, {"Accept": "image/jpeg"})
    assert (opened(reply).format, opened(reply).mode) == ("PNG", "1")
    assert_problem(unchanged(cpu, ROCKET, bits=1, format="jpeg"), 400, "bad_parameter", "tiff")


def test_a_picture_comes_with_its_shape(daemon):
    reply = daemon.op("resize", ROCKET, width=64, format="jpeg")
    assert json.loads(reply.headers["Smalti-Image"]) == {
        "width": 64,
        "height": 43,
        "channels": 3,
        "dtype": "u8",
    }


def photograph(make, model, taken):
    exif = Image.Exif()
    exif.update({0x10F: make, 0x110: model, 0x112: 8})
    exif.get_ifd(0x8769)[0x9003] = taken
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 28.0, 38.0)})
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return saved(noise((8, 16, 3)), "JPEG", exif=exif, dpi=(100, 200), icc_profile=profile)


def test_info_tells_what_the_file_says_but_not_where(cpu):
    file = photograph("NIKON CORPORATION", "NIKON D90  ", "2026:05:17 14:03:59")
    assert cpu.op("info", file).json()["result"] == {
        "format": "jpeg",
        "width": 8,
        "height": 16,
        "channels": 3,
        "dtype": "u8",
        "frames": 1,
        "alpha": False,
        "orientation": 8,
        "dpi": [200, 100],
        "profile": "sRGB built-in",
        "taken": "2026-05-17T14:03:59",
        "camera": "NIKON D90",
    }
    for kind in ("jpeg", "png", "webp", "tiff", "avif"):
        assert not opened(unchanged(cpu, file, format=kind)).getexif().get_ifd(0x8825)


def test_a_cameras_words_stay_text(cpu):
    file = photograph("A\r\nX-Evil: 1", '"<b>', "0000:00:00 00:00:00")
    result = json.loads(cpu.op("info", file, format="png").headers["Smalti-Result"])
    assert (result["camera"], result["taken"]) == ('A??X-Evil: 1 "<b>', None)


def test_without_verifying_only_the_header_is_read(daemon):
    cut = ROCKET[: len(ROCKET) // 2]
    assert_problem(daemon.op("info", cut), 422, "damaged_image")
    reply = daemon.op("info", cut, verify=False)
    assert (reply.json()["result"]["width"], reply.headers["Smalti-Unused"]) == (640, None)
    steps = [{"op": "info", "verify": False}, {"op": "resize", "width": 32, "filter": "fast"}]
    both = daemon.pipeline(steps, ROCKET, format="json").json()
    assert (both["steps"][0]["result"]["width"], both["image"]["width"]) == (640, 32)
    assert pixels(daemon.op("info", ROCKET, verify=False, format="png")).shape == (427, 640, 3)


def test_a_file_of_one_picture_is_the_same_on_any_page(cpu):
    """This GIF announces transparency for a second frame that never comes."""
    file = saved(noise((6, 9, 3)), "GIF")[:-1] + b"\x21\xf9\x04\x01\0\0\0\0;"
    black = Image.new("RGB", (9, 6))
    pages = saved(black, "TIFF", save_all=True, append_images=[black])
    assert_same(pixels(cpu.op("combine", file, other=pages, page=2)), pixels(unchanged(cpu, file)))
