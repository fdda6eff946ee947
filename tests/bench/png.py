"""The size of PNG replies beside libpng's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from tests.bench.peers import decoded
from tests.support.daemon import DATA, SAMPLES, Daemon, benchmark_input
from tests.support.pictures import Array, derived, npy, png_size

SCANS = ("page.png", "scan_300dpi.png")


def read(file: bytes) -> Array:
    image = decoded(file)
    return image if image.ndim == 2 else image[..., ::-1].copy()


def pictures() -> Iterator[tuple[str, Array, int | None]]:
    """Each with the zlib level of its peer, or None for OpenCV's default."""
    folder = DATA / "photos" if DATA.is_dir() else SAMPLES
    for path in sorted(folder.glob("*.[jp][pn]g")):
        yield path.name, read(path.read_bytes()), None if path.name in SCANS else 6
    for name, image in derived(read(benchmark_input("mountains_1080p.jpg").read_bytes())).items():
        yield name, image, None


def compare_size(daemon: Daemon, picture: tuple[str, Array, int | None]) -> str:
    name, image, level = picture
    fast, small = (
        daemon.op("erode", npy(image), size=1, compression=how).body for how in ("fast", "small")
    )
    assert np.array_equal(read(fast), image) and np.array_equal(read(small), image), name
    peer = png_size(image, level)
    return (
        f"| {name} | {f'level {level}' if level else 'default'} | {peer / 1e3:.0f} | "
        f"{len(fast) / peer:.3f} | {len(small) / peer:.3f} |"
    )


def main() -> None:
    with Daemon() as daemon, ThreadPoolExecutor() as pool:
        print(f"{daemon.devices()[0]['name']}; OpenCV {cv2.__version__}.\n")
        print("| picture | peer | its kB | `fast` | `small` |\n|---|---|--:|--:|--:|")
        print("\n".join(pool.map(partial(compare_size, daemon), pictures())))
