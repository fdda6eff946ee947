"""Whole requests over loopback HTTP, beside OpenCV doing the same work in its own process."""

import multiprocessing
import shutil
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from tests.bench import peers
from tests.bench.load import CORES, LARGE, PHOTOGRAPH, SECONDS, STAGES, wrk
from tests.support.daemon import Daemon

CLIENTS = (1, 8, 64)

by_opencv = partial(peers.line_by_opencv, cv2.MORPH_ERODE)


def opencv_times(file: bytes, kind: str, _: object = None) -> list[float]:
    """Milliseconds for each of as many rounds as fit the time, on one core."""
    cv2.setNumThreads(1)
    by_opencv(kind, file)
    times: list[float] = []
    while sum(times) < 1e3 * SECONDS:
        start = time.perf_counter()
        by_opencv(kind, file)
        times.append(1e3 * (time.perf_counter() - start))
    return times


def opencv_rate(file: bytes, kind: str) -> float:
    with multiprocessing.get_context("spawn").Pool(CORES) as pool:
        each = pool.map(partial(opencv_times, file, kind), range(CORES), chunksize=1)
    return sum(1e3 / statistics.mean(times) for times in each)


def check(daemon: Daemon, path: Path, kind: str) -> None:
    reply = daemon.op("erode", path.read_bytes(), element="hline", size=43, format=kind)
    actual, expected = map(peers.decoded, (reply.body, by_opencv("png", path.read_bytes())))
    assert np.array_equal(actual, expected) if kind == "png" else cv2.PSNR(actual, expected) > 35


def eroding(kind: str) -> str:
    return f"/v1/ops/erode?element=hline&size=43&format={kind}"


def device_memory(daemon: Daemon) -> float:
    """MiB in use on the first GPU, by every process."""
    if daemon.devices()[0]["id"] == "cpu" or not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]
    return float(subprocess.run(query, capture_output=True, check=True).stdout)


def report(daemon: Daemon, path: Path, kind: str, clients: int, peer_rate: float) -> None:
    plain = wrk(daemon, eroding(kind), path, clients)
    staged = wrk(daemon, eroding(kind), path, clients, seconds=1, stages=True)
    cells = [
        daemon.devices()[0]["id"],
        kind,
        str(clients),
        f"{plain['rate']:.0f}",
        f"{plain['rate'] / peer_rate:.1f}",
        *(f"{plain[name]:.2f}" for name in ("p50", "p99")),
        *(f"{staged[name]:.2f}" for name in STAGES),
        f"{daemon.memory('VmHWM') or daemon.memory():.0f}",
        f"{device_memory(daemon):.0f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def compare_latency(daemon: Daemon) -> None:
    print("\n| one client, to PNG | p50, ms | OpenCV on one core, ms | ratio |\n|---|--:|--:|--:|")
    for path in (PHOTOGRAPH, LARGE):
        check(daemon, path, "png")
        ours = wrk(daemon, eroding("png"), path, 1)["p50"]
        theirs = statistics.median(opencv_times(path.read_bytes(), "png"))
        print(f"| {path.name} | {ours:.2f} | {theirs:.0f} | {theirs / ours:.0f} |", flush=True)


def main() -> None:
    rates = {kind: opencv_rate(PHOTOGRAPH.read_bytes(), kind) for kind in ("png", "jpeg")}
    print(
        f"{PHOTOGRAPH.name}. OpenCV {cv2.__version__} on {CORES} cores does {rates['png']:.0f}/s "
        f"to PNG and {rates['jpeg']:.0f}/s to JPEG.\n\n"
        "| device | to | clients | per second | times OpenCV | p50, ms | p99, ms | "
        f"{' | '.join(STAGES)} | peak host MiB | device MiB |\n|---|---{'|--:' * 11}|"
    )
    with Daemon() as best, Daemon("--devices=cpu") as cpu:
        for daemon in (best, cpu) if best.devices()[0]["id"] != "cpu" else (cpu,):
            for kind, rate in rates.items():
                check(daemon, PHOTOGRAPH, kind)
                for clients in CLIENTS:
                    report(daemon, PHOTOGRAPH, kind, clients, rate)
        compare_latency(best)
