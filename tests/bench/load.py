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


def wrk(
    daemon: Daemon,
    target: str,
    path: Path,
    clients: int,
    seconds: int = SECONDS,
    stages: bool = False,
    content_type: str = "application/octet-stream",
) -> dict[str, float]:
    script = Path(__file__).with_name("post.lua")
    threads = min(clients, max(1, CORES // 2))
    command = f"wrk -t{threads} -c{clients} -d{seconds}s --timeout 60s -s".split()
    command += [
        str(script),
        daemon.url + target,
        "--",
        str(path),
        content_type,
        *(["stages"] if stages else []),
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures: dict[str, float] = json.loads(output.splitlines()[-1])
    assert figures["failed"] == 0, output
    while any(device["queued"] or device["running"] for device in daemon.devices()):
        time.sleep(0.01)
    return figures
