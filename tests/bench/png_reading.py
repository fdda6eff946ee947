"""One client's wait for PNG files of many writers, on the device's route and on the host's."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from PIL import Image

from tests.bench.load import PHOTOGRAPH
from tests.support.daemon import Daemon, benchmark_input
from tests.support.pictures import Array, npy
from tests.support.png_writers import WRITERS, by_smalti

SCREENSHOT = benchmark_input("new_1080p.png", "screens")


def pictures() -> dict[str, Array]:
    photograph, screenshot = (Image.open(path).convert("RGB") for path in (PHOTOGRAPH, SCREENSHOT))
    sections = [np.roll(np.asarray(screenshot), 7 * i, axis=1) for i in range(19)]
    return {
        "photograph": np.asarray(photograph),
        "screenshot": np.asarray(screenshot),
        "page of 20,000 rows": np.vstack(sections)[:20000],
        "grey scan": np.asarray(Image.open(benchmark_input("scan_300dpi.png")).convert("L")),
        "640x360 photograph": np.asarray(photograph.resize((640, 360))),
        "400x300 of the screenshot": np.asarray(screenshot.crop((0, 0, 400, 300))),
        "blank 1080p": np.full((1080, 1920, 3), 255, np.uint8),
    }


def decoding_time(daemon: Daemon, file: bytes) -> tuple[float, str]:
    replies = [daemon.op("crop", file, width=1, height=1, format="npy") for _ in range(2)]
    return min(r.timing()["decode"] for r in replies), replies[0].routes()["decode"]


def compare(best: Daemon, cpu: Daemon, file: bytes, reference: bytes) -> str:
    """A star marks a file that the device leaves to the host."""
    result = best.op("absdiff", file, other=reference, format="json")
    assert result.json()["result"]["changed"] == 0
    (ours, route), (hosts, _) = (decoding_time(daemon, file) for daemon in (best, cpu))
    return f"{ours:.1f}{'*' * (route == 'cpu')} / {hosts:.1f}"


def written(images: list[Array]) -> dict[str, list[bytes]]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        rows = {
            name: [pool.submit(write, image=i) for i in images] for name, write in WRITERS.items()
        }
        return {name: [each.result() for each in row] for name, row in rows.items()}


def report(images: dict[str, Array], files: dict[str, list[bytes]]) -> None:
    references = [npy(image) for image in images.values()]
    with Daemon() as best, Daemon("--devices=cpu") as cpu:
        files["Smalti"] = [by_smalti(best, "fast", image) for image in images.values()]
        print(f"| writer | {' | '.join(images)} |\n|---{'|--:' * len(images)}|")
        for name, row in files.items():
            cells = (compare(best, cpu, *pair) for pair in zip(row, references, strict=True))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        chromium = compare(best, cpu, SCREENSHOT.read_bytes(), npy(images["screenshot"]))
        print(f"\nThe screenshot as Chromium wrote it: {chromium}")


def main() -> None:
    images = pictures()
    report(images, written(list(images.values())))
