"""Prints the tables of docs/performance.md: `make bench`, or `make bench ARGS='kernels cpu'`."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from tests.bench import (
    comparing,
    cpu,
    deadlines,
    graphs,
    jobs,
    mosaic,
    png,
    png_reading,
    requests,
    sandbox,
    searching,
    thumbnails,
    turns,
    webp,
    workloads,
)
from tests.support.daemon import BIN, ROOT, SKIPPED, benchmark_input


def program(name: str, *arguments: object) -> None:
    if not (BIN / name).exists():
        print("Skipped: this build has no CUDA.")
        return
    folders = [*map(str, ROOT.glob("build/nvidia/*/lib")), os.environ.get("LD_LIBRARY_PATH", "")]
    env = {**os.environ, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}
    status = subprocess.run([BIN / name, *map(str, arguments)], env=env, check=False).returncode
    if status not in (0, SKIPPED):
        sys.exit(f"{name} failed")


PARTS: dict[str, Callable[[], None]] = {
    "workloads": workloads.main,
    "kernels": partial(program, "bench_kernels"),
    "cpu": cpu.main,
    "comparing": comparing.main,
    "thumbnails": thumbnails.speed,
    "crops": thumbnails.crops,
    "sandbox": sandbox.cost,
    "previews": sandbox.previews,
    "codecs": partial(program, "bench_codecs", benchmark_input("mountains_1080p.jpg")),
    "features": partial(
        program, "bench_features", benchmark_input("mountains_1080p.png", "surf/images")
    ),
    "png": png.main,
    "webp": webp.main,
    "png-reading": png_reading.main,
    "requests": requests.main,
    "turns": turns.main,
    "jobs": jobs.main,
    "graphs": graphs.main,
    "collections": searching.main,
    "deadlines": deadlines.main,
    "mosaic": mosaic.main,
    "pyramid": mosaic.pyramid,
    "optimal": mosaic.optimal,
    "crowded": mosaic.crowded,
    "metapixel": mosaic.metapixel,
    "library": mosaic.library,
}


def main() -> None:
    for name in sys.argv[1:] or PARTS:
        if name not in PARTS:
            sys.exit(f"there is no part {name}; there are {', '.join(PARTS)}")
        print(f"\n## {name}\n", flush=True)
        PARTS[name]()


if __name__ == "__main__":
    main()
