"""Everyday requests at 64 clients, each beside the fastest library on all cores."""

import io
import multiprocessing
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import Pool
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from tests.bench import peers
from tests.bench.load import CORES, LARGE, PHOTOGRAPH, SECONDS, wrk
from tests.support.daemon import BOUNDARY, Daemon, Reply, benchmark_input, multipart
from tests.support.pictures import saved
from tests.support.profiles import display_p3

ONLY = os.environ.get("SMALTI_BENCH_ONLY", "")


@dataclass
class Workload:
    name: str
    target: str
    files: list[bytes]
    peers: peers.Peers
    is_right: Callable[[Reply], bool]

    def body(self) -> tuple[bytes, str]:
        if len(self.files) == 1:
            return self.files[0], "application/octet-stream"
        parts = multipart(dict(zip(("image", "other"), self.files, strict=True)))
        return parts, f"multipart/form-data; boundary={BOUNDARY}"


def line(name: str, op: str, file: bytes, kind: str) -> Workload:
    """libvips's morphology is for masks alone, and Pillow's for squares."""
    peer = partial(peers.line_by_opencv, getattr(cv2, f"MORPH_{op.upper()}"), kind)

    def is_right(reply: Reply) -> bool:
        return np.array_equal(peers.decoded(reply.body), peers.decoded(peer(file)))

    target = f"/v1/ops/{op}?element=hline&size=43&format={kind}"
    return Workload(name, target, [file], {"OpenCV": peer}, is_right)


def thumbnail(name: str, file: bytes, side: int, kind: str, to_srgb: bool = False) -> Workload:
    def is_right(reply: Reply) -> bool:
        """It must be about as near to Pillow's exact picture as Pillow's own file of that is."""
        ours, whole = Image.open(io.BytesIO(reply.body)), Image.open(io.BytesIO(file))
        exact = ImageOps.exif_transpose(whole).resize(ours.size, Image.Resampling.LANCZOS)
        if to_srgb:
            wide, srgb = io.BytesIO(whole.info["icc_profile"]), ImageCms.createProfile("sRGB")
            ImageCms.profileToProfile(exact, wide, srgb, inPlace=True)
        theirs = Image.open(io.BytesIO(saved(exact, kind, quality=peers.QUALITY)))
        own, peer = (cv2.PSNR(np.asarray(each), np.asarray(exact)) for each in (ours, theirs))
        return max(ours.size) == side and own > peer - 1

    target = f"/v1/ops/resize?width={side}&height={side}&format={kind}" + "&colour=srgb" * to_srgb
    is_heic = file[4:8] == b"ftyp"
    others = peers.heic_thumbnails(side) if is_heic else peers.thumbnails(side, kind, to_srgb)
    return Workload(name, target, [file], others, is_right)


def difference(name: str, files: list[bytes]) -> Workload:
    def is_right(reply: Reply) -> bool:
        return bool(reply.json()["result"]["changed"] == peers.changed_by_opencv(*files))

    return Workload(name, "/v1/ops/absdiff?format=json", files, peers.DIFFERENCES, is_right)


def workloads() -> list[Workload]:
    jpeg, photograph, large = PHOTOGRAPH.read_bytes(), Image.open(PHOTOGRAPH), Image.open(LARGE)
    small = saved(photograph.resize((640, 360), Image.Resampling.LANCZOS), "JPEG", quality=85)
    progressive = saved(photograph, "JPEG", quality=90, progressive=True)
    wide = saved(large, "JPEG", quality=92, icc_profile=display_p3())
    screens = [benchmark_input(f"{n}_1080p.png", "screens").read_bytes() for n in ("new", "old")]
    scan = benchmark_input("scan_300dpi.png").read_bytes()
    heic = benchmark_input("iphone8_rotated.heic", "phones").read_bytes()
    return [
        line("1080p JPEG, eroded, to PNG", "erode", jpeg, "png"),
        line("1080p JPEG, eroded, to JPEG", "erode", jpeg, "jpeg"),
        thumbnail("12 MP JPEG to a JPEG of 512", LARGE.read_bytes(), 512, "jpeg"),
        thumbnail("640x360 JPEG to a JPEG of 128", small, 128, "jpeg"),
        thumbnail("1080p PNG photograph to a JPEG of 512", saved(photograph, "PNG"), 512, "jpeg"),
        difference("two 1080p PNG screenshots to `absdiff`", screens),
        line("PNG scan of a page, opened, to PNG", "open", scan, "png"),
        thumbnail("1080p progressive JPEG to a JPEG of 512", progressive, 512, "jpeg"),
        thumbnail("1080p JPEG to a WebP of 1024", jpeg, 1024, "webp"),
        thumbnail("12 MP Display P3 to an sRGB JPEG of 2048", wide, 2048, "jpeg", to_srgb=True),
        thumbnail("12 MP HEIC to a JPEG of 512", heic, 512, "jpeg"),
    ]


def fastest_peer(pool: Pool, w: Workload) -> tuple[float, str]:
    def rate(peer: Callable[..., object]) -> float:
        return sum(pool.map(partial(peers.rate_alone, peer, SECONDS), [w.files] * CORES, 1))

    return max((rate(peer), name) for name, peer in peers.available(w.peers).items())


def measure(daemon: Daemon, w: Workload) -> tuple[float, float, float]:
    """Requests a second; the daemon's CPU time for each; and one client's wait, in milliseconds."""
    body, kind = w.body()
    reply = daemon.request("POST", w.target, body, {"Content-Type": kind})
    assert reply.status == 200 and w.is_right(reply), w.name
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(body)
        alone = wrk(daemon, w.target, Path(file.name), 1, 1, content_type=kind)
        before = daemon.cpu_seconds()
        crowd = wrk(daemon, w.target, Path(file.name), 64, content_type=kind)
    return crowd["rate"], 1e3 * (daemon.cpu_seconds() - before) / crowd["count"], alone["p50"]


def main() -> None:
    pillow_heif.register_heif_opener()
    with Daemon() as daemon, multiprocessing.get_context("spawn").Pool(CORES) as pool:
        print(
            f"{daemon.devices()[0]['name']} and {CORES} cores, beside "
            f"{', '.join(peers.available(peers.DIFFERENCES))}.\n\n"
            "| workload | per second | fastest library | ratio | one client, ms | host CPU, ms |\n"
            "|---|--:|---|--:|--:|--:|"
        )
        for w in (w for w in workloads() if re.search(ONLY, w.name)):
            rate, cpu, wait = measure(daemon, w)
            theirs, peer = fastest_peer(pool, w)
            print(
                f"| {w.name} | {rate:,.0f} | {peer} {theirs:,.0f} | {rate / theirs:.1f} | "
                f"{wait:.2f} | {cpu:.2f} |",
                flush=True,
            )
