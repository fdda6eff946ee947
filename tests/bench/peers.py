"""OpenCV, libvips and Pillow doing a workload's job from file to file, each in its ordinary way."""

import importlib.util
import io
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageChops, ImageCms, ImageOps

from tests.support.pictures import Array

QUALITY = 85
Peers = dict[str, Callable[..., object]]  # by their names; each takes the files


@cache
def libvips() -> Any:
    import pyvips

    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)
    return pyvips.Image


def available(peers: Peers) -> Peers:
    has_libvips = importlib.util.find_spec("pyvips")
    return {name: peer for name, peer in peers.items() if name != "libvips" or has_libvips}


def decoded(file: bytes) -> Array:
    image = cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_ANYCOLOR)
    assert image is not None
    return image


def encoded(image: Array, kind: str) -> bytes:
    options = {"jpeg": [cv2.IMWRITE_JPEG_QUALITY], "webp": [cv2.IMWRITE_WEBP_QUALITY]}.get(kind)
    return cv2.imencode(f".{kind}", image, [*options, QUALITY] if options else [])[1].tobytes()


def line_by_opencv(operation: int, kind: str, file: bytes) -> bytes:
    return encoded(cv2.morphologyEx(decoded(file), operation, np.ones((1, 43), np.uint8)), kind)


def thumbnail_by_opencv(side: int, kind: str, file: bytes) -> bytes:
    image = decoded(file)
    scale = side / max(image.shape[:2])
    return encoded(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), kind)


def thumbnail_by_libvips(side: int, kind: str, file: bytes, to_srgb: bool = False) -> bytes:
    small = libvips().thumbnail_buffer(file, side)
    small = small.icc_transform("srgb", intent="perceptual") if to_srgb else small
    return bytes(small.write_to_buffer(f".{kind}", Q=QUALITY))


def thumbnail_by_pillow(side: int, kind: str, file: bytes, to_srgb: bool = False) -> bytes:
    image, small = Image.open(io.BytesIO(file)), io.BytesIO()
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    if to_srgb:
        profile = io.BytesIO(image.info["icc_profile"])
        ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), inPlace=True)
    ImageOps.exif_transpose(image).save(small, kind, quality=QUALITY)
    return small.getvalue()


def thumbnail_by_pillow_heif(side: int, file: bytes) -> bytes:
    image, thumbnail = pillow_heif.open_heif(io.BytesIO(file)).to_pillow(), io.BytesIO()
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    image.save(thumbnail, "JPEG", quality=QUALITY)
    return thumbnail.getvalue()


def heic_thumbnails(side: int) -> Peers:
    """libvips's wheel has no HEVC decoder."""
    return {"pillow-heif": partial(thumbnail_by_pillow_heif, side)}


def thumbnails(side: int, kind: str, to_srgb: bool = False) -> Peers:
    peers: Peers = {
        "libvips": partial(thumbnail_by_libvips, side, kind, to_srgb=to_srgb),
        "Pillow": partial(thumbnail_by_pillow, side, kind, to_srgb=to_srgb),
    }
    return peers if to_srgb else peers | {"OpenCV": partial(thumbnail_by_opencv, side, kind)}


def changed_by_opencv(a: bytes, b: bytes) -> int:
    blue, green, red = cv2.split(cv2.absdiff(decoded(a), decoded(b)))
    return cv2.countNonZero(cv2.max(cv2.max(blue, green), red))


def changed_by_libvips(a: bytes, b: bytes) -> int:
    x, y = (libvips().new_from_buffer(file, "", access="sequential") for file in (a, b))
    return round(float((x != y).bandor().avg() / 255 * x.width * x.height))


def changed_by_pillow(a: bytes, b: bytes) -> int:
    red, green, blue = ImageChops.difference(*(Image.open(io.BytesIO(f)) for f in (a, b))).split()
    return sum(ImageChops.lighter(ImageChops.lighter(red, green), blue).histogram()[1:])


DIFFERENCES: Peers = {
    "OpenCV": changed_by_opencv,
    "libvips": changed_by_libvips,
    "Pillow": changed_by_pillow,
}


def rate_alone(peer: Callable[..., object], seconds: float, files: list[bytes]) -> float:
    """Jobs a second on one thread, after a first that warms it up."""
    cv2.setNumThreads(1)
    peer(*files)
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        peer(*files)
        count += 1
    return count / elapsed
