"""One client's wait for PNG files of many writers, on the device's route and on the host's."""

import statistics
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from tests.bench.load import PHOTOGRAPH
from tests.support.daemon import Daemon, benchmark_input
from tests.support.pictures import Array, npy
from tests.support.png_writers import writers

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
    replies = [daemon.op("crop", file, width=1, height=1, format="npy") for _ in range(3)]
    return statistics.median(r.timing()["decode"] for r in replies), replies[0].routes()["decode"]


def compare(best: Daemon, cpu: Daemon, image: Array, file: bytes) -> str:
    result = best.op("absdiff", file, other=npy(image), format="json")
    assert result.json()["result"]["changed"] == 0
    (ours, route), (hosts, _) = (decoding_time(daemon, file) for daemon in (best, cpu))
    return f"{ours:.1f}{'*' * (route == 'cpu')} / {hosts:.1f}"


def main() -> None:
    with Daemon() as best, Daemon("--devices=cpu") as cpu, ThreadPoolExecutor() as pool:
        images = pictures()
        files = {
            name: [pool.submit(write, image=image) for image in images.values()]
            for name, write in writers(best).items()
        }
        made = {name: [each.result() for each in row] for name, row in files.items()}
        print(f"| writer | {' | '.join(images)} |\n|---{'|--:' * len(images)}|")
        for name, row in made.items():
            cells = (compare(best, cpu, *pair) for pair in zip(images.values(), row, strict=True))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        print(
            f"\nChromium's own: {compare(best, cpu, images['screenshot'], SCREENSHOT.read_bytes())}"
        )
