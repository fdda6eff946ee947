"""The GPU's lossy WebP beside libwebp's, on pictures that its constants were not fitted to."""

import numpy as np
from PIL import Image, ImageOps

from tests.support.daemon import Daemon, benchmark_input
from tests.support.pictures import npy
from tests.support.quality import beside_libwebp

QUALITIES = 50, 75, 85, 95
PICTURES = [
    ("dog_12mp.jpg", "photos"),
    ("dandelion_16mp.jpg", "photos"),
    ("brushes.jpg", "photos"),
    ("gravel.png", "photos"),
    ("Landscape_1.jpg", "formats/exif_orientation"),
    ("new_1080p.png", "screens"),
]


def main() -> None:
    print("| at most 1024 pixels |", *(f"{q} |" for q in QUALITIES))
    print("|---|" + "--:|" * len(QUALITIES))
    with Daemon() as daemon:
        for name, folder in PICTURES:
            image = ImageOps.exif_transpose(Image.open(benchmark_input(name, folder))).convert(
                "RGB"
            )
            image.thumbnail((1024, 1024), Image.Resampling.LANCZOS)
            picture, cells = np.asarray(image), []
            for quality in QUALITIES:
                reply = daemon.op("erode", npy(picture), size=1, format="webp", quality=quality)
                size, look = beside_libwebp(picture, reply.body, quality)
                cells.append(f"{size:.2f}, {look:+.1f} |")
            print(f"| {name} |", *cells, flush=True)
