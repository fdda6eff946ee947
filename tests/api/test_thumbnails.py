"""What a thumbnail needs beyond plain resizing, against Pillow and OpenCV."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from .images import (
    COFFEE,
    ROCKET,
    assert_problem,
    assert_same,
    decoded,
    noise,
    pixels,
    png,
    run,
    saved,
)
from .test_companions import GREY, PICTURE, assert_near

GRAVITIES = {
    "centre": (0.5, 0.5),
    "center": (0.5, 0.5),
    "north": (0.5, 0),
    "northeast": (1, 0),
    "east": (1, 0.5),
    "southeast": (1, 1),
    "south": (0.5, 1),
    "southwest": (0, 1),
    "west": (0, 0.5),
    "northwest": (0, 0),
}
LOGO = noise((20, 33, 4))


def test_without_enlarging_a_small_picture_keeps_its_pixels(daemon):
    def resized(**arguments):
        return run(daemon, "resize", PICTURE, enlarge=False, **arguments)

    assert_same(resized(width=500), PICTURE)
    assert_same(resized(width=500, height=500, fit="cover"), PICTURE)
    assert_same(resized(width=100, height=500, fit="cover"), PICTURE[:, 51:151])
    assert resized(width=100, height=500, fit="fill").shape == (131, 100, 3)
    assert_same(resized(width=100), run(daemon, "resize", PICTURE, width=100))
    padded = resized(width=207, height=140, fit="pad", gravity="south")
    assert_same(padded, np.pad(PICTURE, [(9, 0), (2, 2), (0, 0)], constant_values=255))


@pytest.mark.parametrize("size", [(60, 60), (150, 40)])
def test_gravity_chooses_the_crop_as_in_pillow(daemon, size):
    for gravity, centring in GRAVITIES.items():
        expected = ImageOps.fit(Image.fromarray(PICTURE), size, Image.LANCZOS, centering=centring)
        sides = {"width": size[0], "height": size[1]}
        actual = run(daemon, "resize", PICTURE, **sides, fit="cover", gravity=gravity)
        assert_near(actual, np.asarray(expected), note=gravity)


@pytest.mark.parametrize(("focus", "left"), [("0.4,0.9", 15.7), ("0,0", 0), ("0.9,0.5", 72)])
def test_a_focus_is_as_near_to_the_middle_as_it_can_be(daemon, focus, left):
    expected = Image.fromarray(PICTURE).resize((50, 50), Image.LANCZOS, (left, 0, left + 131, 131))
    actual = run(daemon, "resize", PICTURE, width=50, height=50, fit="cover", focus=focus)
    assert_near(actual, np.asarray(expected))


@pytest.mark.parametrize("place", [10, 200, 420])
@pytest.mark.parametrize("tall", [False, True])
def test_a_smart_crop_finds_the_subject(daemon, place, tall):
    scene = np.full((100, 500, 3), (120, 150, 190), np.uint8) + noise((100, 500, 3)) // 32
    scene[20:80, place : place + 60] = subject = decoded(COFFEE)[60:300:4, 170:410:4]
    if tall:
        scene, subject = scene.transpose(1, 0, 2), subject.transpose(1, 0, 2)
    crop = run(daemon, "resize", scene, width=100, height=100, fit="cover", gravity="smart")
    assert cv2.matchTemplate(crop, subject.copy(), cv2.TM_SQDIFF_NORMED).min() < 1e-4


def test_a_smart_crop_of_nothing_is_central(daemon):
    flat = np.full((40, 200), 90, np.uint8)
    reply = run(daemon, "resize", flat, width=40, height=40, fit="cover", gravity="smart")
    assert_same(reply, flat[:, 80:120])


def test_padding_is_pillows(daemon):
    for gravity, centring in GRAVITIES.items():
        expected = ImageOps.pad(
            Image.fromarray(PICTURE), (62, 90), Image.LANCZOS, "#ff8000", centring
        )
        arguments = {"fit": "pad", "gravity": gravity, "background": "#FF8000"}
        actual = run(daemon, "resize", PICTURE, width=62, height=90, **arguments)
        assert_near(actual, np.asarray(expected), note=gravity)


@pytest.mark.parametrize(
    ("image", "background", "corner", "own"),
    [
        (GREY, "808080", 128, GREY),
        (GREY, "ff0000", [255, 0, 0], np.dstack([GREY] * 3)),
        (GREY, "00000000", [0, 0], np.dstack([GREY, np.full_like(GREY, 255)])),
        (GREY * np.uint16(257), "808080", 0x8080, GREY * np.uint16(257)),
        (LOGO, "010203", [1, 2, 3, 255], LOGO),
    ],
)
def test_padding_adds_the_channels_that_its_colour_needs(daemon, image, background, corner, own):
    height, width = image.shape[:2]
    sides = {"width": width, "height": height + 2}
    padded = pixels(daemon.op("resize", png(image), **sides, fit="pad", background=background))
    assert padded[0, 0].tolist() == corner
    assert_same(padded[1:-1], own)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({"background": "fff"}, "rrggbb"),
        ({"background": "white"}, "rrggbb"),
        ({"focus": "0.5"}, "two numbers"),
        ({"focus": "0.5,2"}, "0 to 1"),
        ({"focus": "0.5,0.5", "gravity": "north"}, "not both"),
    ],
)
def test_bad_framing_is_refused(cpu, arguments, word):
    assert_problem(cpu.op("resize", ROCKET, width=9, **arguments), 400, "bad_parameter", word)


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize(("width", "factor"), [(200, 1), (150, 2), (70, 4), (30, 8)])
def test_the_fast_filter_shrinks_a_jpeg_as_libjpeg_does(daemon, subsampling, width, factor):
    file = saved(decoded(COFFEE)[:301, :467], "JPEG", subsampling=subsampling)
    draft = Image.open(io.BytesIO(file))
    _, box = draft.draft("RGB", (467 // factor, 301 // factor))
    assert draft.width == -(-467 // factor)
    expected = draft.resize((width, round(301 * width / 467)), Image.LANCZOS, box)
    reply = daemon.op("resize", file, width=width, filter="fast", format="npy")
    assert_near(pixels(reply), np.asarray(expected))
    assert reply.routes()["decode"] == ("cpu" if daemon.devices()[0]["id"] == "cpu" else "gpu")


@pytest.mark.parametrize("arguments", [{}, {"fit": "cover", "gravity": "north"}, {"fit": "pad"}])
@pytest.mark.parametrize("orientation", [2, 4, 6, 8])
def test_the_fast_filter_shows_the_same_part_of_a_turned_picture(daemon, arguments, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(decoded(COFFEE)[:393, :595], "JPEG", exif=exif, quality=90)
    fast, exact = (
        pixels(daemon.op("resize", file, width=80, height=50, filter=name, **arguments))
        for name in ("fast", "lanczos")
    )
    assert fast.shape == exact.shape
    assert 40 < cv2.PSNR(fast, exact) < 100


def test_a_file_shrinks_only_as_far_as_all_its_uses_allow(daemon):
    small = {"op": "resize", "width": 40, "filter": "fast", "image": "image"}
    whole = daemon.pipeline([small, {"op": "info", "image": "image"}], ROCKET).json()
    assert whole["result"]["width"] == 640
    large = small | {"width": 200}
    both, alone = (pixels(daemon.pipeline(steps, ROCKET)) for steps in ([small, large], [large]))
    assert_same(both, alone)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize(("sigma", "amount"), [(1, 1), (2.5, 0.4), (0.6, 0)])
def test_sharpen_is_opencvs_unsharp_mask(daemon, dtype, sigma, amount):
    image = PICTURE.astype(dtype) * np.array(257 if dtype == "uint16" else 1, dtype)
    blurred = cv2.GaussianBlur(image, (0, 0), sigma)
    expected = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)
    actual = run(daemon, "sharpen", image, sigma=sigma, amount=amount)
    assert_near(actual, expected, 0.01 if dtype == "float32" else 1)


def test_sharpen_leaves_alpha_alone(daemon):
    assert_same(pixels(daemon.op("sharpen", png(LOGO)))[..., 3], LOGO[..., 3])


def laid(below, above, at):
    layer = Image.new("RGBA", below.shape[1::-1])
    layer.paste(Image.fromarray(above), at)
    return np.asarray(Image.alpha_composite(Image.fromarray(below).convert("RGBA"), layer))


@pytest.mark.parametrize(
    ("arguments", "at"),
    [
        ({}, (85, 55)),
        ({"x": 7, "y": 3}, (7, 3)),
        ({"x": -10}, (-10, 0)),
        ({"x": 9000}, (9000, 0)),
        ({"gravity": "southeast", "x": 7, "y": 3}, (163, 108)),
        ({"gravity": "north", "x": 7, "y": 3}, (92, 3)),
    ],
)
def test_composite_is_pillows(daemon, arguments, at):
    actual = pixels(daemon.op("composite", png(PICTURE), other=png(LOGO), **arguments))
    assert_near(actual, laid(PICTURE, LOGO, at)[..., :3])


def test_composite_over_alpha_grey_and_sixteen_bits(daemon):
    def composite(below):
        return pixels(daemon.op("composite", png(below), other=png(LOGO), x=0))

    clear = noise((30, 40, 4), seed=1) | 1
    assert_near(composite(clear), laid(clear, LOGO, (0, 0)))
    assert_near(composite(GREY), laid(GREY, LOGO, (0, 0))[..., :3])
    deep = laid(PICTURE, LOGO, (0, 0))[..., :3] * np.uint16(257)
    assert_near(composite(PICTURE * np.uint16(257)), deep, 257)


def test_a_watermark_is_scaled_and_faded(daemon):
    mark = Image.fromarray(PICTURE[:40, :60]).resize((81, 54), Image.LANCZOS)
    expected = laid(PICTURE, np.dstack([mark, np.full((54, 81), 102, np.uint8)]), (0, 77))
    arguments = {"scale": 0.4, "opacity": 0.4, "gravity": "southwest"}
    actual = pixels(daemon.op("composite", png(PICTURE), other=png(PICTURE[:40, :60]), **arguments))
    assert_near(actual, expected[..., :3])


def test_a_watermark_cannot_be_scaled_without_end(cpu):
    reply = cpu.op("composite", ROCKET, other=png(noise((5000, 1))), scale=1)
    assert_problem(reply, 413, "image_too_large", "`scale`")


def test_flatten_is_pillows(daemon):
    for colour, arguments in [("white", {}), ("#204080", {"background": "204080"})]:
        below = np.asarray(Image.new("RGB", (33, 20), colour))
        actual = pixels(daemon.op("flatten", png(LOGO), **arguments))
        assert_near(actual, laid(below, LOGO, (0, 0))[..., :3])
    assert pixels(daemon.op("flatten", png(LOGO[..., 2:]))).shape == (20, 33)
    assert_same(pixels(daemon.op("flatten", png(GREY), background="ff0000")), GREY)
