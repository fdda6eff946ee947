"""Load on a daemon, from wrk over loopback."""

import json
import os
import subprocess
import time
from pathlib import Path

from tests.support.daemon import Daemon, benchmark_input

SECONDS = int(os.environ.get("SMALTI_BENCH_SECONDS", 3))
CORES = len(os.sched_getaffinity(0))
STAGES = ("queue", "decode", "run", "encode")
PHOTOGRAPH, LARGE = benchmark_input("mountains_1080p.jpg"), benchmark_input("dog_12mp.jpg")


def run_wrk(
    daemon: Daemon,
    target: str,
    path: Path,
    clients: int,
    seconds: int,
    stages: bool = False,
    content_type: str = "application/octet-stream",
    pause: int = 0,
    key: str = "",
) -> dict[str, float]:
    """Each client waits `pause` milliseconds between its requests."""
    script = Path(__file__).with_name("post.lua")
    threads = min(clients, max(1, CORES // 2))
    command = f"wrk -t{threads} -c{clients} -d{seconds}s --timeout 60s".split()
    command += ["-H", f"Authorization: Bearer {key}"] if key else []
    command += ["-s", str(script), daemon.url + target, "--", str(path), content_type, str(pause)]
    command += ["stages"] if stages else []
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures: dict[str, float] = json.loads(output.splitlines()[-1])
    return figures


def await_idleness(daemon: Daemon) -> None:
    while any(device["queued"] or device["running"] for device in daemon.devices()):
        time.sleep(0.01)


def wrk(
    daemon: Daemon,
    target: str,
    path: Path,
    clients: int,
    seconds: int = SECONDS,
    stages: bool = False,
    content_type: str = "application/octet-stream",
) -> dict[str, float]:
    """A run in which no request may fail."""
    figures = run_wrk(daemon, target, path, clients, seconds, stages, content_type)
    assert figures["failed"] == 0, figures
    await_idleness(daemon)
    return figures
