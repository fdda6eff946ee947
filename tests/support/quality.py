"""How a lossy WebP compares with libwebp's method 4."""

import io

import numpy as np
from PIL import Image
from skimage.metrics import structural_similarity

from tests.support.pictures import Array, saved


def look(picture: Array, file: bytes) -> float:
    """SSIM over the three colours, in decibels."""
    read = np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))
    return float(-10 * np.log10(1 - structural_similarity(picture, read, channel_axis=2)))


def beside_libwebp(picture: Array, file: bytes, quality: int) -> tuple[float, float]:
    """Its size as a share of libwebp's at equal SSIM; and its SSIM less that of equal quality."""
    step = min(quality // 2, (100 - quality) * 2 // 3)
    qualities = quality - step, quality, quality + step
    theirs = [saved(picture, "WEBP", quality=q, method=4) for q in qualities]
    own, looks = look(picture, file), [look(picture, each) for each in theirs]
    assert looks[0] < own < looks[2]
    equal = np.exp(np.interp(own, looks, np.log([len(each) for each in theirs])))
    return float(len(file) / equal), own - looks[1]
