"""Whole jobs beside their peers: a thumbnail, the defect recipe, and regions."""

import importlib.util
import io
import json
import multiprocessing
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from tests.bench.cpu import milliseconds
from tests.bench.requests import CORES, LARGE, SECONDS, STAGES, wrk
from tests.support.daemon import BOUNDARY, SAMPLES, Daemon, benchmark_input, multipart
from tests.support.pictures import DEFECTS, Array, npy, spiral
from tests.support.recipes import command

SIDE = 512


def by_libvips(file: bytes) -> bytes:
    import pyvips

    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)
    return bytes(pyvips.Image.thumbnail_buffer(file, SIDE).jpegsave_buffer(Q=85))


def by_pillow(file: bytes) -> bytes:
    image, small = Image.open(io.BytesIO(file)), io.BytesIO()
    image.draft("RGB", (SIDE, SIDE * image.height // image.width))
    image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS, None)
    ImageOps.exif_transpose(image).save(small, "JPEG", quality=85)
    return small.getvalue()


def rate_alone(peer: Callable[[bytes], bytes]) -> float:
    file, count = LARGE.read_bytes(), 0
    assert max(Image.open(io.BytesIO(peer(file))).size) == SIDE
    start = time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        peer(file)
        count += 1
    return count / elapsed


def stages_of(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {figures[name]:.2f} ms" for name in ("p50", "p99", *STAGES))


def thumbnail(daemon: Daemon) -> None:
    small = Image.open(
        io.BytesIO(daemon.op("resize", LARGE.read_bytes(), width=SIDE, height=SIDE).body)
    )
    expected = ImageOps.exif_transpose(Image.open(LARGE)).resize(
        small.size, Image.Resampling.LANCZOS
    )
    assert np.abs(np.asarray(small, int) - np.asarray(expected)).max() <= 1
    target = f"/v1/ops/resize?width={SIDE}&height={SIDE}&format=jpeg"
    ours, alone = wrk(daemon, target, LARGE, 64), wrk(daemon, target, LARGE, 1, 1, stages=True)
    print(f"| {LARGE.name} to {SIDE} pixels | per second |\n|---|--:|")
    print(f"| Smalti | {ours['rate']:.0f} |")
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        for name, module, peer in (("libvips", "pyvips", by_libvips), ("Pillow", "PIL", by_pillow)):
            if importlib.util.find_spec(module):
                print(f"| {name} | {sum(pool.map(rate_alone, [peer] * CORES, chunksize=1)):.0f} |")
    print(f"\nOne client: {stages_of(alone)}\n", flush=True)


def defects(daemon: Daemon) -> None:
    (steps,) = (word[6:] for word in command("defects.png") if word.startswith("steps="))
    part, good = ((SAMPLES / "recipes" / name).read_bytes() for name in ("part.jpg", "good.jpg"))
    reply = daemon.pipeline(json.loads(steps), part, other=good)
    found = sorted((box["x"], box["y"]) for box in reply.json()["result"]["regions"])
    assert np.abs(np.subtract(found, sorted(DEFECTS))).max() <= 2
    with tempfile.NamedTemporaryFile() as body:
        Path(body.name).write_bytes(multipart({"image": part, "other": good}, {"steps": steps}))
        kind = f"multipart/form-data; boundary={BOUNDARY}"
        figures = wrk(daemon, "/v1/pipeline", Path(body.name), 1, 1, True, kind)
    print(f"The defect recipe: {stages_of(figures)}\n", flush=True)


def binary_pictures() -> dict[str, Array]:
    photograph = Image.open(benchmark_input("dandelion_16mp.jpg")).convert("L").resize((4096, 4096))
    noise = np.random.default_rng(0).random((4096, 4096))
    return {
        "a thresholded photograph": cv2.threshold(np.asarray(photograph), 0, 255, cv2.THRESH_OTSU)[
            1
        ],
        **{
            f"noise, {share:.0%} white": (noise < share).astype(np.uint8)
            for share in (0.1, 0.41, 0.5)
        },
        "a spiral": spiral(4096),
    }


def regions(daemon: Daemon) -> None:
    print("| 4096x4096 | regions | `run`, ms | OpenCV, ms | on one core |\n|---|--:|--:|--:|--:|")
    for name, image in binary_pictures().items():
        replies = [daemon.op("regions", npy(image), max_regions=1000) for _ in range(3)]
        peer = partial(cv2.connectedComponentsWithStats, image)
        areas, result = peer()[2][1:, 4], replies[0].json()["result"]
        assert result["count"] == len(areas)
        assert [each["area"] for each in result["regions"]] == np.sort(areas)[::-1][:1000].tolist()
        ours = statistics.median(reply.timing()["run"] for reply in replies)
        theirs = []
        for threads in (CORES, 1):
            cv2.setNumThreads(threads)
            theirs.append(f"{milliseconds(peer):.0f}")
        print(f"| {name} | {len(areas)} | {ours:.2f} | {' | '.join(theirs)} |", flush=True)


def main() -> None:
    with Daemon() as daemon:
        thumbnail(daemon)
        if daemon.get("/v1/ops/align").status == 200:
            defects(daemon)
        regions(daemon)
