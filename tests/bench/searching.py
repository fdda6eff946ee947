"""Adding to a collection, searching it, and comparing with a reference.

SMALTI_BENCH_PICTURES sets the collection's size. It holds parts of the test photographs that do not
overlap, and is filled up with collages of flowers, which share tiles but not their arrangement.
"""

import os
import statistics
import tarfile
import tempfile
import time
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.load import CORES, PHOTOGRAPH
from tests.bench.workloads import Workload, measure
from tests.support.daemon import DATA, Daemon, benchmark_input
from tests.support.mosaics import tar_of
from tests.support.pictures import Array

COUNT, BATCH = int(os.environ.get("SMALTI_BENCH_PICTURES", 100_000)), 200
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


def collages(random: np.random.Generator) -> Iterator[Array]:
    with tarfile.open(benchmark_input("flowers_64x64.tar", "tiles")) as archive:
        files = (archive.extractfile(member) for member in archive)
        flowers = np.array([peers.decoded(file.read()) for file in files if file])
    while True:
        chosen = flowers[random.integers(len(flowers), size=(6, 8))]
        yield chosen.transpose(0, 2, 1, 3, 4).reshape(6 * 64, 8 * 64, 3)


def query(picture: Array, random: np.random.Generator) -> bytes:
    """Half of each side from anywhere, with each corner moved by up to a tenth of that."""
    size = np.array(picture.shape[1::-1]) // 2
    frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    corners = frame + size * (random.uniform(0.1, 0.9, 2) + random.uniform(-0.1, 0.1, (4, 2)))
    view = cv2.getPerspectiveTransform(corners.astype(np.float32), frame.astype(np.float32))
    return jpeg(cv2.warpPerspective(picture, view, size.tolist()), 60)


def add(daemon: Daemon, name: str, files: list[tuple[str, bytes]]) -> float:
    archive, start = tar_of(files), time.perf_counter()
    assert daemon.post(f"/v1/collections/{name}/images", archive).json()["added"] == len(files)
    return time.perf_counter() - start


def searching(daemon: Daemon) -> None:
    random = np.random.default_rng(0)
    parts = list(photographs())
    present, absent, filling = parts[::2], parts[1::2], collages(random)
    add(daemon, "all", [(str(i), jpeg(part)) for i, part in enumerate(present)])
    for first in range(len(present), COUNT, BATCH):
        batch = islice(filling, min(BATCH, COUNT - first))
        add(daemon, "all", [(f"collage {first + i}", jpeg(each)) for i, each in enumerate(batch)])
    waits = []

    def found(picture: Array) -> list[str]:
        file, start = query(picture, random), time.perf_counter()
        matches = daemon.op("search", file, collection="all").json()["result"]["matches"]
        waits.append(time.perf_counter() - start)
        return [match["key"] for match in matches]

    right = [found(part)[:1] == [str(i)] for i, part in 3 * [*enumerate(present)]]
    wrong = [bool(found(part)) for part in 3 * absent]
    print(
        f"Among {COUNT:,}: the right one first for {sum(right)} of {len(right)}, and a match for "
        f"{sum(wrong)} of {len(wrong)} absent ones; {1e3 * statistics.median(waits):.0f} ms each."
    )


def referring(daemon: Daemon) -> None:
    old, new = (benchmark_input(f"{n}_1080p.png", "screens").read_bytes() for n in ("old", "new"))
    add(daemon, "shots", [("old", old)])
    expected = daemon.op("diff", new, other=old, format="json").body
    for name, files, more in (
        ("both sent", [new, old], ""),
        ("a reference", [new], "&reference=shots/old"),
    ):
        target = f"/v1/ops/diff?format=json{more}"
        rate, _, wait = measure(
            daemon, Workload(name, target, files, {}, lambda r: r.body == expected)
        )
        print(f"diff with {name}: {rate:,.1f} a second, and {wait:.1f} ms for one client.")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(f"--data-dir={folder}", "--timeout=600s") as daemon,
    ):
        print(f"{daemon.devices()[0]['name']} and {CORES} cores.\n")
        files = [(str(i), PHOTOGRAPH.read_bytes()) for i in range(20 * CORES)]
        print(f"Adding 1080p JPEGs: {len(files) / add(daemon, 'large', files):.0f} a second.")
        referring(daemon)
        searching(daemon)
