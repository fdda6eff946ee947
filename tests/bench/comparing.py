"""diff, SIFT, the median and refined alignment, each beside its peer."""

import json
import multiprocessing
import statistics
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.cpu import milliseconds
from tests.bench.load import CORES, PHOTOGRAPH
from tests.bench.workloads import Workload, fastest_peer, measure
from tests.support.daemon import Daemon, Reply, benchmark_input
from tests.support.pictures import Array, npy

RUNS = 5


def by_pixelmatch(old: bytes, new: bytes) -> tuple[int, bytes]:
    """pixelmatch's port to C++, between OpenCV's codecs."""
    from pybind11_pixelmatch import pixelmatch

    a, b = (cv2.cvtColor(peers.decoded(file), cv2.COLOR_BGR2RGBA) for file in (old, new))
    overlay = np.empty_like(a)
    count = pixelmatch(a, b, output=overlay)
    return count, peers.encoded(cv2.cvtColor(overlay, cv2.COLOR_RGBA2BGR), "png")


def diff(daemon: Daemon) -> None:
    files = [
        benchmark_input(f"{name}_1080p.png", "screens").read_bytes() for name in ("old", "new")
    ]

    def is_right(reply: Reply) -> bool:
        """The port works in floats, so a few pixels fall the other way."""
        changed, theirs = (
            json.loads(reply.headers["Smalti-Result"])["changed"],
            by_pixelmatch(*files)[0],
        )
        return bool(abs(changed - theirs) <= theirs / 100)

    w = Workload("diff", "/v1/ops/diff?format=png", files, {"pixelmatch": by_pixelmatch}, is_right)
    rate, _, wait = measure(daemon, w)
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        theirs, _ = fastest_peer(pool, w)
    print(
        f"diff: {rate:,.1f} a second, and {wait:.1f} ms for one client; pixelmatch {theirs:,.1f}\n"
    )


def row(name: str, ours: Callable[[], Reply], theirs: Callable[[], object]) -> None:
    own = statistics.median(ours().timing()["run"] for _ in range(RUNS))
    peer = statistics.median(milliseconds(theirs) for _ in range(RUNS))
    print(f"| {name} | {own:.2f} | {peer:.2f} |", flush=True)


def sift(daemon: Daemon, grey: Array) -> None:
    ours = partial(daemon.op, "sift", npy(grey), descriptors="base64", max_keypoints=100000)
    theirs = partial(cv2.SIFT.create().detectAndCompute, grey, None)
    count = ours().json()["result"]["count"]
    assert abs(count - len(theirs()[0])) < count / 100
    row(f"`sift`, {count:,} keypoints with descriptors", ours, theirs)


def median(daemon: Daemon, picture: Array, size: int) -> None:
    ours = partial(daemon.op, "median", npy(picture), size=size, format="png")
    theirs = partial(cv2.medianBlur, picture, size)
    assert np.array_equal(peers.decoded(ours().body)[..., ::-1], theirs())
    row(f"`median?size={size}`, RGB", ours, theirs)


def refine(daemon: Daemon, grey: Array) -> None:
    shift = np.array([[1, 0, 1.25], [0, 1, -0.75], [0, 0, 1]])
    other = cv2.warpPerspective(
        grey, shift, grey.shape[::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE
    )
    ours = partial(
        daemon.op,
        "align",
        npy(grey),
        other=npy(other),
        refine=True,
        max_keypoints=2000,
        format="json",
    )

    def theirs() -> Array:
        start, end = (
            np.eye(3, dtype=np.float32),
            (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-6),
        )
        return cv2.findTransformECC(grey, other, start, cv2.MOTION_HOMOGRAPHY, end)[1]

    assert (
        max(
            np.abs(found - shift).max()
            for found in (ours().json()["result"]["homography"], theirs())
        )
        < 0.05
    )
    row("`align?refine`, with its keypoints and its warp; `findTransformECC` alone", ours, theirs)


def main() -> None:
    picture = peers.decoded(PHOTOGRAPH.read_bytes())
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    with Daemon() as daemon:
        print(f"{daemon.devices()[0]['name']} and {CORES} cores; OpenCV {cv2.__version__}.\n")
        diff(daemon)
        cv2.setNumThreads(CORES)
        print("| 1080p | `run`, ms | OpenCV on all cores, ms |\n|---|--:|--:|")
        sift(daemon, grey)
        for size in 3, 5, 15:
            median(daemon, picture, size)
        refine(daemon, grey)
