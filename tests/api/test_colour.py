"""Colour profiles and CMYK, against Pillow's ImageCms."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.profiles import display_p3, linear_grey

from .images import assert_same, pixels, read, saved

P3 = display_p3()
FLAT = Image.new("RGB", (256, 256), (200, 60, 60))


def opened(reply):
    assert reply.status == 200, reply.body
    return Image.open(io.BytesIO(reply.body))


def in_srgb(image, profile):
    return np.asarray(
        ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    )


def distance(a, b):
    return np.abs(np.asarray(a, int) - np.asarray(b, int)).max()


@pytest.mark.parametrize("source", ["PNG", "JPEG", "WEBP", "TIFF"])
@pytest.mark.parametrize("name", ["png", "jpeg", "webp", "tiff"])
def test_the_profile_travels_with_its_numbers(daemon, source, name):
    file = saved(FLAT, source, icc_profile=P3, lossless=True)
    small = opened(daemon.op("resize", file, width=208, format=name, quality=100))
    assert small.info["icc_profile"] == P3
    assert distance(small, (200, 60, 60)) <= 1


@pytest.mark.parametrize("arguments", [{"format": "pnm"}, {"format": "npy"}, {"colour": "srgb"}])
def test_untagged_numbers_are_srgb(daemon, arguments):
    reply = daemon.op("resize", saved(FLAT, "PNG", icc_profile=P3), width=8, **arguments)
    assert (
        distance(pixels(reply), in_srgb(FLAT, P3)[0, 0])
        <= 1
        < 10
        < distance(pixels(reply), (200, 60, 60))
    )
    assert b"iCCP" not in reply.body


def test_floats_are_srgb_too(daemon):
    reply = daemon.op("convert", saved(FLAT, "PNG", icc_profile=P3), dtype="f32")
    assert distance(np.rint(pixels(reply) * 255), in_srgb(FLAT, P3)) <= 1


def test_gray_converts_first_if_asked(daemon):
    file = saved(FLAT, "PNG", icc_profile=P3)
    for arguments, seen in (({}, FLAT), ({"colour": "srgb"}, Image.fromarray(in_srgb(FLAT, P3)))):
        assert distance(pixels(daemon.op("gray", file, **arguments)), seen.convert("L")) <= 1


def test_a_grey_profile(daemon):
    grey = Image.new("L", (8, 8), 55)
    file = saved(grey, "PNG", icc_profile=linear_grey())
    assert opened(daemon.op("flip", file, format="tiff")).info["icc_profile"] == linear_grey()
    as_webp = opened(daemon.op("flip", file, format="webp", quality=100))
    assert not as_webp.info.get("icc_profile")
    assert distance(as_webp, in_srgb(grey, linear_grey())) <= 1


def test_two_inputs_meet_in_srgb_only_if_their_profiles_differ(daemon):
    tagged = saved(FLAT, "PNG", icc_profile=P3)
    for other, most in (
        (saved(in_srgb(FLAT, P3), "PNG"), 1),
        (saved(FLAT, "TIFF", icc_profile=P3), 0),
    ):
        assert pixels(daemon.op("absdiff", tagged, other=other)).max() <= most
        assert pixels(daemon.op("absdiff", other, other=tagged)).max() <= most
    assert pixels(daemon.op("absdiff", tagged, other=saved(FLAT, "PNG"))).max() > 10
    darker = saved(Image.new("RGB", FLAT.size, (190, 60, 60)), "PNG", icc_profile=P3)
    assert pixels(daemon.op("absdiff", tagged, other=darker, format="npy"))[0, 0].tolist() == [
        10,
        0,
        0,
    ]


def test_a_damaged_profile_is_passed_over(daemon):
    file = saved(FLAT, "JPEG", icc_profile=P3[:200])
    assert_same(pixels(daemon.op("convert", file, format="npy")), read(daemon, file))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_converted_by_its_profile(cpu, data, kind):
    path = data / "formats/jpeg/ycck_swop_icc.jpg"
    swop = Image.open(path).info["icc_profile"]
    inks = Image.new("CMYK", (96, 96), (0, 0, 0, 0))
    inks.paste((255, 0, 0, 0), (48, 0, 96, 96))
    assert read(cpu, saved(inks, kind, quality=100))[8, [4, 90]].tolist() == [
        [255, 255, 255],
        [0, 255, 255],
    ]
    for file in (saved(inks, kind, icc_profile=swop, quality=100), path.read_bytes()):
        seen = opened(cpu.op("convert", file))
        assert "icc_profile" not in seen.info
        assert distance(seen, in_srgb(Image.open(io.BytesIO(file)), swop)) <= 1
