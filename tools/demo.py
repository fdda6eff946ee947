"""demo.py SMALTID OUTPUT: makes a mosaic of one sample, with crops of the others as its tiles."""

import io
import random
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
CROPS = 1500  # of each sample
MOSAIC = "library=samples&columns=72&tile_size=22&flip&min_distance=4&blend=0.7&format=jpeg"


def post(folder: str, target: str, body: bytes) -> bytes:
    command = ["curl", "-sSf", "--unix-socket", f"{folder}/socket", "--data-binary", "@-"]
    return subprocess.check_output([*command, f"http://localhost/v1/{target}"], input=body)


def crops(ppm: bytes) -> Iterator[bytes]:
    _, size, _, pixels = ppm.split(b"\n", 3)
    width, height = map(int, size.split())
    for _ in range(CROPS):
        side = round(40 * 6 ** random.random())
        x, y = random.randint(0, width - side), random.randint(0, height - side)
        starts = (3 * (row * width + x) for row in range(y, y + side))
        yield b"P6 %d %d 255 " % (side, side) + b"".join(
            pixels[at : at + 3 * side] for at in starts
        )


def tiles(folder: str, sample: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        ppm = post(folder, "ops/erode?size=1&format=pnm", sample.read_bytes())
        for number, crop in enumerate(crops(ppm)):
            member = tarfile.TarInfo(f"{sample.stem}-{number}.ppm")
            member.size = len(crop)
            archive.addfile(member, io.BytesIO(crop))
    return packed.getvalue()


def make_mosaic(folder: str) -> bytes:
    random.seed(0)
    for name in ("astronaut.jpg", "cat.jpg", "rocket.jpg"):
        post(folder, "libraries/samples/tiles?tile_size=32", tiles(folder, SAMPLES / name))
    return post(folder, f"ops/mosaic?{MOSAIC}", (SAMPLES / "coffee.png").read_bytes())


def main() -> None:
    program, output = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        command = [program, f"--listen=unix:{folder}/socket", f"--data-dir={folder}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                for line in daemon.stderr or ():
                    print(line, end="")
                    if "listening on" in line:
                        break
                Path(output).write_bytes(make_mosaic(folder))
            finally:
                daemon.terminate()
    print(f"Wrote {output}")


if __name__ == "__main__":
    main()
