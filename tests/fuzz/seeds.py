"""Writes small, sound inputs for the fuzz targets: python -m tests.fuzz.seeds FOLDER"""

import base64
import gzip
import io
import json
import struct
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from tests.support.pictures import chunk
from tests.support.profiles import display_p3

ROOT = Path(__file__).parents[2]
WIDTH, HEIGHT = 9, 6
LARGER = Image.open(ROOT / "samples/cat.jpg").resize((35, 19))
PHOTO = LARGER.resize((WIDTH, HEIGHT))
EXIF = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
PROFILE = display_p3()

Seeds = Iterator[bytes]


def saved(kind: str, mode: str = "RGB", image: Image.Image = PHOTO, **options: Any) -> bytes:
    file = io.BytesIO()
    (image.quantize(7) if mode == "P" else image.convert(mode)).save(file, kind, **options)
    return file.getvalue()


def pngs() -> Seeds:
    """The rows are stored uncompressed, and any of their bytes can serve as a filter's."""
    rows = zlib.compress(bytes(i * i // 3 % 5 for i in range(480)), 0)
    kinds = {0: (1, 4, 8, 16), 2: (8, 16), 3: (2, 8), 4: (8, 16), 6: (8, 16)}
    for kind, depths in kinds.items():
        for depth in depths:
            for laced in (0, 1):
                header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, depth, kind, 0, 0, laced)
                chunks = [(b"IHDR", header), (b"PLTE", bytes(range(12)))]
                chunks += [(b"tRNS", bytes(6 if kind == 2 else 2))] * laced
                chunks += [(b"IDAT", rows[:9]), (b"IDAT", rows[9:]), (b"IEND", b"")]
                yield b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*c) for c in chunks)
    yield saved("PNG", exif=EXIF, icc_profile=PROFILE)
    yield saved("PNG", save_all=True, append_images=[PHOTO.rotate(180)])


def jpegs() -> Seeds:
    for subsampling in range(3):
        yield saved("JPEG", image=LARGER, subsampling=subsampling, optimize=True)
    yield saved("JPEG", image=LARGER, restart_marker_blocks=2, quality=98)
    yield saved("JPEG", "L", LARGER, exif=EXIF)
    yield saved("JPEG", image=LARGER, progressive=True)
    yield saved("JPEG", "L", LARGER, progressive=True, restart_marker_blocks=3, quality=95)


def tiffs() -> Seeds:
    for compression in ("raw", "tiff_lzw", "packbits", "jpeg"):
        yield saved("TIFF", compression=compression)
    yield saved("TIFF", "1", compression="group4")
    yield from (saved("TIFF", mode) for mode in ("P", "CMYK", "YCbCr", "LA", "PA", "LAB", "F"))
    pixels = np.asarray(PHOTO.convert("RGBA"))
    layouts: list[tuple[Any, dict[str, Any]]] = [
        (pixels, {"tile": (16, 16), "compression": "zlib", "extrasamples": [1]}),
        (pixels.transpose(2, 0, 1), {"planarconfig": "separate", "rowsperstrip": 4}),
        (pixels.astype(">i2"), {"bigtiff": True, "byteorder": ">"}),
        (pixels.astype("f2"), {}),
    ]
    for array, options in layouts:
        file = io.BytesIO()
        tifffile.imwrite(file, array, photometric="rgb", metadata=None, **options)
        yield file.getvalue()


def arrays() -> Seeds:
    pixels = np.asarray(PHOTO)
    for array in (pixels, pixels[..., 0] > 99, np.asfortranarray(pixels.astype(">f4"))):
        file = io.BytesIO()
        np.save(file, array)
        yield file.getvalue()
    yield from (saved("PPM", mode) for mode in ("1", "L", "RGB"))
    yield from (b"P1 2 2 0110", b"P2 # note\n2 1 999\n0 999\n", b"P5 1 1 65535\r\n\1\2")


def bmps() -> Seeds:
    yield from (saved("BMP", mode) for mode in ("1", "P", "RGB", "RGBA"))
    runs = b"\3\1\0\4\0\1\1\0\0\0\0\2\1\1\2\1\0\1"
    masks = struct.pack("<4I", 0xF00, 0xF0, 0xF, 0xF000)
    for method, bits, size, body in ((1, 8, 40, runs), (2, 4, 40, runs), (3, 16, 124, bytes(64))):
        info = struct.pack("<IiiHHI20x", size, 8, 4, 1, bits, method)
        info += (masks + b"DEBM").ljust(84, b"\0") if size > 40 else bytes(range(8))
        yield b"BM" + struct.pack("<8xI", 14 + len(info)) + info + body


def psds() -> Seeds:
    resources = b"8BIM" + struct.pack(">HHI", 1058, 0, len(EXIF)) + EXIF
    packed = b"\0\1" + b"\0\5" * 8 + b"\1ab\xffc" * 8
    clear = struct.pack(">IIh4x", 10, 2, -1)
    for mode, channels, depth, body in (
        (0, 1, 1, bytes(4)),
        (1, 2, 32, bytes(66)),
        (2, 1, 8, bytes(10)),
        (3, 4, 16, bytes(2) + b"ab" * 32),
        (3, 4, 8, packed),
        (4, 5, 8, bytes(2) + b"ab" * 20),
        (9, 4, 8, packed),
    ):
        palette = bytes(768 if mode == 2 else 0)
        head = struct.pack(">H6xHIIHHI", 1, channels, 2, 4, depth, mode, len(palette)) + palette
        yield b"8BPS" + head + struct.pack(">I", len(resources)) + resources + clear + body


def images() -> Seeds:
    for family in (jpegs, tiffs, arrays, bmps, psds):
        yield from family()
    animated: dict[str, Any] = {"save_all": True, "append_images": [PHOTO.rotate(180)]}
    yield saved("PNG")
    yield saved("JPEG", progressive=True, icc_profile=PROFILE)
    yield saved("JPEG", "CMYK")
    yield saved("WEBP", exif=EXIF, icc_profile=PROFILE)
    yield saved("WEBP", "RGBA", lossless=True)
    yield saved("WEBP", **animated)
    yield saved("GIF", "P", LARGER, transparency=1)
    yield saved("GIF", "P", **animated)
    for mode in ("L", "LA", "P", "RGBA"):
        yield from (saved("TGA", mode, rle=rle) for rle in (False, True))
    radiance = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n"
    yield radiance + b"-Y 1 +X 2\n" + b"abc\x80" * 2
    yield radiance + b"-Y 2 +X 8\n" + (b"\2\2\0\x08" + b"\x86\x80\2ab" * 4) * 2


def archives() -> Seeds:
    data = saved("PPM")
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        file = io.BytesIO()
        with tarfile.open(fileobj=file, mode="w", format=form) as tar:
            for name, kind in (("é" * 60, tarfile.REGTYPE), ("link", tarfile.SYMTYPE)):
                entry = tarfile.TarInfo(name)
                entry.type, entry.size = kind, len(data) * (kind == tarfile.REGTYPE)
                tar.addfile(entry, io.BytesIO(data))
        yield file.getvalue()[:3584]
        yield gzip.compress(file.getvalue(), mtime=0)
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo("a/"), b"")
            archive.writestr(zipfile.ZipInfo("a/é.ppm"), data, method)
        yield file.getvalue()


def multipart(op: str, parts: dict[str, bytes]) -> bytes:
    body = f'{op}\nmultipart/form-data; boundary="b"\n'.encode()
    for name, value in parts.items():
        body += f"--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n".encode()
        body += value + b"\r\n"
    return body + b"--b--\r\n"


def requests() -> Seeds:
    image = b"P5 40 30 255 "  # planning reads only the header
    text = base64.b64encode(image).decode()
    steps = [
        {"op": "erode", "pattern": [[1, 0], [True, 1]], "iterations": 2},
        {"op": "absdiff", "mask": False},
        {"op": "resize", "width": 20},
        {"op": "regions"},
    ]
    yield b"gray\nimage/png\n" + saved("PNG", icc_profile=PROFILE)
    yield multipart("erode", {'"image"; filename="a\\"b"': image, "size": b"3x5\n", "mask": b""})
    yield multipart("mosaic", {"image": image, "tiles; filename*=UTF-8''%C3%AF": image})
    yield multipart("", {"image": image, "other": image, "steps": json.dumps(steps).encode()})
    graph = [
        {"op": "gray", "both": True, "as": "a"},
        {"op": "combine", "image": "b", "as": "mask"},
        {"op": "regions", "image": "a", "draw": "image"},
    ]
    outputs = [{"from": "a", "format": "jpg", "quality": 9}, {"from": "b", "name": "c.png"}, {}]
    bodies: list[tuple[str, dict[str, Any]]] = [
        ("", {"other": text, "b": text, "steps": graph, "outputs": outputs, "format": "zip"}),
        ("", {"other": text, "mask": text, "steps": steps, "embed": "jpg"}),
        ("mosaic", {"tiles": [text, f"data:;base64,{text}"], "columns": 4, "rows": None}),
        ("blur", {"sigma": 1.5, "format": "webp", "quality": 9, "colour": "srgb"}),
    ]
    for op, members in bodies:
        yield f"{op}\napplication/json\n{json.dumps({'image': text} | members)}".encode()


def settings() -> Seeds:
    example = (ROOT / "config/smaltid.conf").read_bytes()
    yield example
    yield from (line.lstrip(b"# ") for line in example.splitlines() if b" = " in line)
    yield b"\xef\xbb\xbfdata-dir = 'a b' # note\r\nmax_body = 1.5 MiB\ntimeout=500ms"


def fixed(*texts: str) -> Callable[[], Seeds]:
    return lambda: (text.encode() for text in texts)


def helper_words() -> Seeds:
    yield struct.pack("<11i4xQ2d128x", 8, 8, 4, 0, 1, 6, 1, 0, 0, 0, 1, 4096, 72, 72)
    yield struct.pack("<Qi400s", 0, 17, b"the file is damaged")


def grids() -> Seeds:
    file = io.BytesIO()
    picture = pillow_heif.from_pillow(Image.new("RGB", (300, 150)))
    picture.save(file, tile_size=160, exif=EXIF, enc_params={"preset": "ultrafast"})
    yield file.getvalue()
    yield struct.pack("<8i2I4x", 2, 1, 160, 160, 3, 3, 6, 1, 42, 44)


TARGETS: dict[str, Callable[[], Seeds]] = {
    "helper": helper_words,
    "accept": fixed("image/webp,image/*;q=0.8, */*;q=0.1", "application/json; q=1,image/png;q=0"),
    "archive": archives,
    "grid": grids,
    "guard": fixed(
        "https://a.test:8443, *\nb.test\nb.test:1\nhttps://a.test:8443\n\n\n\n\nPUT\nPrefer",
        "http://a.test\n\n[::1]\n\nBearer 0123456789abcdef\ncross-site\nimage\nhttp://a.test/b",
        "\n\na.localhost:1\nhttp://a.localhost:1\nbearer  x\nsame-origin",
    ),
    "image": images,
    "jpeg": jpegs,
    "keys": fixed(
        "\ufeff# note\r\nsecret-0123456789\n\n\tsecret-abcdefghij read-only # note",
        "secret-0123456789 namespace=a weight=2 max_queued=3 max_storage=1G",
    ),
    "params": fixed("erode\nIFBF@\npattern=100,010,001&iterations=2"),
    "png": pngs,
    "request": requests,
    "settings": settings,
    "text": fixed("U21h bHRp\r\n-_8=", 'naïve "€" \\ \t 🙂'),
}


def main() -> None:
    for target, make in TARGETS.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(make()):
            (folder / f"{number:03}").write_bytes(seed)


if __name__ == "__main__":
    main()
