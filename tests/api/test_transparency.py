"""The colour of a wholly transparent pixel never shows: what drops alpha lays the picture on white,
and what mixes pixels weights them by their alpha."""

import io

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from .images import COFFEE, assert_same, decoded, noise, pixels, png

CHANNEL_BY_CHANNEL = {
    "median",
    "erode",
    "dilate",
    "open",
    "close",
    "gradient",
    "tophat",
    "blackhat",
}
NEEDED = {
    "search": {"collection": "seen"},
    "resize": {"width": 47},
    "mosaic": {"columns": 9, "tile_size": 8},
    "warp": {"corners": "9,3,120,-9,150,110,0,99"},
    "regions": {"measure": True},
    "normalize": {"method": "match"},
}
PHOTOGRAPH = decoded(COFFEE)[130:250, 250:390]
OPACITY = np.full(PHOTOGRAPH.shape[:2], 255, np.uint8)
OPACITY[:, 95:] = 140
OPACITY[50:70, 20:45] = OPACITY[noise(OPACITY.shape) < 4] = 0
PICTURE = np.dstack([PHOTOGRAPH, OPACITY])


def tiff(array):
    file = io.BytesIO()
    tifffile.imwrite(file, array, photometric="rgb", extrasamples=["unassalpha"])
    return file.getvalue()


KINDS = {
    "rgba": (PICTURE, png),
    "floats": (PICTURE / np.float32(255), tiff),
    "deep grey": (PICTURE[..., 1::2] * np.uint16(257), png),
}


def hiding(picture, seed):
    """With other colours under its wholly transparent pixels, which for floats include NaN."""
    hidden = noise(picture.shape, picture.dtype, seed)
    if picture.dtype.kind == "f":
        hidden[seed::3] = np.nan
    hidden[..., -1] = 0
    return np.where(picture[..., -1:] == 0, hidden, picture)


def visible(picture):
    has_alpha = picture.ndim == 3 and picture.shape[2] % 2 == 0
    return np.where(picture[..., -1:] == 0, 0, picture) if has_alpha else picture


def on_white(picture):
    white = Image.new("RGBA", picture.shape[1::-1], "white")
    return np.asarray(Image.alpha_composite(white, Image.fromarray(picture)).convert("RGB"))


def variations(op):
    """The defaults, and then each other choice on its own."""
    yield {"format": "json"}
    yield {"format": "npy"}
    for parameter in op["parameters"]:
        for choice in set(parameter.get("choices", [])) - {parameter["default"]}:
            yield {"format": "npy", parameter["name"]: choice}


def outcome(daemon, op, kind, seed, arguments):
    picture, write = KINDS[kind]
    views = {"other": np.roll(picture, 3, axis=1)}
    files = {
        each["name"]: write(hiding(views.get(each["name"], picture), seed + i))
        for i, each in enumerate(op["inputs"])
    }
    return daemon.op(op["name"], **files, **NEEDED.get(op["name"], {}) | arguments)


@pytest.mark.parametrize("kind", KINDS)
def test_hidden_colour_changes_no_result(daemon, kind):
    leaking, refusing = set(), set()
    daemon.request("PUT", "/v1/collections/seen/images/a", png(PICTURE))
    for op in daemon.get("/v1/ops").json()["ops"]:
        for arguments in [] if op["name"] in CHANNEL_BY_CHANNEL else variations(op):
            a, b = (outcome(daemon, op, kind, seed, arguments) for seed in (1, 5))
            if a.status != 200:
                same = a.status == b.status
                refusing |= {op["name"]} if len(arguments) == 1 else set()
            elif arguments["format"] == "json":
                same = a.json()["result"] == b.json().get("result")
            else:
                same = np.array_equal(visible(pixels(a)), visible(pixels(b)))
            leaking |= set() if same else {op["name"]}
    assert not leaking
    assert not refusing or kind == "floats", "these may have arguments that are NEEDED"


@pytest.mark.parametrize("name", ["png", "jpeg", "webp", "tiff", "pnm"])
def test_hidden_colour_shows_in_no_format(cpu, name):
    replies = (cpu.op("convert", png(hiding(PICTURE, seed)), format=name) for seed in (1, 5))
    a, b = (np.asarray(Image.open(io.BytesIO(reply.body))) for reply in replies)
    assert_same(visible(a), visible(b))


def test_morphology_takes_each_channel_alone(daemon):
    picture = hiding(PICTURE, 1)
    assert_same(pixels(daemon.op("dilate", png(picture))), cv2.dilate(picture, None))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_blurred_white_disc_stays_white(daemon, dtype):
    white = np.iinfo(dtype).max
    disc = cv2.circle(np.zeros((64, 70, 4), dtype), (32, 32), 15, (white,) * 4, -1)
    blurred = pixels(daemon.op("blur", png(disc), sigma=3))
    assert len(np.unique(blurred[..., 3])) > 50
    assert (blurred[blurred[..., 3] > 0][:, :3] == white).all()


@pytest.mark.parametrize("channels", [2, 4])
def test_blur_follows_opencv_on_premultiplied_colours(daemon, channels):
    picture = noise((37, 45, channels), "uint16")
    weighted = picture.astype(float)
    weighted[..., :-1] *= picture[..., -1:]
    expected = cv2.GaussianBlur(weighted, (0, 0), 1.5)
    expected[..., :-1] /= expected[..., -1:]
    assert abs(pixels(daemon.op("blur", png(picture), sigma=1.5)) - expected).max() < 3


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_an_opaque_alpha_changes_no_blur(daemon, dtype):
    picture = noise((90, 101, 4), dtype)
    picture[..., 3] = np.iinfo(dtype).max
    for sigma in (0.5, 4):
        colours = pixels(daemon.op("blur", png(picture[..., :3]), sigma=sigma))
        blurred = pixels(daemon.op("blur", png(picture), sigma=sigma))
        assert_same(blurred, np.dstack([colours, picture[..., 3]]))


@pytest.mark.parametrize("arguments", [{}, {"value": 127}, {"method": "adaptive"}])
def test_ink_on_transparent_black_is_ink_on_white(daemon, arguments):
    ink = cv2.putText(np.zeros((40, 90), np.uint8), "ink", (5, 30), 0, 1, 255, 2) // 128 * 255
    page = np.dstack([0 * ink, 0 * ink, 0 * ink, ink])
    assert_same(pixels(daemon.op("threshold", png(page), **arguments)), 255 - ink)


@pytest.mark.parametrize("name", ["threshold", "lbp", "surf"])
def test_what_makes_grey_sees_the_picture_on_white(daemon, name):
    if daemon.get(f"/v1/ops/{name}").status == 404:
        pytest.skip("built with SURF=0")
    actual, expected = (
        pixels(daemon.op(name, png(each), format="npy")) for each in (PICTURE, on_white(PICTURE))
    )
    assert_same(actual, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_hidden_colour_is_no_change(daemon, kind):
    picture, write = KINDS[kind]
    a, b = (write(hiding(picture, seed)) for seed in (1, 2))
    result = daemon.op("absdiff", a, other=b, format="json").json()["result"]
    assert (result["changed"], result["max"]) == (0, 0)


@pytest.mark.parametrize("width", [1, 5, 16, 29, 600])
def test_absdiff_compares_alpha_and_the_colours_on_white(daemon, width):
    a, b = (noise((11, width, 4), seed=seed) for seed in (1, 2))
    b[:6, :, 3], b[:2] = a[:6, :, 3], a[:2]
    alpha = cv2.absdiff(a[..., 3:], b[..., 3:]).reshape(11, width, 1)
    expected = np.maximum(cv2.absdiff(on_white(a), on_white(b)), alpha)
    for mask in ({}, {"mask": png(np.ones((11, width), np.uint8))}):  # which takes another path
        assert_same(pixels(daemon.op("absdiff", png(a), other=png(b), **mask)), expected)
        reply = daemon.op("absdiff", png(a), other=png(b), threshold=99, format="json", **mask)
        result = reply.json()["result"]
        assert result["changed"] == (expected > 99).any(axis=2).sum()
        assert result["mean"] == pytest.approx(expected.mean())


def test_a_transparent_value_equals_any_transparent_pixel(daemon):
    clear = png(hiding(np.zeros((5, 7, 4), np.uint8), 1))
    assert not pixels(daemon.op("absdiff", clear, value="9,99,199,0")).any()
