"""Colour profiles and CMYK, against Pillow's ImageCms."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from tests.support.daemon import Daemon
from tests.support.profiles import adobe_rgb, display_p3, linear_grey, tabulated_p3

from .images import assert_same, noise, opened, pixels, read, saved, tiff

P3 = display_p3()
FLAT = Image.new("RGB", (256, 256), (200, 60, 60))


def in_srgb(image, profile, **options):
    return np.asarray(
        ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB", **options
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
def test_cmyk_is_converted_by_its_profile(daemon, data, kind):
    path = data / "formats/jpeg/ycck_swop_icc.jpg"
    swop = Image.open(path).info["icc_profile"]
    inks = Image.new("CMYK", (96, 96), (0, 0, 0, 0))
    inks.paste((255, 0, 0, 0), (48, 0, 96, 96))
    assert read(daemon, saved(inks, kind, quality=100))[8, [4, 90]].tolist() == [
        [255, 255, 255],
        [0, 255, 255],
    ]
    for file in (saved(inks, kind, icc_profile=swop, quality=100), path.read_bytes()):
        seen = opened(daemon.op("convert", file))
        assert "icc_profile" not in seen.info
        exact = in_srgb(Image.open(io.BytesIO(file)), swop, flags=ImageCms.Flags.NOOPTIMIZE)
        assert distance(seen, exact) <= 4
        assert np.abs(np.asarray(seen, int) - exact).mean() < 0.5


@pytest.mark.parametrize(("make", "most"), [(display_p3, 1), (adobe_rgb, 1), (tabulated_p3, 3)])
def test_every_kind_of_profile_on_noise(daemon, cpu, make, most):
    colours = Image.fromarray(noise((208, 224, 3)))
    file = saved(colours, "TIFF", icc_profile=make())
    reply = daemon.op("convert", file, colour="srgb", format="png")
    assert (
        distance(pixels(reply), in_srgb(colours, make(), flags=ImageCms.Flags.NOOPTIMIZE)) <= most
    )
    assert distance(pixels(reply), colours) > 30
    assert_same(pixels(reply), pixels(cpu.op("convert", file, format="npy")))
    assert reply.routes()["encode"] == ("cpu" if daemon.devices()[0]["id"] == "cpu" else "gpu")


def test_16_bits_keep_their_steps_and_their_alpha(daemon, cpu):
    deep = noise((30, 40, 4), "uint16")
    file = tiff(deep, photometric="rgb", extrasamples=["unassalpha"], iccprofile=P3)
    seen = pixels(daemon.op("convert", file, format="npy"))
    light = np.where(deep < 2651, deep / 65535 / 12.92, ((deep / 65535 + 0.055) / 1.055) ** 2.4)
    to_srgb = [[1.22494, -0.22494, 0], [-0.04206, 1.04206, 0], [-0.01964, -0.07864, 1.09827]]
    expected = np.clip(light[..., :3] @ np.transpose(to_srgb), 0, 1)
    as_light = np.where(seen < 2651, seen / 65535 / 12.92, ((seen / 65535 + 0.055) / 1.055) ** 2.4)
    assert np.abs(as_light[..., :3] - expected).max() < 1e-3
    assert_same(seen[..., 3], deep[..., 3])
    assert_same(seen, pixels(cpu.op("convert", file, format="npy")))


@pytest.mark.large
def test_the_tables_of_many_profiles_keep_to_their_bound():
    deep = noise((8, 8, 3), "uint16")  # whose tables take 0.8 MiB
    with Daemon("--devices=cpu", "--threads=1") as daemon:
        before = daemon.memory()
        for i in range(90):
            file = tiff(deep, photometric="rgb", iccprofile=P3[:84] + bytes([i]) + P3[85:])
            assert distance(pixels(daemon.op("convert", file, format="npy")), deep) > 1000
        assert daemon.memory() - before < 32 + 16
