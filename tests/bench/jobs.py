"""Whole jobs beside their peers: the defect recipe, and regions."""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from tests.bench.cpu import milliseconds
from tests.bench.load import CORES, STAGES, wrk
from tests.support.daemon import BOUNDARY, SAMPLES, Daemon, benchmark_input, multipart
from tests.support.pictures import Array, are_the_defects, npy, spiral
from tests.support.recipes import command


def stages_of(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {figures[name]:.2f} ms" for name in ("p50", "p99", *STAGES))


def defects(daemon: Daemon) -> None:
    (steps,) = (word[6:] for word in command("defects.png") if word.startswith("steps="))
    part, good = ((SAMPLES / "recipes" / name).read_bytes() for name in ("part.jpg", "good.jpg"))
    reply = daemon.pipeline(json.loads(steps), part, good=good, format="json")
    assert are_the_defects(reply.json()["result"]["regions"])
    with tempfile.NamedTemporaryFile() as body:
        Path(body.name).write_bytes(
            multipart({"image": part, "good": good}, {"steps": steps, "format": "json"})
        )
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
        defects(daemon)
        regions(daemon)
