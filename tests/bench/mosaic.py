"""Mosaics beside PyTorch, SciPy, metapixel and libvips, and libraries as they grow."""

import importlib.util
import io
import os
import shutil
import statistics
import subprocess
import tarfile
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from tests.bench.cpu import milliseconds
from tests.bench.load import PHOTOGRAPH, wrk
from tests.bench.png import read
from tests.bench.requests import device_memory, eroding
from tests.support.daemon import DATA, Daemon, Reply, benchmark_input
from tests.support.mosaics import cell_patches, costs, tar_of, tile_patches
from tests.support.pictures import Array

FLOWERS = DATA / "tiles/flowers_64x64.tar"
LARGE = benchmark_input("mountains_8mp.jpg")


def flowers() -> dict[str, bytes]:
    with tarfile.open(FLOWERS) as archive:
        return {each.name: file.read() for each in archive if (file := archive.extractfile(each))}


def lacks_flowers() -> bool:
    if not FLOWERS.exists():
        print("Skipped: SMALTI_TEST_DATA has no tiles.")
    return not FLOWERS.exists()


def stock(daemon: Daemon, name: str, archive: bytes) -> None:
    assert daemon.request("POST", f"/v1/libraries/{name}/tiles", archive).status == 200


def repeat(daemon: Daemon, image: bytes, runs: int = 5, **arguments: object) -> tuple[Reply, float]:
    """A reply, and the median milliseconds of the `run` stage."""
    replies = [daemon.op("mosaic", image, format="json", **arguments) for _ in range(runs)]
    assert replies[0].status == 200, replies[0].body
    return replies[0], statistics.median(reply.timing()["run"] for reply in replies)


def by_pytorch(cells: Array, tiles: Array) -> tuple[Array, float]:
    """Each cell's exact best tile in float64, and the milliseconds of addmm + argmin in float32."""
    torch: Any = importlib.import_module("torch")
    a, b = (torch.from_numpy(x.reshape(len(x), -1)).cuda().double() for x in (cells, tiles))

    def nearest(a: Any, b: Any) -> Any:
        norms = (b * b).sum(1)
        return torch.cat(
            [torch.addmm(norms, part, b.T, alpha=-2).argmin(1) for part in a.split(10000)]
        ).cpu()

    exact, a, b = nearest(a, b).numpy(), a.float(), b.float()
    return exact, statistics.median(milliseconds(lambda: nearest(a, b)) for _ in range(5))


def matching(daemon: Daemon) -> None:
    image = read(LARGE.read_bytes())
    small, random = image[::4, ::4], np.random.default_rng(0)
    corners = zip(*(random.integers(0, side - 8, 100_000) for side in small.shape[:2]), strict=True)
    tiles = np.array([small[y : y + 8, x : x + 8] for y, x in corners])
    files = (
        (str(i), b"P6 8 8 255 " + tile.tobytes() + str(i).encode()) for i, tile in enumerate(tiles)
    )
    stock(daemon, "many", tar_of(files))
    shape: dict[str, Any] = {"library": "many", "columns": 200, "rows": 200, "cuts": 8}
    print("| 40,000 cells, 100,000 tiles, `cuts=8` | ms |\n|---|--:|")
    for metric in ("rgb", "lab", "euclidean"):
        reply, ours = repeat(daemon, LARGE.read_bytes(), metric=metric, **shape)
        print(f"| the `run` stage with `{metric}` | {ours:.1f} |")
        if metric == "euclidean":
            some, cells = cell_patches(image, 200, 200, 8)[::4001], reply.json()["result"]["cells"]
            best = [costs(cell[None], tiles, metric).argmin() + 1 for cell in some]
            assert [cell["tile"] for cell in cells[::4001]] == best
        if metric == "rgb" and importlib.util.find_spec("torch"):
            exact, theirs = by_pytorch(cell_patches(image, 200, 200, 8), tiles)
            assert [cell["tile"] - 1 for cell in reply.json()["result"]["cells"]] == exact.tolist()
            print(f"| PyTorch's `addmm` and `argmin` in fp32 | {theirs:.1f} |")


def curl_milliseconds(daemon: Daemon, query: str) -> float:
    command = ["curl", "-sSf", "-o", "/dev/null", "-w", "%{time_total}", "--data-binary"]
    command += [f"@{PHOTOGRAPH}", f"{daemon.url}/v1/ops/mosaic?{query}"]
    return 1e3 * statistics.median(float(subprocess.check_output(command)) for _ in range(7))


def main() -> None:
    if lacks_flowers():
        return
    with Daemon() as daemon:
        print(f"{daemon.devices()[0]['name']}.\n")
        stock(daemon, "flowers", FLOWERS.read_bytes())
        print("| 100x100 cells of 32 pixels | request, ms | `run` | `encode` | the first `run` |")
        print("|---|--:|--:|--:|--:|")
        for more in ("format=png", "format=jpeg", "max_uses=8", "min_distance=5&flip&blend=0.4"):
            query = f"library=flowers&columns=100&rows=100&{more}"
            ask = partial(
                daemon.request, "POST", f"/v1/ops/mosaic?{query}", PHOTOGRAPH.read_bytes()
            )
            first, whole = ask().timing()["run"], curl_milliseconds(daemon, query)
            timings = [ask().timing() for _ in range(5)]
            run, encode = (statistics.median(t[key] for t in timings) for key in ("run", "encode"))
            print(f"| `{more}` | {whole:.1f} | {run:.1f} | {encode:.1f} | {first:.1f} |")
        print(flush=True)
        if daemon.devices()[0]["id"] != "cpu":
            matching(daemon)


def by_dzsave(result: Any) -> tuple[zipfile.ZipFile, float]:
    """The pyramid of a finished mosaic in memory, on all cores, and the seconds that it takes."""
    vips: Any = importlib.import_module("pyvips")
    tiles = np.array([read(file) for file in flowers().values()])
    ids = np.array([cell["tile"] - 1 for cell in result["cells"]]).reshape(result["rows"], -1)
    pixels = np.empty((len(ids), 64, ids.shape[1], 64, 3), np.uint8)
    for row, own in zip(pixels, ids, strict=True):
        row[:] = tiles[own].swapaxes(0, 1)
    image = vips.Image.new_from_memory(pixels, 64 * ids.shape[1], 64 * len(ids), 3, "uchar")
    vips.concurrency_set(os.cpu_count())
    start = time.perf_counter()
    archive = image.dzsave_buffer(imagename="mosaic", tile_size=512, overlap=0, Q=85)
    return zipfile.ZipFile(io.BytesIO(archive)), time.perf_counter() - start


def assert_same_pyramid(ours: zipfile.ZipFile, theirs: zipfile.ZipFile) -> None:
    names = sorted(name for name in ours.namelist() if name.endswith(".jpeg"))
    assert names == sorted(name for name in theirs.namelist() if name.endswith(".jpeg"))
    for name in names[:: len(names) // 50 + 1] + [each for each in names if "/0_0." in each]:
        assert np.array_equal(read(ours.read(name)), read(theirs.read(name))), name


def pyramid(columns: int = 660) -> None:
    """A gigapixel, by a daemon that may plan 2 GB on the host and as much on the device."""
    if lacks_flowers():
        return
    file, shape = LARGE.read_bytes(), {"library": "flowers", "columns": columns, "tile_size": 64}
    shape["rows"] = columns * 9 // 16
    print("| 1 gigapixel | s | `run` | peak host MiB | device MiB |\n|---|--:|--:|--:|--:|")
    with Daemon("--max-memory=1900M", "--max-device-memory=1900M", "--timeout=600s") as daemon:
        stock(daemon, "flowers", FLOWERS.read_bytes())
        start = time.perf_counter()
        reply = daemon.op("mosaic", file, format="dzi", **shape)
        whole, run = time.perf_counter() - start, reply.timing()["run"] / 1e3
        assert reply.status == 200, reply.body
        memory = f"{daemon.memory('VmHWM'):.0f} | {device_memory(daemon):.0f}"  # its pool keeps all
        print(f"| `format=dzi` | {whole:.2f} | {run:.2f} | {memory} |")
        result = daemon.op("mosaic", file, format="json", **shape).json()["result"]
    if importlib.util.find_spec("pyvips"):
        theirs, seconds = by_dzsave(result)
        print(f"| `vips dzsave` | {seconds:.2f} | | | |", flush=True)
        assert_same_pyramid(zipfile.ZipFile(io.BytesIO(reply.body)), theirs)


def optimal() -> None:
    if lacks_flowers():
        return
    file, tiles = LARGE.read_bytes(), tile_patches(map(read, flowers().values()), 4)
    print("| cells | `max_uses` | | total cost | ms |\n|--:|--:|---|--:|--:|")
    with Daemon() as daemon:
        stock(daemon, "flowers", FLOWERS.read_bytes())
        for columns, rows, uses in ((160, 125, 10), (160, 125, 12), (70, 70, 3)):
            for assign in ("greedy", "optimal"):
                shape = {"columns": columns, "rows": rows, "max_uses": uses, "assign": assign}
                reply, ours = repeat(daemon, file, 3, library="flowers", **shape)
                total = reply.json()["result"]["total_cost"]
                print(
                    f"| {columns * rows} | {uses} | `{assign}` | {total} | {ours:.0f} |", flush=True
                )
    table = costs(cell_patches(read(file), 70, 70, 4), tiles)
    ids = np.array([cell["tile"] - 1 for cell in reply.json()["result"]["cells"]])
    assert table[np.arange(len(ids)), ids].sum() == total and np.bincount(ids).max() <= 3
    places, start = table.repeat(3, 1), time.perf_counter()
    least = places[linear_sum_assignment(places)].sum()
    print(f"| 4900 | 3 | SciPy | {least} | {1e3 * (time.perf_counter() - start):.0f} |")


def crowded() -> None:
    """One client's small requests, alone and while huge mosaics run."""
    if lacks_flowers():
        return
    file = LARGE.read_bytes()
    huge = {
        "library": "flowers",
        "columns": 1000,
        "tile_size": 12,
        "cuts": 8,
        "metric": "euclidean",
    }
    print("| 1080p to JPEG, one client | p50, ms | p99, ms |\n|---|--:|--:|")
    with Daemon() as daemon, ThreadPoolExecutor(2) as pool:
        stock(daemon, "flowers", FLOWERS.read_bytes())
        alone, ended = wrk(daemon, eroding("jpeg"), PHOTOGRAPH, 1, 1), Event()

        def make_mosaics() -> int:
            count = 0
            while not ended.is_set():
                assert daemon.op("mosaic", file, format="jpeg", **huge).status == 200
                count += 1
            return count

        makers = [pool.submit(make_mosaics) for _ in range(2)]
        try:
            beside = wrk(daemon, eroding("jpeg"), PHOTOGRAPH, 1)
        finally:
            ended.set()
        made = sum(maker.result() for maker in makers)
    for name, row in (("alone", alone), (f"beside {made} mosaics, two at a time", beside)):
        print(f"| {name} | {row['p50']:.2f} | {row['p99']:.2f} |")


def metapixel() -> None:
    """Both make 100x100 cells of 32 pixels from a prepared library, JPEG in and PNG out."""
    if lacks_flowers() or not shutil.which("metapixel"):
        print("Skipped: it needs the tiles and metapixel.")
        return
    with tempfile.TemporaryDirectory() as name, Daemon("--devices=cpu") as daemon:
        folder = Path(name)
        for each in ("files", "library"):
            (folder / each).mkdir()
        for each, data in flowers().items():
            (folder / "files" / each).write_bytes(data)
        cv2.imwrite(
            f"{name}/in.jpg", cv2.resize(read(PHOTOGRAPH.read_bytes()), (800, 800))[..., ::-1]
        )
        size = ["--width=32", "--height=32"]
        subprocess.run(
            ["metapixel-prepare", *size, "files", "library"],
            cwd=name,
            capture_output=True,
            check=True,
        )
        command = [
            "metapixel",
            "--metapixel",
            "--library=library",
            "--scale=4",
            "--distance=0",
            *size,
            "in.jpg",
            "out.png",
        ]
        theirs = milliseconds(
            lambda: subprocess.run(command, cwd=name, capture_output=True, check=True)
        )
        stock(daemon, "flowers", FLOWERS.read_bytes())
        start = time.perf_counter()
        reply = daemon.op(
            "mosaic", (folder / "in.jpg").read_bytes(), library="flowers", columns=100
        )
        ours = 1e3 * (time.perf_counter() - start)
        assert read(reply.body).shape == read((folder / "out.png").read_bytes()).shape
        print(f"{daemon.devices()[0]['name']}: we take {ours:.0f} ms; metapixel, {theirs:.0f} ms.")


def library() -> None:
    if lacks_flowers():
        return
    print(
        "| tiles | archive, MB | loading, s | peak MiB | restart to first mosaic, s |\n"
        "|--:|--:|--:|--:|--:|"
    )
    files = list(flowers().values())
    for count in (10_000, 100_000):
        # A number after each flower makes it a new file.
        archive = tar_of((f"{i}.jpg", files[i % len(files)] + b"%d" % i) for i in range(count))
        with tempfile.TemporaryDirectory() as folder:
            with Daemon("--devices=cpu", f"--data-dir={folder}") as daemon:
                loading = milliseconds(partial(stock, daemon, "big", archive)) / 1e3
                peak = daemon.memory("VmHWM")
            start = time.perf_counter()
            with Daemon(f"--data-dir={folder}") as daemon:
                assert daemon.op("mosaic", PHOTOGRAPH.read_bytes(), library="big").status == 200
                restart = time.perf_counter() - start
        print(
            f"| {count} | {len(archive) / 1e6:.0f} | {loading:.2f} | {peak:.0f} | {restart:.2f} |",
            flush=True,
        )
