"""Kinds of picture that compress in different ways, and their files."""

import io
import struct
import zlib
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]

# The corners of the 10x10 flaws of samples/recipes/part.jpg, before it was seen through VIEW.
DEFECTS = [(312, 205), (1001, 533), (1650, 871), (540, 940), (1330, 250)]
_CORNERS = np.array([(0, 0), (1920, 0), (1920, 1080), (0, 1080)], np.float32)
_MOVES = np.array([(55, -20), (-15, 45), (-70, 12), (8, -48)], np.float32)
VIEW = cv2.getPerspectiveTransform(_CORNERS, _CORNERS + _MOVES)


def are_the_defects(regions: list[dict[str, int]]) -> bool:
    found = sorted((r["x"] + r["width"] / 2, r["y"] + r["height"] / 2) for r in regions)
    middles = cv2.perspectiveTransform(np.array([sorted(DEFECTS)]) + 5.0, VIEW)[0]
    return len(found) == len(middles) and bool(np.abs(found - middles).max() <= 2)


def npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def saved(image: Image.Image | Array, kind: str = "png", **options: Any) -> bytes:
    file = io.BytesIO()
    picture = image if isinstance(image, Image.Image) else Image.fromarray(image)
    picture.save(file, kind, **options)
    return file.getvalue()


def chunk(name: bytes, data: bytes) -> bytes:
    """A PNG's."""
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def screenshot(photograph: Array) -> Array:
    """Panels, lines of smoothed text and a small photograph."""
    height, width = photograph.shape[:2]
    screen = np.full((height, width, 3), 250, np.uint8)
    screen[:40], screen[40:, : width // 6] = (40, 60, 110), (228, 232, 238)
    random = np.random.default_rng(0)
    for y in range(64, height, 22):
        text = "".join(random.choice(list("etaoinshrdlucmfwyp    "), width // 14))
        cv2.putText(screen, text, (width // 5, y), 0, 0.45, (30, 30, 30), 1, cv2.LINE_AA)
    screen[-height // 4 :, -width // 4 :] = photograph[: -(-height // 4), : -(-width // 4)]
    return screen


def derived(photograph: Array) -> dict[str, Array]:
    grey = cv2.cvtColor(photograph, cv2.COLOR_RGB2GRAY)
    return {
        "eroded": cv2.erode(photograph, np.ones((1, 43), np.uint8)),
        "mask": cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)[1],
        "screenshot": screenshot(photograph),
    }


def png_size(image: Array, level: int | None = None) -> int:
    """By libpng: with OpenCV's default, or with adaptive filters and zlib at `level`."""
    options = [] if level is None else [cv2.IMWRITE_PNG_COMPRESSION, level]
    if level is not None and hasattr(cv2, "IMWRITE_PNG_FILTER"):
        options += [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_ALL_FILTERS]
    return len(cv2.imencode(".png", image if image.ndim == 2 else image[..., ::-1], options)[1])


def spiral(side: int) -> Array:
    """One white line, a pixel wide, that winds inwards."""
    image = np.zeros((side, side), np.uint8)
    for near in range(0, side // 2, 2):
        far = side - 1 - near
        image[near, max(near - 2, 0) : far] = image[far, near:far] = 255
        image[near : far + 1, far] = image[near + 2 : far, near] = 255
    return image
