import json

import cv2
import numpy as np
import pytest

from .images import DTYPES, ROCKET, assert_problem, assert_same, noise, npy, pixels, png


def differ(daemon, image, **arguments):
    """The difference, and its statistics."""
    result = daemon.op("absdiff", image, format="json", **arguments).json()["result"]
    return pixels(daemon.op("absdiff", image, format="npy", **arguments)), result


def assert_statistics(result, difference, threshold=0):
    values = np.atleast_3d(difference).astype(np.float64)
    changed = (values > threshold).any(axis=2)
    x, y, width, height = cv2.boundingRect(changed.astype(np.uint8))
    peak = 1 if difference.dtype.kind == "f" else np.iinfo(difference.dtype).max
    assert result.pop("box") == {"x": x, "y": y, "width": width, "height": height}
    assert result == pytest.approx(
        {
            "changed": changed.sum(),
            "fraction": changed.mean(),
            "max": values.max(),
            "mean": values.mean(),
            "mse": (values**2).mean(),
            "psnr": 10 * np.log10(peak**2 / (values**2).mean()),
        },
        rel=1e-9,
    )


def saturated(a, b):
    if a.dtype.kind == "f":
        return cv2.absdiff(a, b)
    return np.minimum(abs(a.astype(np.int64) - b), np.iinfo(a.dtype).max).astype(a.dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_every_type_and_odd_width(daemon, dtype, channels):
    for width in (1, 15, 16, 17, 333):
        a, b = (noise((19, width, *channels), dtype, seed) for seed in (1, 2))
        b[:3], b[:, : width // 3] = a[:3], a[:, : width // 3]
        expected = saturated(a, b)
        if dtype != "int32":  # there OpenCV wraps around
            assert_same(cv2.absdiff(a, b), expected)
        difference, result = differ(daemon, npy(a), other=npy(b), threshold=40)
        assert_same(difference, expected)
        assert_statistics(result, expected, 40)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("value", ["100", "7,99,120"])
def test_against_a_value(daemon, dtype, value):
    image = noise((23, 41, 3), dtype)
    flat = np.broadcast_to(np.array(value.split(","), float), image.shape).astype(dtype)
    difference, result = differ(daemon, npy(image), value=value)
    assert_same(difference, saturated(image, flat))
    assert_statistics(result, difference)


def test_a_value_beyond_the_type(daemon):
    image = np.array([[0, 100, 255]], np.uint8)
    assert differ(daemon, npy(image), value=300)[0].tolist() == [[255, 200, 45]]


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
def test_opposite_ends_saturate(daemon, dtype):
    ends = np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max]], dtype)
    difference, result = differ(daemon, npy(ends), other=npy(ends[:, ::-1]))
    assert difference.tolist() == [[np.iinfo(dtype).max] * 2]
    assert result["max"] == np.iinfo(dtype).max


def test_a_jpeg_equals_itself(daemon):
    difference, result = differ(daemon, ROCKET, other=ROCKET)
    assert not difference.any()
    assert (result["changed"], result["psnr"], result["box"]) == (0, None, None)


@pytest.mark.parametrize(("channel", "visible"), [(1, [0, 55, 0]), (3, [55, 55, 55])])
def test_one_changed_pixel_shows_despite_alpha(daemon, channel, visible):
    a = np.full((9, 12, 4), 255, np.uint8)
    b = a.copy()
    b[4, 7, channel] = 200
    difference, result = differ(daemon, png(a), other=png(b))
    assert difference[4, 7].tolist() == visible and difference.sum() == sum(visible)
    assert (result["changed"], result["box"]) == (1, {"x": 7, "y": 4, "width": 1, "height": 1})


def test_grey_depth_and_alpha_are_promoted(daemon):
    grey, colour = noise((14, 21)), noise((14, 21, 4), "uint16")
    wide = grey.astype(np.uint16)[..., None] * 257
    on_white = 65535 - np.rint((65535 - colour[..., :3]) / 65535 * colour[..., 3:])
    expected = np.maximum(saturated(on_white.astype(np.uint16), wide), 65535 - colour[..., 3:])
    for a, b in ((grey, colour), (colour, grey)):
        assert_same(differ(daemon, png(a), other=png(b))[0], expected)


def test_a_mask_hides_pixels(daemon):
    a, b = noise((30, 41, 3), seed=1), noise((30, 41, 3), seed=2)
    mask = np.zeros((30, 41), np.uint8)
    mask[5:9, 10:30] = 1
    difference, result = differ(daemon, png(a), other=png(b), mask=png(mask))
    assert_same(difference, cv2.absdiff(a, b) * mask[..., None])
    assert result["box"] == {"x": 10, "y": 5, "width": 20, "height": 4}
    assert (result["changed"], result["fraction"]) == (80, 1)
    assert result["mean"] == pytest.approx(difference[5:9, 10:30].mean())


def test_a_mask_that_hides_everything(daemon):
    nothing = png(np.zeros((4, 4), np.uint8))
    _, result = differ(daemon, png(noise((4, 4))), value=0, mask=nothing)
    assert (result["changed"], result["fraction"], result["mean"]) == (0, 0, 0)


def test_padding_counts_as_changed(daemon):
    tall, wide = np.zeros((5, 3), np.uint8), np.zeros((4, 6), np.uint8)
    difference, result = differ(daemon, png(tall), other=png(wide), sizes="pad")
    assert difference.shape == (5, 6) and not difference[:4, :3].any()
    assert result["changed"] == np.count_nonzero(difference) == 30 - 12


@pytest.mark.parametrize("shape", [(5, 3), (4, 6), (3, 2), (5, 6)])
def test_a_smaller_mask_is_padded_and_its_padding_allows(daemon, shape):
    tall, wide = np.zeros((5, 3), np.uint8), np.full((4, 6), 9, np.uint8)
    mask = np.ones(shape, np.uint8)
    mask[1:] = 0
    difference, result = differ(daemon, png(tall), other=png(wide), mask=png(mask), sizes="pad")
    expected = np.pad(np.full((4, 3), 9, np.uint8), ((0, 1), (0, 3)), constant_values=255)
    expected[1 : shape[0], : shape[1]] = 0
    assert_same(difference, expected)
    assert (result["changed"], result["fraction"]) == (np.count_nonzero(expected), 1)


def test_nan_differs_from_a_number_but_not_from_nan(daemon):
    a, b = np.array([[np.nan, np.nan, 1]], np.float32), np.array([[np.nan, 1, 1]], np.float32)
    _, result = differ(daemon, npy(a), other=npy(b))
    assert (result["changed"], result["box"]["x"], result["max"]) == (1, 1, None)


def test_an_image_reply_carries_the_scalars(daemon):
    reply = daemon.op("absdiff", ROCKET, value=9)
    result = daemon.op("absdiff", ROCKET, value=9, format="json").json()["result"]
    del result["box"]
    assert json.loads(reply.headers["Smalti-Result"]) == result


def test_inputs_that_do_not_fit(cpu):
    small, large = png(noise((4, 6))), png(noise((5, 7)))
    for arguments, words in (
        ({"other": large}, ["6x4", "7x5", "sizes=pad"]),
        ({"other": npy(noise((4, 6), "float32"))}, ["u8", "f32"]),
        ({"other": npy(noise((4, 6, 2)))}, ["channels"]),
        ({"value": "1,2,3"}, ["value"]),
        ({"value": 1, "mask": large}, ["mask", "7x5"]),
        ({"value": 1, "mask": large, "sizes": "pad"}, ["mask", "7x5"]),
        ({"value": 1, "mask": png(noise((4, 5)))}, ["mask", "5x4", "sizes=pad"]),
    ):
        assert_problem(cpu.op("absdiff", small, **arguments), 422, "mismatched_inputs", *words)
    assert_problem(cpu.op("absdiff", small), 400, "missing_input", "other", "value")
    assert_problem(cpu.op("absdiff", small, other=small, value=1), 400, "bad_parameter", "both")
