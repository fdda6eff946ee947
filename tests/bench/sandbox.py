"""What the sandbox costs, and Nextcloud's previews beside libvips."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlencode

import cv2
import numpy as np
from PIL import Image

from tests.bench.cpu import milliseconds
from tests.bench.load import CORES, LARGE, PHOTOGRAPH, SECONDS
from tests.bench.peers import rate_alone, thumbnail_by_libvips, thumbnail_by_pillow_heif
from tests.support.daemon import Daemon, benchmark_input
from tests.support.hard_files import psd
from tests.support.pictures import saved

RUNS = 25
SIDE = 256


def files() -> dict[str, bytes]:
    image = Image.open(PHOTOGRAPH)
    return {
        "TIFF, LZW": saved(image, "TIFF", compression="tiff_lzw"),
        "TIFF, plain": saved(image, "TIFF"),
        "GIF": saved(image, "GIF"),
        "BMP": saved(image, "BMP"),
        "TGA": saved(image, "TGA"),
        "PSD": psd(np.asarray(image)),
        "HDR": cv2.imencode(".hdr", np.asarray(image, np.float32) / 255)[1].tobytes(),
    }


def cost() -> None:
    jobs = [({"op": "erode"}, "png"), ({"op": "resize", "width": 512}, "jpeg")]
    print("| 1080p | eroded to PNG: off, on, ms | cost | to a JPEG of 512: off, on, ms | cost |")
    print("|---|--:|--:|--:|--:|")
    with Daemon("--sandbox=off") as free, Daemon() as confined:
        for name, file in files().items():
            row = f"| {name} |"
            for step, kind in jobs:
                steps = [{"op": "convert", "dtype": "u8"}, step][name != "HDR" :]
                works = [partial(d.pipeline, steps, file, format=kind) for d in (free, confined)]
                assert works[0]().body == works[1]().body
                runs = [[milliseconds(work) for work in works] for _ in range(RUNS)]
                off, on = map(statistics.median, zip(*runs, strict=True))
                row += f" {off:.0f}, {on:.0f} | {on / off - 1:.0%} |"
            print(row, flush=True)


def rate_of(daemon: Daemon, file: bytes) -> float:
    params = {"width": SIDE, "height": SIDE, "stripmeta": "true", "type": "jpeg", "quality": "80"}
    target = "/pipeline?" + urlencode(
        {"operations": json.dumps([{"operation": "fit", "params": params}])}
    )
    start = time.perf_counter()

    def client(_: int) -> int:
        count = 0
        while time.perf_counter() < start + SECONDS:
            assert daemon.request("POST", target, file).status == 200
            count += 1
        return count

    with ThreadPoolExecutor(2 * CORES) as pool:
        return sum(pool.map(client, range(2 * CORES))) / (time.perf_counter() - start)


def previews() -> None:
    """libvips's wheel has no HEVC decoder, so HEIC's peer is pillow-heif."""
    jobs: list[tuple[str, Path, str, Callable[[bytes], object]]] = [
        ("JPEG", LARGE, "libvips", partial(thumbnail_by_libvips, SIDE, "jpeg")),
        (
            "HEIC",
            benchmark_input("iphone8_rotated.heic", "phones"),
            "pillow-heif",
            partial(thumbnail_by_pillow_heif, SIDE),
        ),
    ]
    print("| 12 MP | previews a second | peer | ratio |\n|---|--:|---|--:|")
    with Daemon("--imaginary=/") as daemon:
        for name, path, title, peer in jobs:
            file = path.read_bytes()
            ours = rate_of(daemon, file)
            with ProcessPoolExecutor(CORES, get_context("spawn")) as pool:
                theirs = sum(pool.map(partial(rate_alone, peer, SECONDS), [[file]] * CORES))
            print(f"| {name} | {ours:.1f} | {title} {theirs:.1f} | {ours / theirs:.1f} |")
