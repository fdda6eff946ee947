"""The CPU back end beside OpenCV, each on one thread."""

import io
import statistics
import time
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from tests.support.daemon import Daemon
from tests.support.pictures import Array, npy

SIDE = 4096
RUNS = 7


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def elements() -> dict[tuple[str, int], Array]:
    found: dict[tuple[str, int], Array] = {}
    for size in (43, 511):
        found["hline", size] = np.ones((1, size), np.uint8)
        found["vline", size] = np.ones((size, 1), np.uint8)
        found["slash", size] = np.eye(size, dtype=np.uint8)[::-1].copy()
        found["backslash", size] = np.eye(size, dtype=np.uint8)
    for size in (3, 43):
        found["rect", size] = np.ones((size, size), np.uint8)
    found["ellipse", 43] = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (43, 43))
    return found


def compare(
    daemon: Daemon, name: str, peer: Callable[[], Array], op: str, image: bytes, **arguments: object
) -> None:
    """Ours is the `run` stage of Server-Timing. Both write into memory that they used before."""
    reply = daemon.op(op, image, format="npy", **arguments)
    assert np.array_equal(np.load(io.BytesIO(reply.body)), peer()), name
    replies = [daemon.op(op, image, format="json", **arguments) for _ in range(RUNS)]
    ours = statistics.median(reply.timing()["run"] for reply in replies)
    theirs = statistics.median(milliseconds(peer) for _ in range(RUNS))
    print(f"| `{name}` | {ours:.1f} | {theirs:.1f} |", flush=True)


def main() -> None:
    cv2.setNumThreads(1)
    random = np.random.default_rng(0)
    other = random.integers(0, 256, (SIDE, SIDE), np.uint8)
    image = random.integers(0, 256, (SIDE, SIDE), np.uint8) | np.uint8(0xC0) * (other > 0)
    output = np.empty_like(image)
    with Daemon("--devices=cpu", "--threads=1") as daemon:
        print(f"{daemon.devices()[0]['name']}; {SIDE}x{SIDE} u8; OpenCV {cv2.__version__}.\n")
        print("| operation | ms | OpenCV, ms |\n|---|--:|--:|")
        for (element, size), kernel in elements().items():
            name = f"erode?element={element}&size={size}"
            erode = partial(cv2.erode, image, kernel, output)
            compare(daemon, name, erode, "erode", npy(image), element=element, size=size)
        absdiff = partial(cv2.absdiff, image, other, output)
        compare(daemon, "absdiff", absdiff, "absdiff", npy(image), other=npy(other))
