"""A picture's resolution, however it is stated, reaches the reply as Pillow reads it."""

import io
import struct

import pytest
from PIL import Image

from .images import chunk, noise, png_of, psd, saved, tiff

PICTURE = noise((208, 224, 3))  # large enough for a device's codecs


def exif(x, y, unit=2, orientation=1):
    tags = Image.Exif()
    tags.update({282: x, 283: y, 296: unit, 274: orientation})
    return tags


def with_jfif(unit, x, y, **options):
    file = saved(PICTURE, "JPEG", **options)
    return file[:13] + struct.pack(">BHH", unit, x, y) + file[18:]


def dpi_of(daemon, file, name):
    reply = daemon.op("convert", file, format=name)
    assert reply.status == 200, reply.body
    image = Image.open(io.BytesIO(reply.body))
    stated = name != "tiff" or 282 in image.tag_v2
    return tuple(map(float, image.info["dpi"])) if stated and "dpi" in image.info else None


FILES = {
    **{kind: saved(PICTURE, kind, dpi=(300, 150)) for kind in ("JPEG", "PNG", "TIFF", "BMP")},
    **{
        f"{kind} EXIF": saved(PICTURE, kind, exif=exif(300, 150))
        for kind in ("JPEG", "PNG", "WEBP")
    },
    "JFIF before EXIF": with_jfif(1, 300, 150, exif=exif(72, 72)),
    "BigTIFF": tiff(PICTURE, resolution=(300, 150), bigtiff=True, byteorder=">"),
    "PSD": psd(PICTURE, resources={1005: struct.pack(">IHHIHH", 300 << 16, 2, 2, 150 << 16, 2, 2)}),
    "turned": saved(PICTURE, "JPEG", exif=exif(150, 300, orientation=6)),
    "turned TIFF": saved(PICTURE, "TIFF", exif=exif(150, 300, orientation=5)),
    "upside down": saved(PICTURE, "JPEG", exif=exif(300, 150, orientation=3)),
}


@pytest.mark.parametrize("source", FILES)
def test_the_resolution_travels(daemon, source):
    assert dpi_of(daemon, FILES[source], "jpeg") == (300, 150)
    assert dpi_of(daemon, FILES[source], "tiff") == (300, 150)
    assert dpi_of(daemon, FILES[source], "png") == pytest.approx((300, 150), abs=0.013)


@pytest.mark.parametrize("angles", [[90], [180], [270], [90, 90], [90, 180]])
def test_a_quarter_turn_swaps_the_axes(cpu, angles):
    steps = [{"op": "rotate", "angle": angle} for angle in angles]
    turned = Image.open(io.BytesIO(cpu.pipeline(steps, FILES["JPEG"], format="jpeg").body))
    assert turned.info["dpi"] == ((150, 300) if sum(angles) % 180 else (300, 150))


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff"])
def test_centimetres(cpu, name):
    for file in (
        with_jfif(2, 118, 40),
        saved(PICTURE, "JPEG", exif=exif(118, 40, unit=3)),
        tiff(PICTURE, resolution=(118, 40), resolutionunit="centimeter"),
    ):
        assert dpi_of(cpu, file, name) == pytest.approx((299.72, 101.6))


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff"])
def test_none_is_made_up(cpu, name):
    for file in (
        saved(PICTURE, "PNG"),
        with_jfif(0, 2, 1),
        with_jfif(1, 0, 300),
        tiff(PICTURE, resolution=(3, 1), resolutionunit="none"),
        png_of(1, 1, 8, 0, b"\0\0", chunk(b"pHYs", struct.pack(">IIB", 2, 1, 0))),
    ):
        assert dpi_of(cpu, file, name) is None
