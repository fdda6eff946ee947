"""Adding to a collection, searching it, and comparing with a reference.

SMALTI_BENCH_PICTURES sets the collection's size. It holds parts of the test photographs that do not
overlap, and is filled up with small collages of flowers, which share tiles but not their
arrangement, and which each have a full signature.
"""

import os
import sqlite3
import statistics
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.load import CORES, PHOTOGRAPH
from tests.bench.workloads import Workload, measure
from tests.support.daemon import DATA, Daemon, benchmark_input
from tests.support.mosaics import tar_of
from tests.support.pictures import Array

COUNT = int(os.environ.get("SMALTI_BENCH_PICTURES", 100_000))
SENDERS, BATCH, LARGE_BATCH, CROPS = 6, 500, 100, 10
FULL_SIGNATURE = 400 * 24
WIDTH, HEIGHT = 640, 480
NAMES = ("mountains_8mp.jpg", "dog_12mp.jpg", "brushes.jpg", "dandelion_16mp.jpg")


def jpeg(picture: Array, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def photographs() -> Iterator[Array]:
    """Parts that are all sky or all blur are left out, since nothing could place a crop of them."""
    wholes = [peers.decoded(benchmark_input(name).read_bytes()) for name in NAMES]
    for whole in wholes:
        for y in range(0, whole.shape[0] - HEIGHT + 1, HEIGHT):
            for x in range(0, whole.shape[1] - WIDTH + 1, WIDTH):
                part = whole[y : y + HEIGHT, x : x + WIDTH]
                if len(cv2.SIFT.create().detect(part)) >= 100:
                    yield part
    for path in sorted(DATA.glob("affine/*/img1.png")):
        yield peers.decoded(path.read_bytes())


def flowers() -> Array:
    with tarfile.open(benchmark_input("flowers_64x64.tar", "tiles")) as archive:
        files = (archive.extractfile(member) for member in archive)
        return np.array([peers.decoded(file.read()) for file in files if file])


def collage(tiles: Array, seed: int) -> bytes:
    chosen = tiles[np.random.default_rng(seed).integers(len(tiles), size=(4, 5))]
    return jpeg(chosen.transpose(0, 2, 1, 3, 4).reshape(4 * 64, 5 * 64, 3), 75)


def query(picture: Array, random: np.random.Generator) -> bytes:
    """Half of each side from anywhere, with each corner moved by up to a tenth of that."""
    size = np.array(picture.shape[1::-1]) // 2
    frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    corners = frame + size * (random.uniform(0.1, 0.9, 2) + random.uniform(-0.1, 0.1, (4, 2)))
    view = cv2.getPerspectiveTransform(corners.astype(np.float32), frame.astype(np.float32))
    return jpeg(cv2.warpPerspective(picture, view, size.tolist()), 60)


def add(daemon: Daemon, name: str, files: list[tuple[str, bytes]]) -> None:
    reply = daemon.post(f"/v1/collections/{name}/images", tar_of(files))
    assert reply.json().get("added") == len(files), reply.body


def seconds_for(send: Callable[[int], None], batches: Iterable[int], senders: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, batches))
    return time.perf_counter() - start


def adding(daemon: Daemon) -> None:
    archive = tar_of((str(i), PHOTOGRAPH.read_bytes()) for i in range(LARGE_BATCH))
    for senders, batches in (1, CORES // 4 + 1), (SENDERS, CORES + 2):

        def send(batch: int, senders: int = senders) -> None:
            reply = daemon.request(
                "POST", f"/v1/collections/large-{senders}-{batch}/images", archive
            )
            assert reply.json().get("added") == LARGE_BATCH, reply.body

        rate = batches * LARGE_BATCH / seconds_for(send, range(batches), senders)
        print(f"Adding 1080p JPEGs, {senders} archives at a time: {rate:.0f} a second.")


def fill(daemon: Daemon, present: int) -> None:
    tiles = flowers()

    def send(first: int) -> None:
        seeds = range(max(first, present), min(first + BATCH, COUNT))
        add(daemon, "all", [(f"collage {seed}", collage(tiles, seed)) for seed in seeds])

    step = max(COUNT // 10 // BATCH, 1) * BATCH
    for first in range(0, COUNT, step):
        end = min(first + step, COUNT)
        rate = (end - first) / seconds_for(send, range(first, end, BATCH), SENDERS)
        peak = daemon.memory("VmHWM")
        print(f"Filled to {end:,}: {rate:,.0f} a second, and at most {peak:,.0f} MiB.")


def count_full(folder: str) -> int:
    with closing(sqlite3.connect(Path(folder, "smalti.db"))) as database:
        sql = "SELECT count(*) FROM images WHERE key LIKE 'collage %' AND length(points) = ?"
        return int(database.execute(sql, [FULL_SIGNATURE]).fetchone()[0])


def searching(daemon: Daemon, folder: str) -> None:
    random = np.random.default_rng(0)
    parts = list(photographs())
    present, absent = parts[::2], parts[1::2]
    add(daemon, "all", [(str(i), jpeg(part)) for i, part in enumerate(present)])
    fill(daemon, len(present))
    print(f"{len(present)} photographs, and {count_full(folder):,} collages with a full signature.")
    waits = []

    def found(picture: Array) -> list[str]:
        file, start = query(picture, random), time.perf_counter()
        matches = daemon.op("search", file, collection="all").json()["result"]["matches"]
        waits.append(1e3 * (time.perf_counter() - start))
        return [match["key"] for match in matches]

    right = [found(part)[:1] == [str(i)] for i, part in CROPS * [*enumerate(present)]]
    wrong = [bool(found(part)) for part in CROPS * absent]
    print(
        f"Among {COUNT:,}: the right one first for {sum(right)} of {len(right)}, and a match for "
        f"{sum(wrong)} of {len(wrong)} absent ones."
    )
    median, longest = statistics.median(waits), max(waits[1:])
    print(
        f"The median wait is {median:.1f} ms, the longest {longest:.1f}, the first {waits[0]:,.0f}."
    )
    daemon.request("PUT", "/v1/collections/all/images/0", jpeg(absent[0]))
    found(absent[0])
    cached = daemon.devices()[0]["memory"]["cached"]
    print(f"After a change it is {waits[-1]:.1f} ms. The device holds {cached / 1e6:,.0f} MB.")


def with_and_without(daemon: Daemon, op: str, image: bytes, other: bytes, **settings: str) -> None:
    add(daemon, op, [("other", other)])
    target = f"/v1/ops/{op}?{urlencode(settings)}"
    expected = daemon.op(op, image, other=other, **settings).body
    for name, files, more in (
        ("both sent", [image, other], ""),
        ("a reference", [image], f"&reference={op}/other"),
    ):
        rate, cpu, wait = measure(
            daemon, Workload(name, target + more, files, {}, lambda r: r.body == expected)
        )
        print(f"{op} with {name}: {rate:,.1f} a second, {cpu:.2f} ms of CPU, {wait:.1f} ms alone.")


def referring(daemon: Daemon) -> None:
    old, new = (benchmark_input(f"{n}_1080p.png", "screens").read_bytes() for n in ("old", "new"))
    with_and_without(daemon, "diff", new, old, format="json")
    scene = PHOTOGRAPH.read_bytes()
    moved = jpeg(np.roll(peers.decoded(scene), (9, 20), (0, 1)), 90)
    with_and_without(daemon, "align", moved, scene, detector="sift", format="jpeg")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(f"--data-dir={folder}", "--timeout=600s") as daemon,
    ):
        print(f"{daemon.devices()[0]['name']} and {CORES} cores.\n")
        referring(daemon)
        searching(daemon, folder)
        adding(daemon)
