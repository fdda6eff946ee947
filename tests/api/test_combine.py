"""combine, against OpenCV and Pillow."""

import cv2
import numpy as np
import pytest
from PIL import Image

from .images import DTYPES, assert_problem, assert_same, noise, npy, pixels, png

MODES = ["min", "max", "add", "subtract", "multiply"]


def by_opencv(mode, a, b):
    """In doubles, since OpenCV lets s32 wrap and scales the shorter types in floats."""
    whole = a.dtype.kind != "f"
    limits = np.iinfo(a.dtype) if whole else None
    x, y = a.astype(float), b.astype(float)
    exact = cv2.multiply(x, y) / limits.max if whole and mode == "multiply" else None
    exact = getattr(cv2, mode)(x, y) if exact is None else exact
    return (np.clip(np.rint(exact), limits.min, limits.max) if whole else exact).astype(a.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_mode_equals_opencv_s(daemon, dtype):
    for mode, channels in zip(MODES, [(), (2,), (3,), (4,), (3,)], strict=True):
        a, b = (noise((13, 37, *channels), dtype, seed) for seed in (1, 2))
        reply = daemon.op("combine", npy(a), other=npy(b), mode=mode, format="npy")
        assert_same(pixels(reply), by_opencv(mode, a, b), mode)


@pytest.mark.parametrize("mode", MODES)
def test_every_pair_of_bytes(daemon, mode):
    a, b = np.indices((256, 256), np.uint8)
    scale = {"scale": 1 / 255} if mode == "multiply" else {}
    reply = daemon.op("combine", png(a), other=png(b), mode=mode, format="npy")
    assert_same(pixels(reply), getattr(cv2, mode)(a, b, **scale))


def test_grey_meets_colour_and_8_bits_meet_16(daemon):
    grey, deep = noise((9, 11)), noise((9, 11, 3), "uint16")
    wide = np.dstack([grey * np.uint16(257)] * 3)
    assert_same(pixels(daemon.op("combine", png(grey), other=png(deep))), np.maximum(wide, deep))
    reply = daemon.op("combine", png(deep), other=png(grey), mode="subtract")
    assert_same(pixels(reply), cv2.subtract(deep, wide))


def test_alpha_is_laid_on_white(daemon):
    a, b = noise((9, 11, 4), seed=1), noise((9, 11, 3), seed=2)
    flat = Image.alpha_composite(Image.new("RGBA", (11, 9), "white"), Image.fromarray(a))
    reply = daemon.op("combine", png(a), other=png(b), mode="min")
    assert_same(pixels(reply), np.minimum(np.asarray(flat)[..., :3], b))


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_nan_in_either_gives_a_nan(daemon, mode):
    a, b = np.float32([[np.nan, 1, 2]]), np.float32([[0, np.nan, 2]])
    reply = daemon.op("combine", npy(a), other=npy(b), mode=mode)
    assert_same(pixels(reply), np.float32([[np.nan, np.nan, 2]]))


def test_inputs_that_cannot_meet(cpu):
    a = noise((4, 5))
    assert_problem(cpu.op("combine", png(a)), 400, "missing_input", "`other`")
    for other, words in [
        (a.T, "5x4"),
        (a.astype("float32"), "f32"),
        (noise((4, 5, 2)), "channels"),
    ]:
        reply = cpu.op("combine", png(a), other=npy(np.ascontiguousarray(other)))
        assert_problem(reply, 422, "mismatched_inputs", words)
