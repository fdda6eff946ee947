"""The pictures in replies."""

import base64
import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from .images import (
    COFFEE,
    DTYPES,
    ROCKET,
    assert_problem,
    assert_same,
    assert_sound_png,
    decoded,
    noise,
    npy,
    pixels,
    png,
    saved,
    specks,
    unchanged,
)


def flattened(array):
    colours, alpha = array[..., :-1].astype(float), array[..., -1:] / np.iinfo(array.dtype).max
    on_white = colours * alpha + np.iinfo(array.dtype).max * (1 - alpha)
    return np.rint(on_white).astype(array.dtype).squeeze()


@pytest.mark.parametrize("compression", ["fast", "small"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_png_is_exact(daemon, compression, dtype, channels):
    for size in ((1, 1), (1, 700), (700, 1), (33, 47), (160, 301)):
        for image in (noise((*size, *channels), dtype), specks((*size, *channels), dtype)):
            assert_sound_png(unchanged(daemon, png(image), compression=compression), image)


def test_small_is_smaller(daemon):
    fast, small = (unchanged(daemon, ROCKET, compression=how) for how in ("fast", "small"))
    assert_same(pixels(fast), pixels(small))
    assert len(small.body) < len(fast.body)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_pnm_keeps_depth_and_flattens_alpha(daemon, dtype, channels):
    image = noise((9, 13, *channels), dtype)
    expected = flattened(image) if channels in ((2,), (4,)) else image
    assert_same(pixels(unchanged(daemon, png(image), format="pnm")), expected)


@pytest.mark.parametrize("quality", [30, 85, 100])
@pytest.mark.parametrize("grey", [False, True])
def test_jpeg_is_as_good_as_libjpeg_s(daemon, quality, grey):
    image = decoded(COFFEE)[:399, :597, 0 if grey else slice(3)]
    reply = unchanged(daemon, png(image), format="jpeg", quality=quality)
    peer = saved(image, "JPEG", quality=quality, subsampling=0 if grey else 2)
    assert reply.headers["Content-Type"] == "image/jpeg"
    assert cv2.PSNR(pixels(reply), image) > min(cv2.PSNR(decoded(peer), image) - 0.5, 55)
    assert len(reply.body) < 1.05 * len(peer)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("subsampling", [420, 444])
def test_jpeg_is_sampled_and_ordered_as_asked(daemon, subsampling, progressive):
    image = decoded(COFFEE)[:203, :301]
    arguments = {"subsampling": subsampling, "progressive": progressive}
    reply = unchanged(daemon, png(image), format="jpeg", **arguments)
    arguments["subsampling"] = ":".join(str(subsampling))
    assert_same(pixels(reply), decoded(saved(image, "JPEG", quality=85, **arguments)))
    assert ("progressive" in Image.open(io.BytesIO(reply.body)).info) == progressive
    on_gpu = not progressive and daemon.devices()[0]["id"] != "cpu"
    assert reply.routes()["encode"] == ("gpu" if on_gpu else "cpu")


def test_jpeg_of_every_small_size(daemon):
    for width, height in [(side, 33 - side) for side in range(1, 33)] + [(1, 1), (101, 101)]:
        image = np.full((height, width, 3), (200, 60, 60), np.uint8)
        actual = pixels(unchanged(daemon, png(image), format="jpeg"))
        assert actual.shape == image.shape and cv2.absdiff(actual, image).max() <= 3


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [2, 4])
def test_jpeg_flattens_alpha_on_white(daemon, dtype, channels):
    image = np.zeros((256, 384, channels), dtype)
    image[:, 128:256, -1] = np.iinfo(dtype).max // 2
    image[:, 256:, -1] = np.iinfo(dtype).max
    actual = np.atleast_3d(pixels(unchanged(daemon, png(image), format="jpeg", quality=100)))
    assert actual.shape[2] == channels - 1
    assert actual[99, [64, 192, 320], 0].tolist() == [255, 128, 0]


def test_16_bits_are_kept_or_rounded(daemon):
    image = np.kron(np.uint16([[0x00FF, 0x0100, 0x8000, 0xFFFF]]), np.ones((200, 200), np.uint16))
    for name in ("png", "pnm", "npy"):
        assert_same(pixels(unchanged(daemon, png(image), format=name)), image)
    narrowed = pixels(unchanged(daemon, png(image), format="jpeg", quality=100))
    assert narrowed[100, 100::200].tolist() == [1, 1, 128, 255]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_default_format_holds_the_type(daemon, dtype):
    image = noise((6, 9, 3), dtype)
    reply = unchanged(daemon, npy(image))
    fits_png = dtype in ("uint8", "uint16")
    assert reply.headers["Content-Type"] == ("image/png" if fits_png else "application/x-npy")
    assert_same(pixels(reply), image)


def test_what_a_format_cannot_hold(cpu):
    for image, name, word in (
        (noise((4, 4), "float32"), "png", "f32"),
        (noise((4, 4), "int16"), "jpeg", "s16"),
        (noise((4, 4, 4)), "pnm", "4 channels"),
        (noise((1, 70000)), "jpeg", "70000"),
    ):
        assert_problem(unchanged(cpu, npy(image), format=name), 422, "unencodable", word, "format=")


@pytest.mark.parametrize("source", ["PNG", "JPEG"])
@pytest.mark.parametrize("name", ["png", "jpeg"])
@pytest.mark.parametrize("padding", [0, 150_000])
def test_a_profile_travels(daemon, source, name, padding):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + bytes(padding)
    file = saved(decoded(COFFEE), source, icc_profile=profile)
    reply = unchanged(daemon, file, format=name)
    assert Image.open(io.BytesIO(reply.body)).info["icc_profile"] == profile


@pytest.mark.parametrize("name", ["png", "jpeg"])
def test_json_can_embed_the_picture(daemon, device, name):
    report = unchanged(daemon, COFFEE, embed=name).json()
    prefix, text = report["image"].pop("url").split(",")
    assert prefix == f"data:image/{name};base64"
    assert base64.b64decode(text, validate=True) == unchanged(daemon, COFFEE, format=name).body
    image = {"width": 600, "height": 400, "channels": 3, "dtype": "u8"}
    assert report == {"op": "erode", "device": device, "image": image, "result": {}}
