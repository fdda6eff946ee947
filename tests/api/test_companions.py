"""The small operations, against Pillow, OpenCV and NumPy."""

import cv2
import numpy as np
import PIL
import pytest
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
    run,
    saved,
)

PICTURE = decoded(COFFEE)[100:231, 200:403]
GREY = cv2.cvtColor(PICTURE, cv2.COLOR_RGB2GRAY)
FILTERS = {"lanczos": Image.LANCZOS, "linear": Image.BILINEAR, "nearest": Image.NEAREST}


def assert_near(actual, expected, levels=1, note=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), note
    assert np.abs(actual.astype(float) - expected).max() <= levels, note


def test_info(daemon):
    exif = Image.Exif()
    exif[0x112] = 6
    reply = daemon.op("info", saved(PICTURE, "JPEG", exif=exif)).json()
    shape = {"width": 131, "height": 203, "channels": 3, "dtype": "u8"}
    unknown = dict.fromkeys(["dpi", "profile", "taken", "camera"])
    facts = {"format": "jpeg", **shape, "frames": 1, "alpha": False, "orientation": 6, **unknown}
    assert (reply["image"], reply["result"]) == (shape, facts)
    assert_same(pixels(daemon.op("info", png(GREY), format="png")), GREY)


def test_convert_keeps_white_white(daemon):
    deep = np.uint16([[0, 0x00FF, 0x0100, 0x8000, 0xFFFF]])
    assert run(daemon, "convert", deep, dtype="u8").tolist() == [[0, 1, 1, 128, 255]]
    every = np.arange(256, dtype=np.uint8)[None]
    assert_same(run(daemon, "convert", every, dtype="u16"), every * np.uint16(257))
    for dtype in ("u16", "s16", "s32", "f32", "f64"):
        assert_same(
            run(daemon, "convert", run(daemon, "convert", every, dtype=dtype), dtype="u8"), every
        )
    odd = np.float32([[np.nan, -np.inf, -1, 0.5, 2, np.inf]])
    assert run(daemon, "convert", odd, dtype="u8").tolist() == [[0, 0, 0, 128, 255, 255]]


@pytest.mark.parametrize("dtype", ["u8", "s8", "u16", "s16", "s32"])
def test_convert_without_scaling_rounds_and_saturates(daemon, dtype):
    image = noise((9, 33, 2), "float64") ** 3 / 20
    kind = np.dtype(("uint" if dtype[0] == "u" else "int") + dtype[1:])
    expected = np.rint(image).clip(np.iinfo(kind).min, np.iinfo(kind).max).astype(kind)
    assert_same(run(daemon, "convert", image, dtype=dtype, scale=False), expected)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_gray_and_invert_equal_opencv_and_keep_alpha(daemon, dtype):
    image = noise((61, 77, 4), dtype)
    colours, alpha = image[..., :3].copy(), image[..., 3]
    grey = cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY)
    assert_same(run(daemon, "gray", colours), grey)
    assert_same(run(daemon, "gray", grey), grey)
    assert_same(pixels(daemon.op("gray", png(image))), np.dstack([grey, alpha]))
    assert_same(
        pixels(daemon.op("invert", png(image))), np.dstack([cv2.bitwise_not(colours), alpha])
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(daemon, dtype):
    image = noise((23, 37, 3), dtype)
    assert_same(run(daemon, "invert", image), 1 - image if "float" in dtype else ~image)
    assert_near(run(daemon, "gray", image), (image @ [0.299, 0.587, 0.114]).astype(dtype), 2)
    assert_same(run(daemon, "crop", image, x=5, y=2, width=9), image[2:, 5:14])
    assert_same(run(daemon, "flip", image), image[:, ::-1])
    assert_same(run(daemon, "flip", image, axis="vertical"), image[::-1])
    for angle in (0, 90, 180, 270, -90, 450):
        assert_same(run(daemon, "rotate", image, angle=angle), np.rot90(image, -angle // 90))


def by_pillow(image, width, height, method):
    """Before 13, Pillow always filtered the rows first."""
    image = Image.fromarray(image)
    if int(PIL.__version__.split(".")[0]) < 13 and image.height - height > max(
        2 * (image.width - width), 0
    ):
        image = image.resize((image.width, height), method)
    return np.asarray(image.resize((width, height), method))


@pytest.mark.parametrize("name", FILTERS)
def test_resize_follows_pillow(daemon, name):
    random = np.random.default_rng(1)
    sizes = [(1, 1), (203, 40), (50, 131), (406, 262), *random.integers(1, 250, (30, 2)).tolist()]
    for i, (width, height) in enumerate(sizes):
        image = [PICTURE, noise((131, 203, 3)), noise((131, 203)) // 128 * 255][i % 3]
        expected = by_pillow(image, width, height, FILTERS[name])
        actual = run(daemon, "resize", image, width=width, height=height, fit="fill", filter=name)
        assert_near(actual, expected, 0 if name == "nearest" else 1, (width, height))


def test_resize_of_opaque_alpha_follows_pillow(daemon):
    image = np.dstack([noise((60, 70, 3)) // 128 * 255, np.full((60, 70), 255, np.uint8)])
    for side in (33, 150):
        actual = pixels(daemon.op("resize", png(image), width=side, height=side, fit="fill"))
        assert_near(actual, np.asarray(Image.fromarray(image).resize((side, side), Image.LANCZOS)))


def test_resize_keeps_depth(daemon):
    image = noise((50, 70), "float32")
    expected = np.asarray(Image.fromarray(image).resize((28, 20), Image.LANCZOS))
    assert_near(run(daemon, "resize", image, width=28), expected, 1e-3)
    flat = np.full((9, 9), 40001, np.uint16)
    assert_same(run(daemon, "resize", flat, width=4), flat[:4, :4])


def test_fits(daemon):
    image = Image.fromarray(PICTURE)
    for box in ((64, 64), (100, 20), (300, 300)):
        for fit, reference in (("contain", ImageOps.contain), ("cover", ImageOps.fit)):
            actual = run(daemon, "resize", PICTURE, width=box[0], height=box[1], fit=fit)
            assert_near(actual, np.asarray(reference(image, box, Image.LANCZOS)), 1, (box, fit))
    assert run(daemon, "resize", noise((4, 2000)), width=100).shape == (1, 100)
    assert run(daemon, "resize", noise((2000, 4)), height=100).shape == (100, 1)


@pytest.mark.parametrize("name", ["lanczos", "linear"])
def test_transparent_black_does_not_bleed(daemon, name):
    disc = cv2.circle(np.zeros((256, 256, 4), np.uint8), (128, 128), 90, (255,) * 4, -1)
    small = pixels(daemon.op("resize", png(disc), width=32, filter=name))
    assert len(np.unique(small[..., 3])) > 10
    assert (small[small[..., 3] > 0][:, :3] == 255).all()


@pytest.mark.parametrize("sigma", [0.3, 1, 2.5, 9, 60])
def test_blur_follows_opencv(daemon, sigma):
    for image in (PICTURE, noise((40, 57)), noise((1, 9, 4)), noise((33, 2), "uint16")):
        assert_near(run(daemon, "blur", image, sigma=sigma), cv2.GaussianBlur(image, (0, 0), sigma))
    real = noise((30, 30), "float32")
    assert_near(run(daemon, "blur", real, sigma=sigma), cv2.GaussianBlur(real, (0, 0), sigma), 1e-3)


def test_fixed_and_otsu_thresholds_equal_opencv(daemon):
    for value in (-1, 0, 99.5, 100, 255):
        expected = cv2.threshold(GREY, value, 255, cv2.THRESH_BINARY)[1]
        assert_same(run(daemon, "threshold", PICTURE, value=value), expected)
    for image in (GREY, noise((50, 70)), GREY * np.uint16(201), GREY // 128 * 90, GREY * 0 + 7):
        value, expected = cv2.threshold(image, 0, 255, cv2.THRESH_OTSU)
        assert_same(run(daemon, "threshold", image), expected.astype(np.uint8))
        assert daemon.op("threshold", npy(image), format="json").json()["result"] == {
            "value": value
        }


@pytest.mark.parametrize(("size", "offset"), [(3, 0), (7, -2.5), (31, 10), (301, 4.5)])
def test_adaptive_threshold_equals_opencv(daemon, size, offset):
    for image in (GREY, noise((70, 45))):
        expected = cv2.adaptiveThreshold(
            image, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, size, offset
        )
        assert_same(
            run(daemon, "threshold", image, method="adaptive", size=size, offset=offset), expected
        )


@pytest.mark.parametrize(
    ("name", "arguments", "status", "code", "word"),
    [
        ("resize", {}, 400, "bad_parameter", "`width`"),
        ("resize", {"width": 10**6}, 413, "image_too_large", "max_pixels"),
        ("crop", {"x": 200, "width": 4}, 422, "mismatched_inputs", "203x131"),
        ("crop", {"y": 131}, 422, "mismatched_inputs", "203x131"),
        ("rotate", {"angle": 3601}, 400, "bad_parameter", "to 3600"),
        ("threshold", {"method": "fixed"}, 400, "bad_parameter", "`value`"),
        ("threshold", {"method": "adaptive", "size": 4}, 400, "bad_parameter", "odd"),
    ],
)
def test_refusals(cpu, name, arguments, status, code, word):
    assert_problem(cpu.op(name, png(PICTURE), **arguments), status, code, word)
