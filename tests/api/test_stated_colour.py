"""Colour that a file states without an ICC profile, against the standards' own formulae."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import IFDRational

from tests.support.profiles import display_p3

from .images import bmp, bmp_info, chunk, pixels, png_of, psd, read, saved, tiff

COLOUR = (60, 160, 70)
FLAT = np.full((16, 16, 3), COLOUR, np.uint8)
D65 = (0.3127, 0.329)
SRGB = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
ADOBE = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
BT2020 = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046)


def to_xyz(primaries):
    xyz = np.array([(x, y, 1 - x - y) for x, y in np.reshape([*primaries, *D65], (4, 2))]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / D65[1])


def in_srgb(samples, primaries, curve):
    value = np.divide(samples, 255)
    light = curve(value) if callable(curve) else value ** np.array(curve)
    light = np.linalg.solve(to_xyz(SRGB), to_xyz(primaries) @ light).clip(0, 1)
    return 255 * np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def srgb_curve(value):
    return ((value + 0.055) / 1.055) ** 2.4


def bt709_curve(value):
    return ((value + 0.099) / 1.099) ** (1 / 0.45)


def exif(space, index=None, gamma=None, primaries=None):
    tags = Image.Exif()
    tags[0x8769] = (
        {0xA001: space}
        | ({0xA005: {1: index}} if index else {})
        | ({0xA500: IFDRational(gamma)} if gamma else {})
    )
    if primaries:
        tags.update({318: D65, 319: primaries})
    return tags.tobytes()


def png_with(*chunks):
    return png_of(1, 1, 8, 2, bytes([0, *COLOUR]), b"".join(chunks))


def gama(gamma):
    return chunk(b"gAMA", struct.pack(">I", round(1e5 / gamma)))


def chrm(primaries):
    return chunk(b"cHRM", struct.pack(">8I", *(round(1e5 * x) for x in (*D65, *primaries))))


def cicp(primaries, transfer):
    return chunk(b"cICP", bytes([primaries, transfer, 0, 1]))


def tiff_with(primaries=None, gammas=(), samples=FLAT):
    tags = []
    for tag, values in ((318, D65), (319, primaries)) if primaries else ():
        tags.append((tag, "2I", len(values), [n for x in values for n in (round(1e4 * x), 10000)]))
    if gammas:
        steps = np.linspace(0, 1, 256**samples.itemsize)
        table = np.concatenate([np.rint(65535 * steps**gamma) for gamma in gammas]).astype("u2")
        tags.append((301, "H", len(table), table))
    return tiff(samples, extratags=tags)


def tiff_with_dcf():
    """tifffile will not write the pointer to EXIF, so its neighbour is renamed."""
    end = len(tiff(FLAT, extratags=[(34664, "I", 1, 0)]))
    file = tiff(FLAT, extratags=[(34664, "I", 1, end)])
    camera = struct.pack("<HHHIIHHII4x", 2, 0xA001, 3, 1, 0xFFFF, 0xA005, 4, 1, end + 30)
    rules = struct.pack("<HHHI4s4x", 1, 1, 2, 4, b"R03")
    return file.replace(struct.pack("<HH", 34664, 4), struct.pack("<HH", 34665, 4)) + camera + rules


def bmp_with(endpoints, gamma):
    fixed = [*np.rint(np.ravel(endpoints) * 2**30).astype(int), *[round(gamma * 2**16)] * 3]
    return bmp(bmp_info(108, 1, 1, 24, rest=struct.pack("<20x12i", *fixed)), bytes(COLOUR[::-1]))


def tga_with(gamma):
    file = saved(FLAT, "TGA")[:-26]
    area = struct.pack("<H476xHH13x", 495, round(10 * gamma), 10)
    return file + area + struct.pack("<II", len(file), 0) + b"TRUEVISION-XFILE.\0"


def gif_with(profile):
    file, parts = saved(FLAT, "GIF"), [profile[i : i + 255] for i in range(0, len(profile), 255)]
    blocks = b"".join(bytes([len(part)]) + part for part in parts)
    return file[:-1] + b"!\xff\x0bICCRGBG1012" + blocks + b"\0;"


DCF = exif(0xFFFF, "R03")
ICCP = chunk(b"iCCP", b"P3\0\0" + zlib.compress(display_p3()))
EMBEDDED = struct.pack("<16x4s52xII", b"DEBM", 128, len(display_p3()))
STATED = {
    **{
        f"{kind} DCF": (saved(FLAT, kind, exif=DCF), ADOBE, 2.2) for kind in ("JPEG", "PNG", "WEBP")
    },
    "TIFF DCF": (tiff_with_dcf(), ADOBE, 2.2),
    "PSD DCF": (psd(FLAT, resources={1058: DCF[6:]}), ADOBE, 2.2),
    "EXIF 2": (saved(FLAT, "JPEG", exif=exif(2)), ADOBE, 2.2),
    "EXIF numbers": (saved(FLAT, "JPEG", exif=exif(0xFFFF, None, 1.8, P3)), P3, 1.8),
    "ICC before EXIF": (saved(FLAT, "JPEG", exif=DCF, icc_profile=display_p3()), P3, srgb_curve),
    "gAMA": (png_with(gama(1)), SRGB, 1),
    "cHRM": (png_with(chrm(P3)), P3, srgb_curve),
    "gAMA and cHRM": (png_with(gama(1.8), chrm(ADOBE)), ADOBE, 1.8),
    "cICP": (png_with(cicp(9, 1)), BT2020, bt709_curve),
    "cICP before iCCP": (png_with(ICCP, cicp(1, 8)), SRGB, 1),
    "iCCP before sRGB": (png_with(chunk(b"sRGB", b"\0"), gama(1), ICCP), P3, srgb_curve),
    "iCCP for HDR": (png_with(cicp(9, 16), ICCP), P3, srgb_curve),
    "TIFF primaries": (tiff_with(ADOBE), ADOBE, 2.2),
    "TIFF curve": (tiff_with(gammas=[1]), SRGB, 1),
    "TIFF curves": (tiff_with(P3, [1, 1.5, 2]), P3, (1, 1.5, 2)),
    "BMP XYZ": (bmp_with(to_xyz(ADOBE).T, 1.8), ADOBE, 1.8),
    "BMP xyz": (bmp_with((to_xyz(P3) / to_xyz(P3).sum(0)).T, 2.2), P3, 2.2),
    "BMP ICC": (
        bmp(bmp_info(124, 1, 1, 24, rest=EMBEDDED), bytes([*COLOUR[::-1], 0]) + display_p3()),
        P3,
        srgb_curve,
    ),
    "TGA": (tga_with(1), SRGB, 1),
    "GIF ICC": (gif_with(display_p3()), P3, srgb_curve),
}
PLAIN = {
    "DCF": saved(FLAT, "JPEG", exif=exif(1, "R98")),
    "uncalibrated": saved(FLAT, "JPEG", exif=exif(0xFFFF, "R98")),
    "CMYK": saved(Image.fromarray(FLAT).convert("CMYK"), "JPEG", exif=DCF),
    "gAMA": png_with(gama(2.2)),
    "gAMA and cHRM": png_with(gama(2.22), chrm(SRGB)),
    "sRGB before gAMA": png_with(gama(1), chunk(b"sRGB", b"\0")),
    "cICP before iCCP": png_with(cicp(1, 13), ICCP),
    "gAMA before EXIF": png_with(chunk(b"eXIf", DCF[6:]), gama(2.2)),
    "nonsense": png_with(chunk(b"gAMA", bytes(4)), chrm([0] * 6)),
    "TIFF": tiff_with(SRGB),
    "BMP": bmp_with(np.zeros(9), 0),
    "TGA": tga_with(2.2),
}


@pytest.mark.parametrize("name", STATED)
def test_stated_colour_travels_as_a_profile(cpu, name):
    file, primaries, curve = STATED[name]
    samples = read(cpu, file)[0, 0]
    expected = in_srgb(samples, primaries, curve)
    assert np.abs(expected - samples).max() > 10
    assert np.abs(pixels(cpu.op("convert", file, colour="srgb"))[0, 0] - expected).max() < 2
    reply = Image.open(io.BytesIO(cpu.op("convert", file).body))
    assert reply.getpixel((0, 0)) == tuple(samples)
    profile = io.BytesIO(reply.info["icc_profile"])
    shown = ImageCms.profileToProfile(reply, profile, ImageCms.createProfile("sRGB"))
    assert np.abs(shown.getpixel((0, 0)) - expected).max() < 2


@pytest.mark.parametrize("name", PLAIN)
def test_what_means_srgb_gets_no_profile(cpu, name):
    reply = cpu.op("convert", PLAIN[name])
    assert np.abs(pixels(reply)[0, 0] - np.array(COLOUR)).max() <= 2
    assert b"iCCP" not in reply.body


def test_linear_grey(cpu):
    file = png_of(1, 1, 8, 0, b"\0\x37", gama(1) + chrm(P3))
    assert pixels(cpu.op("convert", file, colour="srgb")).tolist() == [[128]]
    deep = tiff_with(gammas=[1], samples=np.uint16([[55 * 257]]))
    assert round(pixels(cpu.op("convert", deep, colour="srgb"))[0, 0] / 257) == 128


def test_equal_statements_are_compared_unconverted(cpu):
    a, b = (png_of(1, 1, 8, 0, bytes([0, grey]), gama(1)) for grey in (5, 9))
    assert pixels(cpu.op("absdiff", a, other=b)).tolist() == [[4]]


def test_damaged_statements_get_an_answer(cpu):
    random = np.random.default_rng(3)
    for file, _, _ in STATED.values():
        for _ in range(10):
            mutant = bytearray(file)
            for at in random.integers(0, min(len(file), 300), 3):
                mutant[at] = random.integers(256)
            assert cpu.op("crop", bytes(mutant), width=1, height=1).status in (
                200,
                400,
                413,
                415,
                422,
            )
