"""A quiet key beside one that floods the daemon."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench.load import LARGE, PHOTOGRAPH, await_idleness, run_wrk
from tests.bench.requests import check, eroding
from tests.support.daemon import Caller, Daemon

QUIET, FLOOD = "quiet-0123456789abcdef", "flood-0123456789abcdef"
SECONDS, PAUSE = 2, 5  # of each run; milliseconds between the quiet key's requests
QUEUE = 256  # four times the clients that keep a GPU busy
FLOODS = [
    ("the same request", eroding("jpeg"), PHOTOGRAPH, QUEUE),
    ("the same, 4 times `max_queue`", eroding("jpeg"), PHOTOGRAPH, 4 * QUEUE),
    ("12 MP to a JPEG of 512", "/v1/ops/resize?width=512&format=jpeg", LARGE, QUEUE),
]


def quiet(daemon: Daemon) -> dict[str, float]:
    return run_wrk(daemon, eroding("jpeg"), PHOTOGRAPH, 1, SECONDS, pause=PAUSE, key=QUIET)


def flood(daemon: Daemon, target: str, path: Path, clients: int) -> float:
    """The requests that succeed in a second."""
    figures = run_wrk(daemon, target, path, clients, SECONDS, key=FLOOD)
    return figures["rate"] * (1 - figures["refused"] / max(figures["count"], 1))


def compare(daemon: Daemon) -> None:
    alone = quiet(daemon)
    print(f"The quiet key alone: p50 {alone['p50']:.2f} ms, p99 {alone['p99']:.2f} ms\n")
    print(
        "| flood | clients | alone, per second | beside the quiet key | its p50, ms | p99, ms",
        end="",
    )
    print(" | times alone | refused |\n|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, target, path, clients in FLOODS:
        rate = flood(daemon, target, path, clients)
        await_idleness(daemon)
        with ThreadPoolExecutor(1) as pool:
            shared = pool.submit(flood, daemon, target, path, clients)
            time.sleep(0.1)  # for its connections to be accepted
            own = quiet(daemon)
        await_idleness(daemon)
        print(
            f"| {name} | {clients} | {rate:.0f} | {shared.result():.0f} | {own['p50']:.2f}",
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
