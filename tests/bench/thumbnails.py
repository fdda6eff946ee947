"""Thumbnails beside libvips: their time on one core, and what a smart crop keeps."""

import io
import statistics
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from PIL import Image, ImageOps
from skimage import data

from tests.bench.cpu import milliseconds
from tests.bench.peers import libvips, thumbnail_by_libvips
from tests.support.daemon import ROOT, SAMPLES, Daemon, benchmark_input
from tests.support.pictures import Array, saved

RUNS = 9
CROP = 96

# The middle of each subject, as shares of the sides. Model-labelled.
SUBJECTS = {
    "astronaut.jpg": (0.44, 0.25),
    "cat.jpg": (0.55, 0.55),
    "coffee.png": (0.48, 0.37),
    "rocket.jpg": (0.5, 0.62),
    "dog_12mp.jpg": (0.5, 0.45),
    "dandelion_16mp.jpg": (0.3, 0.35),
    "camera": (0.45, 0.3),
}


def speed() -> None:
    print("| photograph, to a JPEG of | `lanczos`, ms | `fast`, ms | libvips, ms | ratio |")
    print("|---|--:|--:|--:|--:|")
    with Daemon("--devices=cpu", "--threads=1") as daemon:
        for name, side in [("dog_12mp", 512), ("dog_12mp", 256), ("dandelion_16mp", 1024)]:
            file = benchmark_input(f"{name}.jpg").read_bytes()
            ours = partial(daemon.op, "resize", file, width=side, height=side, format="jpeg")
            works: list[Callable[[], object]] = [
                ours,
                partial(ours, filter="fast"),
                partial(thumbnail_by_libvips, side, "jpeg", file),
            ]
            exact, fast = (
                np.asarray(Image.open(io.BytesIO(ours(filter=f).body))) for f in ("lanczos", "fast")
            )
            assert cv2.PSNR(exact, fast) > 32
            runs = [[milliseconds(work) for work in works] for _ in range(RUNS)]
            a, b, c = map(statistics.median, zip(*runs, strict=True))
            print(f"| `{name}.jpg`, {side} | {a:.0f} | {b:.0f} | {c:.0f} | {b / c:.2f} |")


def photograph(name: str) -> Array:
    path = SAMPLES / name if (SAMPLES / name).exists() else benchmark_input(name)
    image = Image.fromarray(data.camera()) if name == "camera" else Image.open(path)
    return np.asarray(ImageOps.contain(ImageOps.exif_transpose(image).convert("RGB"), (600, 600)))


def strips(image: Array, x: float, y: float) -> list[tuple[Array, int]]:
    """Bands through the subject, from either side of it, each with the subject's place in it."""
    found = []
    for turn in (False, True):
        flat, along, across = (image.transpose(1, 0, 2), y, x) if turn else (image, x, y)
        height, width = flat.shape[:2]
        side, place = width // 4, round(along * width)
        top = np.clip(round(across * height) - side // 2, 0, height - side)
        for left, right in [(max(place - side // 2, 0), width), (0, place + side // 2)]:
            band = flat[top : top + side, left:right]
            if band.shape[1] >= 1.8 * side:
                found.append((band.transpose(1, 0, 2) if turn else band, place - left))
    return [(np.ascontiguousarray(band), place) for band, place in found]


def keeps(band: Array, crop: Array, place: int) -> bool:
    side = min(band.shape[:2])
    fit = cv2.matchTemplate(band, cv2.resize(crop, (side, side)), cv2.TM_SQDIFF)
    return bool(0 <= place - fit.argmin() < side)


def crops() -> None:
    kept, sheet = np.zeros(3, int), []
    with Daemon("--devices=cpu") as daemon:
        for name, subject in SUBJECTS.items():
            for band, place in strips(photograph(name), *subject):
                file = saved(band, "PNG")
                ours = partial(daemon.op, "resize", file, width=CROP, height=CROP, fit="cover")
                theirs = libvips().thumbnail_buffer(file, CROP, crop="attention").pngsave_buffer()
                files = [ours().body, ours(gravity="smart").body, theirs]
                three = [np.asarray(Image.open(io.BytesIO(each))) for each in files]
                kept += [keeps(band, crop, place) for crop in three]
                sheet.append(np.vstack(three))
    Image.fromarray(np.hstack(sheet)).save(ROOT / "build/crops.png")
    print(f"Of {len(sheet)} subjects, centre keeps {kept[0]}, smart {kept[1]}, and libvips's")
    print(f"attention {kept[2]}. build/crops.png shows them, in that order.")
