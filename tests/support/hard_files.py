"""Files of noise in every format that is read, in the manners that are the most work to decode."""

import struct
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests.support.pictures import Array, npy, saved


def converted(file: bytes, suffix: str, *command: str) -> bytes:
    """What a program makes of a file. It is given their two names after its own arguments."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.png"), Path(folder, f"out.{suffix}")
        source.write_bytes(file)
        paths = [str(source), *["-o"] * (command[0] == "heif-enc"), str(target)]
        subprocess.run([*command, *paths], check=True, capture_output=True)
        return target.read_bytes()


def psd(rgb: Array) -> bytes:
    head = struct.pack(">H6xHIIHH12xH", 1, 3, *rgb.shape[:2], 8, 3, 0)
    return b"8BPS" + head + rgb.transpose(2, 0, 1).tobytes()


def write_hard_files(folder: Path, megapixels: float) -> list[Path]:
    side = int((1e6 * megapixels) ** 0.5)
    rgb = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    colour, grey = Image.fromarray(rgb), Image.fromarray(rgb[..., 0])
    turned = Image.Exif()
    turned[0x0112] = 6
    stored = saved(colour, "PNG", compress_level=0)
    files = {
        "turned.jpg": saved(colour, "JPEG", quality=95, exif=turned),
        "progressive.jpg": saved(colour, "JPEG", quality=60, progressive=True),
        "cmyk.jpg": saved(colour.convert("CMYK"), "JPEG"),
        "deflated.png": saved(Image.fromarray(rgb & 15), "PNG", compress_level=1),
        "lossy.webp": saved(colour, "WEBP", method=0),
        "lossless.webp": saved(grey, "WEBP", lossless=True, method=0, quality=0),
        "noise.heic": converted(stored, "heic", "heif-enc", "-q", "20", "-p", "preset=ultrafast"),
        "turned.avif": saved(
            colour, "AVIF", speed=10, quality=30, subsampling="4:4:4", exif=turned
        ),
        "lossy.jxl": converted(stored, "jxl", "cjxl", "-e", "3"),
        "modular.jxl": converted(stored, "jxl", "cjxl", "-e", "2", "-d", "0"),
        "one-strip.tif": saved(colour, "TIFF", compression="tiff_lzw", strip_size=1 << 30),
        "jpeg-strip.tif": saved(colour, "TIFF", compression="jpeg", strip_size=1 << 30),
        "ascii.pgm": cv2.imencode(".pgm", rgb[..., 0], [cv2.IMWRITE_PXM_BINARY, 0])[1].tobytes(),
        "fortran.npy": npy(np.asfortranarray(rgb)),
        "palette.bmp": saved(grey, "BMP"),
        "interlaced.gif": saved(grey, "GIF"),
        "planes.psd": psd(rgb),
        "runs.hdr": cv2.imencode(".hdr", rgb.astype(np.float32))[1].tobytes(),
        "runs.tga": saved(colour, "TGA", compression="tga_rle"),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in files]
