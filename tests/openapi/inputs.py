"""Small real files, and the least with which each operation succeeds."""

from PIL import Image

from tests.api.images import saved
from tests.support.daemon import SAMPLES

KEY = "a-key-that-may-do-everything"
READ_ONLY_KEY = "a-key-that-may-only-read"
LIBRARY = "stock"
PAIRED = ("combine", "composite", "diff", "match", "align")  # these need `other`
NEEDS = {
    "absdiff": {"value": 9},
    "mosaic": {"library": LIBRARY, "columns": 3, "tile_size": 4},
    "resize": {"width": 20},
    "search": {"collection": LIBRARY},
    "warp": {"corners": "0,0,90,9,99,99,9,90"},
}


with Image.open(SAMPLES / "astronaut.jpg") as _photograph:
    _small = _photograph.resize((128, 128))

PICTURE = saved(_small, "PNG")  # has enough keypoints to be aligned with itself
FLAT = saved(Image.new("L", (128, 128), 255), "PNG")
OTHERS = [
    saved(_small, "JPEG"),
    saved(_small.convert("RGBA").resize((33, 17)), "WEBP"),
    saved(_small.convert("LA").resize((5, 64)), "PNG"),
    saved(_small.convert("L").convert("I;16"), "PNG"),
    saved(_small.convert("F").resize((16, 16)), "TIFF"),
    saved(Image.new("F", (4, 4), float("inf")), "TIFF"),
    saved(_small.resize((1, 1)), "BMP"),
    FLAT,
]
