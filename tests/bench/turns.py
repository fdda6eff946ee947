"""A quiet key beside one that floods the daemon."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench.load import LARGE, PHOTOGRAPH, await_idleness, run_wrk
from tests.bench.requests import check, eroding
from tests.support.daemon import Caller, Daemon

QUIET, FLOOD = "quiet-0123456789abcdef", "flood-0123456789abcdef"
SECONDS, PAUSE = 3, 5  # of the quiet key's runs; milliseconds between its requests
QUEUE = 256  # four times the clients that keep a GPU busy
FLOODS = [
    ("the same request", eroding("jpeg"), PHOTOGRAPH, QUEUE),
    ("the same, 4 times `max_queue`", eroding("jpeg"), PHOTOGRAPH, 4 * QUEUE),
    ("12 MP to a JPEG of 512", "/v1/ops/resize?width=512&format=jpeg", LARGE, QUEUE),
]


def quiet(daemon: Daemon) -> dict[str, float]:
    return run_wrk(daemon, eroding("jpeg"), PHOTOGRAPH, 1, SECONDS, pause=PAUSE, key=QUIET)


def jobs_done(daemon: Daemon) -> tuple[int, float]:
    """How many so far, and the time."""
    return sum(device["completed"] for device in daemon.devices()), time.perf_counter()


def flood(
    daemon: Daemon, target: str, path: Path, clients: int
) -> tuple[float, float, dict[str, float]]:
    """Its rate alone, then its rate beside the quiet key, and that key's figures."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_wrk, daemon, target, path, clients, SECONDS + 3, key=FLOOD)
        time.sleep(0.8)  # for its connections to be accepted
        first, start = jobs_done(daemon)
        time.sleep(1.5)
        second, middle = jobs_done(daemon)
        own = quiet(daemon)
        third, end = jobs_done(daemon)
    running.result()
    await_idleness(daemon)
    return (
        (second - first) / (middle - start),
        (third - second - own["count"]) / (end - middle),
        own,
    )


def compare(daemon: Daemon) -> None:
    alone = quiet(daemon)
    print(f"The quiet key alone: p50 {alone['p50']:.2f} ms, p99 {alone['p99']:.2f} ms\n")
    print(
        "| flood | clients | alone, per second | beside the quiet key | its p50, ms | p99, ms",
        end="",
    )
    print(" | times alone | refused |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, target, path, clients in FLOODS:
        rate, shared, own = flood(daemon, target, path, clients)
        print(
            f"| {name} | {clients} | {rate:.0f} | {shared:.0f} | {own['p50']:.2f}",
            f"| {own['p99']:.2f} | {own['p99'] / alone['p99']:.1f}",
            f"| {own['failed']} of {own['count']} |",
            flush=True,
        )


def main() -> None:
    with tempfile.NamedTemporaryFile("w") as keys:
        print(QUIET, FLOOD, sep="\n", file=keys, flush=True)
        with Daemon(f"--api-keys-file={keys.name}", f"--max-queue={QUEUE}") as daemon:
            caller = Caller(daemon, QUIET)
            check(caller, PHOTOGRAPH, "jpeg")
            compare(caller)
