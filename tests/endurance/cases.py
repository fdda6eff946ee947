"""What a soak asks: operations and graphs on every format, some damaged, and their answers."""

import io
import json
import random
from dataclasses import dataclass
from urllib.parse import quote

import cv2
import numpy as np
import pillow_heif
from PIL import Image

from tests.support.daemon import BOUNDARY, SAMPLES, Daemon, Reply, multipart
from tests.support.hard_files import converted, psd
from tests.support.mosaics import tar_of
from tests.support.pictures import npy, saved

HEADERS = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
CHAIN = [{"op": "gray"}, {"op": "threshold"}, {"op": "open"}, {"op": "regions", "min_area": 9}]
GRAPH = [
    {"op": "median", "as": "calm"},
    {"op": "sharpen", "image": "image"},
    {"op": "combine", "other": "calm"},
    {"op": "diff", "reference": "soak/0", "sizes": "pad"},
]
OPERATIONS = [
    "erode?element=hline&size=43",
    "tophat?size=9&format=jpeg",
    "absdiff?value=99&format=json",
    "resize?width=96&format=webp",
    "blur?sigma=2&format=jpeg",
    "lbp?max_transitions=2&format=json",
    "mosaic?library=soak&columns=8&tile_size=8",
    "threshold?method=adaptive",
    "rotate?format=pnm",
    "diff?reference=soak/1&sizes=pad&format=json",
]


@dataclass
class Case:
    target: str
    body: bytes
    status: int = 0
    answer: bytes = b""


def rarer_files(crop: Image.Image) -> list[bytes]:
    """The HEIC is a grid, as a phone's is."""
    heic, rgb = io.BytesIO(), np.asarray(crop)
    pillow_heif.from_pillow(crop).save(heic, tile_size=160, enc_params={"preset": "ultrafast"})
    return [
        *(saved(crop, kind) for kind in ("WEBP", "TIFF", "GIF", "BMP", "TGA", "PPM", "AVIF")),
        heic.getvalue(),
        converted(saved(crop, "PNG"), "jxl", "cjxl", "-e", "2"),
        cv2.imencode(".hdr", rgb.astype(np.float32) / 255)[1].tobytes(),
        psd(rgb),
        npy(rgb),
    ]


def store(daemon: Daemon, crops: list[Image.Image]) -> None:
    tiles = [(f"{i}.png", saved(crop.crop((0, 0, 32, 32)), "PNG")) for i, crop in enumerate(crops)]
    assert daemon.request("POST", "/v1/libraries/soak/tiles", tar_of(tiles)).status == 200
    kept = [(str(i), saved(crop, "JPEG", progressive=i)) for i, crop in enumerate(crops[::8])]
    assert daemon.request("POST", "/v1/collections/soak/images", tar_of(kept)).status == 200


def make_cases(crops: list[Image.Image], has_surf: bool) -> list[Case]:
    targets = [
        *(f"/v1/ops/{each}" for each in OPERATIONS + has_surf * ["surf?descriptors=none"]),
        *(f"/v1/pipeline?steps={quote(json.dumps(steps))}" for steps in (CHAIN, GRAPH)),
    ]
    chance, cases = random.Random(1), []
    for target in targets:
        for i in range(10):
            crop = chance.choice(crops)
            file = bytearray(saved(crop, "PNG" if i in (0, 9) else "JPEG", progressive=i % 3 == 2))
            if i == 7:
                del file[chance.randrange(len(file)) :]
            for _ in range(3 * (i > 7)):
                file[chance.randrange(len(file))] = chance.randrange(256)
            cases.append(Case(target, bytes(file)))
    cases += [Case("/v1/ops/search?collection=soak", saved(crops[4], "JPEG"))]
    for whole in rarer_files(crops[0]):
        cases += [Case("/v1/ops/convert?dtype=u8", each) for each in (whole, whole[:-999])]
    pair = {"image": saved(crops[0], "JPEG"), "other": saved(crops[0], "PNG")}
    return [*cases, Case("/v1/ops/absdiff", multipart(pair))]


def agree(ours: Reply, theirs: Reply) -> bool:
    """The back ends write PNG and WebP each in its own way."""
    kind = ours.headers["Content-Type"]
    if kind != theirs.headers["Content-Type"]:
        return False
    if kind == "application/json":
        return bool(ours.json()["result"] == theirs.json()["result"])
    if kind not in ("image/png", "image/webp"):
        return ours.body == theirs.body
    own, other = (np.asarray(Image.open(io.BytesIO(each.body))) for each in (ours, theirs))
    return np.array_equal(own, other) or (kind == "image/webp" and cv2.PSNR(own, other) > 28)


def learn_answers(daemon: Daemon) -> list[Case]:
    """Each answer is first held against the CPU's."""
    photograph = Image.open(SAMPLES / "coffee.png")
    crops = [photograph.crop((11 * i, 9 * i, 240 + 14 * i, 180 + 10 * i)) for i in range(16)]
    cases = make_cases(crops, daemon.get("/v1/ops/surf").status == 200)
    with Daemon("--devices=cpu") as cpu:
        store(daemon, crops)
        store(cpu, crops)
        for case in cases:
            ours, theirs = (
                each.request("POST", case.target, case.body, HEADERS) for each in (daemon, cpu)
            )
            assert ours.status < 500 and agree(ours, theirs), case.target
            case.status, case.answer = ours.status, ours.body
    return cases
