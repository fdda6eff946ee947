"""Kills the daemon at random moments, while pictures are uploaded and asynchronous jobs run."""

import http.client
import io
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from tests.support.daemon import Daemon
from tests.support.mosaics import tar_of
from tests.support.pictures import Array, npy

TILES = "/v1/libraries/kept/tiles"
IMAGES = "/v1/collections/kept/images"
ASYNC = {"Prefer": "respond-async"}
BATCH = 5


def picture(number: int, side: int) -> Array:
    return np.random.default_rng(number).integers(0, 256, (side, side, 3), np.uint8)


class Ledger:
    """What has been acknowledged."""

    def __init__(self) -> None:
        self.numbers = itertools.count()
        self.batches: list[int] = []
        self.pictures: list[int] = []
        self.uploads: dict[int, str] = {}
        self.erosions: dict[int, str] = {}
        self.replacements = [-1, -1]  # the last that was acknowledged, and the last that was sent

    def replace(self, daemon: Daemon) -> None:
        number = self.replacements[1] = next(self.numbers)
        files = [(f"{number}/kept", npy(picture(number, 8)))]
        files += [(f"replaced/{i}", npy(np.full((1, 1), number, np.int32))) for i in range(BATCH)]
        assert daemon.request("POST", IMAGES, tar_of(files)).status == 200
        self.replacements[0] = number
        self.pictures.append(number)

    def upload(self, daemon: Daemon, headers: dict[str, str] | None = None) -> None:
        number = next(self.numbers)
        files = {str(n): npy(picture(n, 8)) for n in range(BATCH * number, BATCH * (number + 1))}
        reply = daemon.request("POST", TILES, tar_of(files.items()), headers)
        assert reply.status == (202 if headers else 200), reply.body
        if headers:
            self.uploads[number] = reply.headers["Location"]
        else:
            self.batches.append(number)

    def upload_later(self, daemon: Daemon) -> None:
        self.upload(daemon, ASYNC)

    def erode_later(self, daemon: Daemon) -> None:
        number = next(self.numbers)
        reply = daemon.request("POST", "/v1/ops/erode?format=npy", npy(picture(number, 64)), ASYNC)
        assert reply.status == 202, reply.body
        self.erosions[number] = reply.headers["Location"]


def repeat(action: Callable[[Daemon], None], daemon: Daemon) -> None:
    with suppress(OSError, http.client.HTTPException):
        while True:
            action(daemon)
            time.sleep(0.01)


def outcome(daemon: Daemon, job: str) -> bytes | None:
    """None for one that was running at two of the kills, and says so."""
    for _ in range(3000):
        if (reply := daemon.get(f"{job}/result")).status != 409:
            break
        time.sleep(0.02)
    assert reply.status == 200 or reply.json()["code"] == "job_interrupted", reply.body
    return reply.body if reply.status == 200 else None


def audit(daemon: Daemon, ledger: Ledger) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, job in (ledger.erosions | ledger.uploads).items():
        body = outcome(daemon, job)
        counts["jobs done" if body else "jobs failed as interrupted twice"] += 1
        if body and number in ledger.erosions:
            assert np.array_equal(
                np.load(io.BytesIO(body)), cv2.erode(picture(number, 64), np.ones((3, 3)))
            )
        elif body:
            ledger.batches.append(number)
    ids: dict[int, int] = {}
    page: dict[str, Any] = {"next": 0}
    while page["next"] is not None:
        page = daemon.get(f"{TILES}?after={page['next']}").json()
        ids |= {int(tile["name"]): tile["id"] for tile in page["tiles"]}
    sizes = Counter(number // BATCH for number in ids)
    assert set(sizes.values()) == {BATCH} and set(ledger.batches) <= set(sizes)
    for number, tile in ids.items():
        assert np.array_equal(
            np.load(io.BytesIO(daemon.get(f"{TILES}/{tile}?format=npy").body)), picture(number, 8)
        )
    for number in ledger.pictures:
        assert daemon.get(f"{IMAGES}/{number}/kept").body == npy(picture(number, 8))
    (last,) = {daemon.get(f"{IMAGES}/replaced/{i}").body for i in range(BATCH)}
    assert ledger.replacements[0] <= np.load(io.BytesIO(last)).item() <= ledger.replacements[1]
    return counts + Counter(tiles=BATCH * len(ledger.batches), pictures=len(ledger.pictures))


def kills(count: int, store: str) -> Counter[str]:
    """`store` is the flag that names it."""
    flags = "--devices=cpu", "--job-lease=1s", "--max-jobs=1000000", store
    ledger, chance = Ledger(), random.Random(1)
    actions = (ledger.upload, ledger.upload_later, ledger.erode_later, ledger.replace)
    for _ in range(count):
        with ThreadPoolExecutor(len(actions)) as pool, Daemon(*flags) as daemon:
            ledger.upload(daemon)
            ledger.replace(daemon)
            clients = [pool.submit(repeat, action, daemon) for action in actions]
            time.sleep(chance.uniform(0, 0.3))
            daemon.kill()
        for client in clients:
            client.result()
    with Daemon(*flags) as daemon:
        return audit(daemon, ledger)
